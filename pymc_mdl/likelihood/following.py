"""Evaluates a model with other values, at each point, of the inputs that follow the responses.

They travel as further rows beneath θ, so that components need not know of them.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence

import numpy as np
from pytensor.graph.basic import Variable

from pymc_mdl.likelihood.terms import ModelGraphs, Observations
from pymc_mdl.model.description import ModelDescription
from pymc_mdl.model.rows import RowGraphs, row_function


class Following:
    def __init__(self, description: ModelDescription, variables: Mapping[str, Variable]) -> None:
        self.names, self.variables = list(variables), list(variables.values())
        self.own = [description.values[x] for x in self.variables]
        size = len(ModelGraphs.of(description).coordinates.labels)
        self.ends = np.cumsum([size, *(array.size for array in self.own)])

    def packed(self, observations: Observations) -> np.ndarray:
        """(row, data set)."""
        arrays = [observations[name] for name in self.names]
        return np.vstack([x.reshape(-1, x.shape[-1]) for x in arrays], dtype=float)

    @staticmethod
    def beneath(theta: np.ndarray, packed: np.ndarray) -> np.ndarray:
        return np.vstack([theta, np.broadcast_to(packed, (len(packed), theta.shape[1]))])

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        """The batched inputs and then θ. A bare θ stands for the model's own data."""
        theta, *parts = np.split(rows, self.ends[:-1])
        inputs = [
            part.reshape(*own.shape, *part.shape[1:]).astype(own.dtype, copy=False)
            if len(part)
            else own[..., None, None]
            for part, own in zip(parts, self.own, strict=True)
        ]
        return [*inputs, theta]

    def row_function(
        self,
        description: ModelDescription,
        key: Hashable,
        inputs: Sequence[Variable],
        groups: Sequence[RowGraphs],
        scrambled: bool = False,
    ) -> Callable[..., list[np.ndarray]]:
        """As `rows.row_function`, for `inputs` that start with θ."""
        function = row_function(description, key, [*self.variables, *inputs], groups, scrambled)
        return lambda rows, *others: function(*self.split(rows), *others)
