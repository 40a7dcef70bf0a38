"""The likelihood and information of one design, or of an independent block of it, on batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymc_mdl.core.errors import MDLError
from pymc_mdl.likelihood.count_component import CountComponent
from pymc_mdl.likelihood.density_component import DensityComponent
from pymc_mdl.likelihood.terms import Component, ModelGraphs, Observations
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.on_points import has_scan
from pymc_mdl.numerics.gram import gram
from pymc_mdl.tensor.batched.scrambled import UnscramblableError
from pymc_mdl.tensor.chunks import chunks_of
from pymc_mdl.tensor.tangents.direction import check_not_differenced

RESOLVED = 1e-6
"""The least angle between parameters' effects that approximate derivatives can show."""


@dataclass(frozen=True)
class Data:
    """Data sets in each component's own form, on a last axis."""

    parts: tuple[np.ndarray, ...]

    def __len__(self) -> int:
        return max((part.shape[-1] for part in self.parts), default=1)

    def __getitem__(self, span: slice) -> "Data":
        return Data(tuple(p if p.shape[-1] == 1 else p[..., span] for p in self.parts))

    def taken(self, index: np.ndarray) -> "Data":
        return Data(tuple(p if p.shape[-1] == 1 else p.take(index, -1) for p in self.parts))


def observations_in(description: ModelDescription) -> Observations:
    """With the ``pm.Data``, which a task may change."""
    named = {**description.data, **{o.name: o.value for o in description.observed}}
    return {name: description.values[x][..., None] for name, x in named.items()}


def _generic_point(size: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(0.2, 0.6, (size, 1))


def _fingerprints(component: Component, theta: np.ndarray) -> np.ndarray | None:
    """None where hashing cannot follow the graph, as when θ or the data serve as an index."""
    try:
        return component.fingerprints(theta)
    except UnscramblableError:
        return None


def _joined(arrays: Sequence[np.ndarray], axis: int = 0) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)


def _denoised(factor: np.ndarray) -> np.ndarray:
    """Without the directions that only the error of a derivative tells apart, which add to k."""
    stacked = factor.transpose(2, 0, 1).copy()
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(stacked, axis=1, keepdims=True)
    finite = np.isfinite(lengths).all((1, 2))
    scaled = stacked[finite] / np.where(lengths > 0, lengths, 1)[finite]
    left, values, right = np.linalg.svd(scaled, full_matrices=False)
    stacked[finite] = left * (values * (values > RESOLVED))[:, None] @ right * lengths[finite]
    return stacked.transpose(1, 2, 0)


