"""Draws the table of `compare_each`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import qmc

from pymc_mdl.comparison.participant_table import ParticipantTable
from pymc_mdl.comparison.registry import CRITERIA
from pymc_mdl.plots.canvas import Canvas, inches, wrapped

if TYPE_CHECKING:
    from arviz_plots import PlotCollection


def plot_participants(
    table: ParticipantTable, name: str | None, canvas: Canvas, pc_kwargs: Mapping[str, Any]
) -> "PlotCollection":
    shares = table.population(name)
    about, names, draw = shares.attrs, wrapped(list(shares.index)), canvas.draw
    criterion = CRITERIA[about["criterion"]]
    loss, _ = table.complete(criterion)
    collection = canvas.open(
        {"panel": ["participants", *shares.columns]},
        pc_kwargs,
        figsize=(9 + inches(names), 1.2 + 0.6 * len(names)),
        caption=[" ".join([f"{len(loss)} participants, by {criterion.label}.", *about["notes"]])],
        col_wrap=4,
        **({} if "col_wrap" in pc_kwargs else {"width_ratios": [2, 1, 1, 1]}),
    )
    target = collection.get_target("panels", {"panel": "participants"})
    jitter = 0.5 * qmc.Halton(1, scramble=False).random(len(loss) + 1)[1:, 0] - 0.25
    for row, behind in enumerate((loss - loss.min(1, keepdims=True)).T):
        draw.scatter(behind, jitter - row, target, color=canvas.blue, size=12, alpha=0.6)
    draw.xlabel("nats behind the participant's best", target)
    draw.title("Participants", target)
    canvas.name_rows(names, target, True)
    for panel, values in shares.items():
        target = collection.get_target("panels", {"panel": panel})
        color = "gray" if about["notes"] else canvas.accent
        for row, value in enumerate(values):
            canvas.box((0, value), (-row - 0.3, 0.3 - row), target, color=color)
            text = f"{value:.2f}" + "*" * bool(about["notes"])
            draw.text(value + 0.03, -row, text, target, size=8, horizontal_align="left")
        draw.xlim((0, 1.3), target)
        draw.xticks(np.array([0, 0.5, 1]), ["0", "0.5", "1"], target)
        draw.title(panel.replace("_", "\n").capitalize(), target)
        canvas.name_rows(names, target, "col_wrap" in pc_kwargs)
    return collection
