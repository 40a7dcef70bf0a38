"""A model's blocks, charts, ranks and symmetries, and the fitter."""
