"""Posterior draws: their source, checks, labellings and modes, and the prior's mass."""
