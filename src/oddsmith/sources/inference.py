"""Propose a contract for a file of past loans."""

import datetime as dt
import difflib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from oddsmith.common.attributes import category_key, name_key
from oddsmith.common.cells.numbers import has_percent_sign
from oddsmith.common.cells.text import tidy
from oddsmith.common.errors import InputError
from oddsmith.engine.cells import Source, cells_at
from oddsmith.engine.notation import Notation
from oddsmith.engine.outcomes import BOOKED_COLUMN, KNOWN_ON_COLUMN
from oddsmith.schemas.contract import (
    RESERVED_NAMES,
    Column,
    ColumnType,
    Contract,
    DataSettings,
    ReadingSettings,
    Role,
)
from oddsmith.schemas.rows import ROW
from oddsmith.sources import names
from oddsmith.sources.column_types import Guess, date_format_of, guess_type
from oddsmith.sources.formats import open_as_asked
from oddsmith.sources.layout import UNNAMED
from oddsmith.sources.special_codes import find_special_codes
from oddsmith.sources.survey import Sample, survey
from oddsmith.sources.target import TargetValues, settle_target

_TYPE_OF_ROLE: dict[Role, ColumnType] = {
    "id": "text",
    "date": "date",
    "target": "category",
    "weight": "number",
}
_HOW_TO_WRITE = {
    "id": "as text, with all their digits",
    "date": "like 2024-01-31",
    "weight": "as positive numbers",
}
_DECLARED_WORDS = {
    "no_answer": ("refused", "declined", "no answer", "not stated", "not provided", "undisclosed"),
    "no_information": ("unknown", "missing", "not available", "no information", "no data"),
}
_FEW_CODES = 20
_SLIPS = 5
_SLIP_SHARE = 0.02
_COMMON_WORD_SHARE = 0.005
_MALFORMED_NUMBER = re.compile(r"[-\s]*[\d.,\s]+")
_ROWS_TO_RULE_OUT_NEGATIVES = 200

Way = TypeVar("Way")


@dataclass
class Proposal:
    contract: Contract
    rows: int
    target: TargetValues
    sample: Source
    """The rows that were looked at, in one block."""
    sample_is_whole: bool
    set_aside: int
    """The file's rows that have the wrong number of cells, or a key that may not recur."""
    remarks: dict[str, str] = field(default_factory=dict)
    """Why a column has its role, where that is not plain."""
    notes: list[str] = field(default_factory=list)


def propose_contract(
    path: Path,
    given: Mapping[Role, str],
    *,
    bad: Sequence[str],
    good: Sequence[str] = (),
    not_booked: Sequence[str] = (),
    reading: ReadingSettings,
) -> Proposal:
    """`given` names the target column, and any id, date and weight columns."""
    source = open_as_asked(path, reading, list(given.values()))
    at = {role: _position(source, role, name) for role, name in given.items()}
    if len(set(at.values())) < len(at):
        raise InputError("--target, --id, --date and --weight must each name a different column.")
    key = [at[role] for role in ("id", "date") if role in at and "id" in at]
    found = survey(source, at["target"], key)
    sample = found.sample
    place = f"{path}, column {source.names[at['target']]},"
    target = settle_target(place, found.labels, bad, good, not_booked)

    roles = {position: role for role, position in at.items()}
    cells = dict(zip(source.names, sample.columns(), strict=True))
    block = pa.table({str(position): column for position, column in enumerate(cells.values())})
    block = block.append_column(ROW, [np.arange(1, len(block) + 1)])
    drawn = replace(source, read=lambda _: iter([block]))
    fields: dict[str, dict[str, Any]] = {}
    words: dict[str, Counter[str]] = {}
    remarks: dict[str, str] = {}
    for position, name in enumerate(source.names):
        if role := roles.get(position):
            fields[name] = {"role": role, "type": _TYPE_OF_ROLE[role]}
            if role == "date":
                fields[name]["date_format"] = date_format_of(cells[name])
        elif guess := guess_type(name, cells[name]):
            fields[name], remarks[name] = _decide(name, guess, cells[name])
            words[name] = guess.words
    if not any(column["role"] == "attribute" for column in fields.values()):
        raise InputError(f"{path} has no column that can be an attribute. Add some.")

    used = {
        position: Column(**fields[name])
        for position, name in enumerate(source.names)
        if name in fields and fields[name]["role"] not in ("ignored", "target")
    }
    notation = Notation.of(drawn, reading, used)
    decimal = reading.decimal or _commonest(notation.decimals)
    for position, mark in notation.decimals.items():
        if mark != decimal and len(set(notation.decimals.values())) > 1:
            fields[source.names[position]]["decimal"] = mark
    notes = []
    for position in sorted(used.keys() & at.values()):
        notes += _check_given(source, position, used[position], block, notation)
    notes += _describe_numbers(source, sample, fields, words, cells, notation)
    keys_recur = found.repeats > max(_SLIPS, _SLIP_SHARE * sample.rows)
    if found.repeats:
        key_names = " and ".join(source.names[position] for position in key)
        fate = (
            "So keys_recur is set, and all are kept." if keys_recur else "They will be quarantined."
        )
        notes.append(
            f"Duplicate keys: {found.repeats:,} row(s) repeat an earlier {key_names}. {fate}"
        )
    data = DataSettings(
        file=str(path),
        bad=target.bad,
        good=target.good,
        not_booked=tuple(not_booked),
        extract_date=dt.date.today() if "date" in at else None,
        keys_recur=keys_recur,
        sheet=source.sheet,
        encoding=reading.encoding,
        decimal=decimal,
        date_order=reading.date_order or _commonest(notation.date_orders),
    )
    contract = Contract(data=data, columns={name: Column(**kept) for name, kept in fields.items()})
    remarks = {name: remark for name, remark in remarks.items() if remark}
    set_aside = sample.ragged + (0 if keys_recur else found.repeats)
    return Proposal(
        contract,
        sample.rows,
        target,
        drawn,
        sample.is_whole,
        set_aside,
        remarks,
        source.notes + notes,
    )


