"""Start a Prefect server as a child that cannot outlive this process."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from oddsmith.common.errors import InputError, OddsmithError
from oddsmith.orchestration.address import LOOPBACK, Address
from oddsmith.orchestration.environment import PRIVATE, at_home

DATABASE = "prefect.db"
LOG = "server.log"

_START_SECONDS = 600
_STOP_SECONDS = 15


@dataclass(frozen=True)
class Server:
    address: Address
    home: Path
    process: subprocess.Popen[bytes]

    def wait_until_ready(self) -> None:
        """The port listens from the first moment, so one request waits out the start-up."""
        connection = HTTPConnection(LOOPBACK, self.address.port, timeout=_START_SECONDS)
        try:
            connection.request("GET", "/api/health")
            connection.getresponse().read()
        except (OSError, HTTPException):
            raise OddsmithError(
                f"The Prefect server did not start; {self.home / LOG} says why. If the disk has"
                f" room, the likely cause is a damaged {self.home / DATABASE}. It holds the history"
                " of runs, but no model or score, and is made anew if you delete it."
            ) from None
        finally:
            connection.close()


@contextmanager
def launched(home: Path, password: str, *, port: int = 0, ui: bool = False) -> Iterator[Server]:
    """A server that is still starting. With `ui`, it also has the scheduler and CSRF checks."""
    inherited = {name: value for name, value in os.environ.items() if "PREFECT_" not in name}
    variables = inherited | PRIVATE | at_home(home) | {"PREFECT_SERVER_API_AUTH_STRING": password}
    command = [
        sys.executable,
        "-P",
        "-m",
        "oddsmith.orchestration.child",
        str(port),
        "ui" if ui else "api",
    ]
    with (home / LOG).open("ab") as log:
        process = subprocess.Popen(
            command,
            cwd=home,
            env=variables,
            # The child stops when this pipe closes, which even SIGKILL brings about.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            # Ctrl-C must not stop the server before the interrupted run has been recorded.
            start_new_session=True,
        )
    try:
        answer = process.stdout.readline().decode().strip() if process.stdout else ""
        if not answer.isdigit():
            raise InputError(
                f"Could not listen on {LOOPBACK}:{port}: {answer or f'see {home / LOG}'}."
                " Choose another port with --port."
            )
        yield Server(Address(int(answer), password), home, process)
    finally:
        try:
            process.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()
