"""Find an applicant's decisions in the ledger, and make one of them again from its inputs."""

import datetime as dt
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from oddsmith.common.attributes import REASON_COLUMNS
from oddsmith.common.errors import InputError, StoreError
from oddsmith.engine.decisions import decide
from oddsmith.explanation.exact import Breakdown, Part, break_down
from oddsmith.schemas.scores import DECISION_FIELDS, POSITION, BatchRecord
from oddsmith.store import ledger, received, tables
from oddsmith.store.ledger import Scoring
from oddsmith.store.project import Project
from oddsmith.store.versions import Version, open_version

_SCORE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Entry:
    """One row of the ledger."""

    number: int
    """Its place among the id's rows, in the order in which they were scored, counted from 1."""
    applicant: str
    record: BatchRecord
    row: dict[str, Any]

    @property
    def is_scored(self) -> bool:
        return self.row["score"] is not None

    @property
    def date(self) -> dt.datetime | None:
        """The application's, where the project has a date column."""
        date: dt.datetime | None = self.row.get(self.record.date_column or "")
        return date

    @property
    def day(self) -> dt.date:
        """Of the application, or else of its scoring, in UTC."""
        return (self.date or self.record.scored_at).date()

    @property
    def reasons(self) -> list[str]:
        return [self.row[name] for name in REASON_COLUMNS if self.row[name] is not None]

    @property
    def standing(self) -> str:
        if self.record.withdrawn:
            return "withdrawn"
        if not self.is_scored:
            return "quarantined"
        return "rescore" if self.row["rescore"] else "decision of record"


@dataclass(frozen=True)
class Reproduction:
    version: Version
    applicant: pd.DataFrame
    """The stored values of the model's attributes."""
    breakdown: Breakdown
    """Each part's reason is worded as it was on the day."""


def find_entries(project: Project, applicant: str) -> list[Entry]:
    """Where a file has no id, its rows are `file.csv:POSITION`, or a position in just one file."""
    scorings, entries = ledger.all_scorings(project), list[Entry]()
    records = [scoring.record for scoring in scorings]
    for scoring, record in zip(scorings, records, strict=True):
        for row in _rows_of(scoring, applicant.strip()):
            name = row[record.id_column] if record.id_column else f"{record.source}:{row[POSITION]}"
            entries.append(Entry(len(entries) + 1, name, record, row))
    if not entries:
        no_id = records and records[-1].id_column is None
        form = f" The project has no id column, so write {records[-1].source}:1." if no_id else ""
        raise InputError(
            "That id is not in the ledger. Only inbox scores are stored: put the applicant's file"
            f" in {project.inbox('applications')} and run `oddsmith score`.{form} A row that was"
            " held, withdrawn or pruned has no decision: see `oddsmith status`."
        )
    if (
        len(sources := {entry.record.content for entry in entries if not entry.record.id_column})
        > 1
    ):
        last = entries[-1]
        raise InputError(
            f"{len(sources):,} files have a row at that position. Name one, as in"
            f" {last.record.source}:{last.row[POSITION]} or"
            f" {last.record.received}:{last.row[POSITION]}."
        )
    return entries


def choose_entry(
    entries: list[Entry],
    *,
    date: dt.date | None = None,
    version: int | None = None,
    number: int | None = None,
) -> Entry:
    """The first score of the latest application, among the entries that match."""
    matching = [
        entry
        for entry in entries
        if date in (None, entry.day)
        and version in (None, entry.record.model_version)
        and number in (None, entry.number)
    ]
    if not matching:
        raise InputError(
            "None of that id's entries in the ledger matches. Leave out --date, --model and"
            " --entry to list them."
        )
    latest = max(entry.date or dt.datetime.min for entry in matching)
    matching = [entry for entry in matching if (entry.date or dt.datetime.min) == latest]
    matching = [entry for entry in matching if not entry.record.withdrawn] or matching
    return next((entry for entry in matching if entry.is_scored), matching[-1])


def reproduce(project: Project, entry: Entry) -> Reproduction:
    """Decide again, with the inputs, version and policy of the day. Any difference is an error."""
    record = entry.record
    version = open_version(project, record.model_version)
    batch, names = (
        received.open_batch(project, "applications", record.received),
        version.model.attribute_names_,
    )
    _, values = next(batch.values(record.contract, names, np.array([entry.row[POSITION]])))
    applicant = tables.to_frame(values.select(names))

    policy = record.policy
    breakdown = break_down(
        version.model, applicant, cutoff_pd=policy.cutoff_pd, method=policy.reasons_against
    )
    again = decide(version.model, applicant, policy).iloc[0]
    results = [field.name for field in DECISION_FIELDS]
    if not record.reasons_by_level:
        # Those reasons were ranked and worded by other rules, and are shown as they were stored.
        results = [name for name in results if name not in REASON_COLUMNS]
        breakdown = replace(breakdown, parts=[_by_name(part, version) for part in breakdown.parts])
    if differing := [name for name in results if not _is_same(entry.row[name], again[name])]:
        raise StoreError(
            f"Version {version.number} does not reproduce the stored {', '.join(differing)} of row"
            f" {entry.row[POSITION]:,} of {record.source}, so no explanation is given. Restore"
            f" {project.store} from a backup, or use the release of oddsmith that scored it."
        )
    if version.manifest.choice.served == "scorecard":
        parts = [_with_level(part, version, applicant) for part in breakdown.parts]
        breakdown = replace(breakdown, parts=parts)
    return Reproduction(version, applicant, breakdown)


def _rows_of(scoring: Scoring, applicant: str) -> Iterator[dict[str, Any]]:
    """Holds one part at a time, and of a part without the applicant only the ids."""
    record, column = scoring.record, scoring.record.id_column
    wanted: str | int = applicant
    if column is None:
        source, _, digits = applicant.rpartition(":")
        if source not in ("", record.source, record.received) or not (
            digits.isdecimal() and len(digits) < 19
        ):
            return
        column, wanted = POSITION, int(digits)
    for path in scoring.parts():
        is_wanted = pc.equal(tables.read_arrow(path, [column])[0], wanted)
        if pc.any(is_wanted).as_py():
            yield from tables.read_arrow(path).filter(is_wanted).to_pylist()


def _is_same(stored: Any, again: Any) -> bool:
    if isinstance(stored, float):
        return math.isclose(stored, again, rel_tol=_SCORE_TOLERANCE, abs_tol=_SCORE_TOLERANCE)
    return bool(pd.isna(again) if stored is None else stored == again)


def _by_name(part: Part, version: Version) -> Part:
    return replace(part, reason=version.contract.columns[part.attribute].reason or part.attribute)


def _with_level(part: Part, version: Version, applicant: pd.DataFrame) -> Part:
    card, name = version.models.card, part.attribute
    level = card.bins_[name].locate(applicant[name])[0]
    label, points = card.bins_[name].labels[level], float(card.points_[name][level])
    return replace(part, level=label, points=points)
