"""Time a job, with its peak memory, through Python, the command line or a served deployment."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from oddsmith.server.address import Address

ODDSMITH = [str(Path(sys.executable).with_name("oddsmith"))]
ANALYST = [sys.executable, str(Path(__file__).with_name("analyst.py"))]

# Through Python, the libraries are loaded before the clock starts, as in a notebook.
_CALL = """
import importlib, json, sys, time
module, name, libraries, arguments = json.loads(sys.argv[1])
for library in libraries:
    importlib.import_module(library)
flow = getattr(importlib.import_module(module), name)
start = time.perf_counter()
flow(**arguments)
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


def through_command(command: Sequence[object]) -> Cost:
    return _run(command)[0]


def through_python(flow: str, libraries: Sequence[str], arguments: dict[str, object]) -> Cost:
    call = json.dumps([*flow.split(":"), libraries, arguments], default=str)
    cost, printed = _run([sys.executable, "-c", _CALL, call])
    return Cost(float(printed.split()[-1]), cost.peak_bytes)


def through_deployment(
    address: Address, runner: psutil.Process, deployment: str, parameters: dict[str, object]
) -> Cost:
    """From the request to the run's end. The memory is that of the process that runs the flow."""
    user, _, secret = address.password.partition(":")
    with httpx.Client(base_url=address.api_url, auth=(user, secret), trust_env=False) as api:
        token = api.get("/csrf-token", params={"client": "benchmark"}).json()["token"]
        api.headers.update({"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": "benchmark"})
        _until(lambda: api.get(f"/deployments/name/{deployment}").json().get("status") == "READY")
        found = api.get(f"/deployments/name/{deployment}").json()
        peaks, start = [0], time.perf_counter()
        body = {"parameters": json.loads(json.dumps(parameters, default=str))}
        run = api.post(f"/deployments/{found['id']}/create_flow_run", json=body).json()

        def ended() -> bool:
            for child in runner.children(recursive=True):
                with suppress(psutil.Error):
                    peaks.append(child.memory_info().rss)
            state = api.get(f"/flow_runs/{run['id']}").json()["state"]
            if state["type"] in ("FAILED", "CRASHED"):
                raise SystemExit(f"{deployment}: {state['message']}")
            return bool(state["type"] == "COMPLETED")

        _until(ended)
        return Cost(time.perf_counter() - start, max(peaks))


@contextmanager
def running(command: Sequence[object], **variables: str) -> Iterator[psutil.Popen]:
    process = psutil.Popen(
        list(map(str, command)),
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def _until(condition: Callable[[], bool], seconds: float = 3600) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("The deployment did not answer in time.")
        time.sleep(0.25)


def _run(command: Sequence[object]) -> tuple[Cost, str]:
    start = time.perf_counter()
    process = subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=Path(__file__).parent,
    )
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"{command} failed:\n{printed[-3000:]}")
    return Cost(seconds, usage.ru_maxrss * (1 if psutil.MACOS else 1024)), printed
