"""Score one file outside the ledger, and write scores where the user asks."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from oddsmith.exports.scores import write_scores
from oddsmith.schemas.results import ScoringResult
from oddsmith.schemas.scores import DECISION_FIELDS, MODEL_VERSION, POSITION, WORDS
from oddsmith.store import ledger, tables
from oddsmith.store.versions import Version
from oddsmith.tasks.ingestion import ingest, reading_for, validate
from oddsmith.tasks.scoring import Job, check_scorable, score_batch, summarise
from oddsmith.tasks.stage import stage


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


@stage("Writing the scores")
def write_out(version: Version, folders: list[Path], out: Path) -> None:
    """The scores in these folders of parts as one file, in the inputs' order."""
    paths = [path for folder in folders for path in ledger.parts_in(folder)]
    id_column = version.project.settings.only("id")
    keys = [id_column] if id_column else ["source", POSITION] if len(folders) > 1 else [POSITION]
    columns = [*keys, *(field.name for field in DECISION_FIELDS)]
    words = [field.name for field in DECISION_FIELDS if field.type == WORDS]

    def parts() -> Iterator[pa.Table]:
        for path in paths:
            part = tables.read_arrow(path, columns, as_categories=words)
            yield part.append_column(MODEL_VERSION, [np.full(len(part), version.number)])

    write_scores(parts(), out, rows=sum(sum(tables.row_group_sizes(path)) for path in paths))
