"""Every public function, first call and repeat call, on small and tenfold data."""

import subprocess
import sys
import warnings
from functools import partial

import numpy as np
import pymc as pm

import pymc_mdl as mdl
from tests import reference_models as ref
from tests.benchmarks import literature
from tests.benchmarks.fresh import in_new_process, run_parts, timed

COLUMNS = "graph information mle volume fia nml evidence loo compare each recovery".split()  # noqa: SIM905


def sampled(model):
    return pm.sample(model=model, chains=4, cores=1, random_seed=0, quiet=True)


def twice(call):
    try:
        return [timed(call)[0] for _ in range(2)]
    except mdl.MDLError:
        return None


def all_calls(name, times):
    warnings.simplefilter("ignore")
    model = literature.build(name, times)
    sampling, trace = timed(sampled, model)
    point = {rv.name: trace.posterior[rv.name].values[0, 0] for rv in model.free_RVs}
    data = {shared.name: shared.get_value() for shared in model.data_vars}
    data = data or {rv.name: model.rvs_to_values[rv].data for rv in model.observed_RVs}
    calls = [
        lambda: mdl.fisher_graph(model),
        lambda: mdl.fisher_information(model, point),
        *(
            partial(f, model, random_seed=0)
            for f in (mdl.mle, mdl.jeffreys_volume, mdl.fia, mdl.nml)
        ),
        *(partial(f, model, trace, random_seed=0) for f in (mdl.evidence, mdl.loo)),
        lambda: mdl.compare({name: model}, {name: trace}, random_seed=0),
        lambda: mdl.compare_each(
            {name: model}, dict.fromkeys(range(10), data), criteria=["fia"], random_seed=0
        ),
        lambda: mdl.recovery({name: model}, 200, criteria=["fia", "aic"], random_seed=0),
    ]
    return sampling, [twice(call) for call in calls]


def criteria():
    """Seconds, first/repeat call; "-" is a refusal. 10 participants, 200 recovery data sets."""
    print("| model | sampling | " + " | ".join(COLUMNS) + " | peak MB |")
    for name in literature.MODELS:
        for times in (1, 10):
            (sampling, results), memory = in_new_process(all_calls, name, times)
            cells = ["-" if r is None else f"{r[0]:.2f}/{r[1]:.2f}" for r in results]
            print(
                f"| {name} ×{times} | {sampling:.1f} | {' | '.join(cells)} | {memory:.0f} |",
                flush=True,
            )


def other_calls():
    import matplotlib

    matplotlib.use("agg")
    rng = np.random.default_rng(0)
    x, models = rng.normal(size=(500, 12)), {c: ref.forgetting(c) for c in ("power", "exponential")}
    table, curve = (
        mdl.compare(models, criteria=["fia"]),
        mdl.curves.gaussian_mixture(x[:, :2], range(1, 4)),
    )
    recovery = mdl.recovery(models, 200, criteria=["fia", "aic"])

    def regression(k):
        with pm.Model() as model:
            pm.Normal("y", x[:, -k:] @ pm.Normal("b", shape=k), observed=x[:, 0])
        return model

    calls = {
        "models.flmp": lambda: mdl.models.flmp(n=20, factors=(5, 7)),
        "models.lim": lambda: mdl.models.lim(n=20, factors=(5, 7)),
        "models.gcm": lambda: mdl.models.gcm(
            x, n=9, exemplars=x[:50], categories=np.arange(50) % 2
        ),
        "models.prototype": lambda: mdl.models.prototype(x, n=9, prototypes=x[:3]),
        "models.mpt": ref.pair_clustering_tree,
        "curves.gaussian_mixture": lambda: mdl.curves.gaussian_mixture(x[:, :3], range(1, 7)),
        "curves.markov_mixture": lambda: mdl.curves.markov_mixture((x > 0).tolist(), range(1, 7)),
        "curves.best_subset": lambda: mdl.curves.best_subset(x[:, 1:], x[:, 0]),
        "curves.scan": lambda: mdl.curves.scan(regression, range(1, 7)),
        "plot_compare": lambda: mdl.plot_compare(table),
        "plot_recovery": lambda: mdl.plot_recovery(recovery),
        "plot_jeffreys": lambda: mdl.plot_jeffreys(models["power"]),
        "plot_curve": lambda: mdl.plot_curve(curve),
    }
    return {name: twice(call) for name, call in calls.items()}


def others():
    """Builders, curves and plots: seconds, first/repeat call."""
    results, memory = in_new_process(other_calls)
    print(
        *(f"{name} {first:.2f}/{repeat:.2f}" for name, (first, repeat) in results.items()), sep="\n"
    )
    print(f"peak {memory:.0f} MB")


def sample_then_compare():
    models = {curve: ref.forgetting(curve) for curve in ("power", "exponential")}
    sampling, traces = timed(lambda: {name: sampled(model) for name, model in models.items()})
    return sampling, timed(lambda: mdl.compare(models, traces))[0]


def overheads():
    """The cost of importing, and of a table beside the sampling that it follows."""
    code = "import pymc; from time import time; t = time(); import pymc_mdl{}; print(time() - t)"
    for extra in ("", "; pymc_mdl.jeffreys_volume", "; pymc_mdl.compare"):
        seconds = float(subprocess.check_output([sys.executable, "-c", code.format(extra)]))
        print(f"import pymc_mdl{extra}: {seconds:.3f} s")
    (sampling, comparing), _ = in_new_process(sample_then_compare)
    print(f"two forgetting models: sampling {sampling:.1f} s, compare {comparing:.1f} s")


if __name__ == "__main__":
    run_parts(overheads, others, criteria)
