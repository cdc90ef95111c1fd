"""Cells as dates. A time zone is dropped, so that a date stays the day that was written."""

import datetime as dt
import re
from collections import Counter
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common.attributes import DateFormat, DateOrder
from oddsmith.common.cells.numbers import BLANK_WORDS
from oddsmith.common.cells.text import Parsed, as_text, blank_where, by_distinct

_DATE = pa.timestamp("ms")
_YEARS = range(1900, 2200)
_EXCEL_EPOCH = dt.datetime(1899, 12, 30)
_EXCEL_DAYS = range(25_569, 73_051)
"""1970 to 2099. What a smaller count means takes a `DateFormat`."""
_DAY_COUNTS = {
    "excel-days": (_EXCEL_EPOCH, range(61, _EXCEL_DAYS.stop)),
    "sas-days": (dt.datetime(1960, 1, 1), range(-21_914, 36_526)),  # Up to Excel's year 2000.
}
_YEARS_AHEAD = 20
"""A year of two digits is at most this far in the future."""
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for length in (3, 4, 9)
}
_DAY_AND_TIME = (
    r"(?i)^\s*(?P<day>.*?)(?:(?:T|:|,?\s+)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d{1,3})\d*)?)?\s*(?P<half>[ap]m)?"
    r"\s*(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?\s*$"
)
_NEEDS_ORDER = re.compile(r"(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d\d|\d{4})")
_SPELLINGS = [
    re.compile(pattern.replace("~", "[-/., ]*"))
    for pattern in (
        r"(?P<y>\d{4})[-/.年 ](?P<m>\d\d?)(?:[-/.月 ](?P<d>\d\d?)日?|月)?",
        r"(?P<y>\d{4})(?:(?P<m>\d\d)(?P<d>\d\d)?)?(?:\.0+)?",
        r"(?P<m>\d\d?)[-/.](?P<y>\d{4})",
        r"(?:(?P<d>\d\d?)(?:st|nd|rd|th)?~)?(?P<m>[a-z]{3,9})~(?P<y>\d{4}|\d\d)",
        r"(?P<m>[a-z]{3,9})~(?P<d>\d\d?)(?:st|nd|rd|th)?[-/., ]+(?P<y>\d{4}|\d\d)",
        r"(?P<y>\d{4})~(?P<m>[a-z]{3,9})(?:~(?P<d>\d\d?))?",
        r"(?P<y>\d{4})~q(?P<q>[1-4])",
        r"q(?P<q>[1-4])~(?P<y>\d{4})",
    )
]


def parse_dates(cells: pa.Array, order: DateOrder, written: DateFormat | None = None) -> Parsed:
    """`written` says what a whole number of up to six digits means."""
    kind = cells.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        local = pc.local_timestamp(cells) if getattr(kind, "tz", None) else cells
        return _plausible(local.cast(_DATE, safe=False))
    text = as_text(cells)
    with suppress(pa.ArrowInvalid):
        text[:200].cast(_DATE)  # A cast is slow to fail, so a few cells try it first.
        return _plausible(text.cast(_DATE))
    return by_distinct(text, lambda distinct: _parse_spellings(distinct, order, written))


def order_evidence(text: pa.Array) -> Counter[str]:
    """Counts the days that only one order can read, and those that the two read differently."""
    evidence: Counter[str] = Counter()
    text = pc.unique(text)
    text = text.filter(pc.match_substring_regex(text, r"^\s*\d\d?[-/. ]"))
    days = pc.extract_regex(text, _DAY_AND_TIME).flatten()[0]
    for day in pc.unique(days).drop_null().to_pylist():
        if match := _NEEDS_ORDER.fullmatch(day):
            day_first, month_first = _parse_day(day, "day-first"), _parse_day(day, "month-first")
            if day_first and month_first:
                evidence["dotted" if match[2] == "." else "either"] += day_first != month_first
            elif day_first or month_first:
                evidence["day-first" if day_first else "month-first"] += 1
    return evidence


def _plausible(dates: pa.Array) -> Parsed:
    """Systems write 0001-01-01 or 9999-12-31 where they have no date."""
    first, end = dt.datetime(_YEARS.start, 1, 1), dt.datetime(_YEARS.stop, 1, 1)
    outside = pc.or_(pc.less(dates, first), pc.greater_equal(dates, end)).fill_null(False)
    return Parsed(blank_where(outside, dates), outside)


def _parse_spellings(text: pa.Array, order: DateOrder, written: DateFormat | None) -> Parsed:
    day, *clock, fraction, half = pc.extract_regex(text, _DAY_AND_TIME).flatten()

    def parse_days(days: pa.Array) -> Parsed:
        read = [_parse_day(each, order, written) for each in days.to_pylist()]
        return Parsed(pa.array(read, _DATE))

    hour, minute, second = (pc.utf8_lpad(part, 1, "0").cast(pa.int64()) for part in clock)
    half = pc.utf8_lower(half)
    hour = pc.if_else(pc.and_(pc.not_equal(half, ""), pc.equal(hour, 12)), 0, hour)
    hour = pc.if_else(pc.and_(pc.equal(half, "pm"), pc.less(hour, 12)), pc.add(hour, 12), hour)
    time = hour
    for size, part in ((60, minute), (60, second), (1000, pc.utf8_rpad(fraction, 3, "0"))):
        time = pc.add(pc.multiply(time, size), part.cast(pa.int64()))
    dates = pc.add(by_distinct(day, parse_days).values, time.cast(pa.duration("ms")))
    words = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    blank = pc.is_in(words, pa.array([*BLANK_WORDS, "nat"]))
    return Parsed(dates, pc.and_not(pc.is_null(dates), blank))


def _parse_day(
    text: str, order: DateOrder, written: DateFormat | None = None
) -> dt.datetime | None:
    """A month, a quarter or a year alone stands for its first day."""
    if written and (whole := re.fullmatch(r"(-?\d{1,6})(?:[.,]0+)?", text)):
        if written not in _DAY_COUNTS:
            digits = whole[1].zfill(6)
            return _build(*(digits[written.index(part) :][:2] for part in "ymd"))
        epoch, counts = _DAY_COUNTS[written]
        if int(whole[1]) in counts:
            return epoch + dt.timedelta(int(whole[1]))
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        days = float(text.replace(",", "."))
        since = dt.timedelta(seconds=round(days * 86_400))
        return _EXCEL_EPOCH + since if int(days) in _EXCEL_DAYS else None
    if match := _NEEDS_ORDER.fullmatch(text):
        day, month = (match[1], match[3]) if order == "day-first" else (match[3], match[1])
        return _build(match[4], month, day)
    for spelling in _SPELLINGS:
        if match := spelling.fullmatch(text.lower()):
            parts = match.groupdict()
            month = str(3 * int(parts["q"]) - 2) if "q" in parts else parts["m"]
            return _build(parts["y"], month or "1", parts.get("d") or "1")
    return None


def _build(year: str, month: str, day: str) -> dt.datetime | None:
    latest = dt.date.today().year + _YEARS_AHEAD
    full_year = int(year) if len(year) == 4 else latest - (latest - int(year)) % 100
    try:
        date = dt.datetime(full_year, _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
    return date if date.year in _YEARS else None
