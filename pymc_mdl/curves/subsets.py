"""Best-subset linear regression."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_mdl.core.arguments import check_choice
from pymc_mdl.core.errors import ArgumentError, DataError
from pymc_mdl.core.labels import by_label
from pymc_mdl.core.progress import progress
from pymc_mdl.curves.columns import check_independent, read_one_column, row_labels, standardise
from pymc_mdl.curves.curve import Curve, assemble, likelihood_scores
from pymc_mdl.curves.predictors import read_predictors
from pymc_mdl.curves.priors import Priors, choose_priors
from pymc_mdl.curves.search import SEARCHES, bounded_search, check_sizes
from pymc_mdl.curves.subset_search import SubsetSearch

if TYPE_CHECKING:
    import pymc as pm

CRITERIA = ("bic", "aic", "cp", "nml")


@dataclass(frozen=True, eq=False)
class SubsetFit:
    """The least-squares fit of the best subset of one size. ``sigma`` is ``sqrt(rss / n)``.

    ``columns`` names the predictors. A categorical one has a coefficient ``name[level]`` for each
    level but the first.
    """

    columns: tuple[Hashable, ...]
    intercept: float
    coefficients: pd.Series
    sigma: float
    rss: float
    log_lik: float
    #: All the predictors as numbers, shared by the fits of a curve.
    X: pd.DataFrame = field(repr=False)
    y: np.ndarray = field(repr=False)

    @property
    def point(self) -> dict[str, Any]:
        """The fit as values of the model's variables, to pass as ``pm.sample(initvals=...)``."""
        slopes = {"coefficients": self.coefficients.to_numpy()} if self.columns else {}
        return {"level": float(self.y.mean()), **slopes, "sigma": self.sigma}

    def to_model(self, priors: Priors | None = None) -> "pm.Model":
        """The regression on this subset as a PyMC model, with the observed variable ``y``.

        The default priors, which ``priors`` replaces by name:

        - ``level``, the mean of y at the means of the predictors: Normal(mean y, 2.5 sd y)
        - ``coefficients`` (predictor): Normal(0, 2.5 sd y / sd x)
        - ``sigma``: HalfNormal(sd y)
        """
        import pymc as pm

        X, y = self.X[self.coefficients.index].to_numpy(), self.y
        defaults: Priors = {
            "level": lambda name, dims: pm.Normal(name, y.mean(), 2.5 * y.std()),
            "coefficients": lambda name, dims: pm.Normal(
                name, 0, 2.5 * y.std() / X.std(axis=0), dims=dims
            ),
            "sigma": lambda name, dims: pm.HalfNormal(name, y.std()),
        }
        prior = choose_priors(defaults, priors)
        with pm.Model(model=None) as model:
            mean = prior["level"]("level", None)
            if self.columns:
                model.add_coord("predictor", list(map(str, self.coefficients.index)))
                slopes = prior["coefficients"]("coefficients", ("predictor",))
                mean = mean + pm.math.dot(X, slopes) - pm.math.dot(X.mean(axis=0), slopes)
            pm.Normal("y", mean, prior["sigma"]("sigma", None), observed=y)
        return model


def best_subset(
    X: Any,
    y: Any,
    sizes: Iterable[int] | None = None,
    *,
    always: Hashable | Iterable[Hashable] = (),
    criterion: str = "bic",
    search: str = "all",
    progressbar: bool = True,
) -> Curve:
    """Find the exact best subset of predictors of each size, by branch and bound.

    Parameters
    ----------
    X : DataFrame or array of shape (n, p)
        An intercept is always added. A column of words, or of dtype ``category``, enters whole.
        Past 50 columns, or with under p + 2 rows, the sizes must be small.
    y : Series or array of shape (n,)
        Matched to the rows of `X` by label, if both have labels.
    sizes : iterable of int, optional
        Numbers of coefficients, besides the intercept and `always`. The default is all.
    always : label or list of labels
        Columns of `X` that every subset has.
    criterion : {"bic", "aic", "cp", "nml"}
        Chooses the best size. The table holds all four; ``"nml"`` is not defined at size 0.
    search : {"all", "bounded"}
        ``"bounded"`` skips the sizes that cannot be best.
    progressbar : bool

    Returns
    -------
    Curve
        Its fits are :class:`SubsetFit`.

    Examples
    --------
    >>> curve = mdl.curves.best_subset(frame[["age", "dose", "weight"]], frame["response"])
    >>> curve.fits[curve.best].columns
    """
    check_choice("criterion", criterion, CRITERIA)
    check_choice("search", search, SEARCHES)
    problem = _Regression(X, y, always)
    asked = check_sizes(problem.search.sizes if sizes is None else sizes, 0)
    possible = problem.possible(asked)
    if criterion == "nml" and possible == [0]:
        raise ArgumentError("The regression NML is not defined at size 0. Add larger sizes.")
    if criterion == "cp" and problem.is_wide:
        raise ArgumentError("Cp needs a fit of all predictors, and so more rows. Use 'bic'.")
    fits: dict[int, SubsetFit] = {}

    def score(size: int, rss: float) -> float:
        return problem.scores(size, rss)[criterion]

    def visit(size: int) -> dict[int, float]:
        fits.update(problem.fit([size]))
        return {size: score(size, fits[size].rss)}

    def floor(size: int, smaller: int | None, larger: int) -> float:
        # NML is concave in the RSS, not increasing, so its least value may be at either end.
        most = problem.total if smaller is None else fits[smaller].rss
        return float(np.min([score(size, fits[larger].rss), score(size, most)]))

    with progress("Searching subsets", None, progressbar):
        if search == "bounded" and problem.search.has_bounds:
            bounded_search(asked, visit, floor)
        else:
            fits.update(problem.fit(possible))
            possible = list(fits)
    notes = ["nml is not defined at size 0."] if criterion == "nml" and 0 in fits else []
    if left := [size for size in asked if size not in possible]:
        notes.append(f"No subset of whole, independent predictors has the sizes {left}.")
    if problem.is_wide:
        notes.append(
            "With so many predictors for the rows, some fit well by chance, and no criterion here "
            "charges for that. Check the chosen subset on new data."
        )
    return assemble(
        {size: problem.scores(size, fit.rss) for size, fit in fits.items()},
        fits,
        criterion=criterion,
        search=search,
        sizes=asked,
        proven=True,
        notes=notes,
        larger_exists=asked[-1] < problem.search.sizes[-1],
    )


