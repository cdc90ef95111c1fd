"""Score received files into the ledger, a part at a time, so that a killed run can resume."""

import datetime as dt
import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common import files
from oddsmith.common.database import as_literal, parquet_files
from oddsmith.common.errors import InputError
from oddsmith.engine.engine import Engine
from oddsmith.schemas.policy import DECISIONS, Policy
from oddsmith.schemas.rows import PLACE
from oddsmith.schemas.scores import (
    DECISION_FIELDS,
    POSITION,
    PROVENANCE_FIELDS,
    RESERVED_NAMES,
    WORDS,
    BatchRecord,
    ScoreSummary,
)
from oddsmith.store import intake, ledger, received, registry, tables
from oddsmith.store.application_gate import judge_applications
from oddsmith.store.book import Book
from oddsmith.store.commits import StoreChangedError, committing
from oddsmith.store.holds import describe_hold
from oddsmith.store.ledger import Scoring, scores_sql
from oddsmith.store.project import Project
from oddsmith.store.received import Batch
from oddsmith.store.records import as_json, hashes_in
from oddsmith.store.rescores import find_moves, find_rescores
from oddsmith.store.versions import Version, open_version
from oddsmith.validation.rows import Validated


@dataclass(frozen=True)
class Job:
    """One file for one version. It holds no applicant's value, so it can travel to a worker."""

    root: Path
    version: int
    policy: Policy
    batch: Batch
    validated: Validated
    folder: Path
    """Where the parts go. One that is there already is not scored again."""
    sequence: int = 0
    rescores: Path | None = None
    """The positions whose key was scored before."""
    scored_at: dt.datetime = field(default_factory=lambda: dt.datetime.now(dt.UTC))

    def path_of(self, cells: str) -> Path:
        return self.folder / cells.replace("cells", "part")

    def waiting_parts(self) -> list[str]:
        return [cells for cells in self.batch.receipt.files if not self.path_of(cells).exists()]


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    already_scored: int = 0
    notices: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)


def new_job(book: Book, version: Version, batch: Batch, folder: Path) -> Job:
    for name in version.engine.contract.key:
        if name.lower() in RESERVED_NAMES:
            raise InputError(
                f"{batch.receipt.source}: the key column {name} has the name of a column in the"
                f" scores. Rename it there and in {book.project.settings_file}."
            )
    validated = book.admit(batch, version.engine.reading)
    return Job(book.project.root, version.number, version.policy, batch, validated, folder)


def plan_ad_hoc(book: Book, version: Version, file: Path, accept: bool) -> Job:
    batch = intake.read_file(book, file, version.engine.reading, ad_hoc=True)
    cleared = received.batches(book.project, "applications")
    is_known = batch.receipt.sha256 in {b.receipt.sha256 for b in cleared if b.receipt.accepted}
    if not (accept or is_known) and (hold := judge_applications(book, version, batch, cleared)[0]):
        raise InputError(
            f"{describe_hold(str(file), hold, batch.receipt.rows)}\nCorrect it or, if it is right,"
            " score it with --accept."
        )
    return new_job(book, version, batch, book.scratch / "scores")


def current_scorings(version: Version) -> dict[str, Scoring]:
    """By content, the version's scoring of each file, if today's contract would read it alike."""
    engine = version.engine
    latest = {
        s.record.content: s
        for s in ledger.scorings(version.project)
        if s.record.model_version == version.number
    }
    return {
        content: scoring
        for content, scoring in latest.items()
        if replace(engine, contract=scoring.record.contract).reading.signature
        == engine.reading.signature
    }


def plan_scoring(book: Book, version: Version) -> Plan:
    """A job for each stored file that the version has not scored under today's contract."""
    project, result, jobs, done = book.project, Plan(), list[Job](), current_scorings(version)
    earlier = ledger.scorings(project)
    decided, first = {s.record.content for s in earlier}, len(ledger.all_scorings(project)) + 1
    for batch in received.batches(project, "applications"):
        content, sequence = batch.receipt.content, first + len(jobs)
        if content in done:
            result.already_scored += 1
            continue
        # The folder's name holds all that shapes the parts, so only the same work is resumed.
        shaped_by = (
            os.getuid(),
            project.revision,
            sequence,
            version.number,
            version.policy,
            [job.folder.name for job in jobs[-1:]],
        )
        name = files.text_hash(repr(shaped_by), version.engine.reading.signature, content)[:16]
        try:
            jobs.append(
                replace(new_job(book, version, batch, project.unfinished / name), sequence=sequence)
            )
        except InputError as error:
            if content in decided:
                result.notices.append(
                    f"Not scored again; its decisions stand. {error}{_never_stored(batch)}"
                )
            else:
                result.refused[batch.receipt.source] = (
                    f"{error} Or take it back with `oddsmith withdraw {batch.name}`."
                )
    result.jobs = (
        _with_rescores(book, jobs, earlier) if jobs and len(jobs) + len(earlier) > 1 else jobs
    )
    return result


