"""`oddsmith explain`."""

import datetime as dt
from typing import Annotated

import typer

from oddsmith.cli.options import HERE, JsonOption, ProjectOption
from oddsmith.cli.terminal import Terminal
from oddsmith.store.project import Project


def explain(
    applicant: Annotated[
        str,
        typer.Argument(metavar="ID", help="The id; in a project with none, file.csv:POSITION."),
    ],
    lime: Annotated[bool, typer.Option("--lime", help="Add LIME beside the exact answer.")] = False,
    date: Annotated[
        dt.datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            metavar="YYYY-MM-DD",
            help="Show the application of this date, and not the latest.",
        ),
    ] = None,
    model: Annotated[
        int | None, typer.Option(metavar="VERSION", help="Show this version's score.")
    ] = None,
    entry: Annotated[
        int | None, typer.Option(metavar="N", help="Show this one of the id's listed entries.")
    ] = None,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Show a stored decision as it was made, and why the applicant got that score."""
    home = Project.open(project)
    from oddsmith.explanation.lime import Lime
    from oddsmith.reports import explanation
    from oddsmith.schemas.loans import WEIGHT
    from oddsmith.store.commits import placed, scratch_folder
    from oddsmith.store.entries import choose_entry, find_entries, reproduce

    entries = find_entries(home, applicant)
    chosen = choose_entry(entries, date=date.date() if date else None, version=model, number=entry)
    found = reproduce(home, chosen) if chosen.is_scored else None
    approximation = None
    if lime and found is not None:
        served = found.version.model
        past = found.version.sample([*served.attribute_names_, WEIGHT])
        approximation = Lime(served, past, sample_weight=past[WEIGHT]).explain(found.applicant)
    account = explanation.Account(chosen, entries, found, approximation)
    page = explanation.page_of(home, chosen)
    with scratch_folder(home) as scratch, placed(home, scratch, page) as draft:
        explanation.write_explanation_page(account, draft)

    terminal = Terminal(as_json)
    terminal.show(explanation.explanation_summary(account))
    terminal.say(f"Page: {page}")
    terminal.result(explanation.explanation_document(account) | {"report": str(page)})
