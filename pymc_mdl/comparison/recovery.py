"""Model recovery: how often each criterion finds the model that generated the data."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from pymc_mdl.comparison.candidate import Candidate, with_own_past
from pymc_mdl.comparison.generators import generating_points
from pymc_mdl.comparison.inputs import Settings, by_model, read_entrants
from pymc_mdl.comparison.recovery_result import Recovery
from pymc_mdl.comparison.registry import CRITERIA, Criterion
from pymc_mdl.comparison.scores import Scores, score
from pymc_mdl.comparison.ties import shares_of_win
from pymc_mdl.comparison.translation import Translator
from pymc_mdl.core.advice import without_advice_of
from pymc_mdl.core.arguments import check_count
from pymc_mdl.core.parallel import parallel_map
from pymc_mdl.core.progress import progress
from pymc_mdl.core.seeds import RandomSeed, child_seed, generator
from pymc_mdl.criteria.contest import Contest
from pymc_mdl.likelihood.task import Task

NODES = 10


def recovery(
    models: Mapping[str, Any],
    n_datasets: int = 1000,
    *,
    criteria: Collection[str] = ("fia", "nml", "aic", "bic"),
    parameters: Any = None,
    bounds: Mapping[str, Any] | None = None,
    potentials: Mapping[str, Any] | None = None,
    latent: Collection[str] | Mapping[str, Collection[str]] | None = None,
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
        "fractional", "evidence" and "loo" take integrals for every fit, so they are not the
        default. A data set for which a model lacks one is left out of that criterion's rates.
    parameters : str or dict, optional
        "jeffreys" or "prior"; or by model name one of those, a trace, or ``{"variable": values}``.
        The default is Jeffreys' prior, or the model's own for continuous data or infinite volumes.

    The other keywords are those of `compare`.

    Examples
    --------
    >>> result = mdl.recovery({"FLMP": flmp, "LIM": lim}, n_datasets=2000)
    >>> result.rates.sel(criterion="fia")
    """
    check_count("n_datasets", n_datasets)
    settings = Settings.checked(criteria, tol, progressbar, cores)
    entrants = [
        *map(
            with_own_past,
            read_entrants(models, bounds, potentials, task, random_seed, latent=latent),
        )
    ]
    shared = isinstance(parameters, str)
    sources = (
        dict.fromkeys(models, parameters) if shared else by_model("parameters", parameters, models)
    )
    translator = Translator(entrants)
    contest, chosen = Contest(entrants, settings.effort), [CRITERIA[c] for c in settings.criteria]
    candidates = [Candidate.prepare(entrant, contest) for entrant in entrants]
    scores = score(contest, [c for c in chosen if c.is_penalty], settings.criteria, with_fit=False)
    # (model, criterion). A penalty that failed a check is as good as none.
    penalties, errors = np.array(
        [[_usable(own, c) for c in chosen] for own in scores.values()]
    ).transpose(2, 0, 1)
    cost = max(candidate.structure.likelihood.cost for candidate in candidates)
    size = int(np.clip(2e6 / cost, 8, 1000)) if all(c.is_penalty for c in chosen) else 4
    jobs, origins = [], {}
    for candidate in candidates:
        name, seed = candidate.entrant.name, candidate.entrant.seed
        theta, origins[name] = generating_points(
            candidate.structure, sources.get(name), n_datasets, seed, cores
        )
        jobs += [
            (name, theta[:, start : start + size], child_seed(seed, "datasets", start))
            for start in range(0, n_datasets, size)
        ]
    run = partial(_run, candidates, translator, settings.in_worker(1), penalties, errors)
    results, reasons = [], [""] * len(candidates)
    with progress("Model recovery", len(jobs), progressbar) as advance:
        for *result, own in parallel_map(run, jobs, cores):
            results.append(result)
            reasons = [first or later for first, later in zip(reasons, own, strict=True)]
            advance(1)
    for own_scores, reason in zip(scores.values(), reasons, strict=True):
        own_scores.note(*[reason] * bool(reason))
    shape = (len(candidates), n_datasets, len(candidates))
    loss, error, failed = (
        np.concatenate(parts).reshape(*shape, *parts[0].shape[2:])
        for parts in zip(*results, strict=True)
    )
    return _summary(candidates, scores, chosen, loss, error, failed, origins)


def _usable(scores: Scores, criterion: Criterion) -> tuple[float, float]:
    own = scores.estimates.get(criterion.name)
    return (own.value, own.se) if own and own.sound else (np.nan, 0)


