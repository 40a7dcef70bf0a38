"""Turns the path of a mixture family into a Curve."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pymc_mdl.core.arguments import check_choice
from pymc_mdl.core.errors import DataError, TooLargeError, UnsoundEstimateWarning
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed, generator, root_seed
from pymc_mdl.curves.curve import Curve, assemble, likelihood_scores
from pymc_mdl.curves.em import Family
from pymc_mdl.curves.path import Path
from pymc_mdl.curves.search import SEARCHES, bounded_search, check_sizes

MAX_COMPONENTS = 200


def check_options(sizes: Any, criterion: str, search: str) -> list[int]:
    check_choice("criterion", criterion, ("bic", "aic"))
    check_choice("search", search, SEARCHES)
    return check_sizes(sizes, 1)


class Sizes(NamedTuple):
    asked: list[int]
    fitted: list[int]
    notes: list[str]


def allowed_sizes(asked: list[int], most: int, data: str, components: str, remedy: str) -> Sizes:
    """The data allow `most` components. The other arguments are the words that say so."""
    fitted, left = [x for x in asked if x <= most], [x for x in asked if x > most]
    if not left:
        return Sizes(asked, fitted, [])
    cause = f"{data}, too few for {left[0]} {components}."
    if not fitted:
        raise DataError(f"{cause} {f'Use sizes up to {most}' if most else remedy}.")
    which = f"Size {left[0]} is" if len(left) == 1 else f"Sizes {left[0]} to {left[-1]} are"
    return Sizes(asked, fitted, [f"{which} left out. {cause}"])


def mixture_curve(
    family: Family,
    make_fit: Callable[[np.ndarray, np.ndarray, np.ndarray, float], Any],
    allowed: Sizes,
    *,
    n: int,
    component_k: int,
    log_constant: float = 0.0,
    notes: Sequence[str] = (),
    criterion: str,
    search: str,
    random_seed: RandomSeed,
    progressbar: bool,
) -> Curve:
    """One component has ``component_k`` parameters.

    ``make_fit(stats, chosen, weights, log_lik)`` makes the fit whose components are those of
    ``stats`` at ``chosen``. They are estimated from ``stats`` as it stands, since a repeated
    component's share of the points could fall under the rules for small ones.
    """
    sizes = allowed.fitted
    if sizes[-1] > MAX_COMPONENTS:
        raise TooLargeError(f"size={sizes[-1]} is past the limit of {MAX_COMPONENTS} components.")
    path = Path(family, generator(root_seed(random_seed), "path"))

    def row(size: int, fitted_as: int) -> dict[str, float]:
        log_lik = float(path.best_within(fitted_as).log_lik + log_constant)
        return likelihood_scores(log_lik, size * (component_k + 1) - 1, n)

    def visit(size: int) -> dict[int, float]:
        path.reach(size, growth=0.5)
        path.exchange(size)
        return {known: row(known, known)[criterion] for known in path.mixtures if known in sizes}

    with progress("Fitting mixtures", None, progressbar):
        if search == "all":
            for size in sizes:
                path.reach(size)
            path.exchange(sizes[-1])
        else:
            bounded_search(sizes, visit, lambda size, _, larger: row(size, larger)[criterion])

    rows = {size: row(size, size) for size in path.mixtures if size in sizes}
    fits = {}
    for size in rows:
        stats = path.best_within(size).stats
        fits[size] = make_fit(stats, *_padded(stats[:, 0], size), rows[size]["log_lik"])
    notes = [*allowed.notes, *notes]
    if repeats := [size for size in sorted(rows) if path.best_within(size).size < size]:
        notes.append(f"No better fit was found at sizes {repeats}: they repeat a component.")
    if slow := [size for size in sorted(rows) if not path.best_within(size).converged]:
        notes.append(f"EM was still improving when it stopped at sizes {slow}.")
    curve = assemble(
        rows,
        fits,
        criterion=criterion,
        search=search,
        sizes=allowed.asked,
        proven=False,
        notes=notes,
    )
    following = curve.best + 1
    if following in rows and path.mixtures[following] is None:
        warnings.warn(
            f"Every fit of {following} components collapsed onto too few distinct points, so the "
            f"choice of {curve.best} may be too small. Tied or rounded values, or too little data, "
            "cause this. Model a repeated value separately, or add noise the size of the rounding.",
            UnsoundEstimateWarning,
            stacklevel=3,
        )
    return curve


def _padded(counts: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The same mixture as ``size`` components and their weights, the heaviest first."""
    copies = np.ones(len(counts), dtype=int)
    for _ in range(size - len(counts)):
        copies[np.argmax(counts / (copies + 1))] += 1
    weights = counts / copies / counts.sum()
    order = np.argsort(-weights, kind="stable")
    chosen = np.repeat(order, copies[order])
    return chosen, weights[chosen]
