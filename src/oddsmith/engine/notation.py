"""Settle what 1,234 and 03/04/2024 mean in a column: by its cells, the file's, or the contract."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from oddsmith.common.attributes import DateOrder, DecimalMark
from oddsmith.common.cells.dates import order_evidence, parse_dates
from oddsmith.common.cells.numbers import (
    decimal_evidence,
    durations_as_months,
    parse_numbers,
    percents_as_fractions,
)
from oddsmith.common.cells.text import Parsed, as_text, is_text, parse_categories, parse_ids
from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source, cells_at
from oddsmith.schemas.contract import Column, ReadingSettings

_FIRST_ROWS = 200
_SLIPS = 20
"""Evidence counts for nothing against this many times as much."""
_FEW_CELLS = 5

Evidence = Counter[str]


@dataclass(frozen=True)
class Notation:
    """By position. A column that is not listed reads alike either way."""

    decimals: Mapping[int, DecimalMark]
    date_orders: Mapping[int, DateOrder]

    @classmethod
    def of(
        cls,
        source: Source,
        stated: ReadingSettings,
        columns: Mapping[int, Column],
        needed: Collection[int] | None = None,
    ) -> Self:
        """All of `columns` count as evidence, and the `needed` ones are settled."""
        wanted = set(columns if needed is None else needed)

        def of_type(kind: str) -> list[int]:
            texts = [at for at in columns if columns[at].type == kind and at not in source.typed]
            return texts if wanted.intersection(texts) else []

        numbers = _gather(source, of_type("number"), _weigh_numbers, _decimal_shown)
        dates = _gather(source, of_type("date"), order_evidence, _order_shown)
        # A column with a mark of its own says nothing of the others.
        usual = [found for at, found in numbers.items() if columns[at].decimal is None]
        marks, all_dates = _FileMarks.of(usual), sum(dates.values(), Evidence())
        decimals = {
            at: _settle_decimal(source, at, found, marks, columns[at], stated)
            for at, found in numbers.items()
            if at in wanted and found.keys() - {"cells", "%"}
        }
        orders = {
            at: _settle_order(source, at, found, all_dates, stated)
            for at, found in dates.items()
            if at in wanted and found
        }
        for at in wanted.intersection(numbers):
            if numbers[at]["%"] and (columns[at].role, columns[at].percent) == ("attribute", None):
                source.notes.append(
                    f"Column {source.names[at]} has percent signs and no percent setting, so 12%"
                    ' was read as 12. If it was trained on 0.12, set its percent = "fraction".'
                )
        # Rows that were not looked at follow the rest of the file.
        if mark := _decimal_shown(marks.pooled):
            decimals = {at: columns[at].decimal or mark for at in numbers} | decimals
        if order := stated.date_order or _order_shown(all_dates):
            orders = dict.fromkeys(dates, order) | orders
        return cls(decimals, orders)

    def parse(self, cells: pa.Array, position: int, column: Column) -> Parsed:
        if column.type == "date":
            order = self.date_orders.get(position, "day-first")
            return parse_dates(cells, order, column.date_format)
        if column.type != "number":
            return parse_categories(cells) if column.type == "category" else parse_ids(cells)
        if column.unit == "months":
            cells = durations_as_months(cells)
        words = column.spec().word_codes if column.has_words else {}
        parsed = parse_numbers(cells, self.decimals.get(position, column.decimal or "."), words)
        if column.percent == "fraction":
            return parsed._replace(values=percents_as_fractions(cells, parsed.values))
        return parsed


def _gather(
    source: Source,
    positions: list[int],
    weigh: Callable[[pa.Array], Evidence],
    shown: Callable[[Evidence], str | None],
) -> dict[int, Evidence]:
    """Each column's evidence, from as much of the file as it takes to show one way."""
    found = {position: Evidence() for position in positions}
    for block in source.read(positions) if positions else ():
        for position in positions:
            if is_text(block[str(position)]):
                found[position] += weigh(as_text(cells_at(block, position)))
        if shown(sum(found.values(), Evidence())):
            break
    return found


