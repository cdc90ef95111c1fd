"""Open a lender's file against the contract, and choose which of its columns to keep."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from oddsmith.common import progress
from oddsmith.common.attributes import name_key
from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source, cells_at
from oddsmith.engine.outcomes import BOOKED_COLUMN, KNOWN_ON_COLUMN
from oddsmith.schemas.contract import RESERVED_NAMES, Contract
from oddsmith.schemas.rows import RAGGED, ROW, array_of
from oddsmith.sources import limits, names
from oddsmith.sources.column_types import guess_type
from oddsmith.sources.formats import open_source
from oddsmith.sources.layout import column_names
from oddsmith.sources.workbook import check_percent_points

_ROWS_LOOKED_AT = 2_000


def open_against(path: Path, contract: Contract) -> Source:
    """With no header, columns are known by their places, so there must be the right number."""
    progress.report(f"Reading {path.name}")
    source = open_source(path, contract.data, contract.columns)
    numbered = column_names(None, len(contract.columns))
    if (
        source.has_header
        or set(numbered) != set(contract.columns)
        or len(source.names) == len(numbered)
    ):
        return source
    if len(source.names) != len(numbered) - 1:
        raise InputError(
            f"{source.path} has no header and {len(source.names)} columns, where the contract has"
            f" {len(numbered)}. Add a header row that names them x1, x2 and so on."
        )
    source.notes.append(f"With no header and one column fewer, it lacks {contract.target}.")
    return replace(source, names=[name for name in numbered if name != contract.target])


def cells_to_keep(source: Source, contract: Contract) -> Iterator[pa.Table]:
    """Blocks with `ROW` and, by name, every column but unused free text and identifiers."""
    stated = {name_key(name): column for name, column in contract.columns.items()}
    for name, column in contract.columns.items():
        if column.role != "ignored":
            source.find(name)  # Refuses a column that comes twice.
    candidates = {
        at: name
        for key, (at, name) in {name_key(n): (at, n) for at, n in enumerate(source.names)}.items()
        if name not in RESERVED_NAMES
        and not (
            key in stated
            and (stated[key].role, stated[key].type) == ("ignored", "text")
            and key not in (BOOKED_COLUMN, KNOWN_ON_COLUMN)
        )
    }
    kept = None
    for block in _one_ahead(source.read(sorted(candidates))):
        if kept is None:
            kept = {
                at: name
                for at, name in candidates.items()
                if name_key(name) in stated or not _is_personal(name, cells_at(block, at))
            }
        cells = {name: cells_at(block, at) for at, name in kept.items()}
        for name, values in cells.items():
            limits.check_cells(source.path, name, values, array_of(block, ROW))
            if source.sheet and (known := stated.get(name_key(name))) and known.percent == "points":
                check_percent_points(source.path, name, values)
        yield pa.table(cells | {n: block[n] for n in (ROW, RAGGED) if n in block.column_names})
        progress.report(f"Reading {source.path.name}", source.share_read(block))
    if kept is None:
        raise InputError(f"{source.path} has no rows below its header. Export it again.")


def _is_personal(name: str, cells: pa.Array) -> bool:
    """For a column that the contract does not know: whether `init` would take it for text."""
    guess = guess_type(name, cells[:_ROWS_LOOKED_AT])
    if guess is None or guess.type == "text" or names.is_identifier(name):
        return True
    return guess.type == "category" and names.may_be_free_text(name)


def _one_ahead(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Make the next table on another thread while this one is used."""
    with ThreadPoolExecutor(1) as background:
        coming = background.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = background.submit(next, tables, None)
            yield table
