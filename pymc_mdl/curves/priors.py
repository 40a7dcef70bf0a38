"""Lets the user replace the default priors of a converted model."""

from collections.abc import Callable, Mapping
from typing import Any

from pymc_mdl.core.errors import ArgumentError

type Prior = Callable[[str, tuple[str, ...] | None], Any]
type Priors = Mapping[str, Prior]


def choose_priors(defaults: Priors, priors: Priors | None) -> dict[str, Prior]:
    if priors is None:
        return dict(defaults)
    if not isinstance(priors, Mapping) or not all(map(callable, priors.values())):
        raise ArgumentError(
            "priors must be a dict of functions that create the variables, such as "
            '{"means": lambda name, dims: pm.Normal(name, 0, 1, dims=dims)}.'
        )
    if unknown := [name for name in priors if name not in defaults]:
        raise ArgumentError(f"priors has the unknown name {unknown[0]!r}. Use {list(defaults)}.")
    return {**defaults, **priors}
