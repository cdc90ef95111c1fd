"""The append-only ledger of inbox scores: a folder of Parquet for each version and batch."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc

from oddsmith.common import files
from oddsmith.schemas.scores import POSITION, BatchRecord
from oddsmith.store import tables
from oddsmith.store.project import Project
from oddsmith.store.received import with_keys
from oddsmith.store.records import read_record, write_record

# Parquet readers pass over a name that starts with an underscore.
_RECORD = "_batch.json"


def records(project: Project) -> list[BatchRecord]:
    """In the order in which they were scored."""
    folders = project.ledger.glob("model_version=*/batch=*")
    found = [read_record(folder / _RECORD, BatchRecord) for folder in folders]
    return sorted(found, key=lambda record: record.sequence)


def part_path(folder: Path, group: int) -> Path:
    return folder / f"part-{group:05}.parquet"


def parts_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("part-*.parquet"))


def folder_of(project: Project, record: BatchRecord) -> Path:
    return project.ledger_batch(record.model_version, record.batch)


def score_parts(
    project: Project, record: BatchRecord, columns: Sequence[str], *, scored_only: bool = True
) -> Iterator[pd.DataFrame]:
    """`ID`, `DATE` where there is one, `POSITION` and these columns, a part at a time."""
    keys = [name for name in (record.id_column, record.date_column) if name]
    wanted = list(dict.fromkeys([*keys, POSITION, "pd", *columns]))
    for path in parts_in(folder_of(project, record)):
        rows = tables.read_arrow(path, wanted, as_categories=["grade", "decision"])
        if scored_only and rows["pd"].null_count:
            rows = rows.filter(pc.is_valid(rows["pd"]))
        yield with_keys(rows, record.id_column, record.date_column, record.source)


def read_scores(project: Project, record: BatchRecord, columns: Sequence[str]) -> pd.DataFrame:
    return pd.concat(score_parts(project, record, columns), ignore_index=True)


def append(project: Project, parts: Path, record: BatchRecord) -> None:
    """Add a folder of finished parts with one rename. Call it while `writing`."""
    files.remove_drafts(parts)
    write_record(parts / _RECORD, record)
    files.move_into_place(parts, folder_of(project, record))
