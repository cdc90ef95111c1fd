"""`oddsmith demo`: a lender's whole cycle, through the commands that a lender would type."""

import datetime as dt
import shlex
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddsmith.cli.init import init
from oddsmith.cli.monitor import monitor
from oddsmith.cli.registry import promote
from oddsmith.cli.score import score
from oddsmith.cli.terminal import Terminal
from oddsmith.cli.train import train
from oddsmith.common.errors import InputError
from oddsmith.store.project import Project

if TYPE_CHECKING:
    from oddsmith.cli.simulated_lender import SimulatedLender


def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A new folder. By default, ./demo.")
    ] = None,
) -> None:
    """Train, score, monitor and retrain on a simulated portfolio whose risk shifts."""
    from oddsmith.cli.simulated_lender import SimulatedLender
    from oddsmith.orchestration.session import open_session

    folder = folder or _unused_folder()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Name a new one.")
    project, terminal = Project(folder.resolve()), Terminal(as_json=False)
    lender = SimulatedLender(project, today=dt.date.today())

    typed = "init past_loans.csv --target bad --bad 1 --id loan_id --date applied_on"
    _step(terminal, "A simulated lender has a year of past loans.", typed)
    history = lender.write_history()
    init(history, "bad", ["1"], id_column="loan_id", date="applied_on", project=folder)
    # One server for every step: the commands find it through the environment.
    with open_session(project) as session:
        import oddsmith.flows.training  # noqa: F401 (loads while the server starts)

        session.run(_play, terminal, lender, folder)
    _say_what_next(terminal, lender, folder)


def _play(terminal: Terminal, lender: "SimulatedLender", folder: Path) -> None:
    from oddsmith.store import registry

    _step(terminal, "It builds a scorecard and a booster.", "train")
    train(project=folder)
    lender.send_applications()
    _step(terminal, "Three years of applications arrive.", "score")
    score(project=folder)
    lender.send_outcomes()
    story = f"Outcomes follow, a year late. The market shifted in {lender.shift_date:%B %Y}."
    _step(terminal, story, "monitor")
    with suppress(typer.Exit):
        monitor(project=folder)
    _step(terminal, "An alarm calls for a retraining.", "train")
    train(project=folder)
    passing = [m.version for m in registry.manifests(lender.project) if m.gate and m.gate.passed]
    if passing:
        reason = "the market has shifted"
        typed = f'promote {passing[0]} --reason "{reason}"'
        _step(terminal, "The risk team promotes the challenger.", typed)
        promote(passing[0], reason=reason, project=folder)
        _step(terminal, "The new champion rescores the book.", "score")
        score(project=folder)


def _say_what_next(terminal: Terminal, lender: "SimulatedLender", folder: Path) -> None:
    where = f"--project {shlex.quote(str(folder))}"
    terminal.say("\nOpen these in a browser:", "bold")
    for page in sorted(lender.project.reports.glob("*.html")):
        terminal.say(f"  {page}")
    terminal.say("Then type:", "bold")
    terminal.say(f"  oddsmith explain {lender.a_declined_id()} {where}")
    terminal.say(f"  oddsmith serve {where}")
    terminal.say("  oddsmith init YOUR_LOANS.csv --target COLUMN --bad VALUE --project mine")


def _step(terminal: Terminal, story: str, command: str) -> None:
    terminal.say(f"\n{story}", "bold cyan")
    terminal.say(f"$ oddsmith {command}", "cyan")


def _unused_folder() -> Path:
    names = (Path("demo" if number == 1 else f"demo-{number}") for number in count(1))
    return next(name for name in names if not name.exists())
