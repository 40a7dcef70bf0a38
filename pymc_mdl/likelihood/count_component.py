"""All of a model's category counts as one vector of cells, which is a sufficient statistic."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from pytensor.graph.basic import Variable
from scipy.special import gammaln

from pymc_mdl.core.errors import DataError
from pymc_mdl.likelihood.grouping import Grouping, fingerprint
from pymc_mdl.likelihood.terms import ModelGraphs, Observations
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.observations import check_no_count_without_trials
from pymc_mdl.model.rows import RowGraphs, row_function

ROUNDING = 1e-12
"""How far below zero a probability written as "the rest" may fall."""


class CountComponent:
    """Implements `terms.Component`."""

    def __init__(
        self,
        description: ModelDescription,
        groupings: Sequence[Grouping],
        trials: Sequence[np.ndarray],
        categories: Sequence[int],
    ) -> None:
        self.description, self.graphs = description, ModelGraphs.of(description)
        self.row_function: Callable = row_function
        self.all_parts = list(zip(self.graphs.counts, groupings, trials, categories, strict=True))
        self.parts = [part for part in self.all_parts if len(part[1])]
        self.totals = np.concatenate([g.total(n[g.members]) for _, g, n, _ in self.parts])
        self.sizes = np.concatenate([np.full(len(g), k) for _, g, _, k in self.parts])
        self.groups, self.cost = len(self.totals), int(self.sizes.sum())
        self.starts = np.cumsum(self.sizes) - self.sizes
        self.cell_totals = np.repeat(self.totals, self.sizes)[:, None].astype(float)

    @classmethod
    def read(cls, description: ModelDescription) -> "CountComponent | None":
        check_no_count_without_trials(description)
        graphs = ModelGraphs.of(description)
        outputs = [x for term in graphs.counts for x in (term.cells.trials, term.cells.p)]
        anywhere = np.full(len(graphs.coordinates.labels), 0.5)
        results = description.evaluate(outputs, {graphs.theta: anywhere})
        groupings, trials, categories = [], [], []
        for term, n, p in zip(graphs.counts, results[::2], results[1::2], strict=True):
            data = description.values[term.observed.value]
            shape = data.shape[:-1] if term.cells.family == "multinomial" else data.shape
            trials.append(np.broadcast_to(n, shape).ravel().astype(int))
            categories.append(2 if term.cells.binary else p.shape[-1])
            everything = Grouping.ungrouped(description, term.name, shape)
            groupings.append(everything.restricted(trials[-1][everything.members] != 0))
        return cls(description, groupings, trials, categories) if any(map(len, groupings)) else None

    def _regrouped(self, change: Callable[[Grouping, slice], Grouping]) -> "CountComponent":
        _, groupings, trials, categories = zip(*self.all_parts, strict=True)
        ends = np.cumsum([len(grouping) for grouping in groupings])
        changed = [
            change(g, slice(end - len(g), end)) if len(g) else g
            for g, end in zip(groupings, ends, strict=True)
        ]
        return CountComponent(self.description, changed, trials, categories)

    def restricted(self, kept: np.ndarray) -> "CountComponent":
        return self._regrouped(lambda grouping, own: grouping.restricted(kept[own]))

    def merged(self, fingerprints: np.ndarray) -> "CountComponent":
        return self._regrouped(lambda grouping, own: grouping.merged(fingerprints[own]))

    def _function(
        self, key: str, inputs: list[Variable], graphs: Callable, scrambled: bool = False
    ) -> Callable:
        """`graphs(term)` gives a term's outputs, each with its number of core axes."""
        groups = [RowGraphs(graphs(term), g.shape, g.leaders) for term, g, *_ in self.all_parts]
        return self.row_function(
            self.description, key, [self.graphs.theta, *inputs], groups, scrambled
        )

    @cached_property
    def _probabilities(self) -> Callable:
        return self._function("probabilities", [], lambda t: [(t.cells.probabilities, 1)])

    @cached_property
    def _with_slopes(self) -> Callable:
        return self._function("probability slopes", [self.graphs.step], lambda t: t.with_slopes)

    @cached_property
    def _with_factor(self) -> Callable:
        return self._function("count factor", [self.graphs.step], lambda t: t.with_factor)

    @staticmethod
    def _flat(arrays: Sequence[np.ndarray], directions: int, points: int) -> np.ndarray:
        shapes = [(len(a), a.shape[1], directions, points) for a in arrays]
        flat = [
            (a if a.shape == shape else np.broadcast_to(a, shape)).reshape(-1, directions, points)
            for a, shape in zip(arrays, shapes, strict=True)
        ]
        return flat[0] if len(flat) == 1 else np.concatenate(flat)

    def _valid(self, p: np.ndarray) -> np.ndarray:
        """For each group and point, from the cells' probabilities."""
        if all(term.cells.binary for term, *_ in self.parts):
            return np.minimum(p[::2], p[1::2]) >= -ROUNDING
        if (self.sizes == self.sizes[0]).all():
            cells = p.reshape(self.groups, -1, p.shape[1])
            least, total = cells.min(1), cells.sum(1)
        else:
            least, total = np.minimum.reduceat(p, self.starts), np.add.reduceat(p, self.starts)
        return (least >= -ROUNDING) & (abs(total - 1) < 1e-5)

    def probabilities(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(cell, point), and whether each point is valid."""
        p = self._flat(self._probabilities(theta[:, None]), 1, theta.shape[1])[:, 0]
        return p, self._valid(p).all(0)

    def valid(self, theta: np.ndarray) -> np.ndarray:
        return self.probabilities(theta)[1]

    def signature(self, theta: np.ndarray) -> np.ndarray:
        return self.probabilities(theta)[0]

    def fingerprints(self, theta: np.ndarray) -> np.ndarray:
        function = self._function("p", [], lambda t: [(t.cells.p, int(not t.cells.binary))], True)
        prints = [fingerprint(p) for p in function(theta[:, None])]
        return np.concatenate([np.broadcast_to(p, (len(p), theta.shape[1])) for p in prints])

    @cached_property
    def _factor_groups(self) -> np.ndarray:
        widths = [np.full(len(g), 1 if t.cells.binary else k) for t, g, _, k in self.parts]
        return np.repeat(np.arange(self.groups), np.concatenate(widths))

    def factor_groups(self, rows: int) -> np.ndarray:
        return self._factor_groups

    def factor(self, theta: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        results, points = self._with_factor(theta[:, None], slopes), theta.shape[1]
        roots = np.sqrt(self.totals[self._factor_groups])[:, None, None]
        factor = self._flat(results[1::2], slopes.shape[1], points) * roots
        return factor, self._valid(self._flat(results[::2], 1, points)[:, 0])

    def summarise(self, observations: Observations) -> tuple[np.ndarray, np.ndarray]:
        cells, constant = [], np.zeros(1)
        for term, grouping, trials, categories in self.parts:
            data = observations[term.name]
            rows = data.reshape(len(trials), -1, data.shape[-1])[grouping.members]
            rows = rows.transpose(0, 2, 1) if term.cells.family == "multinomial" else rows[:, 0]
            n = trials[grouping.members, None]
            counts = term.cells.counts(rows, n, categories)
            if (counts < 0).any() or (counts.sum(-1) != n).any():
                raise DataError(
                    f"The data of {term.name!r} are impossible for a {term.cells.family} variable "
                    "with its numbers of trials and categories. Check the data and n."
                )
            if n.max() > 1:
                constant = constant + (gammaln(n + 1) - gammaln(counts + 1).sum(-1)).sum(0)
            cells.append(grouping.total(counts).transpose(0, 2, 1).reshape(-1, data.shape[-1]))
        return np.concatenate(cells).astype(float), constant

    def simulate(self, theta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        cells = []
        for p, (_, grouping, trials, _) in zip(self._probabilities(theta[:, None]), self.parts):  # noqa: B905
            p = np.broadcast_to(p[:, :, 0], (*p.shape[:2], theta.shape[1])).clip(0)
            shares = (p / p.sum(1, keepdims=True)).transpose(0, 2, 1)
            counts = rng.multinomial(grouping.total(trials[grouping.members])[:, None], shares)
            cells.append(counts.transpose(0, 2, 1).reshape(-1, theta.shape[1]))
        return np.concatenate(cells).astype(float)

    def as_observations(self, data: np.ndarray) -> Observations:
        observations, start = {}, 0
        for term, grouping, trials, categories in self.parts:
            counts = data[start : (start := start + len(grouping) * categories)]
            counts = counts.reshape(len(grouping), categories, -1)
            if term.cells.family != "multinomial":
                counts = counts[:, :1] if term.cells.binary else counts.argmax(1, keepdims=True)
            whole = np.zeros((len(trials), *counts.shape[1:]), dtype=int)
            whole[grouping.members] = counts
            shape = self.description.values[term.observed.value].shape
            observations[term.name] = whole.reshape(*shape, -1)
        return observations

    @staticmethod
    def _logs(p: np.ndarray) -> np.ndarray:
        # An empty cell of probability zero must add nothing, so the logarithm stays finite.
        return np.log(np.fmax(p, 1e-300))

    def value(self, theta: np.ndarray, data: np.ndarray) -> np.ndarray:
        p, valid = self.probabilities(theta)
        return self._value(p, valid, data)

    def _value(self, p: np.ndarray, valid: np.ndarray, data: np.ndarray) -> np.ndarray:
        if not p.min(initial=1) > 0:
            valid = valid & ~((p <= 0) & (data > 0)).any(0)
        return np.where(valid, np.einsum("c...,c...->...", data, self._logs(p)), -np.inf)

    def table(self, theta: np.ndarray, data: np.ndarray) -> np.ndarray:
        p, valid = self.probabilities(theta)
        return np.where(valid, data.T @ self._logs(p), -np.inf)

    def derivatives(self, theta: np.ndarray, slopes: np.ndarray, data: np.ndarray) -> tuple:
        results, points = self._with_slopes(theta[:, None], slopes), theta.shape[1]
        p = self._flat(results[::2], 1, points)[:, 0]
        dp = self._flat(results[1::2], slopes.shape[1], points)
        value = self._value(p, self._valid(p).all(0), data)
        p = np.fmax(p, 1e-300)
        gradient = np.einsum("cp,ckp->kp", data / p, dp)
        # An empty cell's expected curvature, n / p, would pin the fit wherever p nears zero.
        weights = self.cell_totals / (p + (data == 0) * np.minimum(0.5 / self.cell_totals, 0.05))
        return value, gradient, dp * np.sqrt(weights)[:, None]
