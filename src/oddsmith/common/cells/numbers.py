"""Cells as numbers, with the signs and separators that people type."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common.attributes import DecimalMark, category_key
from oddsmith.common.cells.text import Parsed, as_text, blank_where, by_distinct, is_text, may_hold

BLANK_WORDS = frozenset(
    ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "?", ".", "-", r"\n")
)
"""What stands for a blank among numbers or dates, in lower case."""

_COMMON_BLANKS = pa.array(["", "NA", "N/A", "NULL", "?", "."])
_CURRENCY = (
    r"(?:(?:US|[ACRS]|AU|CA|HK|MX|NT|NZ)?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|MXN|ZAR"
    r"|SEK|NOK|DKK|PLN|CZK|kr\.?|zł|Kč|Rs\.?|元|円)"
)
_PLAIN_POINT = r"^-?(?:\d+\.(?:\d\d?|\d{4,})|0\.\d+)$"
_DURATION = (
    r"(?i)^\s*(?:(?P<years>\d{1,3}) ?(?:y|yrs?|years?)\.?)?[ ,]*(?:and )?"
    r"(?:(?P<months>\d{1,4}) ?(?:m|mos?|mons?|mths?|months?)\.?)?\s*$"
)
_INFINITIES = {s + word: float(s + word) for s in ("", "+", "-") for word in ("inf", "infinity")}
_PADDED = 5
_SIGNS = pa.array(["", "+", "-", "()"])


def parse_numbers(
    cells: pa.Array, decimal: DecimalMark, words: Mapping[str, float] | None = None
) -> Parsed:
    """`words` gives the number for each declared word. 12% is 12, and (5) is -5."""
    kind = cells.type
    if kind == pa.float64():
        return Parsed(cells)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_null(kind):
        return Parsed(cells.cast(pa.float64(), safe=False))
    if kind == pa.float32() and pc.all(pc.equal(pc.floor(cells), cells)).as_py():
        return Parsed(cells.cast(pa.float64()))
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        # By way of its digits, so that 0.7 in single precision does not fall below a cut at 0.7.
        return Parsed(cells.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_dictionary(kind):
        return by_distinct(cells, lambda distinct: parse_numbers(distinct, decimal, words))
    text = as_text(cells)
    if not words and (decimal == "." or not may_hold(text, ".")):
        plain = text if decimal == "." else pc.replace_substring(text, ",", ".")
        # A cast is slow to fail, so a few cells try it first.
        for blanks in (None, _COMMON_BLANKS):
            with suppress(pa.ArrowInvalid):
                plain = plain if blanks is None else blank_where(pc.is_in(plain, blanks), plain)
                plain[:200].cast(pa.float64())
                return Parsed(plain.cast(pa.float64()))
    return by_distinct(text, lambda distinct: _parse_spellings(distinct, decimal, words or {}))


def percents_as_fractions(cells: pa.Array, numbers: pa.Array) -> pa.Array:
    """Divide by 100 where the cell has a percent sign, by moving the point so as to be exact."""
    if not has_percent_sign(cells):
        return numbers
    digits = pc.binary_join_element_wise(numbers.cast(pa.string()), "e-2", "")
    divided = pc.coalesce(spelled_numbers(digits, "."), pc.divide(numbers, 100))
    return pc.if_else(pc.match_substring(as_text(cells), "%"), divided, numbers)


def durations_as_months(cells: pa.Array) -> pa.Array:
    """`1yrs 11mon` becomes `23`. Other cells stay as they are."""

    def convert(distinct: pa.Array) -> Parsed:
        text = as_text(distinct)
        parts = pc.extract_regex(text, _DURATION).flatten()
        years, months = (pc.utf8_lpad(part, 1, "0").cast(pa.int64()) for part in parts)
        total = pc.add(pc.multiply(years, 12), months).cast(pa.string())
        no_digits = pc.equal(pc.binary_join_element_wise(*parts, ""), "")
        return Parsed(pc.coalesce(blank_where(no_digits, total), text))

    return by_distinct(cells, convert).values if is_text(cells) else cells


def has_percent_sign(cells: pa.Array) -> bool:
    return is_text(cells) and may_hold(as_text(cells), "%")


def _parse_spellings(text: pa.Array, decimal: DecimalMark, words: Mapping[str, float]) -> Parsed:
    numbers = spelled_numbers(text, decimal)
    others = pc.is_null(numbers)
    keys = [category_key(word) for word in text.filter(others).to_pylist()]
    known = {**_INFINITIES, **words}
    if set(keys) - BLANK_WORDS <= {"true", "false"} and numbers.null_count == len(numbers):
        known |= {"true": 1.0, "false": 0.0}
    codes = pa.array([known.get(key) for key in keys], pa.float64())
    stray = pa.array([key not in known and key not in BLANK_WORDS for key in keys], pa.bool_())
    return Parsed(
        pc.replace_with_mask(numbers, others, codes), pc.replace_with_mask(others, others, stray)
    )


def spelled_numbers(text: pa.Array, decimal: DecimalMark) -> pa.Array:
    """The number that each string spells, or null."""
    if pc.string_is_ascii(text).false_count:
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\N{MINUS SIGN}", "-")
    between = f"[{',' if decimal == '.' else '.'} '\N{RIGHT SINGLE QUOTATION MARK}]"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal == "." else ""
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{between}\d{{3}})+{lakhs}"
    digits = rf"(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    unit = rf"\s*(?:{_CURRENCY}|%)?\s*"
    parts = pc.extract_regex(
        text,
        rf"^\s*(?P<a>[-+(]?){unit}(?P<b>[-+(]?)(?P<digits>{digits}){unit}(?P<c>[-)]?){unit}$",
    )
    first, second, number, last = parts.flatten()
    sign = pc.binary_join_element_wise(first, second, last, "")
    number = blank_where(pc.invert(pc.is_in(sign, _SIGNS)), number)
    number = pc.replace_substring(pc.replace_substring_regex(number, between, ""), ",", ".")
    size = number.cast(pa.float64())
    return pc.if_else(pc.is_in(sign, _SIGNS[2:]), pc.negate(size), size)


def decimal_evidence(cells: pa.Array) -> Counter[str]:
    """Counts the cells that only "." or only "," can read, and those like "1.234" and "1,234"."""
    found = Counter({"cells": len(cells) - cells.null_count})
    if not may_hold(cells, ".,%"):
        return found
    marked = cells.filter(pc.match_substring_regex(cells, "[.,%]"))
    plain = pc.match_substring_regex(marked, _PLAIN_POINT)
    text = marked.filter(pc.invert(plain))
    found["."] = plain.true_count
    if not len(text):
        return found
    point, comma = spelled_numbers(text, "."), spelled_numbers(text, ",")
    either = text.filter(pc.not_equal(point, comma))
    # Those who count in dollars or pounds write a point, unless their dollars have a prefix.
    dollars = pc.match_substring_regex(either, r"^\W*[$£].*,").true_count
    with_comma = pc.match_substring(either, ",").true_count
    # Decimals are either padded or trimmed, so 1,230 beside a bare 951 has none.
    padded = pc.match_substring_regex(either, r"[.,]\d\d0").true_count
    grouped = (
        padded >= _PADDED
        and pc.match_substring_regex(cells, r"^\D*[1-9]\d{0,2}\D*$").true_count > 0
    )
    return found + Counter(
        {
            "%": pc.match_substring(text, "%").true_count,
            "thousands": int(grouped),
            ".": pc.and_(pc.is_valid(point), pc.is_null(comma)).true_count + dollars,
            ",": pc.and_(pc.is_valid(comma), pc.is_null(point)).true_count,
            "1,234": with_comma - dollars,
            "1.234": len(either) - with_comma,
        }
    )
