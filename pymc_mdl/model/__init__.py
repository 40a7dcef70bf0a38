"""Reads a PyMC model into an immutable description."""
