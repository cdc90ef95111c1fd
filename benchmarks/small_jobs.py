"""`train` on German beside an empty Prefect flow, and the commands that should answer at once."""

import statistics
import sys
import tempfile
from pathlib import Path

import doors
from doors import HERE, ODDSMITH, through_command
from harness import report, verdict

from oddsmith.server import environment
from oddsmith.server.address import find_served

_HALF = 0.5
"""Twice the empty flow's time, as a ratio; and the seconds allowed to a quick command."""

_EMPTY = [sys.executable, HERE / "analyst.py"]


def through_commands(data: Path, server: str) -> None:
    """On the server that the environment names, or else each side on a temporary one."""
    with tempfile.TemporaryDirectory() as folder:
        project = _new_project(data, folder)
        with environment.applied({"PREFECT_HOME": f"{folder}/empty"}):
            # The second run finds its database made, as ours does.
            empty = [through_command(*_EMPTY, "empty") for _ in range(2)][-1]
        ours = through_command(ODDSMITH, "train", "--project", project)
        report(f"train, command, German, {server}", ours, "an empty flow", empty, target=_HALF)


def through_serve(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = _new_project(data, folder)
        home = project / "store" / "prefect"
        with doors.running(ODDSMITH, "serve", "--port", "0", "--project", project) as runner:
            doors.until(lambda: find_served(home))
            address = find_served(home)
            ours = doors.through_deployment(address, runner, "oddsmith-train/train", {})
            with doors.running(*_EMPTY, "serve", "empty", **address.client_environment()) as runner:
                empty = doors.through_deployment(address, runner, "analyst-empty/served", {})
        report("train, served, German", ours, "an empty flow", empty, target=_HALF)
        for words in (["--help"], ["models", "--project", project]):
            seconds = statistics.median(through_command(ODDSMITH, *words).seconds for _ in range(5))
            print(f"  {words[0]}: {seconds:.2f} s (target {_HALF}, {verdict(seconds < _HALF)})")


def _new_project(data: Path, folder: str) -> Path:
    german, project = data / "clean" / "german_labelled.csv", Path(folder, "german")
    through_command(ODDSMITH, "init", german, "--target", "bad", "--bad", 1, "--project", project)
    return project