def _position(source: Source, role: Role, name: str) -> int:
    if (position := source.find(name)) is not None:
        if source.names[position] in RESERVED_NAMES:
            raise InputError(f"{source.path}: the name {name} is reserved. Rename that column.")
        return position
    spellings = {name_key(each): each for each in source.names}
    if not source.has_header:
        hint = f"It has no header, so its columns are x1 to {source.names[-1]}."
    elif close := difflib.get_close_matches(name_key(name), spellings, n=1):
        hint = f"Did you mean {spellings[close[0]]}?"
    else:
        hint = f"Its columns are {', '.join(source.names[:30])}{', ...' * (len(spellings) > 30)}."
    raise InputError(f"{source.path} has no column named {name} (--{role}). {hint}")


def _decide(name: str, guess: Guess, cells: pa.Array) -> tuple[dict[str, Any], str]:
    """A column's role and type, and the reason if it is not to be an attribute."""
    if name_key(name) in (BOOKED_COLUMN, KNOWN_ON_COLUMN):
        reason = "read for the maturity of outcomes"
    elif name in RESERVED_NAMES or UNNAMED.fullmatch(name):
        reason = guess.unusable or "needs a name of its own"
    elif names.is_protected(name) and guess.unusable in (None, "constant"):
        coded = guess.type == "category" or len(tidy(cells).unique()) <= _FEW_CODES
        fields = {"role": "protected", "type": "category" if coded else "number"}
        return fields, "kept for reports, out of the model"
    elif guess.unusable:
        reason = guess.unusable
    elif names.is_weight(name) and guess.type == "number":
        reason = "named like a sample weight; if it is one, use --weight"
    else:
        percent = "points" if guess.type == "number" and has_percent_sign(cells) else None
        return {"role": "attribute", "type": guess.type, "unit": guess.unit, "percent": percent}, ""
    return {"role": "ignored", "type": guess.type}, reason


def _commonest(ways: Mapping[int, Way]) -> Way | None:
    return next((way for way, _ in Counter(ways.values()).most_common(1)), None)


def _check_given(
    source: Source, position: int, column: Column, block: pa.Table, notation: Notation
) -> list[str]:
    """Refuses a column that cannot play its role, and says how numbers were read as dates."""
    name, role = source.names[position], column.role
    values = notation.parse(cells_at(block, position), position, column).values
    if 2 * values.null_count > len(values):
        raise InputError(
            f"{source.path}, column {name} (--{role}): most cells are blank or"
            f" cannot be read. Name another column, or write the {role}s {_HOW_TO_WRITE[role]}."
        )
    if column.date_format is None:
        return []
    first, last = (end.as_py().year for end in pc.min_max(values).values())
    return [
        f'{name} is read with date_format = "{column.date_format}", and so runs from {first} to'
        f" {last}. Change that setting if the years are wrong."
    ]


def _describe_numbers(
    source: Source,
    sample: Sample,
    fields: Mapping[str, dict[str, Any]],
    words: Mapping[str, Counter[str]],
    cells: Mapping[str, pa.Array],
    notation: Notation,
) -> list[str]:
    """Give numeric attributes their special codes, words and floor of zero."""
    columns: dict[str, NDArray[np.float64]] = {
        name: notation.parse(cells[name], position, Column(**column)).values.to_numpy(False)
        for position, name in enumerate(source.names)
        if (column := fields.get(name))
        and (column["role"], column["type"]) == ("attribute", "number")
    }
    notes = []
    for name, codes in find_special_codes(columns).items():
        values = columns[name]
        ordinary = values[np.isfinite(values) & ~np.isin(values, codes)]
        unseen_negatives = source.find(name) in sample.signed and not sample.is_whole
        if (
            len(ordinary) >= _ROWS_TO_RULE_OUT_NEGATIVES
            and ordinary.min() >= 0
            and not (unseen_negatives or names.may_be_negative(name))
        ):
            fields[name]["min"] = 0
        fields[name]["special_codes"] = codes
        if stray := _declare_words(fields[name], words[name], len(values)):
            notes.append(
                f"{name} is numeric, and {stray:,} of {len(values):,} rows looked at hold text."
                " They will be quarantined, unless the words are listed in its special_codes,"
                " no_answer or no_information."
            )
    return notes


def _declare_words(column: dict[str, Any], words: Counter[str], rows: int) -> int:
    """Declare each common word, as a missing answer or else as a code; count the others' rows."""
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for word, count in sorted(words.items(), key=lambda item: (-item[1], item[0])):
        counts[category_key(word)] += count
        spelling.setdefault(category_key(word), word)
    for key, count in counts.most_common(_FEW_CODES):
        if count > max(2, _COMMON_WORD_SHARE * rows) and not _MALFORMED_NUMBER.fullmatch(key):
            meaning = next((m for m, usual in _DECLARED_WORDS.items() if key in usual), None)
            column.setdefault(meaning or "special_codes", []).append(
                key if meaning else spelling[key]
            )
            del counts[key]
    return counts.total()
