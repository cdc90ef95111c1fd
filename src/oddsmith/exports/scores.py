"""Write scores as Parquet, CSV or a workbook."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from oddsmith.common import files
from oddsmith.common.errors import InputError, OddsmithError
from oddsmith.schemas.scores import (
    DECISION_FIELDS,
    MODEL_VERSION,
    POSITION,
    PROVENANCE_FIELDS,
    WORDS,
)
from oddsmith.store import tables
from oddsmith.store.ledger import Scoring
from oddsmith.store.versions import Version

WORKBOOK_ROWS = 1_048_575

# What a spreadsheet would run as a formula. A plain negative number is left alone.
_FORMULA = r"^([=@\t\r]|[+-].*[^0-9.])"


def check_destination(out: Path) -> None:
    if out.suffix.lower() not in _WRITERS:
        raise InputError(f"{out}: scores are written as {', '.join(_WRITERS)}. End the name so.")
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file for the scores.")


def write_out(version: Version, scorings: list[Scoring], out: Path, *, from_ledger: bool) -> None:
    """These scores as one file, in the inputs' order."""
    id_column, paths = version.engine.contract.only("id"), [p for s in scorings for p in s.parts()]
    keys = [id_column] if id_column else ["source", POSITION] if len(scorings) > 1 else [POSITION]
    names = [*keys, *(field.name for field in DECISION_FIELDS), MODEL_VERSION]
    names += [name for name in ("source", "rescore") if from_ledger and name not in names]
    types = {f.name: f.type for f in (*DECISION_FIELDS, *PROVENANCE_FIELDS)} | dict.fromkeys(
        (POSITION, MODEL_VERSION), pa.int64()
    )
    schema = pa.schema({name: types.get(name, pa.string()) for name in names})
    stored = [name for name in names if name != MODEL_VERSION]

    def parts() -> Iterator[pa.Table]:
        yield schema.empty_table()
        for path in paths:
            part = tables.read_arrow(
                path, stored, as_categories=[n for n in stored if types.get(n) == WORDS]
            )
            yield part.append_column(MODEL_VERSION, [np.full(len(part), version.number)]).select(
                names
            )

    rows, project = sum(sum(tables.row_group_sizes(path)) for path in paths), version.project
    try:
        if out.suffix.lower() == ".xlsx" and rows > WORKBOOK_ROWS:
            raise InputError(
                f"{out}: a sheet holds {WORKBOOK_ROWS:,} rows and there are {rows:,}. Write .csv or"
                " .parquet."
            )
        with files.atomic(out, project.mode_of()) as draft:
            _WRITERS[out.suffix.lower()](schema, parts(), draft)
    except OddsmithError as error:
        kept = " The scores are in the ledger all the same." if from_ledger else ""
        raise type(error)(f"{error}{kept}") from None


def _write_parquet(schema: pa.Schema, parts: Iterator[pa.Table], out: Path) -> None:
    with tables.parquet_writer(out, schema, store_schema=False) as writer:
        for part in filter(len, parts):
            writer.write_table(part)


def _write_csv(schema: pa.Schema, parts: Iterator[pa.Table], out: Path) -> None:
    headers = _as_text(pa.array(schema.names)).to_pylist()
    with out.open("wb") as stream:
        for number, part in enumerate(parts):
            safe = pa.table([_as_text(column.combine_chunks()) for column in part.columns], headers)
            csv.write_csv(safe, stream, csv.WriteOptions(include_header=number == 0))


def _as_text(column: pa.Array) -> pa.Array:
    """A leading apostrophe keeps a spreadsheet from running a cell."""
    if pa.types.is_dictionary(column.type):
        return _as_text(column.dictionary).take(column.indices)
    if pa.types.is_string(column.type):
        return pc.replace_substring_regex(column, f"(?s){_FORMULA}", r"'\1")
    return column


def _write_workbook(schema: pa.Schema, parts: Iterator[pa.Table], out: Path) -> None:
    from oddsmith.exports.workbook import open_workbook

    with open_workbook(out, streaming=True) as workbook:
        sheet = workbook.add_worksheet("Scores")
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(schema) - 1, 16)
        sheet.write_row(0, 0, schema.names, workbook.add_format({"bold": True}))
        rows = (zip(*part.to_pydict().values(), strict=True) for part in parts)
        for number, row in enumerate(chain.from_iterable(rows), 1):
            sheet.write_row(number, 0, row)


_WRITERS: dict[str, Callable[[pa.Schema, Iterator[pa.Table], Path], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
