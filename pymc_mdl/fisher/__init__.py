"""Expected Fisher information: one rule a distribution, a fallback, and their assembly."""
