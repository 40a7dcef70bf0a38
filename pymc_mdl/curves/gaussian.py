"""Gaussian mixtures of growing size."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from pymc_mdl.core.arguments import check_count
from pymc_mdl.core.errors import TooLargeError
from pymc_mdl.core.seeds import RandomSeed
from pymc_mdl.curves.columns import check_independent, read_columns, standardise
from pymc_mdl.curves.curve import Curve
from pymc_mdl.curves.gaussian_family import GaussianFamily
from pymc_mdl.curves.mixtures import allowed_sizes, check_options, mixture_curve
from pymc_mdl.curves.priors import Priors, choose_priors

if TYPE_CHECKING:
    import pymc as pm

MAX_COLUMNS = 100


@dataclass(frozen=True, eq=False)
class GaussianMixtureFit:
    """A fitted Gaussian mixture, the heaviest component first.

    ``weights`` has shape (size,), ``means`` (size, d) and ``covariances`` (size, d, d).
    """

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    log_lik: float
    columns: tuple[Hashable, ...]
    x: np.ndarray = field(repr=False)

    @property
    def point(self) -> dict[str, np.ndarray]:
        """The fit as values of the model's variables, to pass as ``pm.sample(initvals=...)``."""
        scales = np.sqrt(np.diagonal(self.covariances, axis1=1, axis2=2))
        point = {"means": self.means, "scales": scales}
        if len(self.weights) > 1:
            point["weights"] = self.weights
        if len(self.columns) > 1:
            correlations = self.covariances / scales[:, :, None] / scales[:, None, :]
            point["correlations"] = np.linalg.cholesky(correlations)
        return point

    def to_model(self, priors: Priors | None = None) -> "pm.Model":
        """A mixture of this size as a PyMC model, with the observed variable ``x``.

        The default priors, which ``priors`` replaces by name, are alike for every component:

        - ``weights`` (component): Dirichlet(1)
        - ``means`` (component, column): Normal(the column's mean, 2 times its sd)
        - ``scales`` (component, column): LogNormal(ln of half the column's sd, 1)
        - ``correlations`` (component, column, other_column): LKJCorr(eta=2), Cholesky factors
        """
        import pymc as pm

        x, (size, d) = self.x, self.means.shape
        centre, spread = x.mean(axis=0), x.std(axis=0)
        defaults: Priors = {
            "weights": lambda name, dims: pm.Dirichlet(name, np.ones(size), dims=dims),
            "means": lambda name, dims: pm.Normal(name, centre, 2 * spread, dims=dims),
            "scales": lambda name, dims: pm.LogNormal(name, np.log(spread / 2), 1, dims=dims),
            "correlations": lambda name, dims: _lkj(name, dims, size, d),
        }
        prior = choose_priors(defaults, priors)
        labels = list(map(str, self.columns))
        coords = {"component": range(size), "column": labels, "other_column": labels}
        with pm.Model(coords=coords, model=None) as model:
            means = prior["means"]("means", ("component", "column"))
            scales = prior["scales"]("scales", ("component", "column"))
            if d == 1:
                kind, observed = pm.Normal, x[:, 0]
                parts = [{"mu": means[i, 0], "sigma": scales[i, 0]} for i in range(size)]
            else:
                kind, observed = pm.MvNormal, x
                factors = prior["correlations"]("correlations", tuple(coords))
                parts = [
                    {"mu": means[i], "chol": scales[i, :, None] * factors[i]} for i in range(size)
                ]
            if size == 1:
                kind("x", **parts[0], observed=observed)
            else:
                weights = prior["weights"]("weights", ("component",))
                pm.Mixture("x", weights, [kind.dist(**part) for part in parts], observed=observed)
        return model


def _lkj(name: str, dims: tuple[str, ...] | None, size: int, d: int) -> Any:
    import pymc as pm

    transform = pm.distributions.transforms.CholeskyCorrTransform(n=d)
    # pm.compute_log_likelihood fails on the underscore in this transform's own name.
    transform.name = "corr"
    return pm.LKJCorr(name, n=d, eta=2, shape=(size, d, d), dims=dims, default_transform=transform)


def gaussian_mixture(
    x: Any,
    sizes: Iterable[int],
    *,
    criterion: str = "bic",
    search: str = "all",
    min_points: int | None = None,
    random_seed: RandomSeed = None,
    progressbar: bool = True,
) -> Curve:
    """Fit Gaussian mixtures with full covariances at each size.

    Parameters
    ----------
    x : DataFrame or array of shape (n, d) or (n,)
    sizes : iterable of int
        Numbers of components. Those that need more points than there are get a note instead.
    criterion : {"bic", "aic"}
        Chooses the best size.
    search : {"all", "bounded"}
        ``"bounded"`` skips the sizes that the fit of a larger one rules out.
    min_points : int, optional
        The least weight of a component, in points. The default is 2 (d + 1), the least d + 1.
    random_seed : int or Generator, optional
    progressbar : bool

    Returns
    -------
    Curve
        Its fits are :class:`GaussianMixtureFit`.

    Examples
    --------
    >>> curve = mdl.curves.gaussian_mixture(x, range(1, 11), random_seed=1)
    >>> curve.fits[curve.best].means
    """
    asked = check_options(sizes, criterion, search)
    matrix, labels = read_columns(x, "x")
    n, d = matrix.shape
    min_points = 2 * (d + 1) if min_points is None else min_points
    check_count("min_points", min_points, d + 1)
    allowed = allowed_sizes(
        asked,
        n // min_points,
        f"x has {n} points in {d} dimensions",
        f"components of at least {min_points} points each",
        "Add rows, or lower min_points",
    )
    if d > MAX_COLUMNS:
        raise TooLargeError(
            f"x has {d} columns, and the limit is {MAX_COLUMNS}. Reduce them first, such as to "
            "principal components."
        )
    standard = standardise(matrix, labels, "x")
    check_independent(standard, labels, "x")
    # With a fixed orientation, even a negative factor on a column leaves the search the same.
    signs = np.sign(standard[(np.abs(standard) > np.exp(-1)).argmax(axis=0), np.arange(d)])
    family = GaussianFamily(standard * signs, min_points)
    centre, root = matrix.mean(axis=0), family.root * signs * matrix.std(axis=0)

    def make_fit(
        stats: np.ndarray, chosen: np.ndarray, weights: np.ndarray, log_lik: float
    ) -> GaussianMixtureFit:
        means, covariances = family.moments(stats)
        return GaussianMixtureFit(
            weights=weights,
            means=centre + means[chosen] @ root,
            covariances=root.T @ covariances[chosen] @ root,
            log_lik=log_lik,
            columns=tuple(labels),
            x=matrix,
        )

    return mixture_curve(
        family,
        make_fit,
        allowed,
        n=n,
        component_k=d * (d + 3) // 2,
        log_constant=-n * np.log(np.abs(np.diag(root))).sum(),
        notes=_tie_notes(matrix, labels, min_points),
        criterion=criterion,
        search=search,
        random_seed=random_seed,
        progressbar=progressbar,
    )


def _tie_notes(matrix: np.ndarray, labels: list[Hashable], min_points: int) -> list[str]:
    notes = []
    for label, column in zip(labels, matrix.T, strict=True):
        values, counts = np.unique(column, return_counts=True)
        if counts.max() >= max(min_points, 0.2 * len(column)):
            notes.append(
                f"Column {label!r} is {values[counts.argmax()] + 0:g} in {counts.max()} rows. No "
                "component may sit on a single value, so these cannot form one of their own."
            )
    return notes
