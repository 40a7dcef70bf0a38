import nbformat
import pytest
from nbclient import NotebookClient

from tests.examples.running import EXAMPLES, TIMEOUT

NOTEBOOKS = sorted(EXAMPLES.glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@pytest.fixture
def execute(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)

    def outputs_of(notebook):
        NotebookClient(notebook, timeout=TIMEOUT).execute(cwd=str(tmp_path))
        return [output for cell in notebook.cells for output in cell.get("outputs", [])]

    return outputs_of


def shown(outputs, kind):
    return [output.data[kind] for output in outputs if kind in output.get("data", {})]


def junk(outputs):
    """Warnings, and what is left of a progress bar."""
    texts = [output.get("text", "") for output in outputs] + shown(outputs, "text/plain")
    return [text for text in texts if "Warning" in text or "━" in text] + [
        output.text for output in outputs if output.get("name") == "stderr"
    ]


@each_notebook
def test_is_stored_without_outputs(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


@pytest.mark.slow
@each_notebook
def test_runs_and_shows_its_tables_and_pictures(path, execute):
    notebook = nbformat.read(path, 4)
    outputs = execute(notebook)
    plots = sum(cell.source.count("mdl.plot_") for cell in notebook.cells)
    assert len(shown(outputs, "image/png")) == plots > 0
    assert any(
        "mathjax_ignore" in html and "<table" in html for html in shown(outputs, "text/html")
    )
    assert junk(outputs) == []


@pytest.mark.slow
def test_names_stay_text_and_a_slow_step_leaves_no_junk(execute):
    source = """
import time
import pymc as pm
import pymc_mdl as mdl
from pymc_mdl.core.progress import QUIET_SECONDS, progress

with progress("A slow step", None, True):
    time.sleep(QUIET_SECONDS + 0.5)
with pm.Model() as model:
    pm.Binomial("y", 10, pm.Uniform("p"), observed=2)
mdl.compare({"<b>a < b</b>": model}, criteria=("fia",))
"""
    outputs = execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)]))
    assert "<th>&lt;b&gt;a &lt; b&lt;/b&gt;</th>" in shown(outputs, "text/html")[-1]
    assert junk(outputs) == []
