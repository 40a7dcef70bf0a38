"""Multinomial processing trees: from model files and restrictions to a PyMC model."""
