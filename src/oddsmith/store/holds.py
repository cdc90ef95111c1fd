"""Files that wait for a person: record the gate's verdicts, and let a held file through."""

import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from oddsmith.common.database import parquet_files
from oddsmith.common.errors import InputError
from oddsmith.engine.reader import Reading
from oddsmith.schemas.receipt import Hold, Receipt
from oddsmith.schemas.records import Action
from oddsmith.schemas.results import AcceptanceResult
from oddsmith.schemas.version import Manifest
from oddsmith.store import received
from oddsmith.store.book import Book
from oddsmith.store.commits import committing, signed
from oddsmith.store.intake import find_received
from oddsmith.store.project import INBOX_KINDS, InboxKind, Project
from oddsmith.store.received import RECEIPT, Batch


def to_judge(project: Project, kind: InboxKind) -> list[Batch]:
    """A held file is judged afresh by every run, since the contract may have been corrected."""
    return [
        batch
        for batch in received.all_batches(project, kind)
        if (batch.receipt.provisional or not batch.receipt.cleared) and not batch.receipt.withdrawn
    ]


def judged(batch: Batch, hold: Hold | None, **also: object) -> Batch:
    if hold and batch.receipt.hold:
        hold.told = batch.receipt.hold.told
    verdict = {"hold": hold, "cleared": hold is None, "provisional": False} | also
    return Batch(batch.folder, batch.receipt.model_copy(update=verdict))


def record_verdicts(
    book: Book, kind: InboxKind, before: list[Batch], after: list[Batch], reading: Reading
) -> None:
    """A held file is withdrawn by a new sound one that has every one of its keys."""
    new = [
        one for old, one in zip(before, after, strict=True) if _is_new(old) and one.receipt.cleared
    ]
    for batch in (one for one in after if one.receipt.is_held):
        later = (one for one in new if one.receipt.sequence > batch.receipt.sequence)
        if whole := next((one for one in later if _covers(book, one, batch, reading)), None):
            receipt, reason = batch.receipt, f"held, and replaced by {whole.receipt.source}"
            receipt.replaced_by = whole.name
            receipt.withdrawn = action_on_file("withdraw", kind, receipt, reason)
    if before != after:
        with committing(book.project) as commit:
            for batch in after:
                commit.write(batch.folder / RECEIPT, batch.receipt)
                if batch.receipt.withdrawn:
                    commit.log(batch.receipt.withdrawn)


def held(project: Project, kind: InboxKind) -> dict[str, str]:
    """What to tell a person of each held file, by the name that `accept` takes."""
    return {name: _message(name, kind, batch) for name, batch in _held(project, kind)}


def taken_back(project: Project, manifest: Manifest) -> list[str]:
    """Each file that a version was built with, and that no longer counts."""
    return [
        f"{receipt.source}, which is {receipt.state}"
        for kind in INBOX_KINDS
        for receipt in (batch.receipt for batch in received.all_batches(project, kind))
        if (receipt.withdrawn or receipt.is_held) and manifest.lineage.has_read(receipt.sha256)
    ]


def untold(project: Project, kind: InboxKind) -> dict[str, Batch]:
    found = _held(project, kind)
    return {name: b for name, b in found if b.receipt.hold and not b.receipt.hold.told}


def record_told(project: Project, kind: InboxKind, batches: list[Batch]) -> None:
    with committing(project) as commit:
        for batch in batches:
            receipt = received.open_batch(project, kind, batch.name).receipt
            if receipt.hold:
                receipt.hold.told = True
                commit.write(batch.folder / RECEIPT, receipt)


def accept(project: Project, name: str, reason: str) -> AcceptanceResult:
    """Let a held file through, or bring a withdrawn one back."""
    if not reason.strip():
        raise InputError("accept needs --reason, which goes in the store's log.")
    kind, batch = find_received(project, name, lambda batch: batch.receipt.is_held)
    receipt = batch.receipt
    result = AcceptanceResult(file=receipt.source, kind=kind, batch=batch.name, was="in use")
    if receipt.withdrawn or receipt.is_held:
        result.was = "withdrawn" if receipt.withdrawn else "held"
        if kind == "applications" and receipt.hold:
            receipt.sound += [name for one in receipt.hold.findings for name in one.subjects]
        receipt.accepted = action_on_file("accept", kind, receipt, reason)
        receipt.cleared, receipt.provisional = True, False
        receipt.withdrawn = receipt.replaced_by = None
        with committing(project) as commit:
            commit.write(batch.folder / RECEIPT, receipt)
            commit.log(receipt.accepted)
            commit.state.revision += 1
    return result


def describe_hold(name: str, hold: Hold, rows: int) -> str:
    lines = [f"{name} is held, and nothing has been taken from it."]
    lines += [f"  {finding.words}" for finding in hold.findings]
    if hold.decisions_changed:
        lines.append(f"  That changes about {hold.decisions_changed:,} of {rows:,} decisions.")
    return "\n".join(lines)


def _held(project: Project, kind: InboxKind) -> Iterator[tuple[str, Batch]]:
    stored = received.all_batches(project, kind)
    uses = Counter(batch.receipt.source for batch in stored)
    for batch in (batch for batch in stored if batch.receipt.is_held):
        yield (
            f"{kind}/{batch.name}" if uses[batch.receipt.source] > 1 else batch.receipt.source,
            batch,
        )


def _message(name: str, kind: InboxKind, batch: Batch) -> str:
    receipt, typed = batch.receipt, shlex.quote(name)
    assert receipt.hold is not None
    return (
        f"{describe_hold(f'inbox/{kind}/{receipt.source}', receipt.hold, receipt.rows)}\n"
        f'If it is wrong, run `oddsmith withdraw {typed} --reason "..."` and send it corrected.'
        f' If it is right, run `oddsmith accept {typed} --reason "..."`.'
    )


def _is_new(batch: Batch) -> bool:
    return not batch.receipt.cleared


def _covers(book: Book, sound: Batch, broken: Batch, reading: Reading) -> bool:
    try:
        new, old = (parquet_files([book.validate(one, reading).keys]) for one in (sound, broken))
    except InputError:
        return False
    query = f"""
        SELECT count(*) FROM {old} AS old ANTI JOIN {new} AS new ON old.id = new.id
            AND (old.date IS NULL OR new.date IS NULL OR old.date = new.date)"""
    return book.database.execute(query).fetchall() == [(0,)]


def action_on_file(
    action: Literal["accept", "withdraw"], kind: InboxKind, receipt: Receipt, reason: str
) -> Action:
    file = f"{kind}/{receipt.source}"
    return Action(**signed(), action=action, reason=reason, file=file, rows=receipt.rows)