class Likelihood:
    """Array layouts are those of `terms.Component`."""

    def __init__(self, components: Sequence[Component]) -> None:
        self.components = components
        self.cost = sum(component.cost for component in components)
        self.groups = sum(component.groups for component in components)
        self.densities = [c for c in components if isinstance(c, DensityComponent)]

    @classmethod
    def read(cls, description: ModelDescription) -> "Likelihood":
        terms = ModelGraphs.of(description).densities
        read = [CountComponent.read(description)]
        read += [DensityComponent.read(description, term) for term in terms]  # type: ignore[misc]
        return cls([component for component in read if component is not None])

    @cached_property
    def trials(self) -> int:
        counts = [c.totals.sum() for c in self.components if isinstance(c, CountComponent)]
        return int(sum(counts) + sum(len(c.grouping.members) for c in self.densities))

    @cached_property
    def information_cost(self) -> int:
        """As `cost`, for one direction of the information."""
        return self.cost + sum(component.quadrature_cost for component in self.densities)

    @property
    def counts(self) -> CountComponent | None:
        """The whole likelihood, where it is nothing but category counts."""
        [first, *rest] = self.components
        return first if isinstance(first, CountComponent) and not rest else None

    @property
    def has_metric(self) -> bool:
        """Whether `derivatives` gives the information, and not just the scores' outer product."""
        return all(c.has_information and not c.quadrature_cost for c in self.densities)

    @property
    def missing_information(self) -> MDLError | None:
        try:
            if self.components and self._graphs.is_approximate:
                check_not_differenced(self._graphs.factors)
        except MDLError as error:
            return error
        reasons = [component.term.information for component in self.densities]
        return next((reason for reason in reasons if isinstance(reason, MDLError)), None)

    @property
    def _graphs(self) -> ModelGraphs:
        return ModelGraphs.of(self.components[0].description)

    @cached_property
    def _has_scan(self) -> bool:
        description = self.components[0].description
        return description.once("has scan", lambda: has_scan(self._graphs.roots))

    def _check_information(self, theta: np.ndarray) -> None:
        if self.components:
            self._graphs.check_slopes(self.components[0].description, theta)

    def chunks(self, count: int, directions: int = 1) -> list[slice]:
        return chunks_of(count, self.cost * max(directions, 1), self._has_scan)

    def restricted(self, kept: np.ndarray) -> "Likelihood":
        masks = np.split(kept, np.cumsum([component.groups for component in self.components]))
        pairs = zip(self.components, masks, strict=False)
        return Likelihood([c if m.all() else c.restricted(m) for c, m in pairs if m.any()])

    def merged(self, size: int) -> "Likelihood":
        """With one group for all observations whose distributions are computed alike."""
        point, components = _generic_point(size), []
        for component in self.components:
            prints = _fingerprints(component, point)
            components.append(component if prints is None else component.merged(prints[:, 0]))
        return Likelihood(components)

    def factor(self, theta: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A with I = AᵀA, and whether each point's parameters are valid."""
        self._check_information(theta)
        with np.errstate(all="ignore"):
            factors, valid = zip(*(c.factor(theta, slopes) for c in self.components), strict=True)
        factor = _joined(factors)
        return _denoised(factor) if self._graphs.is_approximate else factor, _joined(valid).all(0)

    def valid(self, theta: np.ndarray) -> np.ndarray:
        """Whether each point gives every distribution valid parameters."""
        chunks = self.chunks(theta.shape[1])
        valid = [np.all([c.valid(theta[:, s]) for c in self.components], axis=0) for s in chunks]
        return _joined(valid)

    def dependence(self, theta: np.ndarray) -> np.ndarray:
        """Which coordinates move each group's distribution at any point, as (group, coordinate)."""
        self._check_information(theta)
        size, patterns = len(theta), []
        for component in self.components:
            pattern = np.zeros((component.groups, size), dtype=bool)
            seen, any_invalid = np.zeros(component.groups, dtype=bool), False
            for chunk in self.chunks(theta.shape[1], size):
                with np.errstate(all="ignore"):
                    factor, valid = component.factor(theta[:, chunk], np.eye(size)[:, :, None])
                groups = component.factor_groups(len(factor))
                starts = np.searchsorted(groups, np.arange(component.groups))
                pattern |= np.logical_or.reduceat((abs(factor) > 0).any(2), starts)
                seen |= np.logical_and.reduceat(np.isfinite(factor).all(1), starts).any(1)
                any_invalid |= not valid.all()
            pattern[~seen] = True
            # The probes can all be saturated, and the graph alone cannot see into a scan.
            point = _generic_point(size)
            for chunk in self.chunks(size):
                moved = np.hstack([point, point + np.eye(size)[:, chunk] / 9])
                if (prints := _fingerprints(component, moved)) is None:
                    break
                pattern[:, chunk] |= prints[:, 1:] != prints[:, :1]
            if isinstance(component, DensityComponent):
                if component.term.observed is None:
                    pattern[:] = True
                elif any_invalid and not component.term.checks_by_row:
                    pattern[:] = pattern.any(0)
            patterns.append(pattern)
        return _joined(patterns)

    def signature(self, theta: np.ndarray) -> np.ndarray:
        chunks = self.chunks(theta.shape[1])
        by_chunk = [_joined([c.signature(theta[:, s]) for c in self.components]) for s in chunks]
        return _joined(by_chunk, axis=1)

    @property
    def observations(self) -> Observations:
        """The model's own data."""
        return observations_in(self.components[0].description) if self.components else {}

    def summarise(self, observations: Observations) -> tuple[Data, np.ndarray]:
        """The data, and the part of each log likelihood that has no θ."""
        parts, constants = zip(*(c.summarise(observations) for c in self.components), strict=True)
        return Data(parts), sum(constants, np.zeros(1))

    def simulate(self, theta: np.ndarray, rng: np.random.Generator) -> Data:
        return Data(tuple(component.simulate(theta, rng) for component in self.components))

    def value(self, theta: np.ndarray, data: Data, owners: np.ndarray | None = None) -> np.ndarray:
        """`owners` names each point's data set, where they are not one to one."""
        values = np.zeros(theta.shape[1])
        for chunk in self.chunks(theta.shape[1]):
            own = data[chunk] if owners is None else data.taken(owners[chunk])
            for component, part in zip(self.components, own.parts, strict=True):
                values[chunk] += component.value(theta[:, chunk], part)
        return values

    def is_plausible(self, theta: np.ndarray, data: Data, owners: np.ndarray) -> np.ndarray:
        """Whether every density is still one at each point, and its value more than rounding."""
        nudges = 1 + 4e-15 * np.random.default_rng(0).uniform(-1, 1, (3, len(theta), 1))
        # Beneath θ may lie inputs, among them indices.
        nudges[:, len(ModelGraphs.of(self.components[0].description).coordinates.labels) :] = 1
        values = np.array([self.value(theta * nudge, data, owners) for nudge in nudges])
        with np.errstate(invalid="ignore"):
            spread = np.ptp(values, axis=0)
            plausible = ~np.isfinite(spread) | (spread < 0.01 + 1e-12 * abs(values[0]))
        for chunk in self.chunks(theta.shape[1]):
            parts = data.taken(owners[chunk]).parts[-len(self.densities) :]
            for component, part in zip(self.densities, parts, strict=True):
                plausible[chunk] &= component.is_plausible(theta[:, chunk], part)
        return plausible

    def value_at_each(self, theta: np.ndarray, data: Data) -> np.ndarray:
        """For a run of consecutive points for each data set, as (data set, point)."""
        owners = np.repeat(np.arange(len(data)), theta.shape[1] // len(data))
        return self.value(theta, data, owners).reshape(len(data), -1)

    def table(self, theta: np.ndarray, data: Data) -> np.ndarray:
        """The log likelihood of every data set at every point, as (data set, point)."""
        values = np.zeros((len(data), theta.shape[1]))
        for chunk in self.chunks(theta.shape[1]):
            for component, part in zip(self.components, data.parts, strict=True):
                values[:, chunk] += component.table(theta[:, chunk], part)
        return values

    def derivatives(
        self, theta: np.ndarray, slopes: np.ndarray, data: Data, owners: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log likelihood, its gradient and a metric."""
        self._check_information(theta)
        count, size = theta.shape[1], slopes.shape[1]
        values, gradients = np.zeros(count), np.zeros((size, count))
        metrics = np.zeros((size, size, count))
        with np.errstate(all="ignore"):
            for chunk in self.chunks(count, size):
                own = slopes if slopes.shape[2] == 1 else slopes[..., chunk]
                parts = data.taken(owners[chunk]).parts
                for component, part in zip(self.components, parts, strict=True):
                    value, gradient, factor = component.derivatives(theta[:, chunk], own, part)
                    values[chunk] += value
                    gradients[:, chunk] += gradient
                    metrics[..., chunk] += gram(factor)
        return values, gradients, metrics
