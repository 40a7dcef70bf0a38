"""Leave-one-out cross-validation by ArviZ's Pareto smoothing (Vehtari, Gelman and Gabry 2017)."""

import warnings
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from pymc_mdl.core.errors import MDLWarning, UnsoundEstimateWarning
from pymc_mdl.core.parallel import check_cores
from pymc_mdl.core.seeds import RandomSeed, root_seed
from pymc_mdl.criteria.loo.groups import leave_out_groups
from pymc_mdl.criteria.loo.points import first_unit, points_of
from pymc_mdl.criteria.loo.refits import refitted
from pymc_mdl.criteria.loo.smoothing import Pointwise, changes_to_trials, leave_out
from pymc_mdl.model.reading import read_model
from pymc_mdl.model.same_data import check_same_data
from pymc_mdl.posterior.trace import Posterior, posterior_for

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDData

BY_TRIAL = (
    "Pareto smoothing failed when leaving out a whole cell of counts, so LOO leaves out one trial "
    "instead. Its values are not comparable with LOO by observation."
)


class LooUnitWarning(MDLWarning):
    """``loo_unit="auto"`` left out trials, not observations."""


class LooRefitWarning(MDLWarning):
    """Some points were left out by drawing the posterior afresh. The result is sound."""


def _by_group(posterior: Posterior) -> Pointwise:
    orders = check_same_data({"": posterior.density.description})
    results, errors = leave_out_groups({"": posterior}, orders)
    if errors:
        raise errors[""]
    return results[""]


def loo(
    model: Any = None,
    trace: Any = None,
    *,
    loo_unit: str = "auto",
    potentials: Mapping[str, str] | None = None,
    latent: Collection[str] | None = None,
    random_seed: RandomSeed = None,
    progressbar: bool = True,
    cores: int | None = None,
) -> "ELPDData":
    """The expected log predictive density of held-out data. Higher is better.

    Parameters
    ----------
    model : pm.Model, optional
        By default the model in context.
    trace : DataTree, Dataset or path of a netCDF file, optional
        The model's posterior draws. Without it the model is sampled.
    loo_unit : {"auto", "observation", "trial", "group"}
        What is left out. "trial" is one trial of Binomial or Multinomial counts. "auto" is one
        observation, unless Pareto smoothing fails there and the data are such counts. "group" is
        all the data of one participant, whose latent variables are integrated out.
    potentials : dict, optional
        Whether each Potential is part of the "prior" or of the "likelihood".
    latent : list of str, optional
        As in `mle`.
    random_seed, progressbar, cores
        As in ``pm.sample``.

    Returns
    -------
    ELPDData
        ArviZ's own result, with all observed variables joined. If the chains missed a mode, or
        gave it the wrong share, it is from fresh draws of all the modes. A point whose Pareto k
        is too high is left out afresh, and is given a k of 0.

    Examples
    --------
    >>> with pm.Model():
    ...     pm.Binomial("y", 10, pm.Beta("p", 1, 1), observed=[2, 4, 3])
    ...     result = mdl.loo(loo_unit="trial", random_seed=1)
    >>> result.n_data_points
    30
    """
    unit = first_unit(loo_unit)
    check_cores(cores)
    seed = root_seed(random_seed)
    description = read_model(model, potentials, latent)
    points = points_of(description, unit)
    posterior = posterior_for(description, trace, seed=seed, progressbar=progressbar, cores=cores)
    result = _by_group(posterior) if unit == "group" else leave_out(points, posterior)
    if changes_to_trials(loo_unit, [result]):
        result = leave_out(points_of(description, "trial"), posterior)
        warnings.warn(BY_TRIAL, LooUnitWarning, stacklevel=2)
    result = refitted(result)
    if result.refits:
        warnings.warn(result.notes[-1], LooRefitWarning, stacklevel=2)
    if result.problems:
        warnings.warn(" ".join(result.problems), UnsoundEstimateWarning, stacklevel=2)
    return result.for_arviz()
