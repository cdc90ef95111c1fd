import pandas as pd
import pyarrow as pa
import pytest
from exports.cards import (
    GRADES,
    REASONS,
    assert_same,
    edge_cases,
    engine_of,
    expected,
)
from exports.databases import in_duckdb, in_sqlite
from exports.evaluators import EVALUATORS

from oddsmith import AttributeSpec, Scorecard
from oddsmith.exports.card import ExportedCard
from oddsmith.exports.pmml import card_as_pmml
from oddsmith.exports.sql import as_sql
from oddsmith.exports.sql_check import self_check_as_sql
from oddsmith.schemas.policy import Policy
from oddsmith.scoring.scale import default_cutoff


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hmeq", "heloc", "lending_club"])
def test_every_row_gets_the_cards_score_and_reasons(public_data, name):
    loans = pd.read_parquet(public_data / "clean" / f"{name}.parquet")
    X = loans.drop(columns=["bad", "date"], errors="ignore")
    coded = dict.fromkeys(X, AttributeSpec(special_codes=(-7, -8, -9))) if name == "heloc" else None
    model = Scorecard(coded).fit(X, loans["bad"])
    card = ExportedCard.of(model, Policy(default_cutoff(model.bad_rate_), GRADES), 1)
    assert in_sqlite(self_check_as_sql(card, engine_of(card), dialect="sqlite")).empty
    for table in (pa.Table.from_pandas(X), edge_cases(card)):
        wanted = expected(card, table)
        assert_same(in_duckdb(as_sql(card), table), wanted)
        assert_same(in_sqlite(as_sql(card), table), wanted)
        for run in EVALUATORS:
            assert_same(run(card_as_pmml(card), table), wanted, REASONS)
