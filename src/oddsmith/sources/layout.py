"""Find the table among what people put around it: titles, a second header, totals."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddsmith.common.attributes import name_key
from oddsmith.common.cells.numbers import BLANK_WORDS
from oddsmith.common.cells.text import may_hold_letters
from oddsmith.common.errors import InputError
from oddsmith.schemas.rows import ROW

HEAD_ROWS = 200
"""The header is looked for in this many rows."""
UNNAMED = re.compile(r"unnamed[_:] ?\d+|__index_level_\d+__", re.IGNORECASE)

_FOOTER_ROWS = 10
_FIGURE = re.compile(r"[^\w]*\d[\d\W]*(?:[eT][-+]?\d[\d\W]*Z?)?", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(?:x|v|var|col|column|field)[ _]?\d+", re.IGNORECASE)
_STATISTICS = ("average", "mean", "count")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_RULE = re.compile(r"\s*[-=][-=+:\s]+")
"""Dashes under the header: a query tool's line, or units that nobody filled in."""
_TOTAL = re.compile(
    r"(?:grand |sub)?(?:total|totals|totale|totaal|sum|summe|suma|gesamt"
    r"|合计|总计|合計|итого)(?:[ :(].*)?",
    re.IGNORECASE,
)

Rows = Sequence[Sequence[str]]


def find_header(head: Rows, expected: Collection[str]) -> tuple[Sequence[str] | None, int]:
    """The header, if there is one, and the number of rows above the data."""
    header, above = _find_names(head, expected)
    below = "".join(head[above]) if header and above < len(head) else ""
    return header, above + bool(_RULE.fullmatch(below))


