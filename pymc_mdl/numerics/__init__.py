"""Numerical methods on arrays and callables. Nothing here knows of PyMC."""
