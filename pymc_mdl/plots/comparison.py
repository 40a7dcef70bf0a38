"""Draws the table of `compare`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_mdl.comparison.participant_table import ParticipantTable
from pymc_mdl.comparison.ranking import unsound_in
from pymc_mdl.comparison.registry import CRITERIA, PREFERRED
from pymc_mdl.core.errors import ArgumentError
from pymc_mdl.plots.canvas import Canvas, inches, wrapped
from pymc_mdl.plots.participants import plot_participants

if TYPE_CHECKING:
    from arviz_plots import PlotCollection

NEEDED = ("log_lik", "dse", "unsound", *(x for c in CRITERIA.values() for x in c.own_columns))


def plot_compare(
    table: pd.DataFrame,
    *,
    criterion: str | None = None,
    backend: str | None = None,
    **pc_kwargs: Any,
) -> "PlotCollection":
    """Draw each model's misfit and complexity as a stacked bar, and the criteria side by side.

    A criterion's panel shows how many nats each model is behind the best, with one standard error
    of that difference: ``dse`` for LOO, and Monte Carlo error for the others.

    The table of `compare_each` is drawn as everyone's differences, and its ``population()``.

    Parameters
    ----------
    table : DataFrame
        The result of `compare`, or some of its rows; that of `compare_each`, or one participant.
    criterion : str, optional
        For the table of `compare_each`, as in its ``population``.
    backend : {"matplotlib", "bokeh", "plotly"}, optional
    **pc_kwargs
        Passed to :meth:`arviz_plots.PlotCollection.wrap`, such as ``figure_kwargs``.

    Returns
    -------
    arviz_plots.PlotCollection
        Its ``panel`` dimension has ``"parts"`` and the criteria, less any without a value. For
        participants it has ``"participants"`` and the columns of ``population``.

    Examples
    --------
    >>> mdl.plot_compare(mdl.compare(models)).savefig("compare.png")
    """
    if isinstance(table, ParticipantTable):
        return plot_participants(table, criterion, Canvas(backend), pc_kwargs)
    _check(table)
    if criterion is not None:
        raise ArgumentError("criterion= is for a table of participants. Leave it out.")
    criteria = [c for c in CRITERIA if table[CRITERIA[c].column].notna().any()]
    if not criteria:
        raise ArgumentError("The table has no value to draw. Its notes say why.")
    canvas, names = Canvas(backend), wrapped(list(table.index))
    split = _criterion_to_split(table)
    panels = ["parts"] * bool(split) + criteria
    widths = [3.0 if panel == "parts" else 1.35 for panel in panels]
    caption = ["Nats behind each criterion's best model, ± 1 standard error. Lower is better."]
    if any(unsound_in(table, CRITERIA[criterion]).any() for criterion in criteria):
        caption.append("* Unsound: see the table's notes.")
    collection = canvas.open(
        {"panel": panels},
        pc_kwargs,
        figsize=(max(sum(widths), 5) + inches(names), 1.2 + 0.45 * len(names)),
        caption=[" ".join(caption)],
        col_wrap=len(panels),
        **({} if "col_wrap" in pc_kwargs else {"width_ratios": widths}),
    )
    behind = {criterion: _behind(table, criterion) for criterion in criteria}
    reach = max(1.0, *(_finite(gap + se.fillna(0)).max() for gap, se in behind.values()))
    for panel in panels:
        target = collection.get_target("panels", {"panel": panel})
        if panel in behind:
            _draw_criterion(
                canvas, panel, *behind[panel], unsound_in(table, CRITERIA[panel]), reach, target
            )
        elif split:
            _draw_parts(canvas, table, split, target)
        shown = panel == panels[0] or "col_wrap" in pc_kwargs
        canvas.name_rows(names, target, shown, above=0.5 if split else 0.1)
    return collection


def _check(table: Any) -> None:
    if not isinstance(table, pd.DataFrame) or not set(NEEDED) <= set(table.columns):
        raise ArgumentError(
            f"plot_compare was given a {type(table).__name__} without the columns of mdl.compare. "
            "Pass the table that it returns, with all its columns."
        )
    if table.index.nlevels > 1:
        raise ArgumentError(
            "This is a part or a copy of a table of participants. Pass the table as compare_each "
            "returned it, or table.loc[participant]."
        )


def _criterion_to_split(table: pd.DataFrame) -> str | None:
    """Whichever of NML and FIA is sound for more models, or else has a value for more."""
    counts = {
        c: (table[f"{c}_weight"].count(), c == table.attrs.get("rank_by"), table[c].count())
        for c in PREFERRED
        if CRITERIA[c].complexity and table[c].count()
    }
    return max(counts, key=counts.__getitem__, default=None)


def _finite(values: pd.Series) -> pd.Series:
    return values.where(np.isfinite(values), 0)


def _behind(table: pd.DataFrame, criterion: str) -> tuple[pd.Series, pd.Series]:
    """Each model's loss less the best one's, in nats, and the standard error of that."""
    loss = CRITERIA[criterion].losses(table)
    best = int(np.nanargmin(loss))
    se = pd.Series(np.nan, table.index)
    if criterion == "loo" and table["dse"].iloc[best] == 0:
        se = table["dse"].copy()
    elif (own := table.get(f"{criterion}_se")) is not None:
        se = np.hypot(own, own.iloc[best])
    se.iloc[best] = np.nan
    return loss - loss.iloc[best], se


def _draw_criterion(
    canvas: Canvas,
    criterion: str,
    gaps: pd.Series,
    errors: pd.Series,
    unsound: pd.Series,
    reach: float,
    target: Any,
) -> None:
    draw = canvas.draw
    draw.vline(0, target, color="lightgray", width=1)
    for row, (gap, se, doubted) in enumerate(zip(gaps, errors, unsound, strict=True)):
        if not np.isfinite(gap):
            words = "no value" if np.isnan(gap) else "infinite"
            draw.text(reach / 2, -row, words, target, color="gray", size=9)
            continue
        color = "gray" if doubted else canvas.blue
        if se > 0:
            draw.line(np.array([gap - se, gap + se]), np.full(2, -row), target, color=color)
        face = "white" if doubted else color
        draw.scatter([gap], [-row], target, facecolor=face, edgecolor=color, size=30)
        text = f"{gap:.1f}" if gap < 1000 else f"{gap:.0f}"
        side = "left" if gap < reach / 2 else "right"
        draw.text(gap, 0.3 - row, text + "*" * doubted, target, size=8, horizontal_align=side)
    draw.xlim((-0.1 * reach, 1.1 * reach), target)
    draw.xlabel("nats", target)
    draw.title(CRITERIA[criterion].label + " / 2" * (CRITERIA[criterion].nats == 0.5), target)


def _draw_parts(canvas: Canvas, table: pd.DataFrame, criterion: str, target: Any) -> None:
    # Constants of the likelihood can dwarf every difference, so misfit starts at the best fit.
    draw, misfits = canvas.draw, table["log_lik"].max() - table["log_lik"]
    totals = misfits + table[CRITERIA[criterion].complexity]
    low, high = min(0, _finite(totals).min()), max(1, _finite(totals).max(), _finite(misfits).max())
    span = high - low
    rows = zip(misfits, totals, unsound_in(table, CRITERIA[criterion]), strict=True)
    for row, (misfit, total, doubted) in enumerate(rows):
        if np.isfinite(misfit):
            canvas.box((0, misfit), (-row - 0.3, 0.3 - row), target, color=canvas.blue)
        if np.isfinite(total):
            # A negative complexity runs back over the misfit, which stays visible around it.
            half = 0.3 if total >= misfit else 0.15
            style = {"color": canvas.accent, "alpha": 0.45 if doubted else 1.0}
            canvas.box((misfit, total), (-row - half, half - row), target, **style)
            text = f"{misfit:.1f} {'+' if total >= misfit else '−'} {abs(total - misfit):.1f}"
        else:
            text = "no complexity" if np.isfinite(misfit) else "no value"
        end = max(x for x in (0, misfit, total) if np.isfinite(x)) + 0.02 * span
        draw.text(end, -row, text + "*" * doubted, target, size=8, horizontal_align="left")
    for place, (part, color) in enumerate(
        {"misfit": canvas.blue, "complexity": canvas.accent}.items()
    ):
        x = low + span * (0.02 + 0.45 * place)
        draw.text(x, 0.68, f"■ {part}", target, color=color, size=9, horizontal_align="left")
    draw.xlim((low, high + 0.5 * span), target)
    draw.xlabel("nats beyond the best fit", target)
    draw.title(f"Parts of {CRITERIA[criterion].label}", target)
