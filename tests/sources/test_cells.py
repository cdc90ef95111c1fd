import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddsmith.common.cells.dates import parse_dates
from oddsmith.common.cells.numbers import durations_as_months, parse_numbers
from oddsmith.common.cells.text import parse_categories, parse_ids

UNREADABLE = "unreadable"
amounts = st.decimals(-(10**12), 10**12, places=2)
moments = st.datetimes(dt.datetime(1970, 1, 1), dt.datetime(2044, 12, 31))


def outcomes(parsed):
    values = parsed.values.to_pylist()
    flags = [False] * len(values) if parsed.unreadable is None else parsed.unreadable.to_pylist()
    assert all(value is None for value, flag in zip(values, flags, strict=True) if flag)
    return [UNREADABLE if flag else value for value, flag in zip(values, flags, strict=True)]


@given(
    st.lists(amounts, min_size=1, max_size=5),
    st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\xa0")]),
    st.sampled_from(["{}", " {} ", "${}", "{} €", "{}%", "EUR {}", "R$ {}"]),
    st.sampled_from(["-{}", "({})", "{}-", "\N{MINUS SIGN}{}"]),
)
def test_a_number_survives_any_way_of_writing_it(values, marks, unit, negative):
    decimal, thousands = marks

    def written(value):
        digits = f"{abs(value):,}".translate({ord(","): thousands, ord("."): decimal})
        text = unit.format(digits)
        return negative.format(text.strip()) if value < 0 else text

    parsed = parse_numbers(pa.array(map(written, values)), decimal)
    assert outcomes(parsed) == [float(value) for value in values]


@given(st.floats(allow_nan=False))
def test_a_float_reads_back_exactly_whatever_is_beside_it(value):
    for neighbour in ("1", "NA", "word"):
        assert outcomes(parse_numbers(pa.array([repr(value), neighbour]), "."))[0] == value


@given(st.lists(st.text("0123456789.,-+()e$% x", max_size=7), min_size=1, max_size=4))
def test_a_cell_reads_the_same_alone_as_in_a_batch(texts):
    for decimal in ".,":
        alone = [outcomes(parse_numbers(pa.array([text]), decimal))[0] for text in texts]
        assert outcomes(parse_numbers(pa.array([*texts, "word"]), decimal))[:-1] == alone


@pytest.mark.parametrize("text", ["1,23", "12,34,5", "1.2.3", "5k", "--5", "(5", "1 2", "0,123"])
def test_a_malformed_number_is_never_guessed(text):
    assert outcomes(parse_numbers(pa.array(["1", text]), ".")) == [1, UNREADABLE]


def test_blanks_and_declared_words_are_not_stray_words():
    cells = pa.array(["NA", "?", " ", None, "Refused ", "oops", "1,00,000", "true"])
    expected = [None, None, None, None, -5, UNREADABLE, 100_000, UNREADABLE]
    assert outcomes(parse_numbers(cells, ".", {"refused": -5.0})) == expected


def test_narrow_types_give_the_floats_that_their_digits_spell():
    for cells in (pa.array(np.float32([0.7, 12.3])), pa.array([Decimal("0.7"), Decimal("12.3")])):
        assert outcomes(parse_numbers(cells, ".")) == [0.7, 12.3]


@given(moments)
def test_a_day_survives_any_way_of_writing_it(moment):
    day = dt.datetime.combine(moment, dt.time())
    anywhere = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%d%b%Y"]
    orders = {"day-first": ["%d/%m/%Y", "%d.%m.%y"], "month-first": ["%m/%d/%Y", "%m-%d-%y"]}
    for order, spellings in orders.items():
        texts = [day.strftime(spelling) for spelling in (*anywhere, *spellings)]
        texts.append(str((day - dt.datetime(1899, 12, 30)).days))
        assert set(outcomes(parse_dates(pa.array(texts), order))) == {day}


@given(moments)
def test_a_time_of_day_is_kept_as_written(moment):
    moment = moment.replace(microsecond=0)
    spellings = ["%Y-%m-%dT%H:%M:%S+02:00", "%m/%d/%Y %I:%M:%S %p", "%d%b%Y:%H:%M:%S"]
    texts = pa.array(moment.strftime(spelling) for spelling in spellings)
    assert set(outcomes(parse_dates(texts, "month-first"))) == {moment}


def test_a_month_is_its_first_day_and_an_impossible_date_is_unreadable():
    texts = ["Dec-2011", "2011-12", "201112", "12/2011", "2011-02-30", "9999-12-31", "soon", "NA"]
    expected = [dt.datetime(2011, 12, 1)] * 4 + [UNREADABLE] * 3 + [None]
    assert outcomes(parse_dates(pa.array(texts), "day-first")) == expected


def test_a_year_of_two_digits_is_never_far_in_the_future():
    texts = pa.array(["25-03-65", "25-Mar-65", "25-03-30"])
    assert [day.year for day in outcomes(parse_dates(texts, "day-first"))] == [1965, 1965, 2030]


@pytest.mark.parametrize(
    ("written", "cell", "day"),
    [
        ("yymmdd", "930705", "1993-07-05"),
        ("yymmdd", "105", "2000-01-05"),
        ("ddmmyy", "050793", "1993-07-05"),
        ("mmddyy", "70593.0", "1993-07-05"),
        ("sas-days", "15074", "2001-04-09"),
        ("sas-days", "-1", "1959-12-31"),
        ("sas-days", "45322", "2024-01-31"),
        ("excel-days", "15074", "1941-04-08"),
    ],
)
def test_a_date_format_reads_short_numbers_and_leaves_other_dates_alone(written, cell, day):
    parsed = parse_dates(pa.array([cell, "2024-01-31", "20240131"]), "day-first", written)
    assert outcomes(parsed) == [dt.datetime.fromisoformat(day), *[dt.datetime(2024, 1, 31)] * 2]


def test_lengths_of_time_are_months():
    cells = pa.array(["1yrs 11mon", "0yrs 0mon", "2 years, 1 month", "3Y", "5 mo", "7", " ", "yrs"])
    parsed = parse_numbers(durations_as_months(cells), ".")
    assert outcomes(parsed) == [23, 0, 25, 36, 5, 7, None, UNREADABLE]


def test_a_zoned_time_keeps_its_local_day():
    cells = pa.array([dt.datetime(2024, 1, 31, 23, 30)], pa.timestamp("us", "Asia/Tokyo"))
    assert outcomes(parse_dates(cells, "day-first")) == [dt.datetime(2024, 2, 1, 8, 30)]


@given(st.integers(0, 2**53 - 1))
def test_an_id_is_the_same_from_text_integers_and_floats(number):
    for cell in (number, float(number), str(number), f" {number}.0", Decimal(number)):
        assert outcomes(parse_ids(pa.array([cell]))) == [str(number)]


def test_ids_keep_every_digit_or_are_unreadable():
    texts = ["007", "12345678901234567890123", "1.23457E+15", "NA", "12E3"]
    assert outcomes(parse_ids(pa.array(texts))) == [*texts[:2], UNREADABLE, *texts[3:]]
    assert outcomes(parse_ids(pa.array([2.0**53, np.nan]))) == [UNREADABLE, None]


def test_na_is_a_category_and_stray_spaces_are_not():
    cells = pa.array(["NA", "None", " Caf\xe9 ", "Cafe\u0301", "?", " ", None])
    assert outcomes(parse_categories(cells)) == ["NA", "None", "Café", "Café", None, None, None]
    assert outcomes(parse_categories(pa.array([1.0, 2.5, np.nan]))) == ["1", "2.5", None]
