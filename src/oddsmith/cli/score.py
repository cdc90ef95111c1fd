"""`oddsmith score`."""

from pathlib import Path
from typing import Annotated

import typer

from oddsmith.cli.options import HERE, JsonOption, ProjectOption
from oddsmith.cli.running import EXPECTATIONS, flow_session, run_despite_files
from oddsmith.cli.terminal import Terminal
from oddsmith.common.errors import InputError
from oddsmith.store.project import Project


def score(
    file: Annotated[
        Path | None, typer.Argument(help="Score this file ad hoc, and not the inbox.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the scores as .csv, .parquet or .xlsx."),
    ] = None,
    model: Annotated[
        int | None, typer.Option(metavar="VERSION", help="Score FILE with this version.")
    ] = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Score FILE even if it looks broken.")
    ] = False,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Score the inbox into the ledger, or one file, with a reason for every decision."""
    home = Project.open(project)
    if file is not None and not file.exists():
        raise InputError(f"{file} does not exist. Check the path.")
    source, destination = (str(path.absolute()) if path else None for path in (file, out))
    with flow_session(home, aside=[EXPECTATIONS]) as session:
        from oddsmith.flows.rescoring import rescore
        from oddsmith.reports.summaries import scoring_summary

        arguments = str(home.root), source, destination, model, accept
        result, problems = run_despite_files(session, rescore, *arguments)

    terminal = Terminal(as_json)
    terminal.show(scoring_summary(result))
    if result.out or result.scored:
        terminal.say(f"Scores: {result.out or home.ledger}")
    files = [summary.validation for summary in result.scored]
    rows, quarantined = sum(f.rows_in for f in files), sum(f.rows_quarantined for f in files)
    terminal.result({"rows": rows, "quarantined": quarantined} | result.model_dump(mode="json"))
    if problems:
        terminal.error(problems)
        raise typer.Exit(terminal.BAD_INPUT)
