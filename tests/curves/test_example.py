import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "model_size.py")


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [EXAMPLE, *map(str, arguments)])
    runpy.run_path(EXAMPLE, run_name="__main__")


def test_recovers_the_simulated_truth(monkeypatch, capsys):
    run(monkeypatch, "--largest", 6)
    printed = capsys.readouterr().out
    assert [part[0] for part in printed.split("(lower is better): ")[1:]] == ["5", "4", "3"]
    assert "lag1, lag2, lag6" in printed


def test_reads_files(monkeypatch, capsys, tmp_path):
    values = np.random.default_rng(0).normal(size=40)
    table = pd.DataFrame({"date": pd.date_range("2000", periods=40), "value": values})
    table[::-1].to_csv(tmp_path / "series.csv", index=False)
    table[["value"]].to_csv(tmp_path / "points.csv", index=False, encoding="utf-8-sig")
    (tmp_path / "visits.seq").write_text("% Names\n\na b\n% Sequences:\n\n1 2 \n2\n")
    files = {"--points": "points.csv", "--series": "series.csv", "--sequences": "visits.seq"}
    run(monkeypatch, "--largest=1", *(f"{flag}={tmp_path / name}" for flag, name in files.items()))
    printed = capsys.readouterr().out
    assert f"{-20 * (np.log(2 * np.pi * values.var()) + 1):.2f}" in printed
    assert f"{2 * np.log(0.5):.2f}" in printed
    assert f"{28 * values[12:].var():.2f}" in printed
    (tmp_path / "points.csv").write_text("1.5,2\n3,4\n")
    with pytest.raises(SystemExit, match="header"):
        run(monkeypatch, "--points", tmp_path / "points.csv")
