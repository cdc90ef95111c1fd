"""Time a job, with its peak memory, through Python, the command line or a served deployment."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx
import psutil
from harness import Timing, sampling

from oddsmith.cli.monitor import ALARM_RAISED
from oddsmith.orchestration import environment
from oddsmith.orchestration.address import Address, find_served, new_password
from oddsmith.orchestration.launch import launched
from oddsmith.store.project import Project

HERE = Path(__file__).parent
ODDSMITH = str(Path(sys.executable).with_name("oddsmith"))
ANALYST = HERE / "analyst.py"

# Through Python, the libraries are loaded before the clock starts, as in a notebook.
_CALL = """
import importlib, json, pkgutil, sys, time
flow, libraries, arguments = json.loads(sys.argv[1])
for library in libraries:
    importlib.import_module(library)
flow = pkgutil.resolve_name(flow)
start = time.perf_counter()
flow(**arguments)
print(time.perf_counter() - start)
"""
_QUIET_PERCENT = 15


def through_command(*command: object) -> Timing:
    """The memory is that of the process and all its children. The result is what it printed."""
    start = time.perf_counter()
    process = psutil.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=HERE,
    )
    with sampling(lambda: sum(_memory_of_family(process))) as memory:
        printed, _ = process.communicate()
        seconds = time.perf_counter() - start
    if process.returncode not in (0, ALARM_RAISED):
        raise SystemExit(f"{command} failed:\n{printed[-3000:]}")
    return Timing(seconds, max(memory), result=printed)


def through_python(
    python: object, flow: str, libraries: Sequence[str], arguments: dict[str, object]
) -> Timing:
    call = json.dumps([flow, libraries, arguments], default=str)
    timing = through_command(python, "-c", _CALL, call)
    return replace(timing, seconds=float(timing.result.split()[-1]))


def through_deployment(
    address: Address, runner: psutil.Process, deployment: str, parameters: dict[str, object]
) -> Timing:
    """From a request to an idle runner until the run ends. The memory is the largest process's."""
    user, _, secret = address.password.partition(":")
    with httpx.Client(base_url=address.api_url, auth=(user, secret), trust_env=False) as api:
        token = api.get("/csrf-token", params={"client": "benchmark"}).json()["token"]
        api.headers.update({"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": "benchmark"})
        until(lambda: api.get(f"/deployments/name/{deployment}").json().get("status") == "READY")
        found = api.get(f"/deployments/name/{deployment}").json()
        body = {"parameters": json.loads(json.dumps(parameters, default=str))}
        wait_for_quiet()
        start = time.perf_counter()
        run = api.post(f"/deployments/{found['id']}/create_flow_run", json=body).json()

        def ended() -> bool:
            state = api.get(f"/flow_runs/{run['id']}").json()["state"]
            if state["type"] in ("FAILED", "CRASHED"):
                raise SystemExit(f"{deployment}: {state['message']}")
            return bool(state["type"] == "COMPLETED")

        with sampling(lambda: max(_memory_of_family(runner))) as memory:
            until(ended)
            seconds = time.perf_counter() - start
        return Timing(seconds, max(memory))


@contextmanager
def running(*command: object, **variables: str) -> Iterator[psutil.Popen]:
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


@contextmanager
def serving(project: Project) -> Iterator[tuple[Address, psutil.Popen]]:
    with running(ODDSMITH, "serve", "--port", "0", "--project", project.root) as runner:
        until(lambda: find_served(project.prefect_home))
        yield find_served(project.prefect_home), runner


def through_analysts_deployment(
    address: Address, python: object, job: str, parameters: dict[str, object]
) -> Timing:
    variables = address.client_environment() | {"PYTHONPATH": str(HERE)}
    with running(python, ANALYST, "serve", job, **variables) as runner:
        return through_deployment(address, runner, f"analyst-{job}/served", parameters)


def wait_for_quiet() -> None:
    """Up to half a minute. A server that has just started is still busy."""
    any(psutil.cpu_percent(0.5) < _QUIET_PERCENT for _ in range(60))


def until(condition: Callable[[], object], seconds: float = 3600) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("The server did not answer in time.")
        time.sleep(0.2)


def _memory_of_family(process: psutil.Process) -> list[int]:
    sizes = [0]
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            sizes.append(member.memory_info().rss)
    return sizes


@contextmanager
def running_server() -> Iterator[None]:
    """A Prefect server that every later command uses."""
    os.environ.update(environment.PRIVATE | environment.QUIET)
    with tempfile.TemporaryDirectory() as home, launched(Path(home), new_password()) as server:
        server.wait_until_ready()
        os.environ.update(environment.at_home(Path(home)) | server.address.client_environment())
        yield
