import re

import pytest

from tests.examples.running import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python[ \t]*\n(.*?)^```", re.MULTILINE | re.DOTALL)


def script_of(text):
    """A page's Python blocks, each on its own lines, so that a traceback points into the page."""
    script = ""
    for block in BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    return script


def test_blocks_keep_their_order_and_lines():
    page = "# Title\n```python\na = 1\n```\n```text\nno\n```\n```python\nb = a\n```\n"
    assert script_of(page).splitlines() == ["", "", "a = 1", "", "", "", "", "", "b = a"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda page: page.name
)
def test_page_runs(page, tmp_path):
    script = tmp_path / f"page_{page.stem}.py"
    script.write_text(script_of(page.read_text("utf-8")), "utf-8")
    run_python(tmp_path, script)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pictures_exist(page):
    pictures = re.findall(r"!\[[^]]*\]\((?!https?:)([^)]+)\)", page.read_text("utf-8"))
    assert [path for path in pictures if not (page.parent / path).exists()] == []
