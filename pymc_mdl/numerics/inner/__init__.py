"""Many small integrals at once, one for each group at each point."""
