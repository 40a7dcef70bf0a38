"""Data sets that may not be redistributed. Tests that need one skip when it is absent."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("PYMC_MDL_DATA", Path(__file__).parents[2] / "shared" / "data"))


def data_path(name):
    path = FOLDER / name
    if not path.exists():
        pytest.skip(f"{name} is not in {FOLDER}; set PYMC_MDL_DATA to the folder that holds it")
    return path
