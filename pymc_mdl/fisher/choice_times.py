"""Choices with times: rows of (time, choice) in either order, or signed times."""

from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.graph.utils import MissingInputError
from pytensor.tensor.blockwise import Blockwise

from pymc_mdl.core.advice import instead
from pymc_mdl.core.errors import UnsupportedModelError
from pymc_mdl.fisher.generic.choice_density import ChoiceDensity, Coding, choice_density, probe
from pymc_mdl.fisher.generic.choice_tables import ChoiceDraws, ChoiceMoments
from pymc_mdl.fisher.generic.expectation import SCORE_TOLERANCE
from pymc_mdl.fisher.parts import is_custom, support_ndim
from pymc_mdl.model.description import ObservedVariable
from pymc_mdl.model.wrappers import is_from
from pymc_mdl.tensor.ops import op_of
from pymc_mdl.tensor.tangents import Direction


@dataclass(frozen=True, eq=False)
class ChoiceTimes:
    observed: ObservedVariable
    density: ChoiceDensity
    op: ChoiceMoments
    onsets: list[Variable]
    """The anchors that depend on a free parameter: the non-decision times."""

    @property
    def inputs(self) -> list[Variable]:
        return [pt.cast(x, "float64") for x in self.density.arguments.values()]

    def moments(self) -> list[Variable]:
        return Blockwise(self.op)(np.float64(0), *self.inputs)

    def is_too_early(self) -> Variable:
        """Whether any time precedes its non-decision time."""
        density, value = self.density, self.observed.value
        choice, time = density.coding.read(value)
        trials = dict(zip(density.arguments, self.inputs, strict=True)) | {density.choice: choice}
        onsets = vectorize_graph(self.onsets, trials)
        return pt.any([np.False_, *((time <= x * density.coding.unit).any() for x in onsets)])

    def draws(self) -> Variable:
        value, coding = self.observed.value, self.density.coding
        trials = [value.shape[axis] for axis in range(value.ndim - (coding.column is not None))]
        uniform = pm.Uniform.dist(size=trials)
        return coding.written(*Blockwise(ChoiceDraws(self.density))(uniform, *self.inputs))


def choice_times(observed: ObservedVariable, direction: Direction) -> ChoiceTimes | None:
    """None for any other kind of observation. Pairs that cannot be read raise the reason."""
    op, data = op_of(observed.rv), observed.as_read
    if data is None or observed.discrete or not (is_custom(op) or is_from("hssm", op)):
        return None
    if support_ndim(observed.rv) == 1 and data.shape[-1] == 2:
        return _read(observed, Coding.of(data, True), direction)
    if support_ndim(observed.rv) or (coding := Coding.of(data, False)) is None:
        return None
    try:
        return _read(observed, coding, direction)
    except UnsupportedModelError:
        # It is then an ordinary number, with its own method and its own refusals.
        return None


def _refusal(observed: ObservedVariable, cause: str) -> UnsupportedModelError:
    return UnsupportedModelError(
        f"The Fisher information of {observed.name!r} is not known. {cause} "
        + instead("evidence", "LOO")
    )


def _read(observed: ObservedVariable, coding: Coding | None, direction: Direction) -> ChoiceTimes:
    if coding is None:
        raise _refusal(
            observed,
            "A pair must hold a positive time and a whole-numbered choice, and every choice must "
            "occur in the observations, also in placeholders.",
        )
    try:
        density = choice_density(observed.rv, coding)
        slopes = direction(*density.arguments.values())
        moving = [x for x, s in zip(density.arguments, slopes, strict=True) if s is not None]
        onsets = [x for x in density.marked.anchors if not {*moving}.isdisjoint(ancestors([x]))]
        if coding.column is None and not onsets:
            raise NotImplementedError("Its size has no non-decision time.")
        op = ChoiceMoments(density, moving)
    except MissingInputError as error:
        cause = "Its logp calls eval() on the data. In HSSM, p_outlier=None avoids that."
        raise _refusal(observed, cause) from error
    except Exception as error:  # The user's logp, on other shapes than it was written for.
        cause = (
            "Its logp must give one value a row, from that row and its own arguments alone. Pass "
            "whatever varies by trial as a parameter of the CustomDist."
        )
        raise _refusal(observed, cause) from error
    if moving and not _is_ever_regular(density, op):
        raise _refusal(
            observed,
            f"Its density must sum to one over the choices {[int(c) for c in coding.choices]} and "
            "all times, and rise smoothly from a free non-decision time. Share a contaminant "
            "among the choices, and divide an LBA by the chance that any drift is positive.",
        )
    return ChoiceTimes(observed, density, op, onsets)


def _is_ever_regular(density: ChoiceDensity, op: ChoiceMoments) -> bool:
    """Whether the mass is one and the mean score zero at any of some values of the parameters."""
    rng, tensors = np.random.default_rng(0), density.arguments.values()
    # The first are fit to be probabilities, and some later ones to be a shape above 2.
    for low, high, count in ((0.2, 0.9, 6), (0.1, 8, 64)):
        values = [probe(x, low * (high / low) ** rng.random(count)) for x in tensors]
        moments = op.evaluate(np.zeros(count), *values)
        spreads, means = np.linalg.norm(moments[: op.size], axis=1), moments[op.size :]
        if (np.abs(means) <= SCORE_TOLERANCE * spreads).all(0).any():
            return True
    return False
