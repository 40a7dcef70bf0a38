"""Minimum description length, evidence and LOO for ordinary PyMC models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pymc_mdl.core import errors
from pymc_mdl.core.errors import MDLError, MDLWarning

if TYPE_CHECKING:
    from pymc_mdl import curves, models
    from pymc_mdl.comparison.each import compare_each
    from pymc_mdl.comparison.participant_table import ParticipantTable
    from pymc_mdl.comparison.recovery import recovery
    from pymc_mdl.comparison.recovery_result import Recovery
    from pymc_mdl.comparison.summary import Summary
    from pymc_mdl.comparison.table import Comparison, compare
    from pymc_mdl.criteria.description_length import DescriptionLength
    from pymc_mdl.criteria.evidence import Evidence, evidence
    from pymc_mdl.criteria.fia import fia
    from pymc_mdl.criteria.fit import Fit, mle
    from pymc_mdl.criteria.fractional import Fractional, fractional
    from pymc_mdl.criteria.loo.elpd import loo
    from pymc_mdl.criteria.nml.length import nml
    from pymc_mdl.criteria.volume import Volume, jeffreys_volume
    from pymc_mdl.fisher import fisher_graph, fisher_information, register_fisher
    from pymc_mdl.geometry.region import Region
    from pymc_mdl.plots import plot_compare, plot_curve, plot_jeffreys, plot_recovery

# Names load on first use, so that importing the package costs next to nothing.
_HOMES = {
    "compare": "comparison.table",
    "compare_each": "comparison.each",
    "recovery": "comparison.recovery",
    "evidence": "criteria.evidence",
    "fia": "criteria.fia",
    "fractional": "criteria.fractional",
    "jeffreys_volume": "criteria.volume",
    "loo": "criteria.loo.elpd",
    "mle": "criteria.fit",
    "nml": "criteria.nml.length",
    "Comparison": "comparison.table",
    "DescriptionLength": "criteria.description_length",
    "Evidence": "criteria.evidence",
    "Fit": "criteria.fit",
    "Fractional": "criteria.fractional",
    "ParticipantTable": "comparison.participant_table",
    "Recovery": "comparison.recovery_result",
    "Region": "geometry.region",
    "Summary": "comparison.summary",
    "Volume": "criteria.volume",
    **dict.fromkeys(["fisher_graph", "fisher_information", "register_fisher"], "fisher"),
    **dict.fromkeys(["plot_compare", "plot_curve", "plot_jeffreys", "plot_recovery"], "plots"),
}

__all__ = ["MDLError", "MDLWarning", "curves", "errors", "models", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in ("curves", "models"):
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
