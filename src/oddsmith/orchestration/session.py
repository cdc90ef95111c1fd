"""Run flows in this process, on whichever Prefect server the project should use."""

import os
import re
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import ParamSpec, TypeVar

from oddsmith.common import sidecar
from oddsmith.common.errors import InputError, OddsmithError
from oddsmith.common.loading import loading
from oddsmith.common.parallel import core_count
from oddsmith.orchestration import environment
from oddsmith.orchestration.address import find_served, new_password
from oddsmith.orchestration.launch import launched
from oddsmith.store.commits import prepare
from oddsmith.store.project import Project

P = ParamSpec("P")
R = TypeVar("R")

_DRAIN_SECONDS = 30


class Session:
    def __init__(self, wait_for_server: Callable[[], None], start_up: ExitStack) -> None:
        self._wait_for_server = wait_for_server
        self._start_up = start_up
        self._ready = False

    def run(self, flow: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Return the flow's result, or raise its exception."""
        import httpx

        if not self._ready:
            self._start_up.close()
            self._wait_for_server()
            self._ready = True
        try:
            return flow(*args, **kwargs)
        except httpx.HTTPError as error:
            raise OddsmithError(
                f"The Prefect server failed during the run ({type(error).__name__}). Check that it"
                " is running and that its disk has room, then run the command again."
            ) from None


@contextmanager
def open_session(project: Project, *, aside: Sequence[str] = ()) -> Iterator[Session]:
    """Use the server that PREFECT_API_URL names, else the running `serve`, else a temporary one.

    Import flows inside the block: a temporary server starts meanwhile, and a sidecar loads the
    modules in `aside`.
    """
    with ExitStack() as stack:
        stack.enter_context(exiting_on_sigterm())
        home = stack.enter_context(_usable_home(project))
        variables = environment.PRIVATE | environment.QUIET | environment.results_at(home)
        wait, spare_cores = _check_named_server, core_count() - 1
        if not os.environ.get("PREFECT_API_URL"):
            if (address := find_served(home)) is None:
                server = stack.enter_context(launched(home, new_password()))
                address, wait = server.address, server.wait_until_ready
                spare_cores -= 1
            variables |= environment.at_home(home) | address.client_environment()
        stack.enter_context(environment.applied(variables))
        stack.callback(send_last_records)
        start_up = stack.enter_context(ExitStack())
        if "prefect" not in sys.modules:
            start_up.enter_context(loading())
            if aside and spare_cores < 1:
                # A sidecar loads pandas and SciPy over again, which pays only on a core of its own.
                import_module(aside[0])
                aside = aside[1:]
            if aside and core_count() > 1:
                stack.enter_context(sidecar.started(aside))
        yield Session(wait, start_up)


def send_last_records() -> None:
    """Prefect's senders hold on to one server, so they must not outlast the session."""
    if "prefect.events.worker" in sys.modules:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        EventsWorker.drain_all(timeout=_DRAIN_SECONDS)
        APILogWorker.drain_all(timeout=_DRAIN_SECONDS)


@contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """Unwind as for Ctrl-C, so that the server has stopped by the time this process has."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _usable_home(project: Project) -> Iterator[Path]:
    """In a store shared with a group, Prefect's folder stays closed to all but its owner."""
    prepare(project)
    project.prefect_home.mkdir(mode=0o700, exist_ok=True)
    if os.access(project.prefect_home, os.W_OK):
        yield project.prefect_home
    else:
        with tempfile.TemporaryDirectory(prefix="oddsmith-") as folder:
            yield Path(folder)


def _check_named_server() -> None:
    import httpx
    from prefect.client.orchestration import get_client

    url = re.sub(r"//[^/]*@", "//", os.environ["PREFECT_API_URL"])  # without a password
    remedy = "Correct PREFECT_API_URL, or unset it to run without a server of your own."
    try:
        with get_client(sync_client=True) as client:
            client.hello()
    except httpx.HTTPStatusError as error:
        if error.response.status_code in (401, 403):
            remedy = "Set PREFECT_API_AUTH_STRING (or PREFECT_API_KEY) to its password."
        raise InputError(
            f"The Prefect server at {url} answered {error.response.status_code}"
            f" {error.response.reason_phrase}. {remedy}"
        ) from None
    except (httpx.TransportError, httpx.InvalidURL) as error:
        raise InputError(f"No Prefect server answers at {url}: {error}. {remedy}") from None
