"""Model recovery: how often each criterion finds the model that generated the data."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from pymc_mdl.comparison.candidate import Candidate
from pymc_mdl.comparison.generators import generating_points
from pymc_mdl.comparison.inputs import Settings, by_model, read_entrants
from pymc_mdl.comparison.ranking import ERROR_COLUMNS, NATS, VALUE_COLUMNS
from pymc_mdl.comparison.recovery_result import Recovery
from pymc_mdl.comparison.scores import Scores, score_posteriors
from pymc_mdl.comparison.ties import shares_of_win
from pymc_mdl.comparison.translation import Translator
from pymc_mdl.core.advice import without_advice_of
from pymc_mdl.core.arguments import check_count
from pymc_mdl.core.parallel import parallel_map
from pymc_mdl.core.penalties import aic, bic
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed, child_seed, generator
from pymc_mdl.criteria.history import Task
from pymc_mdl.criteria.same_data import check_same_data
from pymc_mdl.graph.new_data import with_data

NODES = 10


def recovery(
    models: Mapping[str, Any],
    n_datasets: int = 1000,
    *,
    criteria: Collection[str] = ("fia", "nml", "aic", "bic"),
    parameters: Any = None,
    bounds: Mapping[str, Any] | None = None,
    potentials: Mapping[str, Any] | None = None,
    task: Task | Mapping[str, Task] | None = None,
    tol: float | None = None,
    random_seed: RandomSeed = None,
    progressbar: bool = True,
    cores: int | None = None,
) -> Recovery:
    """Simulate data sets from each model, fit every model to each, and count who wins.

    Parameters
    ----------
    models : dict
        Models of one design, by name. Their own observations serve only as placeholders.
    n_datasets : int
        For each generating model.
    criteria : tuple of str
        "evidence" and "loo" sample a posterior for every fit, so they are not the default.
    parameters : str or dict, optional
        "jeffreys" or "prior"; or by model name one of those, a trace, or ``{"variable": values}``.
        The default is Jeffreys' prior, or the model's own for continuous data or a cut region.

    The other keywords are those of `compare`.

    Examples
    --------
    >>> result = mdl.recovery({"FLMP": flmp, "LIM": lim}, n_datasets=2000)
    >>> result.rates.sel(criterion="fia")
    """
    check_count("n_datasets", n_datasets)
    settings = Settings.checked(criteria, tol, progressbar, cores)
    entrants = read_entrants(models, bounds, potentials, task, random_seed)
    shared = isinstance(parameters, str)
    sources = (
        dict.fromkeys(models, parameters) if shared else by_model("parameters", parameters, models)
    )
    translator = Translator(entrants)
    with progress("Complexities", None, progressbar):
        candidates = [Candidate.prepare(entrant, settings) for entrant in entrants]
    cost = max(candidate.structure.likelihood.cost for candidate in candidates)
    size = 4 if settings.needs_posterior else int(np.clip(2e6 / cost, 8, 1000))
    jobs, origins = [], {}
    for candidate in candidates:
        name, seed = candidate.entrant.name, candidate.entrant.seed
        theta, origins[name] = generating_points(
            candidate.analysis, sources.get(name), n_datasets, seed, cores
        )
        jobs += [
            (name, theta[:, start : start + size], child_seed(seed, "datasets", start))
            for start in range(0, n_datasets, size)
        ]
    inner = replace(settings, progressbar=False, cores=1)
    results = []
    with progress("Model recovery", len(jobs), progressbar) as advance:
        for result in parallel_map(partial(_run, candidates, translator, inner), jobs, cores):
            results.append(result)
            advance(1)
    shape = (len(candidates), n_datasets, len(candidates))
    loss, error, failed = (
        np.concatenate(parts).reshape(*shape, *parts[0].shape[2:])
        for parts in zip(*results, strict=True)
    )
    return _summary(candidates, settings, loss, error, failed, origins)


def _run(
    candidates: list[Candidate],
    translator: Translator,
    settings: Settings,
    job: tuple[str, np.ndarray, np.random.SeedSequence],
) -> tuple[np.ndarray, ...]:
    """Losses and their Monte Carlo errors as (data set, model, criterion), and the failed fits."""
    name, theta, seed = job
    count, n = theta.shape[1], max(candidate.structure.sample_size for candidate in candidates)
    simulated = next(c for c in candidates if c.entrant.name == name).simulate(
        theta, generator(seed)
    )
    observations = [translator(simulated, name, c.entrant.name) for c in candidates]
    loss = np.full((count, len(candidates), len(settings.criteria)), np.nan)
    error, failed = np.zeros(loss.shape), np.zeros(loss.shape[:2], dtype=bool)
    for index, (candidate, own) in enumerate(zip(candidates, observations, strict=True)):
        free, failed[:, index] = candidate.fit(candidate.structure.blocks, own, count)
        within = (
            free if candidate.regions is None else candidate.fit(candidate.regions, own, count)[0]
        )
        k = candidate.structure.k or 0
        values = {"aic": aic(free, k), "bic": bic(free, k, n)}
        values |= {criterion: c - within for criterion, c in candidate.complexities.items()}
        for column, criterion in enumerate(settings.criteria):
            loss[:, index, column] = values.get(criterion, np.nan)
            error[:, index, column] = candidate.errors.get(criterion, 0)
    for dataset in range(count) if settings.needs_posterior else ():
        entrants = [
            replace(
                c.entrant,
                description=with_data(
                    c.entrant.description, {k: x[..., dataset] for k, x in own.items()}
                ),
                seed=child_seed(seed, dataset, c.entrant.name),
            )
            for c, own in zip(candidates, observations, strict=True)
        ]
        scores = {entrant.name: Scores() for entrant in entrants}
        orders = check_same_data({entrant.name: entrant.description for entrant in entrants})
        score_posteriors(scores, entrants, {}, orders, settings, "auto")
        failed[dataset] |= [bool(s.failures or s.unsound) for s in scores.values()]
        for column, criterion in enumerate(settings.criteria):
            if criterion in ("evidence", "loo"):
                cells = [s.cells.get(VALUE_COLUMNS[criterion], -np.inf) for s in scores.values()]
                loss[dataset, :, column] = np.negative(cells)
                own_errors = [s.cells.get(ERROR_COLUMNS[criterion], 0) for s in scores.values()]
                error[dataset, :, column] = own_errors
    return loss, error, failed


def _rates(
    loss: np.ndarray, error: np.ndarray, shared: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rates and their standard errors, from (generator, data set, model).

    `shared` is the error of each complexity. It moves all data sets alike, so more of them do not
    shrink it. Its effect is the spread of the rates as each complexity ranges over its error.
    """
    shares = shares_of_win(loss, error)
    rates, variance = shares.mean(1), shares.var(1) / loss.shape[1]
    nodes, weights = np.polynomial.hermite_e.hermegauss(NODES)
    for moved in np.diag(shared)[shared > 0]:
        others = np.array([shares_of_win(loss + z * moved, error).mean(1) for z in nodes])
        variance += np.average((others - rates) ** 2, axis=0, weights=weights)
    return rates, np.sqrt(variance)


