import re
import runpy

import numpy as np
import pandas as pd
import pytest

from tests.examples.running import EXAMPLES, run_python
from tests.quadrature import similarity_complexity
from tests.shared_data import data_path

# These have tests of their own: the first below, and the second among those of the curves.
CHECKED = {"integration.py", "model_size.py"}
STIMULI = """category,item,role,x1,x2
A,P,prototype,-1.5,0.1
A,O,old,-0.4,0.4
B,P,prototype,1.3,0.3
B,O,old,1.1,-0.2
B,N,new,1.2,0.4
"""


def differences(printed):
    return [float(number) for number in re.findall(r"Difference (\S+):", printed)]


def recovered(printed, first, second):
    """Per cent as (N, criterion, generator), with AIC before FIA."""
    rows = re.findall(rf"^{first} +([\d.]+) +[\d.]+\n{second} +[\d.]+ +([\d.]+)$", printed, re.M)
    return np.array(rows, dtype=float).reshape(2, 2, 2)


@pytest.fixture(scope="module")
def read_stimuli():
    return runpy.run_path(str(EXAMPLES / "categorization.py"))["read_stimuli"]


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted({path.name for path in EXAMPLES.glob("*.py")} - CHECKED))
def test_script_runs(name, tmp_path):
    assert run_python(tmp_path, EXAMPLES / name).strip()


@pytest.mark.slow
def test_integration_agrees_with_an_independent_simulation(tmp_path):
    printed = run_python(tmp_path, EXAMPLES / "integration.py")
    assert differences(printed) == pytest.approx([6.56, 6.56], abs=0.04)
    expected = [[[100, 64], [96, 100]], [[100, 87], [100, 100]]]
    np.testing.assert_allclose(recovered(printed, "FLMP", "LIM"), expected, atol=3)


@pytest.mark.slow
def test_integration_over_ranges(tmp_path):
    found = differences(run_python(tmp_path, EXAMPLES / "integration.py", "--ranges"))
    assert found[0] == pytest.approx(6.75, abs=0.07)
    assert [found[1], *found[4:]] == pytest.approx([6.56, 9.34, 8.32], abs=0.04)


@pytest.mark.slow
def test_categorization_recovers_better_from_more_trials(tmp_path):
    printed = run_python(
        tmp_path, EXAMPLES / "categorization.py", "--parameters=prior", "--datasets=400"
    )
    few, many = recovered(printed, "GCM", "PRT").mean(-1)
    assert (few > 50).all() and (many > few).all()


@pytest.mark.slow
def test_categorization_over_ranges_on_the_papers_stimuli(tmp_path):
    stimuli = data_path("shin_nosofsky_1992.csv")
    printed = run_python(tmp_path, EXAMPLES / "categorization.py", stimuli, "--ranges")
    volumes = np.array([[3.003, 2.851, 2.419], [6.854, 7.044, 6.790], [9.639, 11.244, 11.051]])
    expected = (volumes[:, :1] - volumes[:, 1:]).ravel()
    assert differences(printed) == pytest.approx(expected, abs=0.04)


@pytest.mark.slow
def test_categorization_over_ranges_on_made_up_stimuli(tmp_path):
    points = np.random.default_rng(0).normal(size=(3, 4, 2))
    stimuli = pd.DataFrame(points.reshape(-1, 2), columns=["x1", "x2"])
    roles = ["prototype", "old", "old", "new"] * 3
    stimuli.assign(category=list("aaaabbbbcccc"), role=roles).to_csv(tmp_path / "stimuli.csv")
    script = EXAMPLES / "categorization.py"
    printed = run_python(tmp_path, script, tmp_path / "stimuli.csv", "--ranges")
    tested, old = points.reshape(-1, 2), points[:, 1:3]
    expected = [
        similarity_complexity(tested, old.reshape(-1, 2), np.arange(6) // 2, 20, c_max)
        - similarity_complexity(tested, prototypes, np.arange(3), 20, c_max)
        for c_max in (2, 5, 20)
        for prototypes in (points[:, 0], old.mean(1))
    ]
    assert differences(printed) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(
    "text",
    [
        STIMULI.replace(",", ";"),
        STIMULI.replace(",", "\t"),
        STIMULI.replace(",", ", "),
        "\ufeff" + STIMULI.upper().replace("\n", "\r\n") + ",,,,\r\n",
    ],
)
def test_stimuli_as_people_save_them(text, read_stimuli, tmp_path):
    (tmp_path / "stimuli.csv").write_bytes(text.encode())
    expected = {
        "x1": [-1.5, -0.4, 1.3, 1.1, 1.2],
        "x2": [0.1, 0.4, 0.3, -0.2, 0.4],
        "category": list("aabbb"),
        "role": ["prototype", "old", "prototype", "old", "new"],
    }
    pd.testing.assert_frame_equal(read_stimuli(tmp_path / "stimuli.csv"), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("role", "kind", "must name the columns"),
        ("new", "transfer", "the role prototype, old or new"),
        ("B,P,prototype", "B,P,new", "needs a prototype"),
        ("0.4\nB", "high\nB", "high"),
    ],
)
def test_bad_stimuli(old, new, message, read_stimuli, tmp_path):
    (tmp_path / "stimuli.csv").write_text(STIMULI.replace(old, new))
    with pytest.raises(ValueError, match=message):
        read_stimuli(tmp_path / "stimuli.csv")
