import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
from exports.cards import (
    GRADES,
    HOSTILE,
    POLICY,
    REASONS,
    assert_same,
    edge_cases,
    engine_of,
    expected,
    with_column,
)
from exports.databases import in_duckdb, in_sqlite
from hypothesis import example, given
from hypothesis import strategies as st

from oddsmith import AttributeSpec, BoostedClassifier, Scorecard
from oddsmith.boosting.forest import Forest
from oddsmith.common.errors import InputError
from oddsmith.exports.card import ExportedCard
from oddsmith.exports.sql import as_sql
from oddsmith.exports.sql_check import self_check_as_sql
from oddsmith.exports.sql_terms import as_double, exact
from oddsmith.schemas.contract import Column
from oddsmith.schemas.policy import Policy

engines = pytest.mark.parametrize("run", [in_duckdb, in_sqlite])


def test_the_boosters_rows_keep_their_order_and_their_repeats(booster):
    table = edge_cases(booster).take([5, 3, 3, *range(40)])
    found = in_sqlite(as_sql(replace(booster, id_column=None)), table)
    assert_same(found, expected(booster, table), ("grade", "decision"))


@pytest.mark.parametrize(
    ("right", "wrong", "cases"),
    [
        ('COLLATE "binary"', "COLLATE noaccent", "text"),
        ("ELSE CAST(text_3_debt AS DOUBLE)", "ELSE CAST(raw_3_debt AS DOUBLE)", "float"),
        ("THEN 1e+101", "THEN 0", "text"),
        ("value_3_debt < ", "value_3_debt <= ", "double"),
    ],
)
@pytest.mark.slow
def test_the_self_check_shows_up_a_database_that_disagrees(card, right, wrong, cases):
    query = self_check_as_sql(card, engine_of(card), dialect="duckdb")
    assert in_duckdb(query.replace(right, wrong))["edge case"].str.startswith(cases).any()


@pytest.mark.slow
def test_a_booster_of_over_a_thousand_trees_runs_in_sqlite(booster):
    forest = booster.model.scorer.forest
    copies = 1 + 1200 // len(booster.model.scorer.layout.trees)
    trees = Forest.sum_of([forest] * copies).scaled(1 / copies)
    model = BoostedClassifier.from_dict(
        booster.model.to_dict(), trees.to_text(len(booster.model.feature_attributes()))
    )
    large, table = replace(booster, model=model), edge_cases(booster)[:30]
    assert_same(in_sqlite(as_sql(large), table), expected(large, table), ("grade", "decision"))


def test_no_number_is_beyond_oracles_range(card):
    age = Column(type="number", min=-1e200, max=1e300, no_answer=("refusé",))
    wide = ExportedCard.of(card.model, POLICY, 3, None, {"age": age})
    literals = sqlglot.parse_one(as_sql(wide, dialect="oracle"), "oracle").find_all(
        sqlglot.exp.Literal
    )
    sizes = {abs(float(one.this)) for one in literals if one.is_number} - {0}
    assert 1e-130 < min(sizes) < max(sizes) < 1e126


@engines
def test_a_row_that_would_be_quarantined_gets_no_score(card, run):
    columns = {
        "debt": Column(type="number", min=0, max=5, special_codes=(-7, -8), no_information=(-9,)),
        "branch": Column(type="category", values=(0, 1, 10, 77)),
    }
    strict = ExportedCard.of(card.model, POLICY, 3, None, columns)
    debts = ["0", "5", "-7", "", "1", "-1", "5.1", "$1,230", "inf", "1"]
    branches = ["0", "1.0", "10", None, "77", "0", "0", "0", "0", "200"]
    table = with_column(edge_cases(card), "debt", pa.array(debts))
    found = run(as_sql(strict), with_column(table, "branch", pa.array(branches)))
    assert found["score"].notna().tolist() == [True] * 5 + [False] * 5
    assert found.loc[5:, ["pd", "grade", "decision", *REASONS]].isna().all(axis=None)


@engines
def test_a_score_on_the_cutoff_is_not_declined(card, run):
    table = edge_cases(card)
    score = expected(card, table)["score"][0]
    at_score = replace(card, policy=Policy(float(card.model.scale_.pd_of_score(score)), GRADES))
    assert run(as_sql(at_score), table)["decision"][0] != "decline"
    assert at_score.riskiest_score(at_score.policy.cutoff_pd) == score


def test_with_no_id_each_score_comes_with_its_attributes(card):
    table = edge_cases(card)
    found = in_sqlite(as_sql(replace(card, id_column=None)), table)
    assert list(found)[:5] == [HOSTILE, "branch", "debt", "age", "score"]
    np.testing.assert_array_equal(found["debt"], table["debt"])
    assert_same(found, expected(card, table))


def test_a_missing_column_stops_sqlite(card):
    with pytest.raises(pd.errors.DatabaseError, match="no such column"):
        in_sqlite(as_sql(card), edge_cases(card).drop_columns([HOSTILE]))


@engines
def test_the_name_of_the_table_stays_a_name(card, run):
    table, name = edge_cases(card), 'a"; DROP TABLE b; --'
    assert_same(run(as_sql(card, table=name), table, name), expected(card, table))


def test_a_wide_card_with_thousands_of_categories_and_tied_reasons_runs():
    rng, rows = np.random.default_rng(2), 6000
    X = pd.DataFrame({f"x{n}": rng.integers(3, size=rows).astype(float) for n in range(139)})
    X["shop"] = [f"shop {n % 3000}" for n in range(rows)]
    specs = {name: AttributeSpec(force="in", cuts=(1, 2)) for name in X}
    specs["shop"] = AttributeSpec(force="in")
    bad = rng.random(rows) < 1 / (1 + np.exp((139 - X.iloc[:, :139].sum(axis=1)) / 5))
    model = Scorecard(specs, check_leaks=False, contribution="woe").fit(X, bad)
    # Nobody passes this cut-off, so shortfalls are whole points below the best, and often tie.
    wide = ExportedCard.of(model, Policy(1e-12, GRADES), 1, "shop")
    assert len(wide.attributes) == 140
    table, query = pa.Table.from_pandas(X[:200]), as_sql(wide)
    for run in (in_duckdb, in_sqlite):
        assert_same(run(query, table), expected(wide, table))


@pytest.mark.parametrize("dialect", ["postgres", "mysql", "tsql", "bigquery", "snowflake", "spark"])
def test_hostile_text_reads_back_as_text_in_other_dialects(card, dialect):
    (query,) = sqlglot.parse(as_sql(card, dialect=dialect), dialect)
    texts = {node.name for node in query.find_all(sqlglot.exp.Literal, sqlglot.exp.National)}
    assert {
        f"{HOSTILE} is missing",
        "'; drop table applicants",
        "back\\slash\\",
        "a\nb",
        "*/ --",
    } <= texts
    assert HOSTILE in {node.name for node in query.find_all(sqlglot.exp.Column)}


@given(st.floats(-1e18, 1e18))
@example(0.1 + 0.2)
@example(5e-324)
def test_numbers_are_read_back_to_the_last_bit(number):
    query = f"SELECT {as_double(exact(number)).sql()}"
    with closing(sqlite3.connect(":memory:")) as database:
        assert database.execute(query).fetchall() == duckdb.execute(query).fetchall() == [(number,)]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"dialect": "cobol"}, "not a dialect.*postgres"), ({"table": "a..b"}, "not a table")],
)
def test_bad_options_are_refused(card, options, message):
    with pytest.raises(InputError, match=message):
        as_sql(card, **options)