def _summary(
    candidates: list[Candidate],
    settings: Settings,
    loss: np.ndarray,
    error: np.ndarray,
    failed: np.ndarray,
    origins: dict[str, str],
) -> Recovery:
    names = [c.entrant.name for c in candidates]
    loss, error = np.moveaxis(loss, -1, 0), np.moveaxis(error, -1, 0)
    rates, se = np.empty((2, len(loss), len(names), len(names)))
    for row, criterion in enumerate(settings.criteria):
        shared = np.array([c.errors.get(criterion, 0) for c in candidates])
        rates[row], se[row] = _rates(loss[row] * abs(NATS[criterion]), error[row], shared)
    with np.errstate(invalid="ignore"):
        differences = loss - np.einsum("cgdg->cgd", loss)[..., None]
    useless = {"evidence", "loo", *(c for own in candidates for c in own.scores.refused)}
    coords = {"criterion": list(settings.criteria), "generator": names}
    rate_array = xr.DataArray(rates, {**coords, "selected": names}, name="rate")
    return Recovery(
        rates=rate_array,
        se=rate_array.copy(data=se).rename("se"),
        differences=xr.DataArray(
            differences,
            {**coords, "dataset": range(loss.shape[2]), "model": names},
            name="difference",
        ),
        failures=xr.DataArray(failed.sum(1), {"generator": names, "model": names}, name="failures"),
        parameters=origins,
        diagnostics={
            "k": {c.entrant.name: c.structure.k for c in candidates},
            "complexity": {c.entrant.name: c.complexities for c in candidates},
            "se": {c.entrant.name: c.errors for c in candidates},
            "notes": {
                c.entrant.name: [without_advice_of(useless, note) for note in c.scores.all_notes]
                for c in candidates
            },
        },
    )
