"""Readies a design's blocks for integration, or says why it has no volume."""

from functools import partial

import numpy as np

from pymc_mdl.core.errors import NotRegularError, TooLargeError
from pymc_mdl.fisher.mixtures import has_free_components
from pymc_mdl.geometry.block import Block
from pymc_mdl.geometry.divergence import Piloted, check_finite, pilot_size, piloted
from pymc_mdl.geometry.element import VolumeElement
from pymc_mdl.geometry.expected_element import over_histories
from pymc_mdl.geometry.refusals import REMEDY
from pymc_mdl.geometry.regression import BoxElement, Regression, as_regression
from pymc_mdl.geometry.structure import Structure
from pymc_mdl.geometry.symmetry import Counted, counted_once

MAX_WORK = 4e9
"""Points times Jacobian entries at the default `tol`: about a minute."""
TABLE_WORK = 5e8
"""A table waits some seconds for one cell."""
MAX_COUPLED = 100
ALONE = "Call mdl.fia on the model, with a larger tol if need be."
TOO_LONG = f"The volume would take too long for a table. {ALONE}"


def check_regular(structure: Structure) -> None:
    structure.remembered("regular", lambda: _check_regular(structure))


def _check_regular(structure: Structure) -> None:
    if (reason := structure.likelihood.missing_information) is not None:
        raise reason
    for observed in structure.description.observed:
        if has_free_components(structure.description, observed):
            raise NotRegularError(
                f"{observed.name!r} is a mixture with free components, whose information is "
                f"singular where they coincide, so Jeffreys' volume does not describe it. {REMEDY}"
            )


def check_coupled(block: Block) -> None:
    if block.size > MAX_COUPLED:
        raise TooLargeError(
            f"{block.size} parameters depend on each other, past the limit of {MAX_COUPLED} for "
            f"the volume. {REMEDY}"
        )


def _check_affordable(block: Block, max_work: float) -> None:
    check_coupled(block)
    element = VolumeElement(block)
    needed = (2 * pilot_size(block) + fewest_points(element)) * element.work
    if max_work < min(needed, MAX_WORK):
        raise TooLargeError(TOO_LONG)


def piloted_block(structure: Structure, block: Block, max_work: float) -> Piloted:
    if (reason := block.likelihood.missing_information) is not None:
        raise reason
    _check_affordable(block, max_work)
    return structure.remembered(("pilot", block), lambda: piloted(block, max_work / 3))


def regression_in(structure: Structure, block: Block) -> Regression | None:
    return structure.remembered(("regression", block), lambda: as_regression(block))


def counted_blocks(structure: Structure, max_work: float = MAX_WORK) -> list[Counted]:
    """Each block with its distributions counted once, for a model whose volume is finite."""
    check_regular(structure)
    found: list[Piloted | Regression] = []
    for block in (block for block in structure.blocks if block.rank):
        _check_affordable(block, max_work)
        found.append(regression_in(structure, block) or piloted_block(structure, block, max_work))
    check_finite([each for each in found if isinstance(each, Piloted)])
    # With fewer effective points the error would be past any use.
    effective = [x.pilot.efficiency * max_work / VolumeElement(x.block).work for x in found]
    if max_work < MAX_WORK and 0 < min(effective, default=0) < 100:
        raise TooLargeError(TOO_LONG)
    return [structure.remembered(("counted", x), partial(_counted, x, max_work)) for x in found]


def _counted(found: Piloted | Regression, max_work: float) -> Counted:
    if isinstance(found, Regression):
        # Affine logits of full rank give each distribution once.
        return Counted(found, BoxElement(found.block), 1)
    return over_histories(counted_once(found, partial(piloted, max_work=max_work / 3)))


def fewest_points(element: VolumeElement) -> int:
    floor = np.clip(1e8 / element.work, 128, 512)
    return int(np.clip(2e6 / element.work, floor, 2048 if element.block.size == 1 else 8192))
