"""JSON lines: an object on each line. Arrow's reader refuses a word among a column's numbers."""

import io
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa

from oddsmith.common.cells.text import as_cells
from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source
from oddsmith.schemas.rows import ROW
from oddsmith.sources import limits
from oddsmith.sources.blocks import block_rows
from oddsmith.sources.layout import column_names
from oddsmith.sources.packing import TextFile


def open_json_lines(file: TextFile) -> Source:
    """A key that a line lacks is a blank there."""
    keys: dict[str, Any] = {}
    lines = 0
    for lines, record in _records(file):  # noqa: B007
        keys |= record
        limits.check_columns(file.path, len(keys))
    names = list(keys)

    def read(positions: Sequence[int]) -> Iterator[pa.Table]:
        records = _records(file)
        while some := list(islice(records, block_rows(len(names)) // 4)):
            cells = {str(at): as_cells([row.get(names[at]) for _, row in some]) for at in positions}
            yield pa.table(cells | {ROW: [number for number, _ in some]})

    return Source(file.path, column_names(names, len(names)), read, lines)


def _records(file: TextFile) -> Iterator[tuple[int, dict[str, Any]]]:
    unpacked = 0
    with file.open() as stream:
        lines = io.BufferedReader(stream)  # type: ignore[type-var]
        for number, line in enumerate(iter(lambda: lines.readline(limits.ROW_BYTES), b""), start=1):
            if (unpacked := unpacked + len(line)) > limits.PACKED_FREE_BYTES:
                file.check_unpacked(unpacked)
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"{file.path}, row {number:,}, is not one whole JSON object. Save the file as"
                    " JSON lines in UTF-8, with an applicant on each line, or as CSV."
                )
            yield number, record
