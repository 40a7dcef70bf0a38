"""Maxima of many functions at once."""
