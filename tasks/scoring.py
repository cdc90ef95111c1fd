"""Score a batch one row group at a time, so that memory stays flat and a run can resume."""

import datetime as dt
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from oddsmith.common.errors import InputError
from oddsmith.engine.policy import decide
from oddsmith.schemas.policy import DECISIONS, Policy
from oddsmith.schemas.scores import (
    DECISION_FIELDS,
    POSITION,
    PROVENANCE_FIELDS,
    RESERVED_NAMES,
    WORDS,
    ScoreSummary,
)
from oddsmith.schemas.staged import ROW
from oddsmith.store import ledger, tables
from oddsmith.store.project import Project
from oddsmith.store.received import Batch
from oddsmith.store.versions import Version, open_version
from oddsmith.tasks.notices import scoring_notices
from oddsmith.tasks.runner import run_each
from oddsmith.tasks.stage import stage


@dataclass(frozen=True)
class Job:
    project: Project
    version: int
    policy: Policy
    batch: Batch
    folder: Path
    """Where the parts go. One that is there already is not scored again."""
    scored_at: dt.datetime
    previous: Path | None = None
    """`Lookup.recall` for the batch, in the same row groups."""


def check_scorable(batch: Batch, version: Version) -> None:
    receipt, held = batch.receipt, batch.columns()
    if missing := [name for name in version.manifest.attributes if name not in held]:
        raise InputError(
            f"{receipt.source} lacks columns that version {version.number} needs:"
            f" {', '.join(missing)}. Add them."
        )
    for name in (receipt.id_column, receipt.date_column):
        if name and name.lower() in RESERVED_NAMES:
            raise InputError(
                f"{receipt.source}: the key column {name} has the name of a column in the scores."
                f" Rename it there and in {version.project.settings_file}."
            )


def score_batch(job: Job) -> None:
    groups = range(len(job.batch.parts()))
    waiting = [group for group in groups if not ledger.part_path(job.folder, group).exists()]
    calls = [{"job": job, "group": group} for group in waiting]
    run_each(job.project, score_part, calls, step=f"Scoring {job.batch.receipt.source}")


@stage()
def score_part(job: Job, group: int) -> None:
    version, receipt = open_version(job.project, job.version), job.batch.receipt
    keys = [name for name in (receipt.id_column, receipt.date_column) if name]
    attributes = version.model.attribute_names_
    rows = tables.read_arrow(job.batch.table, [ROW, *keys, *attributes], row_group=group)
    failures = job.batch.failures(rows[ROW].to_numpy())
    applicants = tables.to_frame(rows.select([ROW, *attributes]))
    if len(failures):
        applicants = applicants.drop(index=failures.index)
    decided = _with_quarantined(decide(version.model, applicants, job.policy), failures)

    span, count = job.batch.parts()[group], len(rows)
    rescore = np.zeros(count, dtype=bool)
    if job.previous is not None:
        rescore = tables.read_arrow(job.previous, ["rescore"], row_group=group)["rescore"]
    source = pa.DictionaryArray.from_arrays(np.zeros(count, dtype=np.int32), [receipt.source])
    fields = [*map(rows.schema.field, keys), pa.field(POSITION, pa.int64())]
    columns = [
        *(rows[name] for name in keys),
        np.arange(span.start, span.stop),
        *(pa.array(decided[field.name]).cast(field.type) for field in DECISION_FIELDS),
        rescore,
        source.cast(WORDS),
        pa.repeat(job.scored_at, count).cast(PROVENANCE_FIELDS[-1].type, safe=False),
    ]
    schema = pa.schema([*fields, *DECISION_FIELDS, *PROVENANCE_FIELDS])
    path = ledger.part_path(job.folder, group)
    with tables.parquet_writer(path, schema, store_schema=False) as writer:
        writer.write_table(pa.table(columns, schema=schema))


def _with_quarantined(decided: pd.DataFrame, failures: "pd.Series[str]") -> pd.DataFrame:
    """A quarantined row keeps its place, with no score and a flag that says why."""
    if failures.empty:
        return decided
    decided = decided.reindex(pd.RangeIndex(len(decided) + len(failures)))
    why = "Quarantined: " + failures
    decided["flags"] = decided["flags"].cat.add_categories(why.unique())
    decided.loc[failures.index, "flags"] = why
    return decided


@stage()
def summarise(job: Job) -> ScoreSummary:
    verdicts = ["grade", "decision"]
    decisions: Counter[Any] = Counter(dict.fromkeys(DECISIONS, 0))
    flagged = rescores = 0
    moves: dict[str, Counter[Any]] = {name: Counter() for name in verdicts}
    for group, path in enumerate(ledger.parts_in(job.folder)):
        columns = [*verdicts, "flags"]
        now = tables.to_frame(tables.read_arrow(path, columns, as_categories=columns))
        decisions.update(now["decision"].value_counts().to_dict())
        flagged += int((now["decision"].notna() & (now["flags"] != "")).sum())
        if job.previous is not None:
            before = tables.to_frame(tables.read_arrow(job.previous, row_group=group))
            rescores += int(before["rescore"].sum())
            for name in verdicts:
                pairs = now.groupby([before[name], now[name]], observed=True).size()
                moves[name].update(pairs.to_dict())
    listed = {
        name: [{"before": a, "after": b, "rows": rows} for (a, b), rows in sorted(counted.items())]
        for name, counted in moves.items()
    }
    return ScoreSummary.model_validate(
        {
            "validation": job.batch.receipt.validation,
            "quarantine": job.batch.receipt.quarantine,
            "decisions": decisions,
            "flagged": flagged,
            "notices": list(scoring_notices(open_version(job.project, job.version), job.batch)),
            "rescores": rescores,
            "grade_migration": listed["grade"],
            "changed_decisions": [m for m in listed["decision"] if m["before"] != m["after"]],
        }
    )
