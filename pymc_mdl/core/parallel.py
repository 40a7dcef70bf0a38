"""The one parallel map. ``joblib.parallel_config`` moves it to another backend."""

import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from pymc_mdl.core.arguments import check_count
from pymc_mdl.core.packing import pack, pack_work, unpack_work

MAX_CORES = 1024

# PyTensor's settings are global and change while a graph is built, so threads must take turns.
_TURN = threading.RLock()
_unpacked = lru_cache(maxsize=1)(unpack_work)


def check_cores(cores: int | None) -> None:
    if cores is not None:
        check_count("cores", cores, maximum=MAX_CORES)


def parallel_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], cores: int | None
) -> Iterator[Result]:
    """Yield ``function(item)`` in order.

    ``cores=None`` follows an enclosing ``joblib.parallel_config``, and is one core without one.
    """
    check_cores(cores)
    if len(items) < 2 or worker_count(cores) == 1:
        return map(function, items)
    import joblib

    backend, _ = joblib.parallel.get_active_backend()
    streamed = "generator" if backend.supports_return_generator else "list"
    work = pack_work(function)
    calls = (joblib.delayed(_call)(work, pack(item)) for item in items)
    return map(pickle.loads, joblib.Parallel(n_jobs=cores, return_as=streamed)(calls))


def _call(work: bytes, item: bytes) -> bytes:
    with _TURN:
        return pack(_unpacked(work)(pickle.loads(item)))


def worker_count(cores: int | None) -> int:
    if cores is not None:
        return cores
    # Importing joblib takes longer than many whole calls, and without it nothing is configured.
    joblib = sys.modules.get("joblib")
    return 1 if joblib is None else int(joblib.effective_n_jobs(None))
