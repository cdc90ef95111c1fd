"""Stream a file of any format into one Parquet file, typed as the contract says."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from oddsmith.common import files, progress
from oddsmith.common.cells.text import Parsed, as_text, parse_categories
from oddsmith.common.errors import InputError
from oddsmith.common.parallel import map_in_threads
from oddsmith.schemas.contract import Column, Contract, Purpose, Role
from oddsmith.schemas.staged import (
    ARROW_TYPES,
    BOOKED,
    KNOWN_ON,
    ROW,
    TARGET_TYPE,
    UNREADABLE,
    WHOLE_ROW,
)
from oddsmith.sources import limits
from oddsmith.sources.formats import open_source
from oddsmith.sources.layout import column_names
from oddsmith.sources.notation import Notation
from oddsmith.sources.outcomes import BOOKED_COLUMN, KNOWN_ON_COLUMN, Meanings, parse_booked
from oddsmith.sources.source import RAGGED, Source, cells_at, ragged_rows
from oddsmith.sources.workbook import check_percent_points

_NEEDED: dict[Purpose, tuple[Role, ...]] = {
    "training": ("id", "date", "target", "weight", "attribute", "protected"),
    "scoring": ("id", "date", "attribute"),
    "outcomes": ("id", "target"),
}
_WHERE_PRESENT: dict[Purpose, tuple[Role, ...]] = {
    "training": (),
    "scoring": ("protected",),
    "outcomes": ("date",),
}
_MOST_NAMED = 20


def stage_file(
    source: Path, out: Path, contract: Contract, *, purpose: Purpose, optional: Collection[str] = ()
) -> list[str]:
    """Write `source` to `out` in the form of `schemas.staged`, and return notes for the user.

    Columns in `optional` may be missing, and are then left out.
    """
    if purpose == "outcomes" and contract.only("id") is None:
        raise InputError(
            f"{source} holds outcomes, but no column identifies a loan, so they cannot be matched."
            ' Give the id column role = "id" and type = "text" in oddsmith.toml, or run `oddsmith'
            " init` again with --id and --force; then train again."
        )
    progress.report(f"Reading {source.name}")
    opened = open_source(source, contract.data, contract.columns)
    stager = _Stager(opened if opened.has_header else _aligned(opened, contract), contract, purpose)
    stager.choose_columns(optional)
    schema = stager.schema()
    encoded = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    with (
        files.atomic(out) as draft,
        pq.ParquetWriter(
            draft, schema, compression="lz4", use_dictionary=encoded, write_statistics=[ROW]
        ) as writer,
    ):
        for table in _one_ahead(stager.tables()):
            writer.write_table(table)
    return [f"{source.name}: {note}" for note in stager.notes()]


def _one_ahead(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Make the next table on another thread while this one is used."""
    with ThreadPoolExecutor(1) as background:
        coming = background.submit(next, tables, None)
        while (table := coming.result()) is not None:
            coming = background.submit(next, tables, None)
            yield table


def _aligned(source: Source, contract: Contract) -> Source:
    """With no header, columns are known by their places, so there must be the right number."""
    names = column_names(None, len(contract.columns))
    if set(names) != set(contract.columns) or len(source.names) == len(names):
        return source
    if len(source.names) != len(names) - 1:
        raise InputError(
            f"{source.path} has no header and {len(source.names)} columns, where the contract has"
            f" {len(names)}. Add a header row that names them x1, x2 and so on."
        )
    source.notes.append(f"With no header and one column fewer, it lacks {contract.target}.")
    return replace(source, names=[name for name in names if name != contract.target])


