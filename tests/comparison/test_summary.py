import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import pymc_mdl as mdl
from pymc_mdl.comparison.markup import latex
from tests.plots.results import AWKWARD_NAMES, participants
from tests.reference_models import forgetting

NAMES = [*AWKWARD_NAMES, "[a]", "*b", "50% & #1 ~ ^ {", '"Bröder" ≤ Σ', "模型 🙂\0", ("a_", 1), 2.5]


def test_it_holds_the_printed_values():
    models = {name: forgetting(name) for name in ("power", "exponential")}
    table = mdl.compare(models, criteria="fia", random_seed=0)
    summary = table.summary()
    assert list(summary)[:7] == ["rank", "k", "log lik", "complexity", "FIA", "AIC", "BIC"]
    assert summary.loc["power", ["k", "log lik", "FIA weight"]].tolist() == ["2", "-46.58", "0.00"]
    assert set(summary.to_numpy().ravel()) <= set(str(table).split())
    assert (
        "model & log lik \\\\\n\\midrule\nexponential & $-$20.52" in summary[["log lik"]].to_latex()
    )
    assert re.search(r"\| power +\| +0\.00 \|", summary[["FIA weight"]].to_markdown())
    saved = pd.read_csv(io.StringIO(summary.to_csv()), index_col="model")
    np.testing.assert_allclose(saved["FIA"], table["fia"], atol=0.005)
    raw = table.to_latex(columns=["log_lik"], formatters={"log_lik": "{:.0f}".format})
    assert r"log\_lik" in raw and "& -47 " in raw


def test_wins_are_whole_and_unsound_values_are_marked():
    summary = participants(
        [(0, 9, 9), (0, 0, 9), (9, 0, 9), (0, 9, 9)], "abc", unsound=[0]
    ).summary()
    assert summary["AIC wins"].tolist() == ["2.50", "1.50", "0"]
    assert summary["FIA total"].tolist() == ["9.00*", "18.00*", "36.00*"]
    assert r"9.00\rlap{*}" in summary.to_latex() and r"9.00\*" in summary.to_markdown()


@pytest.mark.parametrize(
    "middles",
    [
        ("with", "without"),
        ("a" * 40 + "1", "a" * 40 + "2"),
        ("1", f"2{'b' * 40}1", f"2{'b' * 40}2"),
    ],
)
def test_long_names_stay_distinct(middles):
    names = [f"two-high-threshold model {x} guessing by condition" for x in middles]
    table = participants([np.arange(len(names))], names)
    rows = str(table).split("\n\n")[1].splitlines()[1:]
    assert len({row.split("  ")[0] for row in rows}) == len(names)
    assert list(table.summary().index) == names


def test_names_stay_text():
    assert latex("Bröder θ₁ ≤ 5%") == r"Br\"{o}der $\theta$\textsubscript{1} $\leq$ 5\%"
    assert latex(r"[\input{x}") == r"{[}\textbackslash{}input\{x\}"
    summary = participants([(0, 1)], ["a|b <i>", "$x_1$"]).summary()
    assert r"a\|b \<i\>" in summary.to_markdown() and "$x_1$ &" in summary.to_latex(escape=False)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_compiles_whatever_the_names(tmp_path):
    table = participants(np.random.default_rng(0).random((2, len(NAMES))), NAMES)
    signs = mdl.Summary({"a_b": [chr(i) * 2 for i in [*range(0x500), *range(0x1E00, 0x2400)]]})
    frames = [table, table.summary(), table.summary().T, table.population()]
    frames += [signs[start : start + 100] for start in range(0, len(signs), 100)]
    body = "\n".join(frame.to_latex() for frame in frames)
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(start + body + r"\end{document}", encoding="ascii")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-1000:]
