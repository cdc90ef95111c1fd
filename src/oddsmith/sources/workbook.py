"""Excel workbooks."""

import datetime as dt
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from oddsmith.common.attributes import name_key
from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source
from oddsmith.schemas.rows import ROW
from oddsmith.sources import layout, limits
from oddsmith.sources.blocks import block_rows
from oddsmith.sources.formulas import uncalculated_cells

_EXACT_BELOW = 1e15
"""Excel keeps 15 digits of a number."""
_SUMMARY_ROWS = 50


def open_workbook(path: Path, sheet_name: str | None, expected: Collection[str]) -> Source:
    try:
        _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheet = _choose_sheet(path, book, sheet_name, expected)
            several = len(book.sheet_names) > 1
            uncalculated = uncalculated_cells(path, book.sheet_names.index(sheet.name))
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        if "Cell limit" in str(error):
            raise InputError(
                f"{path} has a sheet that spans more than the limit of 100,000,000 cells. Clear"
                " the stray cells far from the table, or save it as CSV."
            ) from None
        raise InputError(
            f"{path} is damaged, has a password, or is not a workbook. Save it again as .xlsx."
        ) from None
    limits.check_columns(path, sheet.width)
    head = _head(sheet)
    header, above = layout.find_header(head, expected)
    width = len(head[0])
    names = layout.column_names(header, width)
    notes = [f"Read the sheet {sheet.name}, and no other."] if several else []
    notes += [f"Left out {above - 1} row(s) around the header."] if above > 1 else []

    def check_formulas(table: pa.Table, positions: Sequence[int]) -> None:
        first_column = sheet.total_width + 1 - width
        for at in positions:
            if len(rows := np.intersect1d(uncalculated.get(first_column + at, []), table[ROW])):
                raise InputError(
                    f"{path}, row {rows[0]:,}, column {names[at]}, is a formula with no saved"
                    " value. Recalculate the workbook in Excel or LibreOffice, and save it."
                )

    def read(positions: Sequence[int]) -> Iterator[pa.Table]:
        rows = islice(sheet.iter_rows(preserve_errors=True), above, None)
        last, remaining = above, sheet.total_height + 1 - above
        while remaining > 0:
            # Blocks are even, so that the last is long enough to show what a footer is.
            count = remaining // -(-remaining // block_rows(width))
            columns = zip(*islice(rows, count), strict=True)
            block = {str(at): _as_array(cells) for at, cells in enumerate(columns)}
            block[ROW] = pa.array(np.arange(last + 1, last + 1 + count))
            last, remaining = last + count, remaining - count
            table = layout.without_empty_rows(pa.table(block), width)
            table = layout.without_headers(path, table, header, width)
            if len(table := table if remaining else layout.without_footer(table, width, notes)):
                check_formulas(table, positions if uncalculated else ())
                yield table

    return Source(
        path, names, read, sheet.height, header is not None, sheet=sheet.name, notes=notes
    )


def check_percent_points(path: Path, name: str, cells: pa.Array) -> None:
    """Excel shows 12% and stores 0.12, which would pass for 0.12%."""
    if cells.type == pa.float64() and 0 < (pc.quantile(cells, 0.9)[0].as_py() or 0) <= 1.5:
        raise InputError(
            f"{path}, column {name}, seems to hold Excel percentages, which store 12% as 0.12,"
            ' while the contract has percent = "points". Save the sheet as CSV, or multiply the'
            " column by 100. If the values are right as they are, remove that setting."
        )


def _check_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
                raise InputError(
                    f"{path} unpacks to more than the limit of {limits.WORKBOOK_BYTES >> 30} GiB."
                    " Save it as CSV or Parquet."
                )


def _choose_sheet(
    path: Path, book: CalamineWorkbook, name: str | None, expected: Collection[str]
) -> CalamineSheet:
    """The named sheet, or else the table among those that have the most expected columns."""
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    wanted = set(map(name_key, expected))

    def fit(sheet: CalamineSheet) -> tuple[int, bool]:
        found = max(len(wanted.intersection(map(name_key, row))) for row in _head(sheet))
        return found, sheet.width > 2

    names = [name] if name in book.sheet_names else visible
    sheets = (book.get_sheet_by_name(str(each), load_merged_cells=False) for each in names)
    filled = [(fit(s), s) for s in sheets if any(cell.strip() for r in _head(s) for cell in r)]
    if not filled:
        raise InputError(f"{path} is empty. Export it again, or name another sheet.")
    best = max(found for found, _ in filled)
    rivals = [sheet for found, sheet in filled if found == best]
    largest = max(rivals, key=lambda sheet: sheet.height * sheet.width)
    header, _ = layout.find_header(_head(largest), expected)
    for sheet in rivals:
        if sheet is largest or layout.find_header(_head(sheet), expected)[0] == header:
            return sheet
        if sheet.height > min(_SUMMARY_ROWS, largest.height / 10):
            break  # Too long to pass over as a cover or a pivot table.
    listed = ", ".join(f"{sheet.name} ({sheet.height:,} rows)" for sheet in rivals)
    raise InputError(
        f"{path} has several sheets that could be the table: {listed}. Name one: --sheet for"
        " `init`, or sheet under [data] or in `read_table`."
    )


def _head(sheet: CalamineSheet) -> list[list[str]]:
    rows = islice(sheet.iter_rows(), layout.HEAD_ROWS if sheet.height else 0)
    return [[_as_text(cell) or "" for cell in row] for row in rows]


def _as_array(cells: Sequence[object]) -> pa.Array:
    """Numbers stay numbers where the column holds nothing else."""
    values = [None if cell == "" else cell for cell in cells]
    if set(map(type, values)) <= {float, int, type(None)}:
        numbers = np.array(values, dtype=np.float64)
        if not (np.abs(numbers) >= _EXACT_BELOW).any():
            return pa.array(numbers, from_pandas=True)
    return pa.array([_as_text(cell) for cell in values], pa.string())


def _as_text(cell: object) -> str | None:
    if isinstance(cell, dt.date):
        return cell.isoformat()
    if isinstance(cell, bool) or not isinstance(cell, float | int):
        return None if cell is None else str(cell)
    if abs(cell) >= _EXACT_BELOW:
        return f"{cell:.16E}"
    if cell == int(cell):
        return str(int(cell))
    # A fourth decimal keeps 1.234 from being taken for a thousand.
    return f"{cell!r}0" if repr(cell)[-4:-3] == "." else repr(cell)
