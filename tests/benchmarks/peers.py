"""Calls the R peers, where they are installed."""

import json
import shutil
import subprocess


def has_r_package(name):
    """Whether R can load the package. Says so when it cannot."""
    check = f"library({name}); library(jsonlite)"
    found = shutil.which("Rscript") is not None and (
        subprocess.run(["Rscript", "-e", check], capture_output=True).returncode == 0
    )
    if not found:
        print(f"R with {name} and jsonlite is not installed, so that peer is not measured.")
    return found


def run_r(code, **inputs):
    """Run R code that reads the list `input` and leaves a list in `output`."""
    script = (
        'input <- jsonlite::fromJSON(file("stdin"))\n'
        f"{code}\n"
        'cat("\\n", jsonlite::toJSON(output, auto_unbox = TRUE, digits = NA))'
    )
    done = subprocess.run(
        ["Rscript", "-e", script], input=json.dumps(inputs), capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])
