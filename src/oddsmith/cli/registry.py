"""`oddsmith models`, `promote` and `rollback`."""

from typing import TYPE_CHECKING, Annotated

import typer

from oddsmith.cli.options import HERE, JsonOption, ProjectOption
from oddsmith.cli.running import flow_session
from oddsmith.cli.terminal import Terminal
from oddsmith.store.project import Project

if TYPE_CHECKING:
    from oddsmith.schemas.version import Change

ReasonOption = Annotated[str, typer.Option(help="Why; it is kept in the registry's log.")]


def models(project: ProjectOption = HERE, as_json: JsonOption = False) -> None:
    """List the versions, and the changes of champion."""
    from oddsmith.store import registry

    home, terminal = Project.open(project), Terminal(as_json)
    manifests, log = registry.manifests(home), registry.changes(home)
    champion, status = registry.champion(home), registry.standings(home)
    if manifests:
        terminal.table(
            ("Version", "Trained", "Serves", "Loans", "Card Gini", "Booster Gini", "Status"),
            (
                (
                    m.version,
                    m.created_at.date(),
                    m.choice.served,
                    f"{m.split.development.rows:,}",
                    *(f"{figures.gini:.3f}" for figures in m.holdout.values()),
                    status[m.version]
                    + (f"; recalibrates {m.recalibrates}" if m.recalibrates else ""),
                )
                for m in manifests
            ),
            numeric=(0, 3, 4, 5),
        )
    else:
        terminal.say("There is no version yet. Run `oddsmith train`.")
    for change in log:
        reason = f": {change.reason}" if change.reason else ""
        when = f"{change.at:%Y-%m-%d %H:%M} UTC"
        terminal.say(f"{when}  version {change.version}, {change.action}, by {change.by}{reason}")
    shown = {"version", "created_at", "choice", "holdout", "gate", "recalibrates"}
    versions = [
        m.model_dump(mode="json", include=shown) | {"status": status[m.version]} for m in manifests
    ]
    changes = [change.model_dump(mode="json") for change in log]
    terminal.result({"champion": champion, "versions": versions, "changes": changes})


def promote(
    version: Annotated[int, typer.Argument(min=1, help="The version to make champion.")],
    force: Annotated[
        bool, typer.Option("--force", help="Promote it even if it fails the gate. Needs --reason.")
    ] = False,
    reason: ReasonOption = "",
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Make a version the champion."""
    home = Project.open(project)
    with flow_session(home) as session:
        from oddsmith.flows import promotion

        change = session.run(promotion.promote, str(home.root), version, force, reason)
    _show(Terminal(as_json), version, change)


def rollback(
    reason: ReasonOption = "", project: ProjectOption = HERE, as_json: JsonOption = False
) -> None:
    """Restore the champion that the present one replaced."""
    home = Project.open(project)
    with flow_session(home) as session:
        from oddsmith.flows import promotion

        change = session.run(promotion.rollback, str(home.root), reason)
    from oddsmith.store import holds, registry

    _show(terminal := Terminal(as_json), change.version, change)
    for name in holds.taken_back(home, registry.read_manifest(home, change.version)):
        terminal.say(f"It was built with {name}. Consider rolling back again.", "yellow")


def _show(terminal: Terminal, champion: int, change: "Change | None") -> None:
    from oddsmith.reports.summaries import describe_change

    terminal.say(describe_change(change) if change else f"Version {champion} is champion already.")
    terminal.result({"champion": champion, "change": change and change.model_dump(mode="json")})
