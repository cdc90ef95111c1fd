"""Cells as text: categories, ids, and what the other parsers start from."""

import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

CATEGORY = pa.dictionary(pa.int32(), pa.string())

# "NA" and "None" are not here: they can be categories.
BLANK_TEXTS = ("", "?", "NULL", "#N/A", "NaN", "nan", r"\N")
PADDING = " \t\r\n\0\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\ufeff"


class Parsed(NamedTuple):
    values: pa.Array
    unreadable: pa.Array | None = None
    """True where a cell held something that is not of the type; its value is null."""


def is_text(cells: pa.Array) -> bool:
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def may_hold(text: pa.Array, characters: str) -> bool:
    """A quick look at the bytes behind a string array, which can include those of its nulls."""
    held = bytes(_bytes_of(text))
    return any(character.encode() in held for character in characters)


def may_hold_letters(text: pa.Array) -> bool:
    return bool(np.frombuffer(_bytes_of(text), np.uint8).max(initial=0) >= ord("A"))


def _bytes_of(text: pa.Array) -> memoryview:
    _, offsets, data = text.buffers()
    if not (data and len(text)):
        return memoryview(b"")
    ends = memoryview(offsets).cast("i")
    return memoryview(data)[ends[text.offset] : ends[text.offset + len(text)]]


def blank_where(mask: pa.Array, values: pa.Array) -> pa.Array:
    return pc.if_else(mask, pa.scalar(None, values.type), values) if mask.true_count else values


def by_distinct(cells: pa.Array, parse: Callable[[pa.Array], Parsed]) -> Parsed:
    """Parse each distinct value once."""
    encoded = cells if pa.types.is_dictionary(cells.type) else pc.dictionary_encode(cells)
    values, unreadable = parse(encoded.dictionary)
    if unreadable is None or not unreadable.true_count:
        return Parsed(values.take(encoded.indices))
    return Parsed(values.take(encoded.indices), unreadable.take(encoded.indices).fill_null(False))


def as_text(cells: pa.Array) -> pa.Array:
    """Any column as strings, with 7.0 as 7 and a date without its midnight."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return as_text(cells.dictionary).take(cells.indices)
    if pa.types.is_floating(kind):
        wide = cells.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(wide), wide), pc.less(pc.abs(wide), _exact_below(kind)))
        digits = blank_where(pc.invert(whole), wide).cast(pa.int64()).cast(pa.string())
        if digits.null_count == cells.null_count:
            return digits
        return blank_where(pc.is_nan(wide), pc.coalesce(digits, cells.cast(pa.string())))
    if pa.types.is_decimal(kind):
        # Arrow prints a zero with many decimals as 0E-10, and pads other numbers with zeros.
        digits = pc.replace_substring_regex(cells.cast(pa.string()), r"^-?0E[-+]\d+$", "0")
        return pc.replace_substring_regex(digits, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
    if pa.types.is_timestamp(kind):
        return pc.replace_substring_regex(cells.cast(pa.string()), r" 00:00:00(\.0+)?$", "")
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # Raw bytes, lists and the like.
        values = cells.to_pylist()
        texts = [v.hex() if isinstance(v, bytes) else v and str(v) for v in values]
        return pa.array([text or None for text in texts], pa.string())


def _exact_below(kind: pa.DataType) -> float:
    """From here on, a float cannot hold every whole number."""
    return float(2 ** (np.finfo(kind.to_pandas_dtype()).nmant + 1))


def tidy(cells: pa.Array) -> pa.Array:
    """Text without stray spaces, with one spelling of each accent, and null for a blank."""
    text = pc.utf8_trim(as_text(cells), PADDING)
    if pc.string_is_ascii(text).false_count:
        text = by_distinct(text, _composed).values
    return blank_where(pc.is_in(text, pa.array(BLANK_TEXTS)), text)


def tidy_value(value: object) -> str:
    """`tidy` for one value, with the empty text for a blank."""
    text = unicodedata.normalize(
        "NFC", str(value).strip(PADDING).replace("\N{NO-BREAK SPACE}", " ")
    )
    return "" if text in BLANK_TEXTS else text


def _composed(text: pa.Array) -> Parsed:
    return Parsed(pa.array([v and tidy_value(v) for v in text.to_pylist()], pa.string()))


def parse_categories(cells: pa.Array) -> Parsed:
    if not is_text(cells):
        cells = as_text(cells)
    labels = by_distinct(cells, lambda distinct: Parsed(pc.dictionary_encode(tidy(distinct))))
    return Parsed(labels.values.cast(CATEGORY))


def parse_ids(cells: pa.Array) -> Parsed:
    """An id that a spreadsheet or a float has rounded is unreadable, as it names someone else."""
    if pa.types.is_integer(cells.type):
        return Parsed(cells.cast(pa.string()))
    ids = tidy(cells)
    if pa.types.is_floating(cells.type):
        rounded = pc.greater_equal(pc.abs(cells.cast(pa.float64())), _exact_below(cells.type))
    elif may_hold(ids, ".+"):
        ids = pc.replace_substring_regex(ids, r"^(\d+)\.0+$", r"\1")
        rounded = pc.match_substring_regex(ids, r"^\d([.,]\d+)?[eE]\+\d+$")
    else:
        return Parsed(ids)
    rounded = rounded.fill_null(False)
    return Parsed(blank_where(rounded, ids), rounded)


def as_cells(values: Any) -> pa.Array:
    """A Series or a list as Arrow would store it. Values of several types become their text."""
    try:
        cells = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        texts = [as_text(_one_cell(value))[0] for value in values]
        return pa.array([text.as_py() for text in texts], pa.string())
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _one_cell(value: object) -> pa.Array:
    try:
        return pa.array([value], from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return pa.array([str(value)])
