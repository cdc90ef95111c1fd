"""Run one task over many inputs: on this machine's threads, or on a Dask cluster."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from prefect import Task
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from oddsmith.common import progress
from oddsmith.common.errors import InputError
from oddsmith.common.parallel import core_count
from oddsmith.store.project import Project

R = TypeVar("R")

_CONNECT_SECONDS = 10
# Each task holds a row group in memory and runs threads of its own.
_MOST_THREADS = 4


def run_each(
    project: Project, task: Task[..., R], calls: Sequence[dict[str, Any]], *, step: str
) -> list[R]:
    """The results, in order. Each of `calls` holds one run's arguments, by name."""
    progress.report(step, 0)
    results: list[R] = []
    with _task_runner(project.settings.compute.dask_address) as runner:
        futures: list[PrefectFuture[R]] = [runner.submit(task, call) for call in calls]
        for future in futures:
            results.append(future.result())
            progress.report(step, len(results) / len(futures))
    return results


@contextmanager
def _task_runner(dask_address: str | None) -> Iterator[TaskRunner[Any]]:
    if dask_address is None:
        with ThreadPoolTaskRunner[Any](min(core_count(), _MOST_THREADS)) as threads:
            yield threads
        return
    try:
        from distributed import Client
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError(
            "compute.dask_address is set, but Dask is not installed. Install oddsmith with its"
            " `dask` extra."
        ) from None
    try:
        Client(dask_address, timeout=_CONNECT_SECONDS, set_as_default=False).close()
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {dask_address}. Start it, or correct"
            " compute.dask_address."
        ) from None
    with DaskTaskRunner(address=dask_address) as cluster:
        yield cluster
