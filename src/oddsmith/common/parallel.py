"""Compiled kernels, and the threads that run them."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, cast

Item = TypeVar("Item")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., object])

_ROWS_WORTH_THREADS = 30_000


def kernel(function: Function) -> Function:
    """Compile with numba, cached on disk and free of the GIL.

    numba's own `parallel=True` can abort the process when called from a Prefect task's thread,
    so kernels are serial and `map_in_threads` spreads them over the cores.
    """
    import numba

    try:
        return cast(Function, numba.njit(cache=True, nogil=True)(function))
    except RuntimeError:
        # Neither the package's folder nor the user's cache can be written to.
        return cast(Function, numba.njit(nogil=True)(function))


def core_count() -> int:
    """The cores that this process may use; `OMP_NUM_THREADS` lowers the count."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def map_in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` applied to each item, in order, on all cores."""
    work = list(items)
    threads = min(core_count(), len(work))
    if threads <= 1:
        return [function(item) for item in work]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, work))


def map_columns(
    function: Callable[[Item], Result], items: Iterable[Item], *, rows: int
) -> list[Result]:
    """`function` on each item, in threads where the columns are long enough to repay them."""
    if rows < _ROWS_WORTH_THREADS:
        return [function(item) for item in items]
    return map_in_threads(function, items)
