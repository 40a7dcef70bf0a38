"""Evaluates, differentiates and rewrites PyTensor graphs. It knows nothing of models."""
