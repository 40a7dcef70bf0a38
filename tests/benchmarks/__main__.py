"""Every benchmark, one after another."""

import subprocess
import sys

for name in (
    "entry_points",
    "volume",
    "fitter",
    "evidence",
    "curves",
    "cells",
    "regressions",
    "slopes",
    "posteriors",
    "history",
    "latent",
    "participants",
    "trial_models",
):
    subprocess.run([sys.executable, "-m", f"{__package__}.{name}"], check=True)
