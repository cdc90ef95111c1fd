"""Settle what 1,234 and 03/04/2024 mean in a file: by its other cells, or else by the contract."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import pyarrow as pa

from oddsmith.common.attributes import DateOrder, DecimalMark
from oddsmith.common.cells.dates import order_evidence, parse_dates
from oddsmith.common.cells.numbers import decimal_evidence, parse_numbers, percents_as_fractions
from oddsmith.common.cells.text import (
    Parsed,
    as_text,
    is_text,
    may_hold,
    parse_categories,
    parse_ids,
)
from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source, cells_at
from oddsmith.schemas.contract import Column, ReadingSettings

_FIRST_ROWS = 200
_SLIPS = 20
"""Evidence counts for nothing against this many times as much."""


class Notation:
    """Nothing is decided until a block needs it, and a decision holds for the whole file."""

    def __init__(
        self,
        source: Source,
        stated: ReadingSettings,
        columns: Mapping[int, Column],
        needed: Collection[int] | None = None,
    ) -> None:
        """`columns`, by position, count as evidence. Only a `needed` one can be left in doubt."""
        self._source, self._stated = source, stated
        self._needed = set(columns if needed is None else needed)

        def of_type(kind: str) -> list[int]:
            texts = [at for at in columns if columns[at].type == kind and at not in source.typed]
            return texts if self._needed.intersection(texts) else []

        self._numbers, self._dates = of_type("number"), of_type("date")
        self.decimal: DecimalMark | None = None
        self.date_order: DateOrder | None = None

    def settle(self) -> None:
        """Read as much of the file as it takes."""
        for block in self._source.read(self._numbers) if self._numbers else ():
            if (mark := self._find_decimal(block)) is not None:
                self.decimal = mark
                break
        for block in self._source.read(self._dates) if self._dates else ():
            if (order := self._find_order(block)) is not None:
                self.date_order = order
                break

    def settle_for(self, block: pa.Table) -> None:
        self.decimal = self.decimal or self._find_decimal(block)
        self.date_order = self.date_order or self._find_order(block)

    def parse(self, cells: pa.Array, column: Column) -> Parsed:
        return parse_cells(cells, column, self.decimal, self.date_order)

    def _find_decimal(self, block: pa.Table) -> DecimalMark | None:
        if first := [text for _, text in _texts(block[:_FIRST_ROWS], self._numbers)]:
            evidence = decimal_evidence(pa.concat_arrays(first))
            if evidence["."] + evidence[","] >= _SLIPS and (mark := _decimal_shown(evidence)):
                return mark

        def weigh(text: pa.Array) -> Counter[str]:
            return decimal_evidence(text) if may_hold(text, ".,") else Counter()

        for evidence, column in self._gather(block, self._numbers, weigh, ("1,234", "1.234")):
            if mark := _decimal_shown(evidence):
                return mark
            if column is None:
                return None
        commas, points = evidence["1,234"] + evidence[","], evidence["1.234"] + evidence["."]
        if evidence["thousands"] and not points:
            return "."
        if evidence["thousands"] and not commas and self._source.separator != ",":
            return ","
        if not commas and self._source.separator != ";" and self._stated.decimal != ",":
            return "."
        if self._stated.decimal:
            self._note(column, f'decimal = "{self._stated.decimal}"')
            return self._stated.decimal
        raise InputError(
            f"{self._source.path}, column {column}: nothing shows whether a number written like"
            f" {'1,234' if evidence['1,234'] else '1.234'} has decimals or thousands. Name the"
            ' decimal mark: --decimal for `init`, or decimal = "." or "," under [data].'
        )

    def _find_order(self, block: pa.Table) -> DateOrder | None:
        for evidence, column in self._gather(
            block, self._dates, order_evidence, ("either", "dotted")
        ):
            if evidence["day-first"] > _SLIPS * evidence["month-first"]:
                return "day-first"
            if evidence["month-first"] > _SLIPS * evidence["day-first"]:
                return "month-first"
            if column is None:
                return None
        if self._stated.date_order:
            self._note(column, f'date_order = "{self._stated.date_order}"')
            return self._stated.date_order
        if not (evidence["either"] or evidence["month-first"]):
            return "day-first"  # As dates with dots are written everywhere.
        raise InputError(
            f"{self._source.path}, column {column}: its dates do not settle whether the day or the"
            " month comes first, as in 03/04/2024. Name the order: --date-order for `init`, or"
            ' date_order = "day-first" or "month-first" under [data].'
        )

    def _gather(
        self,
        block: pa.Table,
        positions: Sequence[int],
        weigh: Callable[[pa.Array], Counter[str]],
        doubts: Sequence[str],
    ) -> Iterator[tuple[Counter[str], str | None]]:
        """The evidence of this block, then of ever more of the file, and a column in doubt."""
        in_doubt = None

        def add(evidence: Counter[str], rows: pa.Table) -> Counter[str]:
            nonlocal in_doubt
            for position, text in _texts(rows, positions):
                found = +weigh(text)
                evidence += found
                doubtful = len(found) > 1 or found.keys() & doubts
                if in_doubt is None and doubtful and position in self._needed:
                    in_doubt = self._source.names[position]
            return evidence

        yield add(Counter(), block), in_doubt
        total: Counter[str] = Counter()
        for rows in self._source.read(positions):
            yield add(total, rows), in_doubt

    def _note(self, column: str | None, setting: str) -> None:
        self._source.notes.append(f"Column {column} could be read two ways; {setting} decided.")


def parse_cells(
    cells: pa.Array, column: Column, decimal: DecimalMark | None, order: DateOrder | None
) -> Parsed:
    """Where the notation was left open, either way reads the cells alike."""
    if column.type == "number":
        words = column.spec().word_codes if column.no_answer or column.no_information else {}
        parsed = parse_numbers(cells, decimal or ".", words)
        if column.percent == "fraction":
            return parsed._replace(values=percents_as_fractions(cells, parsed.values))
        return parsed
    if column.type == "date":
        return parse_dates(cells, order or "day-first")
    return parse_categories(cells) if column.type == "category" else parse_ids(cells)


def _texts(block: pa.Table, positions: Sequence[int]) -> Iterator[tuple[int, pa.Array]]:
    for position in positions:
        if is_text(block[str(position)]):
            yield position, as_text(cells_at(block, position))


def _decimal_shown(evidence: Counter[str]) -> DecimalMark | None:
    """One slip, such as 1,23 among a hundred like 1,234, must not turn thousands into units."""
    mark: DecimalMark = "." if evidence["."] >= evidence[","] else ","
    shown = evidence[mark] > 0 and _SLIPS * evidence[mark] >= evidence[f"1{mark}234"]
    return mark if shown else None
