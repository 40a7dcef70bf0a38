"""Turns a result's notes into a warning when it is called for alone."""

import warnings
from typing import Protocol

from pymc_mdl.core.errors import UnsoundEstimateWarning


class Noted(Protocol):
    @property
    def sound(self) -> bool: ...

    @property
    def notes(self) -> tuple[str, ...]: ...


def warn_if_unsound[R: Noted](result: R) -> R:
    """Call this from the public function, so that the warning points at the user's line."""
    if not result.sound:
        warnings.warn(" ".join(result.notes), UnsoundEstimateWarning, stacklevel=3)
    return result
