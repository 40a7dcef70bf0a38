"""Any family of PyMC models, scored at each size."""

import math
import pickle
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from pymc_mdl.comparison.registry import CRITERIA
from pymc_mdl.comparison.ties import ranks
from pymc_mdl.core.arguments import check_choice
from pymc_mdl.core.errors import ArgumentError, UnsoundEstimateWarning, UnsupportedModelError
from pymc_mdl.core.packing import pack
from pymc_mdl.core.penalties import bic
from pymc_mdl.core.seeds import RandomSeed, root_seed
from pymc_mdl.curves.curve import Curve, assemble, loss_of
from pymc_mdl.curves.priors import Priors
from pymc_mdl.curves.search import SEARCHES, bounded_search, check_sizes

if TYPE_CHECKING:
    import pymc as pm

type Bounds = Mapping[str, tuple[float, float]]

# Only these have a penalty that can be bounded without fitting the size.
COUNTING = ("aic", "bic")


@dataclass(frozen=True, eq=False)
class ScanFit:
    """The model of one size, and its maximum log likelihood (NaN where there is none)."""

    log_lik: float
    model: "pm.Model" = field(repr=False)

    def to_model(self, priors: Priors | None = None) -> "pm.Model":
        """The model that ``build`` returned."""
        if priors:
            raise ArgumentError("A scanned model has the priors that build gave it. Edit build.")
        return self.model

    def __getstate__(self) -> bytes:
        return pack(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))


def scan(
    build: Callable[[int], "pm.Model"],
    sizes: Iterable[int],
    *,
    criterion: str = "bic",
    search: str = "all",
    bounds: Bounds | Callable[[int], Bounds | None] | None = None,
    loo_unit: str = "auto",
    potentials: Mapping[str, str] | None = None,
    latent: Collection[str] | None = None,
    task: Callable[..., Mapping[str, Any]] | None = None,
    random_seed: RandomSeed = None,
    progressbar: bool = True,
    cores: int | None = None,
) -> Curve:
    """Score a family of PyMC models at each size, by any criterion of ``compare``.

    Parameters
    ----------
    build : callable
        ``build(size)`` returns a new ``pm.Model``. Every size must describe the same data.
    sizes : iterable of int
    criterion : {"bic", "aic", "fia", "nml", "fractional", "evidence", "loo"}
        Chooses the best size. The table holds it, AIC and BIC.
    search : {"all", "bounded"}
        ``"bounded"`` assumes that each size contains the smaller ones and adds a parameter or
        more. It skips sizes for AIC and BIC only: the other penalties are unknown until computed.
    bounds : dict or callable, optional
        ``{"parameter": (low, high)}`` for every size, or a function of the size that returns it.
    loo_unit, potentials, latent, task, random_seed, progressbar, cores
        As in ``compare``.

    Returns
    -------
    Curve
        Its fits are :class:`ScanFit`.

    Examples
    --------
    >>> def polynomial(degree):
    ...     with pm.Model() as model:
    ...         b = pm.Normal("b", 0, 5, shape=degree + 1)
    ...         pm.Normal("y", np.vander(x, degree + 1) @ b, pm.HalfNormal("sd"), observed=y)
    ...     return model
    >>> mdl.curves.scan(polynomial, range(6)).best
    """
    from pymc_mdl.comparison.table import compare
    from pymc_mdl.model.reading import read_model
    from pymc_mdl.model.same_data import check_same_data, unchecked_data

    check_choice("criterion", criterion, CRITERIA)
    check_choice("search", search, SEARCHES)
    asked = check_sizes(sizes, 0)
    if not callable(build):
        raise ArgumentError("build must be a function that takes a size and returns a pm.Model.")
    criteria, seed = tuple(dict.fromkeys([criterion, *COUNTING])), root_seed(random_seed)
    columns = [
        "k",
        "log_lik",
        *(column for name in criteria for column in CRITERIA[name].own_columns),
        "unsound",
        "notes",
    ]
    models: dict[int, pm.Model] = {}
    rows: dict[int, dict[str, Any]] = {}
    sample_sizes: list[int] = []
    unchecked: list[str] = []

    def score(batch: list[int]) -> dict[int, float]:
        for size in batch:
            models[size] = _build_new(build, size, models)
        names = {size: f"size {size}" for size in batch}
        if rows:
            pair = [next(iter(rows)), *batch]
            read = {f"size {s}": read_model(models[s], potentials) for s in pair}
            orders = check_same_data(read)
            unchecked[:] = unchecked or unchecked_data(list(read), orders)
        limits = {names[size]: bounds(size) if callable(bounds) else bounds for size in batch}
        table = compare(
            {names[size]: models[size] for size in batch},
            criteria=criteria,
            bounds={name: limit for name, limit in limits.items() if limit} or None,
            loo_unit=loo_unit,
            potentials=potentials,
            latent=latent,
            task=task,
            random_seed=seed,
            progressbar=progressbar,
            cores=cores,
        )
        for size, name in names.items():
            rows[size] = {column: table.at[name, column] for column in columns}
        # As within one call of compare, BIC has one N for all the models.
        unchecked[:] = unchecked or table.attrs["unchecked"]
        sample_sizes.append(table.attrs["n"])
        for row in rows.values():
            if not pd.isna(row["bic"]):
                row["bic"] = bic(row["log_lik"], row["k"], max(sample_sizes))
        return {size: loss_of(row, criterion) for size, row in rows.items()}

    def floor(size: int, smaller: int | None, larger: int) -> float:
        top = rows[larger]
        if not top["k"] > 0:
            return math.nan
        k = 0 if smaller is None else rows[smaller]["k"] + asked.index(size) - asked.index(smaller)
        penalty = top[criterion] + 2 * top["log_lik"]
        return top[criterion] - penalty * max(1 - k / top["k"], 0)

    notes = []
    if search == "bounded" and criterion in COUNTING:
        bounded_search(asked, lambda size: score([size]), floor)
    else:
        score(asked)
        if search == "bounded":
            notes.append(f"No size can be ruled out for {criterion} without scoring it.")
    notes += unchecked + _doubts(rows, criterion)
    fits = {size: ScanFit(float(row["log_lik"]), models[size]) for size, row in rows.items()}
    frame = pd.DataFrame.from_dict(rows, orient="index").sort_index()
    frame = frame[loss_of(frame, criterion).notna()]
    own = CRITERIA[criterion]
    tied = ranks(own.losses(frame).to_numpy(float), own.errors(frame)) == 0
    return assemble(
        rows,
        fits,
        criterion=criterion,
        search=search,
        sizes=asked,
        proven=False,
        notes=notes,
        best=int(frame.index[tied][0]),
    )


