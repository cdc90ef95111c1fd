"""Signs that delimited text has lost part of itself, which would otherwise pass for data."""

import os
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common.cells.text import may_hold
from oddsmith.common.errors import InputError
from oddsmith.engine.cells import cells_at
from oddsmith.schemas.rows import RAGGED, ROW

MAY_BE_CUT = "has no line end, so it may be cut short"

_TAIL_BYTES = 4096
_LONGEST_PADDING = 256
"""Some systems pad a cell with NUL bytes. A failed copy leaves whole disk blocks of them."""
_ENOUGH_ROWS = 20


def unfinished_line(path: Path, encoding: str) -> str:
    """What follows the last line end of a file that is not compressed."""
    with path.open("rb") as file:
        mark = file.read(2) if encoding == "utf_16" else b""
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _TAIL_BYTES, len(mark)))
        tail = (mark + file.read()).decode(encoding, "replace")
    line = tail.replace("\r", "\n").rpartition("\n")[2]
    if line.endswith("\0"):
        raise _nul_bytes(f"{path}, at its end,")
    return line.strip(" \t\x1a")


def check_cells(path: Path, piece: pa.Table, width: int, separator: str) -> None:
    """A quotation mark left open swallows the rows after it, and NUL bytes stand for lost ones."""
    for column in piece.columns[:width]:
        if not any(may_hold(chunk, "\n\r\0") for chunk in column.chunks):
            continue
        hole = pc.match_substring(column, "\0" * _LONGEST_PADDING)
        broken = pc.and_(pc.match_substring(column, "\0"), piece[RAGGED])
        if rows := piece[ROW].filter(pc.or_(hole, broken)):
            raise _nul_bytes(f"{path}, row {rows[0].as_py():,},")
        breaks = pc.count_substring_regex(pc.utf8_rtrim_whitespace(column), r"\r\n?|\n")
        whole_rows = pc.equal(pc.count_substring(column, separator), pc.multiply(breaks, width - 1))
        swallowed = pc.and_(pc.greater(breaks, 0), pc.or_(whole_rows, piece[RAGGED]))
        if rows := piece[ROW].filter(swallowed):
            raise InputError(
                f"{path}, row {rows[0].as_py():,}, opens a quotation mark that runs on"
                " into the next rows. Close it or remove it."
            )


def check_last_row(path: Path, rows: pa.Table, width: int, line: str, notes: list[str]) -> None:
    """`line` is the last of `rows`, and has no line end. Many a whole file has none either."""
    cells, number = cells_at(rows, width - 1).fill_null(""), rows[ROW][-1].as_py()
    last, others = cells[-1].as_py(), cells[:-1]
    shortest, longest = (end.as_py() or 0 for end in pc.min_max(pc.utf8_length(others)).values())
    lacks_cells = rows[RAGGED][-1].as_py() and not last
    open_quote = line.count('"') % 2 and line.endswith(f'"{last}')
    closed_quote = line.endswith('"') and not open_quote
    could_go_on = not closed_quote and (
        last[-1:].isdigit() or pc.starts_with(others, last).true_count > 0
    )
    too_short = could_go_on and len(others) >= _ENOUGH_ROWS and len(last) < shortest
    if lacks_cells or open_quote or too_short:
        raise InputError(
            f"{path} seems cut short: it stops inside row {number:,}. Copy or export it again. If"
            " that row is whole, add a line end after it."
        )
    note = f"Row {number:,}, the last, {MAY_BE_CUT}. Check its last cell."
    if could_go_on and len(last) < longest and note not in notes:
        notes.append(note)


def _nul_bytes(place: str) -> InputError:
    return InputError(
        f"{place} has NUL bytes in place of text, as a failed copy leaves. Copy or export it again."
    )
