"""Bridge sampling, and the draws and modes that it needs."""
