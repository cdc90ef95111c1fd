"""`train` on German beside an empty Prefect flow, and the commands that should answer at once."""

import statistics
import sys
import tempfile
from pathlib import Path

import doors
from doors import ANALYST, ODDSMITH, through_command
from harness import report, verdict

from oddsmith.orchestration import environment
from oddsmith.store.project import Project

_TARGET = 0.5
"""Twice the empty flow's time, as a ratio."""

_QUICK_SECONDS = 0.5


def through_commands(data: Path, server: str) -> None:
    """On the server that the environment names, or else each side on a temporary one."""
    with tempfile.TemporaryDirectory() as folder:
        project = _new_project(data, folder)
        with environment.applied({"PREFECT_HOME": f"{folder}/empty"}):
            # The second run finds its database made, as ours does.
            empty = [through_command(sys.executable, ANALYST, "empty") for _ in range(2)][-1]
        ours = through_command(ODDSMITH, "train", "--project", project)
        report(f"train, command, German, {server}", ours, "an empty flow", empty, target=_TARGET)


def through_serve(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = _new_project(data, folder)
        with doors.serving(Project(project)) as (address, runner):
            ours = doors.through_deployment(address, runner, "oddsmith-train/train", {})
            empty = doors.through_analysts_deployment(address, sys.executable, "empty", {})
        report("train, served, German", ours, "an empty flow", empty, target=_TARGET)
        for words in (["--help"], ["models", "--project", project]):
            seconds = statistics.median(through_command(ODDSMITH, *words).seconds for _ in range(5))
            met = verdict(seconds < _QUICK_SECONDS)
            print(f"  {words[0]}: {seconds:.2f} s (target {_QUICK_SECONDS}, {met})")


def _new_project(data: Path, folder: str) -> Path:
    german, project = data / "clean" / "german_labelled.csv", Path(folder, "german")
    through_command(ODDSMITH, "init", german, "--target", "bad", "--bad", 1, "--project", project)
    return project
