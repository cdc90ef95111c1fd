"""Score the inbox's batches into the ledger."""

import datetime as dt
from pathlib import Path

import pyarrow as pa

from oddsmith.common import files
from oddsmith.common.errors import InputError
from oddsmith.schemas.results import ScoringResult
from oddsmith.schemas.scores import BatchRecord, ScoreSummary
from oddsmith.store import ledger, tables
from oddsmith.store.previous import Lookup
from oddsmith.store.project import STORE_FORMAT
from oddsmith.store.received import Batch
from oddsmith.store.versions import Version
from oddsmith.tasks.inbox import Delivery
from oddsmith.tasks.scoring import Job, check_scorable, score_batch, summarise
from oddsmith.tasks.stage import stage


def score_delivery(version: Version, delivery: Delivery, scratch: Path) -> ScoringResult:
    """Add each batch that the version has not scored. A bad one does not hold up the others."""
    project = version.project
    records = ledger.records(project)
    done = {record.batch for record in records if record.model_version == version.number}
    result = ScoringResult(
        model_version=version.number,
        policy=version.policy,
        already_scored=sum(batch.name in done for batch in delivery.batches),
        arriving=delivery.arriving,
        refused=delivery.refused,
    )
    waiting = []
    for batch in (batch for batch in delivery.batches if batch.name not in done):
        try:
            check_scorable(batch, version)
            waiting.append(batch)
        except InputError as error:
            result.refused[batch.receipt.source] = str(error)

    lookup = None
    if waiting and len(records) + len(waiting) > 1:
        lookup = look_up_earlier(version, waiting, scratch)
    for sequence, batch in enumerate(waiting, len(records) + 1):
        job = _job(version, batch, sequence, recall_previous(lookup, batch) if lookup else None)
        score_batch(job)
        record = append_batch(job, sequence, summarise(job))
        if lookup and batch is not waiting[-1]:
            note_scores(lookup, record)
        result.scored.append(record.summary)
    files.remove(project.unfinished)
    return result


def _job(version: Version, batch: Batch, sequence: int, recalled: Path | None) -> Job:
    """The folder's name holds all that shapes the parts, so only the same work is resumed."""
    name = files.text_hash(str(sequence), str(version.number), batch.name, repr(version.policy))
    folder = version.project.unfinished / name[:16]
    now = dt.datetime.now(dt.UTC)
    return Job(version.project, version.number, version.policy, batch, folder, now, recalled)


@stage("Looking up earlier scores")
def look_up_earlier(version: Version, waiting: list[Batch], scratch: Path) -> Lookup:
    project = version.project
    return Lookup.prepare(project, waiting, ledger.records(project), version.policy.grades, scratch)


@stage()
def note_scores(lookup: Lookup, record: BatchRecord) -> None:
    lookup.add(record)


@stage()
def recall_previous(lookup: Lookup, batch: Batch) -> Path:
    recalled = pa.Table.from_pandas(lookup.recall(batch), preserve_index=False)
    path = lookup.folder / "previous.parquet"
    with tables.parquet_writer(path, recalled.schema) as writer:
        for span in batch.parts():
            writer.write_table(recalled.slice(span.start - 1, len(span)))
    return path


@stage()
def append_batch(job: Job, sequence: int, summary: ScoreSummary) -> BatchRecord:
    receipt = job.batch.receipt
    record = BatchRecord(
        format=STORE_FORMAT,
        sequence=sequence,
        batch=job.batch.name,
        source=receipt.source,
        model_version=job.version,
        id_column=receipt.id_column,
        date_column=receipt.date_column,
        scored_at=job.scored_at,
        policy=job.policy,
        summary=summary,
    )
    ledger.append(job.project, job.folder, record)
    return record
