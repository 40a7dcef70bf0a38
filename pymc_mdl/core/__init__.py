"""Errors, seeds, the parallel map and progress bars."""
