"""The three experiments of Cadez & Smyth (2000): fit improves with diminishing returns.

Runs on simulated data. Any experiment can be given a file instead:

    python examples/model_size.py --points points.csv --sequences visits.seq --series rate.csv
"""

import argparse
import io
import lzma
from pathlib import Path

import numpy as np
import pandas as pd

import pymc_mdl as mdl


def simulate_points(rng):
    centres = [(0, 0), (4, 1), (1, 4), (-4, 2), (-1, -4)]
    shapes = np.eye(2) + rng.normal(0, 0.3, (len(centres), 2, 2))
    clusters = zip(centres, shapes, strict=True)
    return np.vstack([centre + rng.normal(size=(400, 2)) @ shape for centre, shape in clusters])


def simulate_sequences(rng, n=3000, states=6, chains=4):
    steps = rng.dirichlet(np.full(states, 0.5), (chains, states)).cumsum(axis=-1)
    chain, columns = rng.integers(chains, size=n), [rng.integers(states, size=n)]
    for _ in range(30):
        columns.append((rng.random((n, 1)) > steps[chain, columns[-1], :-1]).sum(axis=1))
    return [row[: rng.integers(1, 31)] for row in np.column_stack(columns)]


def simulate_series(rng, n=307):
    values = rng.normal(size=n + 100)
    for t in range(6, len(values)):
        values[t] += 0.6 * values[t - 1] - 0.3 * values[t - 2] + 0.4 * values[t - 6]
    return values[-n:]


def read_table(path):
    text = path.read_text(encoding="utf-8-sig").lstrip()
    separator = max(",;\t", key=text.partition("\n")[0].count)
    table = pd.read_csv(io.StringIO(text), sep=separator).dropna(how="all")
    table = table.loc[:, ~table.columns.str.match("Unnamed: ") | table.notna().any()]
    if pd.to_numeric(table.columns, errors="coerce").notna().any():
        raise ValueError("the first line holds numbers. Add a header line that names the columns.")
    if table.columns.str.match("Unnamed: ").any() or table.index.dtype.kind != "i":
        raise ValueError("a column has no name. Start with the header line, and save no index.")
    return table


def read_series(path):
    table = read_table(path)
    if table.shape[1] > 2:
        raise ValueError(f"it has the columns {list(table)}. Keep only the dates and the values.")
    if table.shape[1] == 2:
        written = table.iloc[:, 0].astype(str).str.strip()
        dates = pd.to_datetime(written, format="ISO8601", errors="coerce")
        if dates.isna().any():
            first = written[dates.isna()].iloc[0]
            raise ValueError(f"{first!r} in the first column is not a date written as 1974-06-01.")
        table = table.set_index(dates).sort_index()
    return table.iloc[:, -1]


def read_sequences(path):
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8-sig") as file:
        # The msnbc file names its categories first, and then has this line.
        lines = file.read().rpartition("% Sequences:")[2].splitlines()
    return [labels for line in lines if (labels := line.replace(",", " ").split())]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=Path, help="CSV with a header and only numeric columns")
    parser.add_argument("--sequences", type=Path, help="one sequence a line; may be .xz")
    parser.add_argument("--series", type=Path, help="CSV with a header: ISO dates, then values")
    parser.add_argument("--largest", type=int, default=20, help="the largest mixture (20)")
    parser.add_argument("--figures", type=Path, help="folder to save the three figures in")
    options = parser.parse_args()
    rng, sizes = np.random.default_rng(2000), range(1, options.largest + 1)

    def load(path, read, simulate):
        try:
            return read(path) if path else simulate(rng)
        except (OSError, ValueError, lzma.LZMAError) as error:
            raise SystemExit(f"Cannot read {path}: {error}") from error

    def report(name, title, curve):
        print(f"\n{title}\n{curve}")
        if options.figures:
            options.figures.mkdir(parents=True, exist_ok=True)
            mdl.plot_curve(curve).savefig(options.figures / f"curve_{name}.png", dpi=100)

    points = load(options.points, read_table, simulate_points)
    sequences = load(options.sequences, read_sequences, simulate_sequences)
    series = load(options.series, read_series, simulate_series)

    gaussians = mdl.curves.gaussian_mixture(points, sizes, random_seed=1)
    report("gaussian", "1. Mixtures of Gaussians", gaussians)

    chains = mdl.curves.markov_mixture(sequences, sizes, random_seed=1)
    report("markov", "2. Mixtures of Markov chains", chains)

    subsets = mdl.curves.best_subset(*mdl.curves.lags(series, 12))
    report("subsets", "3. Subsets of 12 lags", subsets)
    print("The best subset is", ", ".join(subsets.fits[subsets.best].columns) or "empty")


if __name__ == "__main__":
    try:
        main()
    except mdl.MDLError as error:
        raise SystemExit(str(error)) from error
