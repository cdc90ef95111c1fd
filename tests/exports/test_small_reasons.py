"""On a scale this narrow, most shortfalls are under half a point."""

import pytest
from exports.cards import (
    REASONS,
    assert_same,
    awkward_card,
    edge_cases,
    expected,
)
from exports.databases import in_duckdb
from exports.evaluators import in_pypmml

from oddsmith.exports.pmml import card_as_pmml
from oddsmith.exports.sql import as_sql


@pytest.mark.parametrize("swap_points", [False, True])
def test_a_decline_keeps_one_reason_however_small(swap_points):
    card = awkward_card(pdo=0.3, whole_points=False, swap_points=swap_points)
    table = edge_cases(card)
    wanted = expected(card, table)
    declined = wanted["decision"] == "decline"
    assert wanted["reason_1"][declined].notna().all()
    assert wanted["reason_1"][~declined].isna().any()
    assert_same(in_duckdb(as_sql(card), table), wanted)
    found = in_pypmml(card_as_pmml(card), table)
    assert_same(found.assign(score=wanted["score"], pd=wanted["pd"]), wanted, REASONS)
