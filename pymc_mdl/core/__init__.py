"""Errors, seeds, AIC and BIC, the parallel map and progress bars."""
