"""The decorator that makes a function one of oddsmith's Prefect tasks."""

import functools
import os
import traceback
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from prefect import Task, task
from prefect.cache_policies import NO_CACHE

from oddsmith.common import progress
from oddsmith.common.errors import OddsmithError, StoreError

P = ParamSpec("P")
R = TypeVar("R")


def stage(step: str | None = None) -> Callable[[Callable[P, R]], Task[P, R]]:
    """`step` is shown to whoever watches. Prefect's cache is off: it cannot see a file change."""

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        @functools.wraps(function)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
            if step:
                progress.report(step)
            try:
                return function(*args, **kwargs)
            except OddsmithError:
                raise
            except Exception as error:
                if os.environ.get("ODDSMITH_DEBUG"):
                    raise
                raise _without_values(error) from None

        name = function.__name__.replace("_", "-")
        return task(name=name, cache_policy=NO_CACHE, persist_result=False)(guarded)

    return decorate


def _without_values(error: Exception) -> Exception:
    """Prefect stores an error's text, and a library's may quote an applicant's value."""
    if isinstance(error, OSError) and error.errno:
        place = f" ({error.filename})" if error.filename else ""
        return StoreError(
            f"{os.strerror(error.errno)}{place}. Check the disk's free space"
            " and the folder's permissions."
        )
    if isinstance(error, MemoryError):
        return OddsmithError("Memory ran out. Use fewer rows or columns.")
    frames = "".join(traceback.format_tb(error.__traceback__))
    return RuntimeError(
        f"Unexpected {type(error).__name__}. Its text is withheld, as it may quote an applicant's"
        f" value; set ODDSMITH_DEBUG=1 to see it.\n{frames}"
    )
