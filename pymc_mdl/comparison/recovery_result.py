"""The result of model recovery, and how it prints."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from pymc_mdl.comparison.display import Panel, Report, Reported, grouped_notes, numbers
from pymc_mdl.comparison.registry import CRITERIA


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Reported):
    """The result of `recovery`."""

    rates: xr.DataArray
    """(criterion, generator, selected): the fraction of data sets. Models of rank 0 share one."""
    se: xr.DataArray
    """The standard error of each rate, from the number of data sets and from the complexities."""
    differences: xr.DataArray
    """(criterion, generator, dataset, model): each model's loss less the generator's, on the
    criterion's own scale. Positive values favour the generator."""
    failures: xr.DataArray
    """(generator, model): the fits that did not converge or found no possible parameters."""
    parameters: dict[str, str]
    """Where each generator's parameters came from."""
    diagnostics: dict[str, Any]
    """By model: `k`, each `complexity` and its `se`, and `notes`."""

    def report(self) -> Report:
        names = self.rates["generator"].values.tolist()
        count = self.differences.sizes["dataset"]
        # A rate of 0 or 1 has no binomial error, but is known no better than to one data set.
        largest = max(float(self.se.fillna(0).max()), 1 / count)
        report: Report = [
            f"Per cent of {count} data sets from each generator (rows) won by each model "
            f"(columns). Standard errors are at most {100 * largest:.1f}."
        ]
        for criterion, rates in zip(self.rates["criterion"].values, self.rates.values, strict=True):
            if not np.isnan(rates).all():
                columns = {
                    name: numbers(100 * r, 1) for name, r in zip(names, rates.T, strict=True)
                }
                report.append(Panel(label := CRITERIA[criterion].label, names, columns))
                gaps = self.differences.sel(criterion=criterion).isnull().any("model")
                if lacking := int(gaps.sum()):
                    report.append(
                        f"{label} leaves out {lacking} data sets, where a model has none."
                    )
        failed = self.failures.sum("generator").values
        report.append(f"{failed.sum()} of {count * len(names) ** 2} fits failed.")
        notes = {
            name: [
                f"Parameters were drawn from {self.parameters[name]}.",
                *[f"{lost} fits failed, and count at the best value that they reached."]
                * bool(lost),
                *self.diagnostics["notes"][name],
            ]
            for name, lost in zip(names, failed, strict=True)
        }
        return report + grouped_notes(notes)
