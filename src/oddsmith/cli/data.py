"""`oddsmith status`, `accept`, `withdraw` and `erase`."""

from typing import Annotated

import typer

from oddsmith.cli.options import HERE, JsonOption, ProjectOption
from oddsmith.cli.running import flow_session
from oddsmith.cli.terminal import Terminal, showing_progress
from oddsmith.store.project import Project

NameArgument = Annotated[
    str, typer.Argument(help="The file's name, or its batch where names repeat.")
]
ReasonOption = Annotated[
    str, typer.Option(metavar="TEXT", help="Why; it is kept in the store's log.")
]


def status(project: ProjectOption = HERE, as_json: JsonOption = False) -> None:
    """Show the champion, the files, the open alarms and what needs a person."""
    from oddsmith.reports.status import find_status, status_summary

    found, terminal = find_status(Project.open(project)), Terminal(as_json)
    terminal.show(status_summary(found))
    terminal.result(found.model_dump(mode="json"))


def accept(
    name: NameArgument,
    reason: ReasonOption,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Let a held file through, or bring a withdrawn one back."""
    home = Project.open(project)
    with flow_session(home) as session:
        from oddsmith.flows import received
        from oddsmith.reports.summaries import acceptance_summary

        result = session.run(received.accept, str(home.root), name, reason)
    terminal = Terminal(as_json)
    terminal.show(acceptance_summary(result))
    terminal.result(result.model_dump(mode="json"))


def withdraw(
    name: NameArgument,
    reason: ReasonOption,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Take a received file out of decisions, monitoring and training, and keep the record."""
    home = Project.open(project)
    with flow_session(home) as session:
        from oddsmith.flows import received
        from oddsmith.reports.summaries import withdrawal_summary

        result = session.run(received.withdraw, str(home.root), name, reason)
    terminal = Terminal(as_json)
    terminal.show(withdrawal_summary(result))
    terminal.result(result.model_dump(mode="json"))


def erase(
    applicants: Annotated[
        list[str],
        typer.Argument(metavar="ID...", help="Ids; in a project with none, file.csv:POSITION."),
    ],
    reason: ReasonOption,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Remove applicants from the whole store, for good."""
    # This is no flow, since Prefect would keep the ids among its parameters.
    from oddsmith.reports.upkeep import refresh_version_report
    from oddsmith.store import erasure, registry
    from oddsmith.store.commits import on_one_revision, scratch_folder
    from oddsmith.store.versions import open_version

    with showing_progress():
        result = on_one_revision(project, lambda home: erasure.erase(home, applicants, reason))
        with scratch_folder(home := Project.open(project)) as scratch:
            for number in registry.version_numbers(home):
                if not home.version_report(number).exists():
                    refresh_version_report(open_version(home, number), scratch)

    terminal = Terminal(as_json)
    if result.erased:
        terminal.say(
            f"Erased {len(result.erased):,} applicant(s), in {result.rows:,} received row(s).",
            "bold",
        )
        terminal.say(
            f"Your own files are not touched: {home.settings.data.file}, the inbox, scores that you"
            " wrote out, and backups."
        )
    if result.erased_before:
        terminal.say(f"Erased earlier: {', '.join(result.erased_before)}.")
    terminal.result(result.model_dump(mode="json"))
    if result.not_found:
        terminal.error(
            f"The store holds nothing under these ids: {', '.join(result.not_found)}. Check their"
            " spelling."
        )
        raise typer.Exit(terminal.BAD_INPUT)
