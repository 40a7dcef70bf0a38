"""Refuses data sets that would be misread as a whole: in an unknown order, or with a total."""

from collections.abc import Hashable, Mapping

import numpy as np

from pymc_mdl.core.errors import DataError
from pymc_mdl.core.labels import Axis, check_one_order, listing
from pymc_mdl.core.totals import check_no_total
from pymc_mdl.criteria.contest import Entrant
from pymc_mdl.model.axes import rival_orders
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.labelled_data import LabelledData
from pymc_mdl.model.observations import observations_of


def check_orders(entrant: Entrant, read: Mapping[Hashable, LabelledData]) -> None:
    _check_bare_arrays(entrant.description, read)
    _check_orders_agree(entrant.name, read)


def _check_bare_arrays(
    description: ModelDescription, read: Mapping[Hashable, LabelledData]
) -> None:
    for observed in description.observed:
        orders = rival_orders(description, observed.name)
        for label, data in read.items() if orders else ():
            if (table := data.tables.get(observed.name)) is None:
                continue
            [axis] = table.axes
            named = Axis(labels=next(iter(orders.values())))
            if axis.is_bare or (axis.may_be_rows and not axis.has_labels_of(named)):
                check_one_order(
                    f"datasets[{label!r}][{observed.name!r}]",
                    orders,
                    "Pass a dict or Series by category, or a DataFrame of participants.",
                )


def _check_orders_agree(model: str, read: Mapping[Hashable, LabelledData]) -> None:
    """Without coords, labels go by position, which cannot be right for two orders of them."""
    first: dict[Hashable, tuple[Hashable, Axis]] = {}
    for label, data in read.items():
        for shared in (x for x in data.shared if not x.is_open and x.coords.labels is None):
            for (name, _), axis in shared.labelled.items():
                own = shared.leader(axis)
                other, theirs = first.setdefault((name, frozenset(own.keys)), (label, own))
                if not own.may_be_rows and not own.keys.equals(theirs.keys):
                    raise DataError(
                        f"{name!r} has the labels {listing(theirs.keys, 6)} for {other!r} and "
                        f"{listing(own.keys, 6)} for {label!r}, and model {model!r} has none to "
                        "match them to. Give its variables dims and coords."
                    )


def has_no_observations(description: ModelDescription) -> bool:
    """Whether there is no row, or each is missing or is out of no trials."""
    if description.is_design or description.potentials_with("likelihood"):
        return False
    return not any(
        (x.seen & (x.most_trials is None or x.most_trials != 0)).any()
        for x in observations_of(description)
    )


def check_no_total_participant(observations: Mapping[Hashable, ModelDescription]) -> None:
    """Only those with the commonest number of observations can be summed."""
    rows = [
        np.hstack([[], *(np.where(x.seen, x.values, np.nan).ravel() for x in observations_of(own))])
        for own in observations.values()
    ]
    size = np.bincount([len(row) for row in rows]).argmax()
    table = np.array([row if len(row) == size else np.full(size, np.nan) for row in rows])
    check_no_total("datasets", "participant", list(observations), table)
