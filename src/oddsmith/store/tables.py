"""Read and write the store's Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from oddsmith.common import files
from oddsmith.store.records import damaged


@contextmanager
def open_parquet(path: Path, as_categories: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
    try:
        parquet = pq.ParquetFile(
            path, page_checksum_verification=True, read_dictionary=as_categories or None
        )
    except (OSError, pa.ArrowInvalid):
        raise damaged(path) from None
    with parquet:
        yield parquet


def read_arrow(
    path: Path,
    columns: Sequence[str] | None = None,
    *,
    row_group: int | None = None,
    as_categories: Sequence[str] = (),
) -> pa.Table:
    with open_parquet(path, as_categories) as parquet:
        try:
            if row_group is None:
                return parquet.read(columns)
            return parquet.read_row_group(row_group, columns)
        except (OSError, pa.ArrowInvalid):
            raise damaged(path) from None


def read_frame(path: Path, columns: Sequence[str] | None = None) -> pd.DataFrame:
    frame = to_frame(read_arrow(path, columns))
    pa.default_memory_pool().release_unused()
    return frame


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Consumes `table`, so that a large one is never held twice."""
    frame: pd.DataFrame = table.to_pandas(split_blocks=True, self_destruct=True)
    return frame


def row_group_sizes(path: Path) -> list[int]:
    with open_parquet(path) as parquet:
        return [parquet.metadata.row_group(i).num_rows for i in range(parquet.num_row_groups)]


@contextmanager
def parquet_writer(path: Path, schema: pa.Schema, **options: Any) -> Iterator[pq.ParquetWriter]:
    """Writes atomically. Dictionaries are tried only on categories: on numbers they cost time."""
    repeating = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    options = {"use_dictionary": repeating, "write_page_checksum": True, **options}
    with files.atomic(path) as draft, pq.ParquetWriter(draft, schema, **options) as writer:
        yield writer


def write_arrow(table: pa.Table, path: Path, **options: Any) -> Path:
    with parquet_writer(path, table.schema, **options) as writer:
        writer.write_table(table)
    return path


def write_frame(frame: pd.DataFrame, path: Path) -> None:
    write_arrow(pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata(), path)
