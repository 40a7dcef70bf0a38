"""Minimum description length, evidence and LOO for ordinary PyMC models."""
