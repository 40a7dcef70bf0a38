"""The same results from any number of workers, on this machine and on a Dask cluster."""

import os
import signal
import subprocess
import sys
import time

import joblib
import numpy as np
import pandas as pd
import psutil
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr

import pymc_mdl as mdl
from tests import reference_models as ref
from tests.comparison.test_each import DATA, models_for

pytestmark = pytest.mark.slow


def recover(count=6000, **keywords):
    models = {c: ref.forgetting(c) for c in ("power", "exponential")}
    return mdl.recovery(models, count, criteria=("fia", "aic"), random_seed=0, **keywords)


def test_cores_do_not_change_results():
    xr.testing.assert_identical(recover(cores=1).differences, recover(cores=2).differences)
    tables = [
        mdl.compare_each(models_for(DATA["ann"]), DATA, random_seed=0, cores=n) for n in (1, 2)
    ]
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    for function, tol in ((mdl.fia, 5e-5), (mdl.nml, 0.008)):
        one, two = (
            function(ref.source_monitoring(), tol=tol, random_seed=0, cores=n) for n in (1, 2)
        )
        assert (one.value, one.se) == (two.value, two.se)


def test_dask_cluster_that_loses_a_worker():
    distributed = pytest.importorskip("distributed")

    class StopsOnItsSecondTask(distributed.WorkerPlugin):
        started = 0

        def setup(self, worker):
            self.doomed = worker.name == 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.doomed and self.started == 2:
                os._exit(1)

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        for nanny in cluster.workers.values():
            nanny.auto_restart = False
            nanny.status = (
                distributed.core.Status.closing_gracefully if nanny.name == 0 else nanny.status
            )
        before = set(client.nthreads())
        client.register_plugin(StopsOnItsSecondTask())
        with joblib.parallel_config(backend="dask"):
            result = recover()
        assert before - set(client.nthreads()), "a worker should have died during the run"
    xr.testing.assert_identical(result.differences, recover(cores=1).differences)


def test_interrupt_leaves_no_process_behind():
    # A shell's background job inherits an order to ignore the interrupt.
    code = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from tests.comparison.test_parallel import recover; recover(3_000_000, cores=2)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stderr=subprocess.PIPE, text=True
    ) as running:
        parent, deadline = psutil.Process(running.pid), time.monotonic() + 200
        while sum(child.cpu_times().user > 1 for child in parent.children()) < 2:
            assert running.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        children = parent.children(recursive=True)
        running.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in running.communicate(timeout=100)[1]
    _, alive = psutil.wait_procs(children, timeout=20)
    assert not [child for child in alive if child.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_workers_know_custom_distributions_and_their_rules(backend):
    def logp(y, sigma):
        return pt.log(y / sigma**2) - y**2 / (2 * sigma**2)

    def custom(name, **definition):
        with pm.Model() as model:
            sigma = pm.Uniform("sigma", 0.1, 3)
            y = pm.Data("times", [1.2, 0.4])
            pm.CustomDist("y", sigma, **definition, class_name=name, observed=y, shape=y.shape)
        return model

    # Four times the true information, so that the rule cannot be mistaken for quadrature.
    mdl.register_fisher(f"Ruled{backend}")(lambda sigma: [[16 / sigma**2]])
    models = {
        "plain": custom("Plain", logp=logp),
        "ruled": custom(f"Ruled{backend}", logp=logp),
        "symbolic": custom(
            "Symbolic", logp=logp, dist=lambda s, size: pm.Weibull.dist(2, s * 2**0.5, size=size)
        ),
    }
    data = {"a": {"y": [1.2, 0.4]}, "b": {"y": [1.0, 0.7, 2.0]}}
    one = mdl.compare_each(models, data, criteria=["fia"], random_seed=0)
    with joblib.parallel_config(backend=backend, n_jobs=2):
        two = mdl.compare_each(models, data, criteria=["fia"], random_seed=0)
    pd.testing.assert_frame_equal(one, two, check_exact=True)
    true = np.log(2 * 3**0.5 * np.log(30)) - np.log(2 * np.pi) / 2
    found = two.loc["b", "complexity"][list(models)]
    np.testing.assert_allclose(found, [true, true + np.log(2), true], atol=0.01)


def test_threads_give_the_result_of_one_core():
    with joblib.parallel_config(backend="threading", n_jobs=2):
        threaded = recover(3000)
    xr.testing.assert_identical(threaded.differences, recover(3000, cores=1).differences)
