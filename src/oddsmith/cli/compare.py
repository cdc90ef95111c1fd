"""`oddsmith compare`."""

import json
from typing import Annotated

import typer

from oddsmith.cli.options import HERE, AsOfOption, JsonOption, ProjectOption
from oddsmith.cli.running import flow_session
from oddsmith.cli.terminal import Terminal
from oddsmith.development.comparison.families import LEAST_LOANS, families_named
from oddsmith.schemas.comparison import FAMILIES
from oddsmith.store.project import Project


def compare(
    families: Annotated[
        list[str] | None,
        typer.Option(
            "--families",
            metavar="NAME,NAME",
            help=f"Compare only these, from: {', '.join(FAMILIES)}.",
        ),
    ] = None,
    split: Annotated[
        bool, typer.Option("--split", help="Test on one 70/30 split, in place of ten folds.")
    ] = False,
    max_loans: Annotated[
        int | None,
        typer.Option(min=LEAST_LOANS, metavar="N", help="Use at most N loans (default 100,000)."),
    ] = None,
    as_of: AsOfOption = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Cross-validate the card, the booster and six other families on the mature loans."""
    home = Project.open(project)
    chosen = families_named(",".join(families or []).split(","))
    with flow_session(home) as session:
        from oddsmith.flows import comparison
        from oddsmith.reports.comparison import comparison_summary

        day = as_of.date() if as_of else None
        result = session.run(comparison.compare, str(home.root), chosen, split, max_loans, day)

    terminal = Terminal(as_json)
    terminal.show(comparison_summary(result))
    terminal.say(f"Report: {result.report}")
    # pydantic's own JSON writes an infinite test statistic as null.
    terminal.result(json.loads(result.model_dump_json()))
