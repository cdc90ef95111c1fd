"""Formats that name and type their own columns: Parquet, Feather, SAS, Stata and SPSS."""

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from oddsmith.common.cells.text import as_cells, as_text
from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source
from oddsmith.schemas.rows import ROW
from oddsmith.sources.blocks import block_rows, in_blocks
from oddsmith.sources.layout import column_names

_READ_BYTES = 2**18
_DICTIONARY_BYTES = 2**20

Package = Literal["SAS", "Stata", "SPSS"]
Partition = dict[str, str | None]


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


def _parts(folder: Path) -> dict[Path, Partition]:
    import pyarrow.dataset as ds

    if (folder / "_delta_log").exists():
        raise InputError(
            f"{folder} is a Delta table, whose files also hold deleted rows. Export it as Parquet."
        )
    # With a schema given, no file is opened yet. Keys are text, to keep their leading zeros.
    files = sorted(map(Path, ds.dataset(folder, pa.schema([])).files), key=_natural_order)
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet files. Name a file instead.")
    parts = {}
    for file in files:
        inside = file.relative_to(folder).as_posix()
        keys = [unquote(key) for key in re.findall(r"([^/=]+)=[^/]*/", inside)]
        hive = ds.HivePartitioning(pa.schema(dict.fromkeys(keys, pa.string())))
        parts[file] = dict.fromkeys(keys) | ds.get_partition_keys(hive.parse(inside))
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


def _read_part(part: Path, partition: Partition, wanted: dict[str, str]) -> Iterator[pa.Table]:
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
                    cells[key] = pa.repeat(pa.scalar(partition[name], pa.string()), len(batch))
            yield pa.table(cells)


def open_feather(path: Path) -> Source:
    with _explaining_failure(path, "Feather"), pa.OSFile(str(path)) as stream:
        names = pa.ipc.open_file(stream).schema.names

    def pieces(positions: Sequence[int]) -> Iterator[pa.Table]:
        with _explaining_failure(path, "Feather"), pa.OSFile(str(path)) as stream:
            file = pa.ipc.open_file(stream)
            for batch in map(file.get_batch, range(file.num_record_batches)):
                batch.validate(full=True)
                yield pa.table({str(at): batch.column(at) for at in positions})

    return Source(path, column_names(names, len(names)), lambda at: _numbered(pieces(at)))


def open_statistical(path: Path, package: Package, encoding: str | None) -> Source:
    """Value labels are read in place of their codes."""
    import pandas as pd
    import pyreadstat

    failures = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError)

    def frames(rows: int) -> Iterator[Any]:
        with _explaining_failure(path, package, *failures):
            if package == "SPSS":
                chunks = pyreadstat.read_file_in_chunks(pyreadstat.read_sav, path, rows)
                yield from (frame for frame, _ in chunks)
                return
            # pandas streams these two, and knows more of their date formats.
            reader: Any
            if package == "Stata":
                reader = pd.read_stata(path, chunksize=rows, convert_categoricals=False)
            else:
                reader = pd.read_sas(
                    path, format="sas7bdat", chunksize=rows, encoding=encoding or "infer"
                )
            with reader:
                yield from reader

    if (first := next(frames(1), None)) is None:
        raise InputError(f"{path} has no rows. Export it again.")
    names, labels = [str(name) for name in first.columns], {}
    if package != "SAS":
        read_labels = pyreadstat.read_sav if package == "SPSS" else pyreadstat.read_dta
        with _explaining_failure(path, package, *failures):
            labels = read_labels(path, metadataonly=True)[1].variable_value_labels

    def pieces(positions: Sequence[int]) -> Iterator[pa.Table]:
        for frame in frames(block_rows(len(names))):
            yield pa.table(
                {str(at): _labelled(frame.iloc[:, at], labels.get(names[at])) for at in positions}
            )

    return Source(path, column_names(names, len(names)), lambda at: _numbered(pieces(at)))


def _labelled(column: Any, labels: dict[Any, str] | None) -> pa.Array:
    """Where only some of the values have a label, it leaves text among numbers."""
    cells = as_cells(column)
    if not labels:
        return cells
    return pc.coalesce(as_text(as_cells(column.map(labels))), as_text(cells))


def _numbered(pieces: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Even blocks with row numbers. Pieces whose types differ never share a block."""
    last = 0
    for _, alike in groupby(pieces, key=lambda piece: piece.schema):
        for block in in_blocks(alike):
            yield block.append_column(ROW, pa.array(np.arange(last + 1, last + 1 + len(block))))
            last += len(block)


@contextmanager
def _explaining_failure(path: Path, kind: str, *failures: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, LookupError, struct.error, *failures):
        raise InputError(
            f"{path} is damaged, cut short or not a {kind} file. Copy or export it again."
        ) from None
