"""Lets a long job say what it is doing, to whoever is watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Watcher = Callable[[str, float | None], None]

_watchers: list[Watcher] = []


def report(step: str, fraction: float | None = None) -> None:
    """Name the step under way and, where it is known, the share of it that is done."""
    for watcher in _watchers:
        watcher(step, fraction)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)
