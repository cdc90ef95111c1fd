"""Where a project stands, and what needs a person."""

import datetime as dt
from collections.abc import Iterator

from pydantic import BaseModel

from oddsmith.common.errors import InputError
from oddsmith.reports.blocks import Block, Line, Table
from oddsmith.schemas.records import Action
from oddsmith.sources.inbox import inbox_files
from oddsmith.store import history, holds, intake, ledger, received, registry
from oddsmith.store.commits import actions
from oddsmith.store.project import INBOX_KINDS, Project
from oddsmith.store.received import Batch
from oddsmith.store.versions import open_version

_MOST_FILES, _MOST_ACTIONS = 15, 5


class FileStatus(BaseModel):
    kind: str
    name: str
    batch: str
    rows: int
    received_at: dt.datetime
    state: str
    not_stored: list[str]


class Status(BaseModel):
    champion: int | None
    serves: str | None = None
    monitored_on: dt.date | None = None
    open_alarms: list[str] = []
    files: list[FileStatus] = []
    waiting: list[str] = []
    """In the inbox, and not yet received."""
    held: dict[str, str] = {}
    actions: list[Action]
    needs_a_person: list[str] = []


def find_status(project: Project) -> Status:
    champion = registry.champion(project)
    status = Status(champion=champion, actions=actions(project))
    needs = status.needs_a_person
    manifest = registry.read_manifest(project, champion) if champion else None
    status.serves = manifest.choice.served if manifest else None
    scored = {
        s.record.content for s in ledger.scorings(project) if s.record.model_version == champion
    }
    for kind in INBOX_KINDS:
        for batch in received.all_batches(project, kind):
            if not (receipt := batch.receipt).earlier_copy:
                state = _state(batch, kind == "outcomes" or receipt.content in scored)
                status.files.append(
                    FileStatus(
                        kind=kind,
                        name=receipt.source,
                        batch=batch.name,
                        rows=receipt.rows,
                        received_at=receipt.received_at,
                        state=state,
                        not_stored=receipt.not_stored,
                    )
                )
        status.held |= holds.held(project, kind)
        known, refused = intake.KnownFiles(project, kind), intake.refusals(project, kind)
        for path in inbox_files(project.inbox(kind)) if project.inbox(kind).exists() else ():
            if known.find(path) is None:
                status.waiting.append(f"{kind}/{path.name}")
                needs += [refused[path.name]] if path.name in refused else []
    needs += status.held.values()
    status.files.sort(key=lambda file: file.received_at)
    if (measured := history.read_history(project)) and measured.run.version == champion:
        alarms, status.monitored_on = measured.alarms, measured.run.as_of
        status.open_alarms = alarms.loc[
            alarms["open"] & (alarms["version"] == champion), "message"
        ].tolist()
    if manifest:
        needs += [
            f"The champion was built with {name}. Run `oddsmith rollback`, or train and promote"
            " another."
            for name in holds.taken_back(project, manifest)
        ]
        try:
            open_version(project, champion).refuse_if_barred()
        except InputError as error:
            needs.append(str(error))
    needs += _versions_waiting(project, champion)
    return status


def status_summary(status: Status) -> Iterator[Block]:
    if status.champion:
        yield Line(
            f"Version {status.champion} is the champion, and serves the {status.serves}.", "heading"
        )
        last = status.monitored_on
        yield Line(
            f"It was last monitored on {last}." if last else "It has not been monitored yet."
        )
    if shown := status.files[-_MOST_FILES:]:
        rows = [
            (f.name, f.kind, f.batch, f"{f.rows:,}", f"{f.received_at:%Y-%m-%d %H:%M}", f.state)
            for f in shown
        ]
        yield Table(
            ("File", "Holds", "Batch", "Rows", "Received (UTC)", "State"), rows, numeric=(3,)
        )
    if earlier := len(status.files) - len(shown):
        yield Line(f"Earlier files, which --json lists: {earlier:,}.")
    if partial := [file for file in status.files if file.not_stored]:
        lacking = " or ".join(dict.fromkeys(what for file in partial for what in file.not_stored))
        yield Line(
            f"Store format 1 never kept the {lacking} of {len(partial):,} file(s). Put a file in"
            " the"
            " inbox again to have it stored whole."
        )
    if status.waiting:
        yield Line(f"In the inbox, and not yet received: {', '.join(status.waiting)}.")
    for action in status.actions[-_MOST_ACTIONS:]:
        what = action.file or f"{action.rows:,} row(s)"
        yield Line(
            f"{action.at:%Y-%m-%d %H:%M} UTC  {action.action} {what}, by {action.by}:"
            f" {action.reason}"
        )
    yield from (Line(f"Open alarm: {alarm}", "warning") for alarm in status.open_alarms)
    if status.needs_a_person:
        yield Line("Needs a person:", "heading")
        yield from (Line(f"  {need}", "warning") for need in status.needs_a_person)
    elif not status.open_alarms:
        yield Line("Nothing needs a person.", "heading")


def _state(batch: Batch, in_use: bool) -> str:
    is_idle = batch.receipt.cleared and not (batch.receipt.withdrawn or in_use)
    return "not scored by the champion" if is_idle else batch.receipt.state


def _versions_waiting(project: Project, champion: int | None) -> Iterator[str]:
    standings = registry.standings(project)
    if not standings:
        yield "There is no version yet. Run `oddsmith train`."
    waiting = {
        registry.PASSES: "passes the gate. `oddsmith promote {}` makes it the champion.",
        registry.NEEDS_REVIEW: "needs review. Read its report, then `oddsmith promote {} --reason"
        ' "..."`.',
        registry.TOO_GOOD_TO_BE_TRUE: "looks too good to be true. Look for a leak in its report.",
    }
    for number, standing in standings.items():
        if standing in waiting and number > (champion or 0):
            yield f"Version {number} {waiting[standing].format(number)}"
