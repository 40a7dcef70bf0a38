"""The one parallel map. ``joblib.parallel_config`` moves it to another backend."""

import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from pymc_mdl.core.arguments import check_count


def check_cores(cores: int | None) -> None:
    if cores is not None:
        check_count("cores", cores)


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], cores: int | None
) -> Iterator[Result]:
    """Yield ``function(item)`` in order.

    ``cores=None`` follows an enclosing ``joblib.parallel_config``, and is one core without one.
    """
    check_cores(cores)
    if len(items) < 2 or worker_count(cores) == 1:
        return map(function, items)
    import cloudpickle
    import joblib

    # joblib's own pickler fails on the methods that PyMC attaches to its variables.
    packed = cloudpickle.dumps(function)
    calls = (joblib.delayed(_call)(packed, cloudpickle.dumps(item)) for item in items)
    return joblib.Parallel(n_jobs=cores, return_as="generator")(calls)


@lru_cache(maxsize=1)
def _unpacked(function: bytes) -> Any:
    return pickle.loads(function)


def _call(function: bytes, item: bytes) -> Any:
    return _unpacked(function)(pickle.loads(item))


def worker_count(cores: int | None) -> int:
    if cores is not None:
        return cores
    # Importing joblib takes longer than many whole calls, and without it nothing is configured.
    joblib = sys.modules.get("joblib")
    return 1 if joblib is None else int(joblib.effective_n_jobs(None))