class _Stager:
    def __init__(self, source: Source, contract: Contract, purpose: Purpose) -> None:
        self._source, self._contract, self._purpose = source, contract, purpose
        self._meanings = Meanings(contract.data)
        self._kept: list[str] = []
        self._positions: dict[str, int] = {}
        self._categories: dict[str, list[pa.Array]] = defaultdict(list)
        self._counts: Counter[str] = Counter()

    def choose_columns(self, optional: Collection[str]) -> None:
        contract, needed = self._contract, _NEEDED[self._purpose]
        names = contract.names(*needed, *_WHERE_PRESENT[self._purpose])
        found = {name: self._source.find(name) for name in names}
        required = [name for name in contract.names(*needed) if name not in optional]
        if missing := [name for name in required if found[name] is None]:
            more = f" and {len(missing) - _MOST_NAMED} more" if len(missing) > _MOST_NAMED else ""
            retrain = ", train and promote" if self._purpose == "scoring" else ""
            raise InputError(
                f"{self._source.path} is missing these columns: {', '.join(missing[:_MOST_NAMED])}"
                f"{more}. Add them under those names, or correct the contract in"
                f" oddsmith.toml{retrain}."
            )
        self._kept = [name for name in names if found[name] is not None]
        found[BOOKED] = self._source.find(BOOKED_COLUMN)
        if self._purpose != "scoring":
            found[KNOWN_ON] = self._source.find(KNOWN_ON_COLUMN)
        elif contract.data.not_booked:
            found[contract.target] = self._source.find(contract.target)
        if found[BOOKED] in (found[name] for name in self._kept):
            found[BOOKED] = None  # The contract has given that column another meaning.
        self._positions = {name: at for name, at in found.items() if at is not None}

    def schema(self) -> pa.Schema:
        fields = {ROW: pa.int64()}
        for name in self._kept:
            column = self._contract.columns[name]
            fields[name] = TARGET_TYPE if column.role == "target" else ARROW_TYPES[column.type]
        fields |= {UNREADABLE: pa.string(), BOOKED: pa.bool_()}
        if self._purpose != "scoring":
            fields[KNOWN_ON] = ARROW_TYPES["date"]
        return pa.schema(fields)

    def tables(self) -> Iterator[pa.Table]:
        columns = {**self._contract.columns, KNOWN_ON: Column(role="date", type="date")}
        typed = [name for name in self._positions if name not in (BOOKED, self._contract.target)]
        placed = {self._positions[name]: columns[name] for name in typed}
        notation = Notation(self._source, self._contract.data, placed)
        schema = self.schema()
        for block in _one_ahead(self._source.read(sorted(set(self._positions.values())))):
            notation.settle_for(block)
            yield self._convert(block, columns, notation, schema)
            progress.report(f"Reading {self._source.path.name}", self._source.share_read(block))

    def notes(self) -> list[str]:
        notes = list(self._source.notes)
        if (count := self._counts["unrecognised"]) and self._purpose != "scoring":
            notes.append(
                f"In {count:,} row(s), {self._contract.target} is neither a bad nor a good value,"
                " so the outcome is unknown."
            )
        if (count := self._counts["blank"]) and self._purpose == "outcomes":
            notes.append(f"In {count:,} row(s), {self._contract.target} is blank: outcome unknown.")
        return notes

    def _convert(
        self, block: pa.Table, columns: Mapping[str, Column], notation: Notation, schema: pa.Schema
    ) -> pa.Table:
        rows, target = block[ROW].combine_chunks(), self._contract.target

        def parse(name: str) -> Parsed:
            cells = cells_at(block, self._positions[name])
            limits.check_cells(self._source.path, name, cells, rows)
            if name == target:
                return parse_categories(cells)
            if name == BOOKED:
                return parse_booked(cells)
            if columns[name].percent == "points" and self._source.sheet is not None:
                check_percent_points(self._source.path, name, cells)
            return notation.parse(cells, columns[name])

        parsed = dict(zip(self._positions, map_in_threads(parse, self._positions), strict=True))
        arrays = {name: result.values for name, result in parsed.items()}
        arrays |= {ROW: rows, UNREADABLE: self._unreadable(block, parsed)}
        if target in arrays:
            arrays[target], not_booked, unrecognised = self._meanings.read(arrays[target])
            booked = arrays.get(BOOKED, pa.nulls(len(rows), pa.bool_()))
            arrays[BOOKED] = pc.if_else(not_booked, False, booked)
            self._counts.update(unrecognised=unrecognised, blank=parsed[target].values.null_count)
        if self._purpose == "training":
            for name in self._kept:
                if pa.types.is_dictionary(arrays[name].type):
                    self._count_categories(name, arrays[name].dictionary)
        return pa.table(
            [arrays[f.name] if f.name in arrays else pa.nulls(len(rows), f.type) for f in schema],
            schema=schema,
        )

    def _unreadable(self, block: pa.Table, parsed: Mapping[str, Parsed]) -> pa.Array:
        found: dict[int, dict[str, str]] = defaultdict(dict)
        for name, (_, mask) in parsed.items():
            if mask is not None and mask.true_count:
                position, places = self._positions[name], pc.indices_nonzero(mask)
                texts = as_text(cells_at(block, position).take(places)).to_pylist()
                shown = name if name in self._kept else self._source.names[position]
                for place, text in zip(places.to_pylist(), texts, strict=True):
                    found[place][shown] = text
        if len(places := ragged_rows(block).nonzero()[0]):
            cells = block.drop_columns([ROW, RAGGED]).take(places).to_pylist()
            for place, row in zip(places.tolist(), cells, strict=True):
                text = (self._source.separator or "").join(cell or "" for cell in row.values())
                found[place] = {WHOLE_ROW: text}
        if not found:
            return pa.nulls(len(block), pa.string())
        documents: list[str | None] = [None] * len(block)
        for place, cells in found.items():
            documents[place] = json.dumps(cells, ensure_ascii=False)
        return pa.array(documents, pa.string())

    def _count_categories(self, name: str, labels: pa.Array) -> None:
        seen = self._categories[name]
        seen.append(labels)
        if sum(map(len, seen)) > limits.CATEGORIES:
            seen[:] = [pc.unique(pa.chunked_array(seen))]
            if len(seen[0]) > limits.CATEGORIES:
                raise InputError(
                    f"{self._source.path}, column {name}, has more categories than the limit of"
                    f' {limits.CATEGORIES:,}. Group them, or give it role = "ignored".'
                )
