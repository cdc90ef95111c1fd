from dataclasses import replace
from xml.etree import ElementTree

import pyarrow as pa
import pytest
from exports.cards import GRADES, HOSTILE, REASONS, assert_same, edge_cases, expected, with_column
from exports.evaluators import in_jpmml, in_pypmml

from oddsmith.common.errors import InputError
from oddsmith.exports.card import ExportedCard
from oddsmith.exports.pmml import card_as_pmml
from oddsmith.schemas.contract import Column
from oddsmith.schemas.policy import Policy

evaluators = pytest.mark.parametrize(
    "run", [in_pypmml, pytest.param(in_jpmml, marks=pytest.mark.slow)]
)


@evaluators
def test_edge_values_get_the_cards_score_pd_and_reasons(card, swapped_card, run):
    # Below a cut-off that nobody passes, shortfalls are whole points, and often tie.
    tied = ExportedCard.of(card.model, Policy(1e-12, GRADES), 3)
    for exported in (card, swapped_card, tied):
        table = edge_cases(exported)
        found = run(card_as_pmml(exported), table)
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


@evaluators
@pytest.mark.parametrize(
    ("name", "scored", "refused"),
    [
        ("debt", [0.0, -0.0, 0.7, -7, -9, None], [-1.0, 0.71]),
        (
            "debt",
            ["0", " .5 ", "+1E-1", "NA", ""],
            ["lots", "inf", "Infinity", "1d", "0x0p0", "0-"],
        ),
        ("score", ["1e300", "-1e300"], ["1e999", "-1e999"]),
        ("age", ["-1", "1", "Refusé", "NEW", None], ["-1.1", "1.1", "refuse"]),
        ("branch", ["0", "1.0", "77", None], ["200", "78"]),
        (HOSTILE, ["two\xa0 spaces"], []),
    ],
)
def test_just_the_rows_that_the_engine_scores_get_a_score(card, run, name, scored, refused):
    columns = {
        "debt": Column(type="number", min=0, max=0.7, special_codes=(-7, -8), no_information=(-9,)),
        "age": Column(type="number", min=-1, max=1, special_codes=("New",), no_answer=("refusé",)),
        "branch": Column(type="category", values=(0, 1, 10, 77)),
    }
    strict = ExportedCard.of(card.model, card.policy, 3, None, {name: columns.get(name)})
    table = with_column(edge_cases(card), name, pa.array(scored + refused))
    found = run(card_as_pmml(strict), table)
    assert_same(found[: len(scored)], expected(card, table[: len(scored)]), REASONS)
    assert found[len(scored) :].isna().all(axis=None)
