"""Checks and reads the arguments that the tables share."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from pymc_mdl.comparison.registry import CRITERIA, DEFAULT, FALLBACK, PREFERRED
from pymc_mdl.core.arguments import check_choice, check_tol
from pymc_mdl.core.errors import ArgumentError, MDLError
from pymc_mdl.core.parallel import check_cores
from pymc_mdl.core.seeds import RandomSeed, child_seed, root_seed
from pymc_mdl.criteria.contest import Effort, Entrant
from pymc_mdl.likelihood.task import Experiment
from pymc_mdl.model.bounds import checked_bounds
from pymc_mdl.model.latent import latent_names
from pymc_mdl.model.reading import read_model
from pymc_mdl.model.wrappers import pymc_model


@dataclass(frozen=True)
class Settings:
    criteria: tuple[str, ...]
    named: tuple[str, ...]
    """Those that the user asked for by name."""
    effort: Effort

    @classmethod
    def checked(
        cls,
        criteria: Any,
        tol: float | None,
        progressbar: bool,
        cores: int | None,
        default: tuple[str, ...] = DEFAULT,
    ) -> "Settings":
        names = (
            default if criteria is None else [criteria] if isinstance(criteria, str) else criteria
        )
        if not isinstance(names, Collection) or not names:
            raise ArgumentError(f"criteria={criteria!r} is not valid. Pass some of {PREFERRED}.")
        for name in names:
            check_choice("criteria", name, PREFERRED)
        if tol is not None:
            check_tol(tol)
        check_cores(cores)
        names = tuple(dict.fromkeys(names))
        return cls(names, () if criteria is None else names, Effort(tol, progressbar, cores))

    @property
    def needs_posterior(self) -> bool:
        return any(CRITERIA[name].needs_posterior for name in self.criteria)

    @property
    def may_fall_back(self) -> bool:
        return not self.named and FALLBACK not in self.criteria

    def with_fallback(self) -> "Settings":
        return replace(self, criteria=tuple(c for c in CRITERIA if c in (*self.criteria, FALLBACK)))

    def in_worker(self, cores: int | None) -> "Settings":
        return replace(self, effort=Effort(self.effort.tol, False, cores))


def by_model(keyword: str, given: Any, names: Collection[str]) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or hasattr(given, "dims"):
        raise ArgumentError(f"{keyword} must be a dict by model name, such as {{'model': ...}}.")
    for name in given:
        if name not in names:
            raise ArgumentError(
                f"{keyword} names {name!r}, but the models are {list(names)}. Use the model's name "
                f"as the key: {keyword}={{{next(iter(names))!r}: ...}}."
            )
    return dict(given)


def _for_each_model(
    keyword: str, given: Any, owned: Mapping[str, Collection[str]]
) -> dict[str, Any]:
    """A dict by model name; or one dict for all, of which each model takes the names it has."""
    is_flat = isinstance(given, Mapping) and not any(isinstance(x, Mapping) for x in given.values())
    if is_flat and all(any(key in names for names in owned.values()) for key in given):
        return {m: {k: x for k, x in given.items() if k in names} for m, names in owned.items()}
    known = sorted({name for names in owned.values() for name in names})
    if is_flat and (unknown := [key for key in given if key not in (*known, *owned)]):
        raise ArgumentError(f"{keyword} names {unknown[0]!r}, but the models have only {known}.")
    return by_model(keyword, given, owned)


def _latent_by_model(given: Any, free: Mapping[str, Collection[str]]) -> dict[str, Any]:
    """A dict by model name; or one list for all, of which each model takes the names it has."""
    if given is None or isinstance(given, Mapping):
        return by_model("latent", given, free)
    names = dict.fromkeys(latent_names(given))
    return {
        model: list(own)
        for model, own in _for_each_model("latent", names, free).items()
        if own is not None
    }


def check_models(models: Any) -> None:
    if not isinstance(models, Mapping) or not models or hasattr(models, "free_RVs"):
        raise ArgumentError(
            'models must be a dict of at least one named model, such as {"power": model}.'
        )


def read_entrants(
    models: Any,
    bounds: Any,
    potentials: Any,
    task: Any,
    random_seed: RandomSeed,
    only: Collection[str] | None = None,
    latent: Any = None,
) -> list[Entrant]:
    """`only` names the models to read. The keywords are checked against all of them."""
    check_models(models)
    seed = root_seed(random_seed)
    if any(model is None for model in models.values()):
        raise ArgumentError("One of the models is None. Does its function return the pm.Model?")
    inner = {name: naming(name)(pymc_model)(model) for name, model in models.items()}
    free = {name: [rv.name for rv in model.free_RVs] for name, model in inner.items()}
    bounds = _for_each_model("bounds", bounds, free)
    own = {name: [p.name for p in model.potentials] for name, model in inner.items()}
    potentials = _for_each_model("potentials", potentials, own)
    tasks = (
        by_model("task", task, models) if isinstance(task, Mapping) else dict.fromkeys(models, task)
    )
    latent = _latent_by_model(latent, free)
    entrants = []
    for name in models if only is None else only:
        with naming(name):
            description = read_model(models[name], potentials.get(name), latent.get(name))
            checked_bounds(description, bounds.get(name))
            alike = [inner[other] for other in tasks if tasks[other] is tasks.get(name)]
            shared = [x.name for model in alike for x in model.data_vars]
            experiment = Experiment.read(description, tasks.get(name), shared)
        entrants.append(
            Entrant(name, description, bounds.get(name), child_seed(seed, name), experiment)
        )
    return entrants


@contextmanager
def naming(model: str) -> Iterator[None]:
    """Say which model an error is about."""
    try:
        yield
    except MDLError as error:
        raise type(error)(f"Model {model!r}: {error}") from error