def _run(
    candidates: list[Candidate],
    translator: Translator,
    settings: Settings,
    penalties: np.ndarray,
    errors: np.ndarray,
    job: tuple[str, np.ndarray, np.random.SeedSequence],
) -> tuple[np.ndarray, ...]:
    """Losses and their errors in nats, as (data set, model, criterion); the failed fits; and for
    each model the first reason why a value is missing."""
    name, theta, seed = job
    source, count = next(c for c in candidates if c.entrant.name == name), theta.shape[1]
    luck = int(generator(seed, "task").integers(2**63))
    simulated = source.simulate(theta, generator(seed), luck)
    observations = [
        c.completed(translator(simulated, name, c.entrant.name), luck) for c in candidates
    ]
    fits = [c.fit(own, count) for c, own in zip(candidates, observations, strict=True)]
    log_likelihood, failed = (np.stack(parts, 1) for parts in zip(*fits, strict=True))
    loss, error = penalties - log_likelihood[..., None], np.tile(errors, (count, 1, 1))
    others = {i: CRITERIA[c] for i, c in enumerate(settings.criteria) if not CRITERIA[c].is_penalty}
    reasons = np.full(len(candidates), "", object)
    for dataset in range(count) if others else ():
        analyses = dict(
            c.on({k: x[..., dataset] for k, x in own.items()}, child_seed(seed, dataset))
            for c, own in zip(candidates, observations, strict=True)
        )
        contest = Contest(list(analyses), settings.effort, analyses=analyses)
        scores = score(contest, [*others.values()], settings.criteria)
        for model, own in enumerate(scores.values()):
            # A model that cannot produce the data loses. One that merely has no value does not.
            lacking = np.inf if log_likelihood[dataset, model] == -np.inf else np.nan
            for column, criterion in others.items():
                value, error[dataset, model, column] = _usable(own, criterion)
                loss[dataset, model, column] = (
                    lacking if np.isnan(value) else value * criterion.nats
                )
            reasons[model] = reasons[model] or " ".join(own.all_notes * bool(own.failures))
    return loss, error, failed, reasons


def _rates(
    loss: np.ndarray, error: np.ndarray, shared: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rates and their standard errors, from (generator, data set, model).

    `shared` is the error of each complexity. It moves all data sets alike, so more of them do not
    shrink it. Its effect is the spread of the rates as each complexity ranges over its error.
    """
    shares = shares_of_win(loss, error)
    counts = np.where((counts := (~np.isnan(shares)).sum(1)) > 0, counts, np.nan)
    rates = np.nansum(shares, 1) / counts
    variance = np.nansum((shares - rates[:, None]) ** 2, 1) / counts**2
    nodes, weights = np.polynomial.hermite_e.hermegauss(NODES)
    for moved in np.diag(shared)[shared > 0]:
        others = np.array([shares_of_win(loss + z * moved, error).mean(1) for z in nodes])
        variance += np.average((others - rates) ** 2, axis=0, weights=weights)
    return rates, np.sqrt(variance)


def _summary(
    candidates: list[Candidate],
    scores: Mapping[str, Scores],
    chosen: list[Criterion],
    loss: np.ndarray,
    error: np.ndarray,
    failed: np.ndarray,
    origins: dict[str, str],
) -> Recovery:
    names = list(scores)
    loss, error = np.moveaxis(loss, -1, 0), np.moveaxis(error, -1, 0)
    rates, se = np.empty((2, len(loss), len(names), len(names)))
    for row, criterion in enumerate(chosen):
        rates[row], se[row] = _rates(loss[row], error[row], error[row, 0, 0] * criterion.is_penalty)
    with np.errstate(invalid="ignore"):
        differences = loss - np.einsum("cgdg->cgd", loss)[..., None]
    differences /= np.abs([criterion.nats for criterion in chosen])[:, None, None, None]
    refused = {name for own in scores.values() for name in own.refused}
    useless = {c.label for c in CRITERIA.values() if c.name in refused or not c.is_penalty}
    complexities = {
        name: {c.name: _usable(own, c) for c in chosen if c.complexity and c.name in own.estimates}
        for name, own in scores.items()
    }
    coords = {"criterion": [criterion.name for criterion in chosen], "generator": names}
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
            "complexity": {m: {c: x[0] for c, x in own.items()} for m, own in complexities.items()},
            "se": {m: {c: x[1] for c, x in own.items()} for m, own in complexities.items()},
            "notes": {
                name: [without_advice_of(useless, note) for note in [*c.doubts, *own.all_notes]]
                for c, (name, own) in zip(candidates, scores.items(), strict=True)
            },
        },
    )
