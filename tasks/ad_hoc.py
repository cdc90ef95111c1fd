"""Score one file outside the ledger."""

import datetime as dt
from pathlib import Path

from oddsmith.schemas.results import ScoringResult
from oddsmith.store.versions import Version
from oddsmith.tasks.ingestion import ingest, reading_for, validate
from oddsmith.tasks.output import write_out
from oddsmith.tasks.scoring import Job, check_scorable, score_batch, summarise


def score_file(version: Version, file: Path, out: Path, scratch: Path) -> ScoringResult:
    project = version.project
    reading = reading_for(project, "scoring", version)
    batch = validate(project, ingest(file, reading, scratch), reading)
    check_scorable(batch, version)
    now = dt.datetime.now(dt.UTC)
    job = Job(project, version.number, version.policy, batch, scratch / "scores", now)
    score_batch(job)
    write_out(version, [job.folder], out)
    return ScoringResult(
        model_version=version.number, policy=version.policy, scored=[summarise(job)], out=out
    )
