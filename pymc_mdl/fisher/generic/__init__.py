"""The expected outer product of the score, for a distribution known only by its ``logp``."""
