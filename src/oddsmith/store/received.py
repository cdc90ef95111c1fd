"""Files as they were received: their cells, in parts, under a receipt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from oddsmith.common.arrays import Integers
from oddsmith.common.attributes import name_key
from oddsmith.common.cells.text import is_text, parse_ids
from oddsmith.engine.cells import Source
from oddsmith.engine.keys import positional_ids
from oddsmith.engine.reader import Reader, Reading
from oddsmith.schemas.contract import RESERVED_NAMES, Contract
from oddsmith.schemas.receipt import Receipt
from oddsmith.schemas.rows import PLACE, array_of
from oddsmith.sources.typed_files import repetitive_text
from oddsmith.store import tables
from oddsmith.store.project import FileKind, Project
from oddsmith.store.records import read_record, verified

RECEIPT = "receipt.json"


@dataclass(frozen=True)
class Batch:
    folder: Path
    receipt: Receipt

    @property
    def name(self) -> str:
        return self.folder.name

    def part(self, name: str) -> Path:
        return verified(self.folder / name, self.receipt.files)

    def block(self, part: str, positions: Sequence[int]) -> pa.Table:
        """Some of a part's columns, as a `Source` gives them."""
        metadata = pq.read_metadata(path := self.part(part))
        own = [name for name in metadata.schema.names if name in RESERVED_NAMES]
        names = [self.receipt.columns[at] for at in positions]
        repetitive = [name for name in repetitive_text(metadata) if name in names]
        block = tables.read_arrow(path, [*names, *own], as_categories=repetitive)
        return block.select([*names, *own]).rename_columns([*map(str, positions), *own])

    def source(self) -> Source:
        receipt = self.receipt
        return Source(
            Path(receipt.source),
            receipt.columns,
            lambda positions: (self.block(part, positions) for part in receipt.files),
            receipt.rows,
            separator=receipt.separator,
            typed={
                at for at, name in enumerate(receipt.columns) if name not in receipt.text_columns
            },
            notes=list(receipt.notes),
        )

    def has(self, column: str) -> bool:
        return name_key(column) in self._column_keys

    @cached_property
    def _column_keys(self) -> set[str]:
        return set(map(name_key, self.receipt.columns))

    def ids_in(self, cells: pa.Table, id_column: str | None) -> pa.Array:
        """The id in each row of a part. With no such column, it is the content and the position."""
        if id_column and (at := self.source().find(id_column)) is not None:
            return parse_ids(array_of(cells, self.receipt.columns[at])).values
        return positional_ids(self.receipt.content, array_of(cells, PLACE))

    def positions(self) -> Integers:
        """Of the rows that are still stored."""
        parts = (tables.read_arrow(self.part(name), [PLACE]) for name in self.receipt.files)
        return np.concatenate([part[PLACE].to_numpy() for part in parts])

    def days_of(self, contract: Contract, positions: Integers) -> NDArray[np.datetime64]:
        """The day of application at each of these rising positions; NaT where there is none."""
        days = np.full(len(positions), "NaT", "M8[D]")
        if (date := contract.only("date")) and self.has(date):
            for span, values in self.values(contract, [date], positions):
                days[span] = values[date].to_numpy()
        return days

    def values(
        self, contract: Contract, columns: Sequence[str], positions: Integers
    ) -> Iterator[tuple[slice, pa.Table]]:
        """Those of the columns that the file has, at these rising positions, a part at a time.

        Each table comes with the slice of `positions` that it covers.
        """
        source = self.source()
        reader = Reader.of(source, Reading(contract, (), (), tuple(columns), unique_keys=False))
        for block in reader.blocks(source):
            if len(held := array_of(block, PLACE).to_numpy()):
                span = slice(*np.searchsorted(positions, [held[0], held[-1] + 1]))
                if len(wanted := positions[span]):
                    if len(wanted) < len(held):
                        block = block.take(np.searchsorted(held, wanted))
                    yield span, reader.read(block).table

    def frame(
        self, contract: Contract, columns: Sequence[str], positions: Integers
    ) -> pd.DataFrame:
        """`values`, all at once. There must be at least one position."""
        table = pa.concat_tables(part for _, part in self.values(contract, columns, positions))
        return tables.to_frame(table.select([n for n in columns if n in table.column_names]))


def open_batch(project: Project, kind: FileKind, name: str) -> Batch:
    folder = project.received(kind) / name
    return Batch(folder, read_record(folder / RECEIPT, Receipt))


def all_batches(project: Project, kind: FileKind) -> list[Batch]:
    """In order of arrival."""
    found = [open_batch(project, kind, f.name) for f in project.received(kind).glob("[0-9]*")]
    return sorted(found, key=lambda batch: (batch.receipt.sequence, batch.name))


def batches(project: Project, kind: FileKind) -> list[Batch]:
    """Those that count, in order of arrival."""
    found = all_batches(project, kind)
    return [
        b
        for b in found
        if b.receipt.cleared and not (b.receipt.withdrawn or b.receipt.earlier_copy)
    ]


def write_cells(block: pa.Table, path: Path) -> Path:
    texts = [name for name in block.column_names if is_text(block[name])]
    options = {"use_dictionary": texts, "write_statistics": False, "compression": "lz4"}
    return tables.write_arrow(block, path, **options)
