from dataclasses import replace
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from exports.cards import GRADES, REASONS, assert_same, edge_cases, expected, in_pypmml, with_column

from oddsmith.common.errors import InputError
from oddsmith.exports.card import ExportedCard
from oddsmith.exports.pmml import card_as_pmml
from oddsmith.schemas.contract import Column
from oddsmith.schemas.policy import Policy


def test_edge_values_get_the_cards_score_pd_and_reasons(card, swapped_card):
    # Below a cut-off that nobody passes, shortfalls are whole points, and often tie.
    tied = ExportedCard.of(card.model, Policy(1e-12, GRADES), 3)
    for exported in (card, swapped_card, tied):
        table = edge_cases(exported)
        found = in_pypmml(exported, table)
        assert list(found) == ["score", "pd", *REASONS]
        assert_same(found, expected(exported, table), REASONS)


def test_it_is_a_version_4_4_scorecard_with_reason_codes(card):
    document = ElementTree.fromstring(card_as_pmml(card))
    assert (document.tag, document.get("version")) == ("{http://www.dmg.org/PMML-4_4}PMML", "4.4")
    codes = {one.get("reasonCode") for one in document.iterfind("{*}Scorecard//{*}Attribute")}
    assert {"=1+1", "debt is too high", "debt is missing", "age was not given"} <= codes


def test_text_that_xml_cannot_hold_is_refused(card):
    attributes = [replace(card.attributes[1], reasons=["bell\a"])]
    with pytest.raises(InputError, match="branch holds a control character"):
        card_as_pmml(replace(card, attributes=attributes))


def test_a_number_outside_the_contract_gets_no_score(card):
    strict = ExportedCard.of(
        card.model, card.policy, 3, None, {"debt": Column(type="number", min=0)}
    )
    table = with_column(edge_cases(card), "debt", pa.array([0, 1e9, -7, -9, None, -1.0]))
    found = in_pypmml(strict, table)
    assert_same(found[:5], expected(card, table)[:5], REASONS)
    assert found.iloc[5].isna().all()
