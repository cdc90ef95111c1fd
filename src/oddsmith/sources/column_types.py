"""Tell a column's type from a sample of its cells."""

import datetime as dt
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import DateFormat
from oddsmith.common.cells.dates import parse_dates
from oddsmith.common.cells.numbers import durations_as_months, parse_numbers
from oddsmith.common.cells.text import tidy
from oddsmith.schemas.contract import ColumnType
from oddsmith.sources import names
from oddsmith.sources.layout import UNNAMED

_ENOUGH_ROWS = 20
"""In fewer rows, values can all differ by chance."""
_FEW_VALUES = 20
_TOO_MANY = 100_000
"""A sample with this many categories comes from a file near the limit."""
_PROBE = 300
_DIGIT_ORDERS: tuple[DateFormat, ...] = ("yymmdd", "ddmmyy", "mmddyy")
_SAS_EPOCH = dt.date(1960, 1, 1)
_YEARS_AND_MONTHS = r"(?i)\d ?y\D+\d+ ?m"
_OPEN_ENDED = r"^(?:[<>]=? ?\d+|\d+ ?\+|\d+ ?- ?\d+)$"


@dataclass(frozen=True)
class Guess:
    type: ColumnType
    unusable: str | None = None
    """Why the column cannot be an attribute."""
    words: Counter[str] = field(default_factory=Counter)
    """What a numeric column holds besides numbers and blanks."""
    unit: Literal["months"] | None = None
    date_format: DateFormat | None = None


def guess_type(name: str, cells: pa.Array) -> Guess | None:
    """None for a column with neither a name nor a value, as a trailing separator leaves."""
    guess = _guess(name, cells)
    return None if guess.unusable == "empty" and UNNAMED.fullmatch(name) else guess


def _guess(name: str, cells: pa.Array) -> Guess:
    stored = cells.type
    if pa.types.is_timestamp(stored) or pa.types.is_date(stored):
        return Guess("date", "a date")
    if pa.types.is_nested(stored) or pa.types.is_temporal(stored):
        return Guess("text", "neither numbers nor categories")
    if pa.types.is_floating(stored) or pa.types.is_integer(stored):
        return _guess_from_numbers(name, cells, parse_numbers(cells, ".").values, Counter())
    text = tidy(cells).drop_null()
    if not len(text):
        return Guess("number", "empty")
    probe = text.take(np.linspace(0, len(text) - 1, min(len(text), _PROBE)).astype(int))
    if pc.match_substring_regex(probe, _YEARS_AND_MONTHS).true_count:
        numbers, words = _numbers_and_words(durations_as_months(text))
        if 2 * words.total() < len(text):
            return replace(_guess_from_numbers(name, cells, numbers, words), unit="months")
    if _mostly_numbers(probe):
        numbers, words = _numbers_and_words(text)
        if not _words_are_categories(numbers, words):
            return _guess_from_numbers(name, cells, numbers, words)
    elif _mostly_dates(probe):
        return Guess("date", "a date")
    return _guess_from_text(name, cells, text)


def _numbers_and_words(text: pa.Array) -> tuple[pa.Array, Counter[str]]:
    """Under whichever decimal mark reads more; the file's own is settled later."""
    numbers, stray = parse_numbers(text, ".")
    if stray is None:
        return numbers, Counter()
    with_comma = parse_numbers(text, ",")
    if with_comma.values.null_count < numbers.null_count:
        numbers, stray = with_comma
    return numbers, Counter([] if stray is None else text.filter(stray).to_pylist())


def _mostly_numbers(probe: pa.Array) -> bool:
    if not pc.match_substring_regex(probe, r"\p{Nd}").true_count:
        return False
    numbers, words = _numbers_and_words(probe)
    amounts = len(pc.unique(numbers)) > _FEW_VALUES and len(words) <= _FEW_VALUES / 2
    return bool(amounts or len(numbers) - numbers.null_count >= max(1, words.total()))


def _mostly_dates(probe: pa.Array) -> bool:
    if not pc.match_substring_regex(probe, r"\d\d").true_count:
        return False
    by_day, by_month = parse_dates(probe, "day-first"), parse_dates(probe, "month-first")
    read = pc.or_(pc.is_valid(by_day.values), pc.is_valid(by_month.values)).true_count
    unread = by_day.unreadable.true_count if by_day.unreadable is not None else 0
    return bool(read and read >= 0.8 * min(len(probe), read + unread))


def _words_are_categories(numbers: pa.Array, words: Counter[str]) -> bool:
    """True of 0, 1, 2, 3+ and of codes with letters; never true of a stray word."""
    if not words:
        return False
    share = words.total() / len(numbers)
    if len(pc.unique(numbers)) > _FEW_VALUES:
        return len(words) > _FEW_VALUES and share > 0.2
    if len(pc.unique(numbers.drop_null())) > max(_FEW_VALUES / 2, 2 * len(words)):
        return False
    banded = pc.match_substring_regex(pa.array(list(words)), _OPEN_ENDED).false_count == 0
    return words.total() > 5 and (banded or share > 0.05)