def _weigh_numbers(text: pa.Array) -> Evidence:
    first = decimal_evidence(text[:_FIRST_ROWS])
    enough = len(text) <= _FIRST_ROWS or (first["cells"] > 2 * _FEW_CELLS and _own_mark(first))
    return first if enough else decimal_evidence(text)


def _decimal_shown(evidence: Evidence) -> DecimalMark | None:
    """One slip, such as 1,23 among a hundred like 1,234, must not turn thousands into units."""
    mark: DecimalMark = "." if evidence["."] >= evidence[","] else ","
    shown = evidence[mark] > 0 and _SLIPS * evidence[mark] >= evidence[f"1{mark}234"]
    return mark if shown else None


def _own_mark(evidence: Evidence) -> DecimalMark | None:
    """The mark that a column shows in too many cells for a slip."""
    mark, slips = _decimal_shown(evidence), min(_FEW_CELLS, max(1, evidence["cells"] / 2))
    return mark if mark and evidence[mark] > slips else None


@dataclass(frozen=True)
class _FileMarks:
    pooled: Evidence
    mixed: bool
    """Some columns have a decimal point, and others a decimal comma."""

    @classmethod
    def of(cls, columns: list[Evidence]) -> Self:
        return cls(sum(columns, Evidence()), {".", ","} <= set(map(_own_mark, columns)))


def _settle_decimal(
    source: Source,
    position: int,
    own: Evidence,
    file: _FileMarks,
    column: Column,
    stated: ReadingSettings,
) -> DecimalMark:
    name, evidence = source.names[position], own if file.mixed or column.decimal else file.pooled
    if mark := _own_mark(own) or _decimal_shown(evidence):
        return mark
    commas, points = evidence["1,234"] + evidence[","], evidence["1.234"] + evidence["."]
    setting = column.decimal or stated.decimal
    if not (own["1,234"] or own["1.234"]):
        return _decimal_shown(own) or setting or "."
    if evidence["thousands"] and not points:
        return "."
    if evidence["thousands"] and not commas and source.separator != ",":
        return ","
    if not (commas or file.mixed) and source.separator != ";" and setting != ",":
        return "."
    if setting:
        _note(source, name, f'decimal = "{setting}"')
        return setting
    raise InputError(
        f"{source.path}, column {name}: nothing shows whether a number written like"
        f" {'1,234' if own['1,234'] else '1.234'} has decimals or thousands. Name the"
        ' decimal mark: --decimal for `init`, or decimal = "." or "," under [data].'
    )


def _order_shown(evidence: Evidence) -> DateOrder | None:
    if evidence["day-first"] > _SLIPS * evidence["month-first"]:
        return "day-first"
    return "month-first" if evidence["month-first"] > _SLIPS * evidence["day-first"] else None


def _settle_order(
    source: Source, position: int, own: Evidence, file: Evidence, stated: ReadingSettings
) -> DateOrder:
    name, shown = source.names[position], _order_shown(own) or _order_shown(file)
    if shown and stated.date_order not in (None, shown):
        raise InputError(
            f"{source.path}, column {name}: the file has dates that can only be {shown}, but"
            f' date_order = "{stated.date_order}". Write the dates like 2024-01-31, or correct'
            " date_order under [data] (--date-order for `init`)."
        )
    if shown:
        return shown
    if stated.date_order:
        _note(source, name, f'date_order = "{stated.date_order}"')
        return stated.date_order
    if not (own["either"] or own["month-first"]):
        return "day-first"  # As dates with dots are written everywhere.
    raise InputError(
        f"{source.path}, column {name}: its dates do not settle whether the day or the"
        " month comes first, as in 03/04/2024. Name the order: --date-order for `init`, or"
        ' date_order = "day-first" or "month-first" under [data].'
    )


def _note(source: Source, column: str, setting: str) -> None:
    source.notes.append(f"Column {column} could be read two ways; {setting} decided.")
