"""One file a quantity: fit, volume, FIA, NML, evidence, LOO."""
