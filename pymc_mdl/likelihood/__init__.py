"""The log density, simulation and information of a design, on batches."""
