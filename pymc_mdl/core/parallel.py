"""The one parallel map. ``joblib.parallel_config`` moves it to another backend."""

from collections.abc import Callable, Iterator, Sequence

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
    import joblib

    check_cores(cores)
    if len(items) < 2 or cores == 1:
        return map(function, items)
    calls = (joblib.delayed(function)(item) for item in items)
    return joblib.Parallel(n_jobs=cores, return_as="generator")(calls)


def worker_count(cores: int | None) -> int:
    if cores is not None:
        return cores
    import joblib

    return int(joblib.effective_n_jobs(None))
