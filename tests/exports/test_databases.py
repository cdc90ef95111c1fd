"""Each tested dialect in its own database."""

import re
from itertools import product

import numpy as np
import pyarrow as pa
import pytest
from exports.cards import (
    assert_same,
    edge_cases,
    engine_of,
    expected,
    with_column,
)
from exports.databases import DATABASES, runner

from oddsmith.exports.card import PLAIN_NUMBER
from oddsmith.exports.sql import as_sql, result_columns
from oddsmith.exports.sql_check import self_check_as_sql

pytestmark = pytest.mark.parametrize("dialect", DATABASES)


@pytest.fixture
def run(request, dialect):
    return runner(request, dialect)


@pytest.fixture
def score(run, dialect):
    return lambda exported, table: run(as_sql(exported, dialect=dialect), table).sort_values(
        "loan id"
    )


@pytest.mark.parametrize("model", ["card", "swapped_card", "booster"])
def test_edge_values_are_decided_as_the_engine_decides_them(request, score, model):
    exported = request.getfixturevalue(model)
    table = edge_cases(exported)
    wanted = expected(exported, table)
    assert_same(score(exported, table), wanted, result_columns(exported)[2:])
    assert set(wanted["decision"]) == {"approve", "refer", "decline"}


@pytest.mark.parametrize(
    "columns",
    [
        {"branch": [0, 1, 10, -3, 200, 2, None], "debt": [-7, 0, 1, None, 2, 3, 4]},
        {"branch": [0.0, 1.0, 10.0, -3.0, 1.5, np.nan], "debt": [np.nan, -np.nan, None, 0.7] * 2},
    ],
)
def test_the_type_of_a_column_does_not_matter(card, score, columns):
    table = edge_cases(card)
    for name, values in columns.items():
        table = with_column(table, name, pa.array(values[:6]))
    assert_same(score(card, table), expected(card, table))


def test_single_precision_does_not_fall_below_its_cut(card, score, dialect):
    # SQLite has none.
    kind = pa.float64() if dialect == "sqlite" else pa.float32()
    values = [0.7, 1.23457, 1.234569, 0.00125]
    single = with_column(edge_cases(card), "debt", pa.array(values, kind))
    assert_same(score(card, single), expected(card, with_column(single, "debt", pa.array(values))))


def test_just_the_text_that_spells_a_number_is_read_as_one(card, score):
    texts = ["".join(letters) for size in (2, 3, 4) for letters in product("1.e+-", repeat=size)]
    texts += ["$90", "abc", "12abc", "1,230", "0x10", "1_0", "inf", "-Infinity", "1e200", "1e-1.1"]
    plain = np.array([bool(re.fullmatch(PLAIN_NUMBER, t)) and t != "1e200" for t in texts])
    table = edge_cases(card).take([0] * len(texts))
    table = with_column(table, "loan id", pa.array(range(len(texts))))
    table = with_column(table, "debt", pa.array(texts))
    found = score(card, table)
    assert_same(found[plain], expected(card, table.filter(plain)))
    assert found[~plain][result_columns(card)].isna().all(axis=None)


@pytest.mark.slow
def test_the_self_check_returns_no_row(card, run, dialect):
    assert run(self_check_as_sql(card, engine_of(card), dialect=dialect)).empty
