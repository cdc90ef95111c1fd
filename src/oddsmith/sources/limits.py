"""The most that a file may hold. Each limit is well above what lenders bring."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common.errors import InputError

COLUMNS = 10_000
CATEGORIES = 250_000
CELL_BYTES = 100_000
ROW_BYTES = 2**21
RAGGED_ROWS = 100_000
WORKBOOK_BYTES = 2**30
BLOCK_TEXT_BYTES = 2**30
"""The text of one column in one block of rows, where a file stores each string once."""
PACKED_RATIO = 100
PACKED_FREE_BYTES = 2**28
"""A compressed file may unpack to this much, whatever its ratio."""


def check_columns(path: Path, count: int) -> None:
    if count > COLUMNS:
        raise InputError(
            f"{path} has {count:,} columns, and the limit is {COLUMNS:,}. Remove those that are"
            " not needed."
        )


def check_cells(path: Path, name: str, cells: pa.Array, rows: pa.Array) -> None:
    encoded = pa.types.is_dictionary(cells.type)
    values = cells.dictionary if encoded else cells
    if values.type not in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return
    lengths = pc.binary_length(values)
    longest = pc.max(lengths).as_py() or 0
    if longest <= CELL_BYTES and longest * len(cells) <= BLOCK_TEXT_BYTES:
        return
    lengths = lengths.take(cells.indices) if encoded else lengths
    if found := rows.filter(pc.greater(lengths, CELL_BYTES)):
        raise long_cell(f"{path}, row {found[0].as_py():,}, column {name},")
    if (pc.sum(lengths).as_py() or 0) > BLOCK_TEXT_BYTES:
        raise InputError(
            f"{path}, column {name}, unpacks to more than the limit of {BLOCK_TEXT_BYTES >> 30} GiB"
            f" in {len(cells):,} rows. Shorten its text, or remove it."
        )


def long_cell(place: object) -> InputError:
    return InputError(
        f"{place} has a cell longer than the limit of {CELL_BYTES:,} bytes. Shorten it, or close"
        " the quotation mark that opens it."
    )
