"""Files as they were read and validated. A stored batch never changes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddsmith.common.keys import DATE, ID
from oddsmith.schemas.receipt import Receipt
from oddsmith.schemas.scores import POSITION
from oddsmith.schemas.staged import REASONS, ROW
from oddsmith.store import tables
from oddsmith.store.project import FileKind, Project
from oddsmith.store.records import read_record

TABLE, FAILED, RECEIPT = "rows.parquet", "failed.parquet", "receipt.json"


@dataclass(frozen=True)
class Batch:
    folder: Path
    receipt: Receipt

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def table(self) -> Path:
        """Every row of the file, those that failed included."""
        return self.folder / TABLE

    def columns(self) -> dict[str, pa.DataType]:
        return tables.column_types(self.table)

    def parts(self) -> list[range]:
        """The positions in each row group."""
        ends = np.cumsum([1, *tables.row_group_sizes(self.table)]).tolist()
        return list(map(range, ends, ends[1:]))

    def failures(self, rows: NDArray[np.int64]) -> "pd.Series[str]":
        """Why some of these rows were quarantined, indexed by place among `rows`."""
        if not self.receipt.validation.rows_quarantined:
            return pd.Series([], index=pd.Index([], dtype=np.int64), dtype="str")
        failed = tables.read_frame(self.folder / FAILED)
        places = pd.Index(rows).get_indexer(pd.Index(failed[ROW]))
        return failed[REASONS].set_axis(places)[places >= 0]

    def valid_parts(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """These columns and `POSITION` of the rows that passed, a row group at a time."""
        for group, positions in enumerate(self.parts()):
            part = tables.read_arrow(self.table, [ROW, *columns], row_group=group)
            numbers = pa.array(np.arange(positions.start, positions.stop))
            passed = np.ones(len(positions), dtype=bool)
            passed[self.failures(part[ROW].to_numpy()).index] = False
            part = part.select(columns).append_column(POSITION, numbers)
            yield part if passed.all() else part.filter(passed)

    def read(self, columns: Sequence[str]) -> pd.DataFrame:
        """These columns of the rows that passed, indexed by position."""
        return tables.to_frame(pa.concat_tables(self.valid_parts(columns))).set_index(POSITION)

    def key_parts(self, others: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
        """`ID`, `DATE` where there is one, `POSITION` and `others`, for the rows that passed."""
        receipt, held = self.receipt, self.columns()
        keys = [name for name in (receipt.id_column, receipt.date_column) if name and name in held]
        for part in self.valid_parts([*keys, *others]):
            yield with_keys(part, receipt.id_column, receipt.date_column, receipt.source)

    def keys(self, others: Sequence[str] = ()) -> pd.DataFrame:
        return pd.concat(self.key_parts(others), ignore_index=True)


def with_keys(
    rows: pa.Table, id_column: str | None, date_column: str | None, source: str
) -> pd.DataFrame:
    """The rows with their key as `ID` and `DATE`. With no id, it is the file and the position."""
    names = {id_column: ID, date_column: DATE}
    rows = rows.rename_columns([names.get(name, name) for name in rows.column_names])
    if id_column is None:
        ids = pc.binary_join_element_wise(source, rows[POSITION].cast(pa.string()), ":")
        rows = rows.append_column(ID, ids)
    return tables.to_frame(rows)


def open_batch(project: Project, kind: FileKind, name: str) -> Batch:
    folder = project.received(kind) / name
    return Batch(folder, read_record(folder / RECEIPT, Receipt))


def batches(project: Project, kind: FileKind) -> list[Batch]:
    """In order of arrival."""
    names = sorted(folder.name for folder in project.received(kind).glob("[0-9]*"))
    return [open_batch(project, kind, name) for name in names]


def latest_readings(project: Project, kind: FileKind) -> list[Batch]:
    """As `batches`, with each content of a file once.

    A file that was only read again, under another contract, keeps its place in the order: it must
    not overrule a correction that came after it.
    """
    latest: dict[tuple[str, str], Batch] = {}
    content_of: dict[str, str] = {}
    for batch in batches(project, kind):
        source, sha256 = batch.receipt.source, batch.receipt.sha256
        if content_of.get(source) != sha256:
            latest.pop((source, sha256), None)
        latest[source, sha256], content_of[source] = batch, sha256
    return list(latest.values())
