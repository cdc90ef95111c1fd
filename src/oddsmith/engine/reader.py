"""Read cells as the contract says, and find the rows that fail it."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common import files
from oddsmith.common.arrays import Mask
from oddsmith.common.cells.text import as_text
from oddsmith.common.errors import InputError
from oddsmith.common.parallel import map_columns
from oddsmith.engine.cells import Source, cells_at, ragged_rows
from oddsmith.engine.checks import checks_of
from oddsmith.engine.notation import Notation
from oddsmith.engine.outcomes import BOOKED_COLUMN, KNOWN_ON_COLUMN, parse_booked, read_outcomes
from oddsmith.schemas.contract import Column, Contract
from oddsmith.schemas.rows import (
    ARROW_TYPES,
    BOOKED,
    KNOWN_ON,
    OUTCOME,
    PLACE,
    ROW,
    UNREADABLE,
    WHOLE_ROW,
    array_of,
)

REPEATED = "repeats the key of an earlier row"
_RAGGED, _UNREAD = "has more or fewer cells than the header", "cannot be read"
_KNOWN_ON = Column(role="ignored", type="date")
_MOST_NAMED = 20
_READING_KEYS = {
    "type",
    "min",
    "max",
    "values",
    "percent",
    "decimal",
    "unit",
    "date_format",
    "special_codes",
    "no_answer",
    "no_information",
}

Faults = dict[tuple[str, str], Mask]
"""The rows that fail, by column and by what is wrong."""


@dataclass(frozen=True)
class Reading:
    """The columns that one job reads. They are the contract's, or `BOOKED` and `KNOWN_ON`."""

    contract: Contract
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    """Optional too. A cell that cannot be read is a blank, and fails no row."""
    unique_keys: bool = True
    """A row fails if an earlier one has its key, unless the contract lets keys recur."""

    @cached_property
    def signature(self) -> str:
        """Differs wherever two readings could read or check a row differently."""
        names = (*self.required, *self.optional, *self.unchecked)
        kept: dict[str, Any] = {
            "data": {"bad", "good", "not_booked"}
            if {BOOKED, self.contract.target} & set(names)
            else set(),
            "columns": dict.fromkeys(names, _READING_KEYS),
        }
        kept["data"] |= {"decimal", "date_order", "keys_recur"}
        stated = self.contract.model_dump(include=kept, exclude_defaults=True)
        return files.text_hash(
            json.dumps(stated, sort_keys=True),
            repr(self.contract.key),
            repr((names, self.unchecked, self.unique_keys)),
        )


@dataclass
class Rows:
    table: pa.Table
    """`ROW`, `PLACE` where the cells have it, and the columns read."""
    faults: Faults = field(default_factory=dict)
    unknown_outcomes: pa.Array | None = None
    """The target's words that mean neither bad, good nor not booked, one for each such row."""

    @property
    def failing(self) -> Mask:
        return reduce(np.logical_or, self.faults.values(), np.zeros(len(self.table), bool))

    def reasons(self) -> pa.Array:
        """What is wrong with each failing row, in words that quote none of its values."""
        failing, blank = self.failing, pa.scalar(None, pa.string())
        each = [
            pc.if_else(rows[failing], " ".join(why), blank) for why, rows in self.faults.items()
        ]
        return pc.binary_join_element_wise(*each, "; ", null_handling="skip")


