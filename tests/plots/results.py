"""Results with chosen numbers, so that the plots are tested without estimating anything."""

import numpy as np
import xarray as xr

from pymc_mdl.comparison.inputs import Settings
from pymc_mdl.comparison.participant_table import joined_table
from pymc_mdl.comparison.ranking import ranked_table
from pymc_mdl.comparison.recovery import Recovery
from pymc_mdl.comparison.registry import CRITERIA
from pymc_mdl.comparison.scores import Scores
from pymc_mdl.core.estimate import Estimate

AWKWARD_NAMES = [
    r"$\notacommand$ and $x_$",
    "g1 < g2 <b>bold</b>",
    "two-high-threshold model with guessing that differs between conditions, Dn = Do",
    "two-high-threshold model without any guessing that differs between conditions, Dn = Do",
    "x" * 200,
    "costs $5",
    "_hidden",
    "line\nbreak",
    "θ₁ = 0.5",
    "10",
]


def scores(log_lik, complexity, unsound=(), **cells):
    own = {} if complexity is None else {"fia": Estimate(complexity, cells.get("fia_se", 0.3))}
    for name, c in CRITERIA.items():
        if c.column in cells:
            value = cells[c.column] * c.nats + log_lik if c.is_penalty else cells[c.column]
            parts = {column: cells[column] for column in c.parts if column in cells}
            own[name] = Estimate(value, cells.get(c.error, 0), parts=parts)
    return Scores(own, Estimate(log_lik, parts={"k": 2}), doubted=set(unsound))


def table(by_name):
    return ranked_table(by_name, "auto", CRITERIA, 1000)


def participants(lengths, names, se=0.0, unsound=()):
    """`lengths` has FIA as (participant, model), with NaN for none. `unsound` are participants."""
    settings, tables = Settings.checked(["fia"], None, False, None), {}
    for i, row in enumerate(lengths):
        own = [
            Scores()
            if np.isnan(x)
            else scores(-x, 0, ["fia"] * (i in unsound), fia_se=se, aic=2 * x)
            for x in row
        ]
        tables[f"p_{i}"] = table(dict(zip(names, own, strict=True)))
    return joined_table(tables, list(names), settings, "auto", {})


def recovery_of(names, differences):
    """`differences` maps a criterion to an array (generator, dataset, model)."""
    values = np.array(list(differences.values()), dtype=float)
    best = values == values.min(-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        rates = (best / best.sum(-1, keepdims=True)).mean(2)
    coords = {"criterion": list(differences), "generator": names}
    rates = xr.DataArray(rates, {**coords, "selected": names})
    return Recovery(
        rates=rates,
        se=0 * rates,
        differences=xr.DataArray(
            values, {**coords, "dataset": range(values.shape[2]), "model": names}
        ),
        failures=xr.DataArray(np.zeros((len(names),) * 2, int), dims=["generator", "model"]),
        parameters={},
        diagnostics={},
    )


def random_recovery(names, criteria=("fia", "aic")):
    rng, count = np.random.default_rng(0), len(names)
    losses = rng.lognormal(1, 1.5, (len(criteria), count, 300, count)) - 1
    return recovery_of(
        names, dict(zip(criteria, losses * (1 - np.eye(count))[:, None], strict=True))
    )


def awkward_table():
    rng = np.random.default_rng(0)
    rows = [
        scores(-900 - fit, complexity, log_evidence=-910 - 2 * fit, evidence_se=0.5, aic=2 * fit)
        for fit, complexity in rng.uniform(0, 12, (6, 2))
    ]
    rows += [scores(-904, -2, ["fia"]), scores(-901, None), Scores(), scores(-902, 7, ["fia"])]
    return table(dict(zip(AWKWARD_NAMES, rows, strict=True)))