def _find_names(head: Rows, expected: Collection[str]) -> tuple[Sequence[str] | None, int]:
    rows = [[cell.strip() for cell in row] for row in head]
    wanted = {name_key(name) for name in expected if not _FIGURE.fullmatch(name)}
    matches = [(len(wanted.intersection(map(name_key, row))), _variety(row)) for row in rows]
    if (most := max(matches)[0]) > 1:
        # A better header below rows of data starts a second export, and must not hide the first.
        first = next(at for at, (found, _) in enumerate(matches) if 2 * found > most)
        data = (at for at in range(first + 1, len(rows)) if _is_data(rows[at], matches[at][0]))
        best = max(range(first, next(data, len(rows))), key=matches.__getitem__)
        return rows[best], best + 1
    width = max(map(_filled, rows))
    numeric = [at for at, cells in enumerate(zip_longest(*rows, fillvalue="")) if _numeric(cells)]
    candidates: dict[int, bool] = {}
    for index, row in enumerate(rows):
        figures, words = _figures_and_words([row[at] for at in numeric if at < len(row)])
        if 2 * _filled(row) <= width:
            continue
        if (not words and figures) or (figures > words and _recurs(row, rows[index + 1 :])):
            break
        if not numeric:
            return (None, index) if _recurs(row, rows[index + 1 :]) else (row, index + 1)
        if words:
            candidates[index] = words >= figures
    if not candidates:
        return None, next(i for i, row in enumerate(rows) if _filled(row) > min(2, width // 2))
    best = max(candidates, key=lambda i: (candidates[i], matches[i], -i))
    return rows[best], best + 1


def column_names(header: Sequence[str] | None, width: int) -> list[str]:
    if header is None:
        return [f"x{position + 1}" for position in range(width)]
    names = [unicodedata.normalize("NFC", _CONTROL.sub(" ", name)) for name in header[:width]]
    names = [" ".join(name.split()) for name in names]
    names += [""] * (width - len(names))
    return [name or f"unnamed_{position + 1}" for position, name in enumerate(names)]


def without_empty_rows(block: pa.Table, width: int) -> pa.Table:
    empty = np.arange(len(block))
    for position in range(width):
        cells = block.column(position)
        cells = cells if len(empty) == len(block) else cells.take(empty)
        if cells.type == pa.string():
            blank = pc.fill_null(pc.utf8_is_space(cells), True)
        else:
            blank = pc.is_null(cells)
        empty = empty[blank.to_numpy()]
        if not len(empty):
            return block
    keep = np.ones(len(block), dtype=bool)
    keep[empty] = False
    return block.filter(keep)


def without_headers(
    path: Path, block: pa.Table, header: Sequence[str] | None, width: int
) -> pa.Table:
    """Joined exports repeat the header. Below one that differs, cells are in the wrong columns."""
    names = [name for name in header or () if name and not _FIGURE.fullmatch(name)]
    if header is None or len(names) < 2 or _has_columns_of_figures(block, header[:width]):
        return block
    ways = (str, str.lower, str.upper, str.title, " {}".format, "\ufeff{}".format)
    spellings = pa.array({way(name) for name in names for way in ways})

    def count_names(columns: Sequence[pa.ChunkedArray]) -> NDArray[np.int64]:
        texts = [column for column in columns if column.type == pa.string()]
        found = (pc.is_in(column, spellings).to_numpy() for column in texts)
        return sum(found, np.zeros(len(columns[0]), np.int64))

    places = np.flatnonzero(count_names([block.column(0), block.column(width - 1)]))
    places = places[2 * count_names(block.take(places).columns[:width]) > len(names)]
    keep, keys = np.ones(len(block), dtype=bool), [name_key(name) for name in header]
    for place in places.tolist():
        cells = (str(column[place].as_py() or "") for column in block.columns[:width])
        row = [name_key(cell.strip('\ufeff"')) for cell in cells]
        if all(cell == key for cell, key in zip(row, keys, strict=False)):
            keep[place] = False
        elif len(set(row) & set(keys)) > len(names) / 2 and not any(
            _FIGURE.fullmatch(cell) for cell in set(row) - set(keys)
        ):
            raise InputError(
                f"{path}, row {block[ROW][place].as_py():,}, is a second header, with other"
                " columns or another order. Save each table as a file of its own."
            )
    return block if keep.all() else block.filter(keep)


def without_footer(block: pa.Table, width: int, notes: list[str]) -> pa.Table:
    """Drop closing rows that are labelled as totals, or that hold a remark and nothing else."""
    end = len(block)
    while end > max(1, len(block) - _FOOTER_ROWS) and _is_footer(block, end - 1, width):
        end -= 1
    if end < len(block):
        note = f"Left out the totals or remarks from row {block[ROW][end].as_py():,} on."
        notes.extend([] if note in notes else [note])
    return block.slice(0, end)


def _has_columns_of_figures(block: pa.Table, header: Sequence[str]) -> bool:
    """A quick way to rule a header out: it would leave letters in all but an unnamed index."""
    figures = (
        column
        for name, column in zip(header[: (len(header) + 1) // 2], block.columns, strict=False)
        if any(map(str.isalpha, name))
        and not (column.type == pa.string() and any(map(may_hold_letters, column.chunks)))
    )
    return len(list(islice(figures, 2))) == 2


def _is_footer(block: pa.Table, index: int, width: int) -> bool:
    cells = [(at, block.column(at)[index].as_py()) for at in range(width)]
    filled = [(at, cell) for at, cell in cells if cell is not None and str(cell).strip()]
    position, label = filled[0]
    if not isinstance(label, str) or pc.index(block.column(position), label).as_py() < index:
        return False
    statistic = label.strip().lower() in _STATISTICS and len(filled) < width
    if not (statistic or _TOTAL.fullmatch(label.strip())):
        return len(filled) == 1 and width > 2 and " " in label.strip()
    # An applicant who works for "Total Energies" has other text too; a row of totals has none.
    return not _figures_and_words([str(cell).strip() for _, cell in filled[1:]])[1]


def _is_data(row: Sequence[str], names: int) -> bool:
    return names < 2 and _figures_and_words(row)[0] > 0


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _variety(row: Sequence[str]) -> tuple[int, int]:
    """Real names outrank X1, X2, and both outrank the repeated cells of a row of groups."""
    names = set(row) - {""}
    return sum(not _PLACEHOLDER.fullmatch(name) for name in names), len(names)


def _figures_and_words(cells: Sequence[str]) -> tuple[int, int]:
    filled = [cell for cell in cells if cell.lower() not in BLANK_WORDS]
    figures = sum(bool(_FIGURE.fullmatch(cell)) for cell in filled)
    return figures, len(filled) - figures


def _numeric(cells: Sequence[str]) -> bool:
    figures, words = _figures_and_words(cells[-min(20, (len(cells) + 1) // 2) :])
    return figures > 0 and figures >= words


def _recurs(row: Sequence[str], below: Rows) -> bool:
    """Data repeats down its columns, and names do not."""
    seen = Counter(
        at
        for other in below
        if other != row
        for at, (cell, same) in enumerate(zip(row, other, strict=False))
        if cell and cell == same
    )
    return 3 * len(seen) > _filled(row)
