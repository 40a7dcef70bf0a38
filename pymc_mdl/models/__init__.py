"""Cognitive models, each built as an ordinary PyMC model."""

from pymc_mdl.core.mdt import read_mdt
from pymc_mdl.models.categorization import gcm, prototype
from pymc_mdl.models.errors import ModelFileError, RestrictionError
from pymc_mdl.models.integration import flmp, lim
from pymc_mdl.models.trees.model import mpt, mpt_datasets

__all__ = [
    "ModelFileError",
    "RestrictionError",
    "flmp",
    "gcm",
    "lim",
    "mpt",
    "mpt_datasets",
    "prototype",
    "read_mdt",
]
