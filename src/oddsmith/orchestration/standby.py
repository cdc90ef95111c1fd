"""Keep the next run's process started, with its libraries loaded, so that a run begins at once."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.context import SpawnProcess

from oddsmith.common.loading import loading

_LOADED_ON_THE_WAY = (
    "oddsmith.orchestration.deployments",
    "oddsmith.validation.suite",
    "oddsmith.boosting.fitting",
    "oddsmith.reports.version",
    "oddsmith.reports.holdout_charts",
    "fastapi.encoders",
)


class _Standby(SpawnProcess):
    """It is running already, so `start` only tells it what to do."""

    def __init__(self) -> None:
        theirs, ours = multiprocessing.Pipe(duplex=False)
        super().__init__(target=_load_and_wait, args=(theirs,))
        # The process inherits the mask. Ctrl-C is for the runner, which then cancels the run.
        resource_tracker.ensure_running()
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            super().start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        self._orders = ours
        self.order: tuple[Callable[..., object], tuple[object, ...]] | None = None

    def start(self) -> None:
        self._orders.send(self.order)


class _Relay:
    """Each process serves one run. The next is started when it ends, so as not to slow it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: _Standby | None = _Standby()
        self._closed = False

    def hand_over(self, *, target: Callable[..., object], args: tuple[object, ...]) -> _Standby:
        with self._lock:
            process, self._waiting = self._waiting, None
        if process is None or not process.is_alive():
            process = _Standby()
        process.order = target, args
        threading.Thread(target=self._follow, args=(process,), daemon=True).start()
        return process

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._waiting is not None:
                self._waiting.kill()
                self._waiting.join()

    def _follow(self, process: _Standby) -> None:
        wait([process.sentinel])
        with self._lock:
            if self._waiting is None and not self._closed:
                self._waiting = _Standby()


@contextmanager
def standing_by() -> Iterator[None]:
    """Prefect's runner makes each run's process from the spawn context, and has no hook for it."""
    if sys.platform == "win32":
        yield
        return
    spawn, relay = multiprocessing.get_context("spawn"), _Relay()
    vars(spawn)["Process"] = relay.hand_over
    try:
        yield
    finally:
        del vars(spawn)["Process"]
        relay.close()


def _load_and_wait(orders: Connection) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # The threads of a cancelled run log on while Python shuts down, which Prefect's handler cannot.
    logging.raiseExceptions = False
    with loading():
        _warm_up()
    try:
        target, arguments = orders.recv()
    except EOFError:
        return
    target(*arguments)


def _end_with_parent() -> None:
    """Prefect would spend half a minute reporting to a server that is gone. The store is safe."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _warm_up() -> None:
    """Load all that a run would load on its way."""
    import pyarrow as pa

    from oddsmith.common.keys import hash_ids
    from oddsmith.reports.pages import compile_templates

    for module in _LOADED_ON_THE_WAY:
        import_module(module)
    compile_templates("")
    # The first call of any kernel starts numba.
    hash_ids(pa.array(["any"]))
