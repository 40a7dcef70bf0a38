"""Closed forms for unbounded counts, in their Ops' own parameters."""

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable

from pymc_mdl.fisher import special
from pymc_mdl.fisher.counts import complement
from pymc_mdl.fisher.rules import Rows, register_fisher, register_rows


@register_fisher(pm.Poisson)
def poisson(mu: Variable) -> Rows:
    return [[1 / mu]]


@register_fisher(pm.Geometric)
def geometric(p: Variable) -> Rows:
    return [[1 / (p**2 * complement(p))]]


@register_rows(pm.NegativeBinomial)
def negative_binomial(n: Variable, p: Variable) -> Rows:
    q = complement(p)
    return [
        [pt.sqrt(q / n), -pt.sqrt(n / q) / p],
        [pt.sqrt(special.dispersion_information(n, p, q)), 0],
    ]
