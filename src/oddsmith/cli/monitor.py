"""`oddsmith monitor`."""

import typer

from oddsmith.cli.options import HERE, AsOfOption, JsonOption, ProjectOption
from oddsmith.cli.running import flow_session, run_despite_files
from oddsmith.cli.terminal import Terminal
from oddsmith.store.project import Project

ALARM_RAISED = 3


def monitor(
    as_of: AsOfOption = None, project: ProjectOption = HERE, as_json: JsonOption = False
) -> None:
    """Check the champion against outcomes and drift. Exits 3 on a new alarm."""
    home, day = Project.open(project), as_of.date() if as_of else None
    with flow_session(home) as session:
        from oddsmith.flows import monitoring
        from oddsmith.reports.monitoring_summary import monitoring_summary

        result, problems = run_despite_files(session, monitoring.monitor, str(home.root), day)

    terminal = Terminal(as_json)
    terminal.show(monitoring_summary(result))
    if result.periods:
        terminal.say(f"Report: {result.report}")
    terminal.result(result.model_dump(mode="json"))
    if problems:
        terminal.error(problems)
    # A refused file is reported again by the next run; an alarm is not.
    if result.new_alarms:
        raise typer.Exit(ALARM_RAISED)
    if problems:
        raise typer.Exit(terminal.BAD_INPUT)
