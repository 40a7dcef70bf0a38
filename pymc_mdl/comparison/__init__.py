"""The table, per-participant tables and model recovery."""
