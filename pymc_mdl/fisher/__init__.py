"""Expected Fisher information: one rule a distribution, a fallback, and their assembly."""

from pymc_mdl.fisher import (  # noqa: F401  (each registers its rules)
    bounded_normal,
    continuous,
    counts,
    dirichlet_multinomial,
    discrete,
    multivariate,
    series,
    transformed,
    zeros,
)
from pymc_mdl.fisher.matrix import fisher_graph, fisher_information
from pymc_mdl.fisher.registry import information_factor
from pymc_mdl.fisher.rules import register_fisher

__all__ = ["fisher_graph", "fisher_information", "information_factor", "register_fisher"]