@dataclass(frozen=True)
class Reader:
    """A reading, fitted to one table's columns and notation. It holds no cell."""

    reading: Reading
    positions: dict[str, int]
    notation: Notation

    @classmethod
    def of(cls, source: Source, reading: Reading) -> Self:
        contract, wanted = (
            reading.contract,
            {*reading.required, *reading.optional, *reading.unchecked},
        )
        columns = {n: column for n, column in contract.columns.items() if column.role != "ignored"}
        known = {name: source.find(name) for name in columns}
        if missing := [name for name in reading.required if known[name] is None]:
            more = f" and {len(missing) - _MOST_NAMED} more" if len(missing) > _MOST_NAMED else ""
            raise InputError(
                f"{source.path} is missing these columns: {', '.join(missing[:_MOST_NAMED])}{more}."
                " Add them under those names, or correct the contract in oddsmith.toml."
            )
        # The contract may have given a column named `booked` another meaning.
        if (booked := source.find(BOOKED_COLUMN)) not in known.values():
            known[BOOKED] = booked
        known[KNOWN_ON], columns[KNOWN_ON] = source.find(KNOWN_ON_COLUMN), _KNOWN_ON
        if BOOKED in wanted and contract.data.not_booked:
            wanted.add(contract.target)
        found = {name: at for name, at in known.items() if at is not None}
        positions = {name: at for name, at in found.items() if name in wanted}
        evidence = {found[n]: c for n, c in columns.items() if n in found and c.role != "target"}
        notation = Notation.of(source, contract.data, evidence, positions.values())
        return cls(reading, positions, notation)

    @cached_property
    def key(self) -> list[str]:
        """The columns that no two rows may share; none where rows may."""
        contract = self.reading.contract
        key = list(contract.key)
        unique = self.reading.unique_keys and not contract.data.keys_recur
        return key if unique and contract.only("id") and set(key) <= set(self.positions) else []

    def blocks(self, source: Source) -> Iterator[pa.Table]:
        return source.read(sorted(set(self.positions.values())))

    def read(self, block: pa.Table, repeats: Iterable[int] = ()) -> Rows:
        """`repeats` are the rows, by number, whose key an earlier row has."""
        contract, rows = self.reading.contract, len(block)
        names = [name for name in self.positions if name != contract.target]
        read = map_columns(lambda name: self._read_column(block, name), names, rows=rows)
        arrays = {name: block[name] for name in (ROW, PLACE) if name in block.column_names}
        arrays |= {name: values for name, (values, _) in zip(names, read, strict=True)}
        unknown = self._add_outcomes(block, arrays)
        faults = {(WHOLE_ROW, _RAGGED): ragged_rows(block)}
        for _, found in read:
            faults |= found
        if self.key:
            faults[self.key[0], REPEATED] = np.isin(block[ROW], np.asarray(repeats))
        return Rows(pa.table(arrays), {why: m for why, m in faults.items() if m.any()}, unknown)

    def unreadable_texts(self, block: pa.Table, rows: Rows) -> pa.Array:
        """`UNREADABLE` for each failing row."""
        failing, documents = rows.failing, [dict[str, str]() for _ in range(rows.failing.sum())]
        block = block.filter(failing)
        texts = {_shown(n): as_text(cells_at(block, at)) for n, at in self.positions.items()}
        texts[WHOLE_ROW] = pc.binary_join_element_wise(
            *texts.values(), " ", null_handling="replace"
        )
        for (name, fault), mask in rows.faults.items():
            if fault in (_UNREAD, _RAGGED):
                for place in np.flatnonzero(mask[failing]).tolist():
                    documents[place][name] = texts[name][place].as_py()
        written = (json.dumps(cells, ensure_ascii=False) if cells else None for cells in documents)
        return pa.array(written, pa.string())

    def _read_column(self, block: pa.Table, name: str) -> tuple[pa.Array, Faults]:
        cells, column = (
            cells_at(block, self.positions[name]),
            self.reading.contract.columns.get(name),
        )
        if name == BOOKED:
            values, unreadable = parse_booked(cells)
        else:
            at = self.positions[name]
            values, unreadable = self.notation.parse(cells, at, column or _KNOWN_ON)
        if name in self.reading.unchecked:
            return values, {}
        unread = _unread_before(block, name)
        if unreadable is not None:
            unread |= np.asarray(unreadable)
        faults = {(_shown(name), _UNREAD): unread}
        if values.type == pa.float64():
            faults[name, "is infinite"] = np.isinf(values.to_numpy(zero_copy_only=False))
        for check in checks_of(column) if column else ():
            faults[name, check.fault] = np.asarray(check.failing(values)) & ~unread
        return values, faults

    def _add_outcomes(self, block: pa.Table, arrays: dict[str, pa.Array]) -> pa.Array | None:
        """Adds `OUTCOME`, `BOOKED` and `KNOWN_ON` where they are wanted. Returns the odd words."""
        reading, unknown = self.reading, None
        for name, kind in ((BOOKED, pa.bool_()), (KNOWN_ON, ARROW_TYPES["date"])):
            if name in (*reading.optional, *reading.unchecked):
                arrays.setdefault(name, pa.nulls(len(block), kind))
        if (at := self.positions.get(reading.contract.target)) is not None:
            cells = cells_at(block, at)
            arrays[OUTCOME], not_booked, is_unknown = read_outcomes(cells, reading.contract.data)
            unknown = as_text(cells.filter(is_unknown))
            if BOOKED in arrays:
                arrays[BOOKED] = pc.if_else(not_booked, False, arrays[BOOKED])
        # Cells that came from a format 1 store have these already read.
        arrays |= {
            n: block[n] for n in (OUTCOME, BOOKED) if n in arrays and n in block.column_names
        }
        return unknown


def _shown(name: str) -> str:
    return {BOOKED: BOOKED_COLUMN, KNOWN_ON: KNOWN_ON_COLUMN}.get(name, name)


def _unread_before(block: pa.Table, name: str) -> Mask:
    """A format 1 store kept such a cell as a blank, and named its column in `UNREADABLE`."""
    if UNREADABLE not in block.column_names:
        return np.zeros(len(block), dtype=bool)
    named = f"{json.dumps(_shown(name), ensure_ascii=False)}: "
    return np.array(pc.match_substring(array_of(block, UNREADABLE), named).fill_null(False))
