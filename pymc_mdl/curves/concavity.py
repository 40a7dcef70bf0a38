"""How nearly a curve shows diminishing returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Concavity:
    """The shape of a curve over the sizes that were fitted.

    Attributes
    ----------
    measure : str
        The column that measures fit: ``"log_lik"``, ``"rss"`` for regression, or the criterion
        when a family has no maximum likelihood.
    gains : pandas.Series
        The improvement in fit on the size before, for each unit of size.
    second_differences : pandas.Series
        The gain after a size less the gain before it, for each unit of size.
    violations : pandas.Series
        The second differences that are positive: the sizes that break concavity, and by how much.
    unimodal : bool
        Whether the score improves up to the best size and only worsens after it.
    """

    measure: str
    gains: pd.Series
    second_differences: pd.Series
    violations: pd.Series
    unimodal: bool

    @property
    def concave(self) -> bool:
        """Whether no size breaks concavity."""
        return self.violations.empty

    def __repr__(self) -> str:
        broken = ", ".join(f"{size} (by {by:.3g})" for size, by in self.violations.items())
        returns = f"except at {broken}" if broken else "at every size"
        return (
            f"Gains in {self.measure} diminish {returns}. "
            f"The score is {'' if self.unimodal else 'not '}unimodal."
        )


def measure_concavity(measure: str, fit: pd.Series, loss: pd.Series) -> Concavity:
    """``fit`` is better when higher, ``loss`` when lower. Both are indexed by size."""
    fit, loss = fit.dropna(), loss.dropna()
    sizes = fit.index.to_numpy(dtype=float)
    gains = np.diff(fit) / np.diff(sizes)
    second = pd.Series(
        np.diff(gains) / ((sizes[2:] - sizes[:-2]) / 2), fit.index[1:-1], name="second_difference"
    )
    steps, turn = np.diff(loss), loss.argmin()
    noise = _rounding(loss).to_numpy()[1:]
    return Concavity(
        measure=measure,
        gains=pd.Series(gains, fit.index[1:], name="gain"),
        second_differences=second,
        violations=second[second > _rounding(fit).iloc[1:-1]],
        unimodal=bool((steps <= noise)[:turn].all() and (steps >= -noise)[turn:].all()),
    )


def _rounding(values: pd.Series) -> pd.Series:
    return 1e-11 * values.abs().rolling(3, center=True, min_periods=1).max()
