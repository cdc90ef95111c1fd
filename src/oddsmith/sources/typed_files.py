"""Formats that name and type their own columns: Parquet, SAS and Stata."""

import re
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source
from oddsmith.schemas.rows import ROW
from oddsmith.sources.blocks import block_rows, in_blocks
from oddsmith.sources.layout import column_names

_READ_BYTES = 2**18
_DICTIONARY_BYTES = 2**20
_BLANK_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def open_parquet(path: Path) -> Source:
    """A file, or a folder's files in order of name, with `key=value` folders as columns."""
    parts = _parts(path) if path.is_dir() else {path: {}}
    names: list[str] = []
    rows = 0
    for part, partition in parts.items():
        with _explaining_failure(part, "Parquet"), pq.ParquetFile(part) as file:
            own = file.schema_arrow.names
            rows += file.metadata.num_rows
        own += [name for name in partition if name not in own]
        names = names or own
        if differing := set(own) ^ set(names):
            raise InputError(
                f"{part} differs from the folder's first file in these columns:"
                f" {', '.join(sorted(differing))}. Give every file the same columns."
            )

    def pieces(positions: Sequence[int]) -> Iterator[pa.Table]:
        for part, partition in parts.items():
            with _explaining_failure(part, "Parquet"):
                yield from _read_part(part, partition, {str(at): names[at] for at in positions})

    return Source(path, column_names(names, len(names)), lambda at: _numbered(pieces(at)), rows)


def _parts(folder: Path) -> dict[Path, dict[str, str]]:
    parts = {}
    for file in sorted(folder.rglob("*"), key=_natural_order):
        steps = file.relative_to(folder).parts
        if file.is_file() and not any(step.startswith((".", "_")) for step in steps):
            pairs = (unquote(step).split("=", 1) for step in steps[:-1] if "=" in step)
            parts[file] = dict(pairs)
    if not parts:
        raise InputError(f"{folder} is a folder with no Parquet files. Name a file instead.")
    return parts


def _natural_order(path: Path) -> str:
    """Puts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())


def repetitive_text(metadata: pq.FileMetaData) -> list[str]:
    """Text stored as codes into a short list, which is quicker and smaller to read that way."""
    if not metadata.num_row_groups:
        return []
    group = metadata.row_group(0)
    return [
        column.path_in_schema
        for column in map(group.column, range(group.num_columns))
        if column.physical_type == "BYTE_ARRAY"
        and column.has_dictionary_page
        and column.total_uncompressed_size < _DICTIONARY_BYTES + 2 * group.num_rows
    ]


def _read_part(part: Path, partition: dict[str, str], wanted: dict[str, str]) -> Iterator[pa.Table]:
    encoded = repetitive_text(pq.read_metadata(part))
    with pq.ParquetFile(
        part, read_dictionary=encoded, buffer_size=_READ_BYTES, pre_buffer=False
    ) as file:
        stored = set(file.schema_arrow.names)
        columns = [name for name in wanted.values() if name in stored]
        for batch in file.iter_batches(block_rows(len(wanted)), columns=columns):
            cells = {}
            for key, name in wanted.items():
                if name in stored:
                    cells[key] = batch[name]
                else:
                    value = None if partition[name] == _BLANK_PARTITION else partition[name]
                    cells[key] = pa.repeat(pa.scalar(value, pa.string()), len(batch))
            yield pa.table(cells)


def open_statistical(path: Path, encoding: str | None) -> Source:
    import pandas as pd

    stata = path.suffix.lower() == ".dta"
    # It says that chunks may have different categories; they are read as text here.
    warnings.filterwarnings("ignore", category=pd.errors.CategoricalConversionWarning)

    def frames(rows: int) -> Iterator[pd.DataFrame]:
        with _explaining_failure(path, "Stata" if stata else "SAS"):
            reader: Any
            if stata:
                reader = pd.read_stata(path, chunksize=rows, order_categoricals=False)
            else:
                reader = pd.read_sas(
                    path, format="sas7bdat", chunksize=rows, encoding=encoding or "infer"
                )
            with reader:
                yield from reader

    if (first := next(frames(1), None)) is None:
        raise InputError(f"{path} has no rows. Export it again.")
    names = [str(name) for name in first.columns]

    def pieces(positions: Sequence[int]) -> Iterator[pa.Table]:
        for frame in frames(block_rows(len(names))):
            yield pa.table({str(at): _from_pandas(frame.iloc[:, at]) for at in positions})

    return Source(path, column_names(names, len(names)), lambda at: _numbered(pieces(at)))


def _from_pandas(column: Any) -> pa.Array:
    # Stata may label only some of a column's values, which leaves text among numbers.
    return pa.array(column.astype("str") if column.dtype.kind == "O" else column, from_pandas=True)


def _numbered(pieces: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Even blocks with row numbers. Pieces whose types differ never share a block."""
    last = 0
    for _, alike in groupby(pieces, key=lambda piece: piece.schema):
        for block in in_blocks(alike):
            yield block.append_column(ROW, pa.array(np.arange(last + 1, last + 1 + len(block))))
            last += len(block)


@contextmanager
def _explaining_failure(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError, struct.error):
        raise InputError(
            f"{path} is damaged, cut short or not a {kind} file. Copy or export it again."
        ) from None