def _build_new(
    build: Callable[[int], "pm.Model"], size: int, built: Mapping[int, "pm.Model"]
) -> "pm.Model":
    from pymc_mdl.model.wrappers import pymc_model

    if (result := build(size)) is None:
        raise ArgumentError(f"build({size}) returned None. End it with `return model`.")
    model = pymc_model(result)
    if any(model is other for other in built.values()):
        raise ArgumentError(
            f"build({size}) returned the same model as for another size. Make a new one each time."
        )
    return model


def _doubts(rows: dict[int, dict[str, Any]], criterion: str) -> list[str]:
    """Warn of sizes whose score is missing or unsound. Raise if no size has one."""
    missing = sorted(size for size, row in rows.items() if pd.isna(loss_of(row, criterion)))
    unsound = sorted(size for size, row in rows.items() if criterion in row["unsound"].split(", "))
    if len(missing) == len(rows):
        raise UnsupportedModelError(
            f"{criterion} could not be computed at any size. Size {missing[0]}: "
            f"{rows[missing[0]]['notes']} Fix that, or choose another criterion."
        )
    doubts = [
        f"{criterion} is {state} at sizes {sizes}, so the best size is in doubt. "
        f"Size {sizes[0]}: {rows[sizes[0]]['notes']}"
        for state, sizes in [("missing", missing), ("not sound", unsound)]
        if sizes
    ]
    for doubt in doubts:
        warnings.warn(doubt, UnsoundEstimateWarning, stacklevel=3)
    return doubts
