"""Keep the next run's process started, with its libraries loaded, so that a run begins at once."""

import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from multiprocessing.connection import Connection, wait
from multiprocessing.context import SpawnProcess

from oddsmith.loading import loading

_LOADED_ON_THE_WAY = (
    "oddsmith.server.deployments",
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
        super().start()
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
    spawn, relay = multiprocessing.get_context("spawn"), _Relay()
    vars(spawn)["Process"] = relay.hand_over
    try:
        yield
    finally:
        del vars(spawn)["Process"]
        relay.close()


def _load_and_wait(orders: Connection) -> None:
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    with loading():
        _warm_up()
    try:
        target, arguments = orders.recv()
    except EOFError:
        return
    signal.signal(signal.SIGINT, on_interrupt)
    target(*arguments)


def _warm_up() -> None:
    """Load all that a run would load on its way."""
    import pyarrow as pa

    from oddsmith.keys import hash_ids
    from oddsmith.reports.pages import compile_templates

    for module in _LOADED_ON_THE_WAY:
        import_module(module)
    compile_templates("")
    # The first call of any kernel starts numba.
    hash_ids(pa.array(["any"]))
