"""Integrals over the unit cube, and sums over outcomes."""