def score_part(job: Job, cells: str) -> None:
    reader, source = job.validated.reader, job.batch.receipt.source
    model = open_version(Project(job.root), job.version).model
    engine = Engine(model, reader.reading.contract, job.policy)
    block = job.batch.block(cells, sorted(set(reader.positions.values())))
    rows = reader.read(block, job.validated.repeats)
    decided, count, key = engine.decide(rows), len(block), engine.contract.key
    rescores = tables.read_arrow(job.rescores)[0] if job.rescores else pa.array([], pa.int64())
    columns = [
        *(rows.table[name] for name in (*key, PLACE)),
        *(pa.array(decided[field.name]).cast(field.type) for field in DECISION_FIELDS),
        pc.is_in(block[PLACE], rescores),
        pa.DictionaryArray.from_arrays(np.zeros(count, dtype=np.int32), [source]).cast(WORDS),
        pa.repeat(job.scored_at, count).cast(PROVENANCE_FIELDS[-1].type, safe=False),
    ]
    fields = [*map(rows.table.schema.field, key), pa.field(POSITION, pa.int64())]
    schema = pa.schema([*fields, *DECISION_FIELDS, *PROVENANCE_FIELDS])
    write_part(pa.table(columns, schema=schema), job.path_of(cells))


def write_part(scores: pa.Table, path: Path) -> Path:
    words = [field.name for field in (*DECISION_FIELDS, *PROVENANCE_FIELDS) if field.type == WORDS]
    return tables.write_arrow(scores, path, store_schema=False, use_dictionary=words)


def record_of(book: Book, job: Job) -> Scoring:
    """A finished job, still in its own folder."""
    files.remove_drafts(job.folder)
    files.remove(job.folder / ledger.RECORD)
    hashes, contract = hashes_in(job.folder), job.validated.reader.reading.contract
    counted = book.database.execute(f"""
        SELECT decision, count(*), count(*) FILTER (flags <> ''), count(*) FILTER (rescore)
        FROM {parquet_files(job.folder / name for name in hashes)}
        WHERE decision IS NOT NULL GROUP BY decision""").fetchall()
    quarantine = book.quarantine_of(job.batch).relative_to(job.root).as_posix()
    summary = ScoreSummary(
        validation=job.validated.summary,
        quarantine=quarantine if job.validated.failing else None,
        decisions=dict.fromkeys(DECISIONS, 0) | {row[0]: row[1] for row in counted},
        flagged=sum(row[2] for row in counted),
        rescores=sum(row[3] for row in counted),
    )
    record = BatchRecord(
        sequence=job.sequence,
        batch=job.batch.name,
        received=job.batch.name,
        content=job.batch.receipt.content,
        source=job.batch.receipt.source,
        model_version=job.version,
        id_column=contract.only("id"),
        date_column=contract.only("date"),
        scored_at=job.scored_at,
        policy=job.policy,
        contract=contract,
        summary=summary,
        files=hashes,
        reasons_by_level=True,
    )
    return Scoring(job.folder, record)


def record_scores(book: Book, version: Version, jobs: list[Job]) -> list[ScoreSummary]:
    """Add the finished jobs to the ledger, all at once."""
    project, earlier = book.project, ledger.scorings(book.project)
    new = [record_of(book, job) for job in jobs]
    if new and len(new) + len(earlier) > 1:
        moves = find_moves(
            book.database, scores_sql(new), scores_sql([*earlier, *new]), jobs[-1].sequence
        )
        for record in (scoring.record for scoring in new):
            record.summary = record.summary.model_copy(update=moves.get(record.sequence))
    times = Counter(
        (s.record.model_version, s.record.received) for s in ledger.all_scorings(project)
    )
    with committing(project) as commit:
        if registry.champion(project) != version.number:
            raise StoreChangedError
        for scoring in new:
            record = scoring.record
            if before := times[record.model_version, record.received]:
                record.batch += f".{before + 1}"
            (scoring.folder / ledger.RECORD).write_text(as_json(record), encoding="utf-8")
            commit.put(scoring.folder, ledger.folder_of(project, record))
            commit.state.scorings = record.sequence
    files.remove(project.unfinished)
    return [scoring.record.summary for scoring in new]


def _with_rescores(book: Book, jobs: list[Job], earlier: list[Scoring]) -> list[Job]:
    listed = ", ".join(
        f"({place}, {job.sequence}, {as_literal(job.batch.receipt.content)})"
        for place, job in enumerate(jobs)
    )
    waiting = f"""
        SELECT sequence, content, position, id, date, valid
            FROM {parquet_files(job.validated.keys for job in jobs)}
        JOIN (VALUES {listed}) AS f(place, sequence, content) ON place = file_index"""
    reread = {
        s.record.content
        for s in earlier
        if s.record.contract != jobs[0].validated.reader.reading.contract
    }
    # A quarantined row may repeat an earlier score, but is no score itself.
    scores = f"""
        SELECT sequence, content, position, id, date FROM ({scores_sql(earlier)}) UNION ALL
        SELECT if(valid, sequence, NULL), content, position, id, date FROM ({waiting})"""
    found = find_rescores(
        book.database, waiting, scores, sorted(reread & {job.batch.receipt.content for job in jobs})
    )
    return [
        replace(
            job,
            rescores=tables.write_arrow(
                pa.table({POSITION: found[job.sequence]}),
                book.scratch / f"rescores-{job.sequence}.parquet",
            ),
        )
        if job.sequence in found
        else job
        for job in jobs
    ]


def _never_stored(batch: Batch) -> str:
    missing = " or ".join(batch.receipt.not_stored)
    return missing and f" Store format 1 never kept its {missing}: put the file in the inbox again."