def _guess_from_numbers(
    name: str, cells: pa.Array, numbers: pa.Array, words: Counter[str]
) -> Guess:
    values = numbers.to_numpy(zero_copy_only=False)
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    if not len(distinct):
        return Guess("number", "empty")
    whole = bool((distinct == np.floor(distinct)).all())
    if whole and len(distinct) > 1 and (dates := _guess_dates(distinct, names.may_be_date(name))):
        return dates
    if whole and names.is_identifier(name) and len(distinct) > min(_FEW_VALUES, len(values) / 2):
        return Guess("text", "an id")
    if whole and (counted := _counts_rows(name, values, distinct)):
        return Guess("number" if counted == "a row number" else "text", counted)
    if whole and names.is_code(name):
        return _guess_from_text(name, cells, tidy(cells).drop_null())
    constant = len(distinct) == 1 and len(values) == len(cells) and not words
    return Guess("number", "constant" if constant else None, words)


def date_format_of(cells: pa.Array) -> DateFormat | None:
    """For a column that is known to hold dates."""
    if pa.types.is_temporal(cells.type):
        return None
    numbers = parse_numbers(pc.unique(tidy(cells)), ".").values.drop_null().to_numpy()
    guess = _guess_dates(np.unique(numbers), named=True) if len(numbers) else None
    return guess.date_format if guess else None


def _guess_dates(distinct: Floats, named: bool) -> Guess | None:
    """20240131 and 930705 speak for themselves; 202401 and counts of days need a name's support."""
    probe = pa.array(np.append(distinct[:: len(distinct) // _PROBE + 1], distinct[-1]))
    middle, formats = np.median(distinct), list[DateFormat | None]()
    if distinct[0] >= (100_000 if named else 19_000_000) and (named or len(distinct) > 5):
        formats.append(None)
    if middle >= 10_000 and distinct[-1] < 1e6 and (named or len(distinct) > _FEW_VALUES):
        # A few counts of days can spell dates by chance.
        formats += _DIGIT_ORDERS if len(distinct) > 5 or middle >= 100_000 else ()
    if named and middle >= 3_650 and distinct[-1] < 100_000:
        # Each of Excel's days since 1970 would be in the future as SAS counts.
        past_in_sas = distinct[-1] <= (dt.date.today() - _SAS_EPOCH).days + 365
        formats += ["sas-days"] if past_in_sas else [None, "excel-days"]
    for written in formats:
        if not parse_dates(probe, "day-first", written).values.null_count:
            return Guess("date", "a date", date_format=written)
    return None


def _counts_rows(name: str, values: Floats, distinct: Floats) -> str | None:
    """Whole numbers that label rows. Amounts, even sorted ones, repeat or leave wide gaps."""
    rows, span = len(values), distinct[-1] - distinct[0] + 1
    if rows < _ENOUGH_ROWS:
        return None
    if len(distinct) > 0.5 * rows and names.may_be_identifier(name):
        return "an id"
    if names.is_amount(name):
        return None
    long_and_even = distinct[0] >= 1e8 and distinct[-1] < 10 * distinct[0]
    if distinct[0] >= 1e14 or (long_and_even and len(distinct) > 0.95 * rows):
        return "an id"
    # Such an id may recur. Large amounts differ in length, or are round.
    digits = np.floor(np.log10(np.abs(distinct) + 1))
    alike = np.mean((digits == digits[-1]) & (distinct % 100 > 0))
    if len(distinct) > 5 and digits[-1] >= 9 and alike > 0.8:
        return "an id"
    # Amounts drawn from this span would tie at least this often.
    ties_by_chance = rows - span * -np.expm1(-rows / span)
    if (
        (np.diff(values) > 0).all()
        or span == rows == len(distinct)
        or ties_by_chance > 10 * (rows - len(distinct) + 2)
    ):
        return "a row number" if distinct[0] <= 1_000 and span <= 2 * rows else "an id"
    return None


def _guess_from_text(name: str, cells: pa.Array, text: pa.Array) -> Guess:
    distinct = pc.unique(pc.utf8_lower(text))
    count, share = len(distinct), len(distinct) / len(text)
    if names.is_identifier(name) and (count > _FEW_VALUES or share > 0.5):
        return Guess("text", "an id")
    if len(text) >= _ENOUGH_ROWS and count > _FEW_VALUES / 2:
        spaces = pc.mean(pc.count_substring(distinct, " ")).as_py()
        prose = spaces >= 4 and (share > 0.3 or count > 500)
        if prose or (share > 0.3 and count > 50 and names.may_be_free_text(name)):
            return Guess("text", "free text")
        if share > 0.9 or (share > 0.5 and names.may_be_identifier(name)):
            return Guess("text", "free text" if spaces >= 0.5 else "an id")
    if count > _TOO_MANY:
        return Guess("text", "too many categories")
    return Guess("category", "constant" if count == 1 and len(text) == len(cells) else None)
