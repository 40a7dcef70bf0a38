"""Errors in the text that describes a processing tree."""

from pymc_mdl.core.errors import MDLError


class ModelFileError(MDLError, ValueError):
    """The text cannot be read, or does not describe a valid processing tree."""


class RestrictionError(ModelFileError):
    """A restriction cannot be read, names an unknown parameter or cannot be satisfied."""
