"""Best-subset linear regression."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_mdl.core.arguments import check_choice
from pymc_mdl.core.errors import ArgumentError, DataError, TooLargeError
from pymc_mdl.core.labels import by_label
from pymc_mdl.core.progress import progress
from pymc_mdl.curves.branch_and_bound import best_columns
from pymc_mdl.curves.columns import read_columns, read_one_column, row_labels, standardise
from pymc_mdl.curves.curve import Curve, assemble, likelihood_scores
from pymc_mdl.curves.priors import Priors, choose_priors
from pymc_mdl.curves.search import SEARCHES, bounded_search, check_sizes

if TYPE_CHECKING:
    import pymc as pm

MAX_PREDICTORS = 50
CRITERIA = ("bic", "aic", "cp", "nml")


@dataclass(frozen=True, eq=False)
class SubsetFit:
    """The least-squares fit of the best subset of one size. ``sigma`` is ``sqrt(rss / n)``."""

    columns: tuple[Hashable, ...]
    intercept: float
    coefficients: pd.Series
    sigma: float
    rss: float
    log_lik: float
    #: All the predictors, shared by the fits of a curve.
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

        X, y = self.X[list(self.columns)].to_numpy(), self.y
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
                model.add_coord("predictor", list(map(str, self.columns)))
                slopes = prior["coefficients"]("coefficients", ("predictor",))
                mean = mean + pm.math.dot(X, slopes) - pm.math.dot(X.mean(axis=0), slopes)
            pm.Normal("y", mean, prior["sigma"]("sigma", None), observed=y)
        return model


def best_subset(
    X: Any,
    y: Any,
    sizes: Iterable[int] | None = None,
    *,
    criterion: str = "bic",
    search: str = "all",
    progressbar: bool = True,
) -> Curve:
    """Find the exact best subset of predictors of each size, by branch and bound.

    Parameters
    ----------
    X : DataFrame or array of shape (n, p)
        At most 50 predictors. An intercept is always added, and does not count as one.
    y : Series or array of shape (n,)
        Matched to the rows of `X` by label, if both have labels.
    sizes : iterable of int, optional
        The default is 0 to p.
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
    problem = _Regression(X, y)
    asked = check_sizes(range(problem.p + 1) if sizes is None else sizes, 0)
    if asked[-1] > problem.p:
        raise ArgumentError(
            f"size={asked[-1]} is more than the {problem.p} predictors. Use smaller sizes."
        )
    if criterion == "nml" and asked == [0]:
        raise ArgumentError("The regression NML is not defined at size 0. Add larger sizes.")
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
        if search == "all":
            fits.update(problem.fit(asked))
        else:
            bounded_search(asked, visit, floor)
    return assemble(
        {size: problem.scores(size, fit.rss) for size, fit in fits.items()},
        fits,
        criterion=criterion,
        search=search,
        sizes=asked,
        proven=True,
        notes=["nml is not defined at size 0."] if criterion == "nml" and 0 in fits else [],
        larger_exists=asked[-1] < problem.p,
    )


class _Regression:
    """The checked data, reduced to the triangular factor of the standardised [X y]."""

    def __init__(self, X: Any, y: Any):
        if isinstance(X, xr.DataArray) and isinstance(y, xr.DataArray):
            X = X.transpose(*y.dims[:1], ..., missing_dims="ignore")
        self.X, self.labels = read_columns(X, "X")
        self.y = read_one_column(y, "y")
        self.n, self.p = self.X.shape
        if self.p > MAX_PREDICTORS:
            raise TooLargeError(
                f"X has {self.p} predictors, and the limit of the exact search is "
                f"{MAX_PREDICTORS}. Screen the predictors first."
            )
        if len(self.y) != self.n:
            raise DataError(
                f"X has {self.n} rows and y has {len(self.y)}. Pass one y for each row."
            )
        rows = row_labels(y, "y"), row_labels(X, "X")
        if all(axis.labels is not None for axis in rows):
            self.y = self.y[by_label("y", *rows)]
        if self.n < self.p + 2:
            raise DataError(
                f"{self.p} predictors and an intercept need at least {self.p + 2} rows, and there "
                f"are {self.n}. With fewer the fit is perfect: use fewer predictors."
            )
        both = [standardise(self.X, self.labels, "X"), standardise(self.y[:, None], ["y"], "y")]
        self.factor = np.linalg.qr(np.hstack(both), mode="r") / math.sqrt(self.n)
        if abs(self.factor[-1, -1]) < 1e-11:
            raise DataError(
                "y is an exact linear function of X, so the likelihood has no maximum. "
                "Check that y, or a copy of it, is not among the predictors."
            )
        self.frame = pd.DataFrame(self.X, columns=self.labels)
        self.means, self.scales = self.X.mean(axis=0), self.X.std(axis=0)
        self.total = float(self.n * self.y.var())
        self.noise_variance = self.total * self.factor[-1, -1] ** 2 / (self.n - self.p - 1)

    def fit(self, sizes: list[int]) -> dict[int, SubsetFit]:
        return {size: self._solve(kept) for size, kept in best_columns(self.factor, sizes).items()}

    def scores(self, size: int, rss: float) -> dict[str, float]:
        row = likelihood_scores(self._log_lik(rss), size + 2, self.n)
        cp = rss / self.noise_variance - self.n + 2 * (size + 1)
        return {"k": row["k"], "rss": rss, **row, "cp": cp, "nml": self._nml(size, rss)}

    def _log_lik(self, rss: float) -> float:
        return -self.n / 2 * (math.log(2 * math.pi * rss / self.n) + 1)

    def _nml(self, size: int, rss: float) -> float:
        """Rissanen (2000), for the n - 1 dimensions that the intercept leaves."""
        if size == 0:
            return math.nan
        explained = max(self.total - rss, 1e-16 * self.total)
        return sum(
            dimensions / 2 * math.log(math.pi * squares) - math.lgamma(dimensions / 2)
            for dimensions, squares in [(size, explained), (self.n - 1 - size, rss)]
        )

    def _solve(self, kept: list[int]) -> SubsetFit:
        factor = np.linalg.qr(self.factor[:, [*kept, -1]], mode="r")
        slopes = np.linalg.solve(factor[:-1, :-1], factor[:-1, -1])
        slopes *= self.y.std() / self.scales[kept]
        rss = float(self.total * factor[-1, -1] ** 2)
        columns = tuple(self.labels[j] for j in kept)
        return SubsetFit(
            columns=columns,
            intercept=float(self.y.mean() - self.means[kept] @ slopes),
            coefficients=pd.Series(slopes, pd.Index(columns, tupleize_cols=False)),
            sigma=math.sqrt(rss / self.n),
            rss=rss,
            log_lik=self._log_lik(rss),
            X=self.frame,
            y=self.y,
        )
