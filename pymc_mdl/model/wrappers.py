"""The PyMC model inside an object of Bambi or HSSM. Neither package is imported."""

from typing import Any

import numpy as np
from pymc.model.core import BaseModel

from pymc_mdl.core.errors import ArgumentError

type Centring = dict[str, dict[str, np.ndarray]]
"""For each intercept, the means that were taken from the predictors of each coefficient."""


def is_from(package: str, thing: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(thing).__mro__)


def _bambi_backend(model: Any) -> Any:
    if is_from("hssm", model):
        model = getattr(model, "model", None)
    if not (is_from("bambi", model) and hasattr(model, "backend")):
        return None
    if model.backend is None:
        raise ArgumentError("The Bambi model has not been built. Call its build() first.")
    return model.backend


def pymc_model(model: Any) -> BaseModel:
    """The model itself, the one in context, or the one inside a Bambi or HSSM model."""
    if model is None:
        model = BaseModel.get_context(error_if_none=False)
        if model is None:
            raise ArgumentError("No model was given. Pass one, or call this inside `with model:`.")
    if (backend := _bambi_backend(model)) is not None:
        model = backend.model
    if not isinstance(model, BaseModel):
        raise ArgumentError(f"Expected a pm.Model, not a {type(model).__name__}. Pass the model.")
    return model


def centring_of(model: Any) -> Centring:
    """Bambi's PyMC model holds only the centred predictors, so their means are read from Bambi."""
    backend = _bambi_backend(model)
    if backend is None or not backend.spec.center_predictors:
        return {}
    parts = [built.component for built in backend.distributional_components.values()]
    return {
        part.intercept_term.alias or part.intercept_term.name: {
            term.alias or term.name: np.column_stack([term.data]).mean(0)
            for term in part.common_terms.values()
        }
        for part in parts
        if part.intercept_term
    }
