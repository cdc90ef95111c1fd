"""A second process, which loads slow libraries while this one loads its own.

Threads cannot share out imports, and imports are most of a small job.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from pkgutil import resolve_name
from typing import IO, Any

from oddsmith.common.errors import OddsmithError
from oddsmith.common.loading import loading

_pipes: list[tuple[IO[bytes], IO[bytes]]] = []
_one_at_a_time = threading.Lock()


def call(function: str, *arguments: object) -> Any:
    """Call `module:function` in the sidecar, unless there is none or the module is loaded here."""
    if not _pipes or function.partition(":")[0] in sys.modules:
        return resolve_name(function)(*arguments)
    with _one_at_a_time:
        requests, answers = _pipes[-1]
        try:
            _send((function, arguments), requests)
            answer, error = pickle.load(answers)
        except (BrokenPipeError, EOFError):
            raise OddsmithError(
                "oddsmith's second process ended early, perhaps for lack of memory."
                " Run the command again."
            ) from None
    if error is not None:
        raise error
    return answer


@contextmanager
def started(modules: Sequence[str]) -> Iterator[None]:
    """The sidecar loads the first of `modules` at once, and the next after each call."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *modules],
        # It stops when this pipe closes, which even SIGKILL brings about.
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        # A traceback may quote an applicant's value.
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    if process.stdin and process.stdout:
        _pipes.append((process.stdin, process.stdout))
    try:
        yield
    finally:
        _pipes.pop()
        process.kill()
        process.communicate()


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _answer_calls(modules: list[str]) -> None:
    # Whatever a library prints must not pass for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    while True:
        if modules:
            # A call that needs the module will meet its error, and report it.
            with suppress(ImportError), loading():
                import_module(modules.pop(0))
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            _send((call(function, *arguments), None), answers)
        except Exception as error:  # noqa: BLE001 (raised again by the caller)
            _send((None, error), answers)


if __name__ == "__main__":
    _answer_calls(sys.argv[1:])
