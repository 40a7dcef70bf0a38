"""Normalised maximum likelihood. `length` holds the formula."""
