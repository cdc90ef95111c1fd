"""A whole file as a DataFrame."""

import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from oddsmith.common.attributes import DateOrder, DecimalMark
from oddsmith.common.errors import InputError
from oddsmith.engine.cells import cells_at, ragged_rows
from oddsmith.engine.notation import Notation
from oddsmith.schemas.contract import Column, ReadingSettings
from oddsmith.schemas.rows import ROW
from oddsmith.sources import names
from oddsmith.sources.column_types import guess_type
from oddsmith.sources.damage import MAY_BE_CUT
from oddsmith.sources.formats import open_as_asked
from oddsmith.sources.survey import Sample, blocks_of


def read_table(
    path: str | Path,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
) -> pd.DataFrame:
    """Read a file in any of the pipeline's formats, typed as `oddsmith init` would type it.

    Numbers are floats, categories are categorical, dates are datetimes, and ids and free text
    are strings. A cell that is not of its column's type becomes a blank, with a warning. The
    options matter only where the file does not settle the question.
    """
    settings = ReadingSettings(
        sheet=sheet, encoding=encoding, decimal=decimal, date_order=date_order
    )
    source = open_as_asked(Path(path).expanduser(), settings)
    width, blocks = len(source.names), list(blocks_of(source))
    sample = Sample(width, signed=set(range(width)))  # Nothing here needs the search for signs.
    for block in blocks:
        if ragged := block[ROW].filter(ragged_rows(block)):
            raise InputError(
                f"{path}, row {ragged[0].as_py():,}, has more or fewer cells than the header."
                " Correct it, with quotation marks around any text that holds the separator."
            )
        sample.add(block)
    columns = {}
    for position, (name, cells) in enumerate(zip(source.names, sample.columns(), strict=True)):
        if guess := guess_type(name, cells):
            columns[position] = Column(
                role="ignored", type=guess.type, unit=guess.unit, date_format=guess.date_format
            )
    notation = Notation.of(replace(source, read=lambda _: iter(blocks)), settings, columns)
    for note in source.notes:
        if MAY_BE_CUT in note:
            warnings.warn(f"{path}: {note}", stacklevel=2)
    arrays = {}
    for position, column in columns.items():
        name = source.names[position]
        parts = [notation.parse(cells_at(block, position), position, column) for block in blocks]
        arrays[name] = pa.chunked_array([part.values for part in parts])
        unread = [
            row
            for block, part in zip(blocks, parts, strict=True)
            if part.unreadable is not None
            for row in block[ROW].filter(part.unreadable).to_pylist()
        ]
        if unread:
            warnings.warn(
                f"{path}, column {name}: {len(unread):,} cell(s) could not be read and are blank,"
                f" first in row {unread[0]:,}.",
                stacklevel=2,
            )
    frame: pd.DataFrame = pa.table(arrays).to_pandas()
    for name in frame.select_dtypes("category").columns:
        used = frame[name].cat.remove_unused_categories()
        frame[name] = used.cat.reorder_categories(sorted(used.cat.categories))
    for name in filter(names.is_birth_date, frame.select_dtypes("datetime").columns):
        unborn = frame[name] > pd.Timestamp.now()  # As a year of two digits can make it.
        frame[name] = frame[name].mask(unborn, frame[name] - pd.DateOffset(years=100))
    return frame
