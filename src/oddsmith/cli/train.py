"""`oddsmith train`."""

import typer

from oddsmith.cli.options import HERE, AsOfOption, JsonOption, ProjectOption
from oddsmith.cli.running import CHARTS, flow_session, run_despite_files
from oddsmith.cli.terminal import Terminal
from oddsmith.store.project import Project


def train(
    as_of: AsOfOption = None, project: ProjectOption = HERE, as_json: JsonOption = False
) -> None:
    """Build a scorecard and a booster from the mature loans, and publish them as a version."""
    home = Project.open(project)
    with flow_session(home, aside=[CHARTS]) as session:
        from oddsmith.flows import training
        from oddsmith.reports.summaries import training_summary

        day = as_of.date() if as_of else None
        result, problems = run_despite_files(session, training.train, str(home.root), day)

    terminal = Terminal(as_json)
    terminal.show(training_summary(result))
    terminal.say(f"Report: {result.report}")
    manifest, lineage = result.manifest, result.lineage.model_dump(mode="json")
    shown = {
        "version",
        "holdout",
        "split",
        "choice",
        "leaks",
        "dominant",
        "left_out",
        "too_good",
        "gate",
    }
    terminal.result(
        manifest.model_dump(mode="json", include={*shown, "rejects"})
        | result.model_dump(mode="json", exclude={"manifest", "recalibration", "lineage"})
        | {
            name: lineage[name]
            for name in ("counts", "sources", "outcome_sources", "declined", "notices")
        }
        | {
            "rows": result.lineage.counts.rows_in,
            "recalibration": result.recalibration and result.recalibration.version,
        }
    )
    if problems:
        terminal.error(problems)
        raise typer.Exit(terminal.BAD_INPUT)