class _Regression:
    """The checked data, reduced to the triangular factor of the standardised [X y]."""

    def __init__(self, X: Any, y: Any, always: Any):
        if isinstance(X, xr.DataArray) and isinstance(y, xr.DataArray):
            X = X.transpose(*y.dims[:1], ..., missing_dims="ignore")
        self.predictors = read_predictors(X)
        self.frame, self.y = self.predictors.frame, read_one_column(y, "y")
        self.n, p = self.frame.shape
        if len(self.y) != self.n:
            raise DataError(
                f"X has {self.n} rows and y has {len(self.y)}. Pass one y for each row."
            )
        rows = row_labels(y, "y"), row_labels(X, "X")
        if all(axis.labels is not None for axis in rows):
            self.y = self.y[by_label("y", *rows)]
        self.fixed, optional = self.predictors.split(always)
        self.is_wide = self.n < p + 2
        self._check_rows(0)
        matrix, labels = self.frame.to_numpy(), self.frame.columns.tolist()
        standard = standardise(matrix, labels, "X")
        # With too few rows all columns are collinear, and the search passes over such subsets.
        checked = self.fixed if self.is_wide else list(range(p))
        check_independent(standard[:, checked], [labels[j] for j in checked], "X")
        both = np.hstack([standard, standardise(self.y[:, None], ["y"], "y")])
        self.factor = np.linalg.qr(both, mode="r") / math.sqrt(self.n)
        self.means, self.scales = matrix.mean(axis=0), matrix.std(axis=0)
        self.total = self._solve(self.fixed).rss
        self.noise_variance = (
            math.nan if self.is_wide else self._solve(checked).rss / (self.n - p - 1)
        )
        self.search = SubsetSearch(self.factor, self.fixed, optional, not self.is_wide)

    def _check_rows(self, size: int) -> None:
        if self.n < (count := len(self.fixed) + size) + 2:
            most = self.n - 2 - len(self.fixed)
            remedy = f"pass sizes= of at most {most}" if most >= 0 else "add rows"
            raise DataError(
                f"{count} coefficients and an intercept need at least {count + 2} rows, and there "
                f"are {self.n}. With fewer the fit is perfect: {remedy}."
            )

    def possible(self, asked: list[int]) -> list[int]:
        """The sizes that whole predictors add up to."""
        sizes = self.search.sizes
        if asked[-1] > sizes[-1]:
            raise ArgumentError(
                f"size={asked[-1]} is more than the {sizes[-1]} coefficients to choose from. Use "
                "smaller sizes."
            )
        self._check_rows(asked[-1])
        if not (possible := sorted(set(asked) & set(sizes))):
            raise ArgumentError(
                f"A size counts coefficients, and whole predictors give only the sizes {sizes}. "
                "Ask for some of those."
            )
        return possible

    def fit(self, sizes: list[int]) -> dict[int, SubsetFit]:
        if not (best := self.search.best(sizes)):
            raise DataError(f"Every subset of the sizes {sizes} is collinear. Use smaller sizes.")
        return {size: self._solve(kept) for size, kept in best.items()}

    def scores(self, size: int, rss: float) -> dict[str, float]:
        slopes = len(self.fixed) + size
        row = likelihood_scores(self._log_lik(rss), slopes + 2, self.n)
        cp = rss / self.noise_variance - self.n + 2 * (slopes + 1)
        return {"k": row["k"], "rss": rss, **row, "cp": cp, "nml": self._nml(size, rss)}

    def _log_lik(self, rss: float) -> float:
        return -self.n / 2 * (math.log(2 * math.pi * rss / self.n) + 1)

    def _nml(self, size: int, rss: float) -> float:
        """Rissanen (2000), for the dimensions that the intercept and the fixed columns leave."""
        if size == 0:
            return math.nan
        left = self.n - 1 - len(self.fixed) - size
        explained = max(self.total - rss, 1e-16 * self.total)
        return sum(
            dimensions / 2 * math.log(math.pi * squares) - math.lgamma(dimensions / 2)
            for dimensions, squares in [(size, explained), (left, rss)]
        )

    def _solve(self, kept: list[int]) -> SubsetFit:
        factor = np.linalg.qr(self.factor[:, [*kept, -1]], mode="r")
        if abs(factor[-1, -1]) < 1e-11:
            raise DataError(
                "y is an exact linear function of X, so the likelihood has no maximum. "
                "Check that y, or a copy of it, is not among the predictors."
            )
        slopes = np.linalg.solve(factor[:-1, :-1], factor[:-1, -1])
        slopes *= self.y.std() / self.scales[kept]
        rss = float(self.n * self.y.var() * factor[-1, -1] ** 2)
        return SubsetFit(
            columns=self.predictors.names(kept),
            intercept=float(self.y.mean() - self.means[kept] @ slopes),
            coefficients=pd.Series(slopes, self.frame.columns[kept]),
            sigma=math.sqrt(rss / self.n),
            rss=rss,
            log_lik=self._log_lik(rss),
            X=self.frame,
            y=self.y,
        )
