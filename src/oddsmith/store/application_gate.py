"""Put each new file of applications to the gate, before anything is decided from it."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from oddsmith.common import progress
from oddsmith.common.arrays import Integers
from oddsmith.common.errors import InputError
from oddsmith.engine.reader import Reading
from oddsmith.schemas.contract import Column
from oddsmith.schemas.receipt import Finding, Hold
from oddsmith.store import holds, intake, received, tables
from oddsmith.store.book import Book
from oddsmith.store.intake import Delivery
from oddsmith.store.received import Batch
from oddsmith.store.versions import SUITE, Version
from oddsmith.validation import applications
from oddsmith.validation.applications import LEAST_ROWS, SAMPLE_ROWS, Sound

_RECENT_FILES, _MOST_OWN_ROWS = 3, 1_000_000


def receive_applications(book: Book, champion: Version | None, reading: Reading) -> Delivery:
    """With no champion there is nothing to judge by, so a file is cleared until there is one."""
    project, delivery = book.project, intake.receive_inbox(book, "applications", reading)
    waiting, verdicts = holds.to_judge(project, "applications"), list[Batch]()
    cleared = [b for b in received.batches(project, "applications") if b not in waiting]
    for batch in waiting:
        if champion is None:
            batch = holds.judged(batch, None, provisional=True)
        elif _can_read(book, batch, reading):
            hold, sound = judge_applications(book, champion, batch, cleared)
            batch = holds.judged(batch, hold, sound=sound)
            cleared += [batch] * (hold is None)
        elif not batch.receipt.hold:
            batch = holds.judged(batch, None, provisional=True)  # Scoring says what it lacks.
        verdicts.append(batch)
    holds.record_verdicts(book, "applications", waiting, verdicts, reading)
    delivery.held = holds.held(project, "applications")
    return delivery


def judge_applications(
    book: Book, version: Version, batch: Batch, cleared: list[Batch]
) -> tuple[Hold | None, list[str]]:
    """The reason to hold a file, if there is one, and the attributes that were found sound."""
    progress.report(f"Checking {batch.receipt.source}")
    engine, names = version.engine, list(version.profile.columns)
    keys = tables.read_arrow(book.validate(batch, engine.reading).keys, ["position", "valid"])
    valid = keys["position"].filter(keys["valid"]).to_numpy()
    found, sound = None, []
    if len(valid) >= LEAST_ROWS and names:
        found = applications.find_breaks(
            batch.frame(engine.contract, names, _drawn(valid, SAMPLE_ROWS)),
            engine,
            version.profile,
            json.loads(version.file(SUITE).read_bytes()),
            lambda: _references(book, version, cleared),
            of=len(valid),
        )
        broken = {name for one in (found.findings if found else ()) for name in one.subjects}
        sound = [name for name in names if name not in broken]
    hold = found if applications.is_material(found, len(valid)) else None
    if own := list(_own_findings(book, batch, keys["position"].to_numpy())):
        hold = hold or Hold(findings=[])
        hold.findings += own
    return hold, sound


def _can_read(book: Book, batch: Batch, reading: Reading) -> bool:
    try:
        book.validate(batch, reading)
    except InputError:
        return False
    return True


def _references(book: Book, version: Version, cleared: list[Batch]) -> Iterator[Sound]:
    """The version's holdout, the latest files, and every file that a person has accepted."""
    names = list(version.profile.columns)
    holdout = version.holdout(names).dropna(how="all")
    if len(holdout) >= LEAST_ROWS:
        yield Sound(
            holdout.iloc[_drawn(np.arange(len(holdout)), SAMPLE_ROWS)], of_booked_loans=True
        )
    known = [batch for batch in cleared if set(batch.receipt.sound).intersection(names)]
    for batch in known:
        if batch.receipt.accepted or batch in known[-_RECENT_FILES:]:
            positions = _drawn(batch.positions(), SAMPLE_ROWS)
            own = [name for name in names if name in batch.receipt.sound]
            if len(positions) >= LEAST_ROWS:
                yield Sound(batch.frame(version.engine.contract, own, positions))


def _own_findings(book: Book, batch: Batch, positions: Integers) -> Iterator[Finding]:
    path, settings = book.project.expectations_file, book.project.settings
    if not (path.exists() and len(positions)):
        return
    try:
        suite = json.loads(text := path.read_text(encoding="utf-8-sig"))
        named = {
            name: Column(type="number" if column.type == "number" else "category")
            for name, column in settings.columns.items()
            if column.role == "ignored" and json.dumps(name, ensure_ascii=False) in text
        }
        contract = settings.for_model(named, keep_types=False)
        columns = contract.names("id", "date", "attribute", "protected")
        rows = batch.frame(contract, columns, _drawn(positions, _MOST_OWN_ROWS))
        unmet = applications.unmet(
            suite, rows.astype(dict.fromkeys(rows.select_dtypes("category"), object)), counted=True
        )
    except (json.JSONDecodeError, UnicodeError, InputError) as error:
        raise InputError(f"{path} is not a suite of expectations. {error}") from None
    for expectation, failing in unmet:
        fault = f"fails in {failing:,} of {len(rows):,} rows" if failing else "is not met"
        if failing is None:
            fault = "cannot be run; check its column and that column's type"
        yield Finding(pattern="own", words=f"In {path.name}, {_named(expectation)} {fault}.")


def _named(expectation: dict[str, Any]) -> str:
    stated = (
        f"{key}={value!r}" for key, value in expectation["kwargs"].items() if key != "batch_id"
    )
    return f"{expectation['type']}({', '.join(stated)[:200]})"


def _drawn(positions: Integers, most: int) -> Integers:
    if len(positions) <= most:
        return positions
    return np.sort(np.random.default_rng(0).choice(positions, most, replace=False))
