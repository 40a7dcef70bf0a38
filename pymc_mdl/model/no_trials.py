"""Refuses a count in a cell that has no trials, which the likelihood would leave out."""

import numpy as np

from pymc_mdl.core.errors import DataError
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.observations import observations_of


def check_no_count_without_trials(description: ModelDescription) -> None:
    for entries in observations_of(description):
        if (trials := entries.most_trials) is None or trials.all():
            continue
        empty = np.broadcast_to(trials == 0, entries.values.shape)
        for at in np.argwhere(empty & entries.seen & (entries.values != 0)):
            place = f" at {at.tolist()}" if at.size else ""
            raise DataError(
                f"{entries.variable.name!r} has a count of {entries.values[*at]}{place}, out of no "
                "trials: n is 0 there. Correct n, or make the count 0 if the cell was not run."
            )
