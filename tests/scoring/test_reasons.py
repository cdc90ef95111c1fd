import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from oddsmith import AttributeSpec, BoostedClassifier, Scorecard
from oddsmith.explanation.exact import break_down
from oddsmith.scoring.reasons import ReasonBaseline, ReasonTable, with_ties_broken
from oddsmith.scoring.scale import ScoreScale, default_cutoff
from oddsmith.scoring.wording import Wording

DEBTS = "Debts are too high for the income"


def ranked(by_route, contributions, reference, *, routes=None, least=0.0, declined=False):
    contributions = np.array(contributions, dtype=float)
    routes = np.array(routes or np.zeros(contributions.T.shape), dtype=np.uint16)
    columns = ReasonTable(by_route).rank(
        contributions,
        routes,
        with_ties_broken(np.array(reference, dtype=float)),
        least,
        np.full(len(contributions), declined),
    )
    return [[words for words in row if pd.notna(words)] for row in zip(*columns, strict=True)]


def test_the_odds_double_every_pdo_points():
    scale = ScoreScale.from_pdo(odds=50, at_points=600, pdo=20)
    assert scale.score_of_pd([1 / 51, 1 / 101]) == pytest.approx([600, 620])
    assert default_cutoff(0.2) == pytest.approx(1 / 3)


def test_reasons_are_the_largest_shortfalls_with_shared_wordings_added_up():
    by_route = [["debt", "no debt figure"], ["age"], ["debt"], ["savings"]]
    contributions = [[0.3, 0.55, 0.4, -0.2], [0.1, 0.1, -0.1, 0.1], [0.3, 0.55, 0.4, 0.3]]
    routes = [[0, 0, 1], *[[0, 0, 0]] * 3]
    assert ranked(by_route, contributions, [0, 0.1, 0, 0], routes=routes) == [
        ["debt", "age"],
        ["savings"],
        ["age", "debt", "no debt figure", "savings"],
    ]


def test_a_small_shortfall_is_a_reason_only_where_a_decline_has_no_other():
    case = [["a"], ["b"]], [[0.2, 0.3], [0.6, 0.3]], [0, 0]
    assert ranked(*case, least=0.5) == [[], ["a"]]
    assert ranked(*case, least=0.5, declined=True) == [["b"], ["a"]]


def test_the_reference_is_the_tenth_who_pass_most_narrowly():
    values = np.arange(100.0)
    baseline = ReasonBaseline.from_sample(values / 100, values[:, None], np.ones(100))
    assert baseline.reference(0.695, "cutoff") == pytest.approx([64.5])
    assert baseline.reference(0.695, "average") == pytest.approx([49.5])


@given(st.integers(0, 100), st.floats(0.001, 0.999), st.sampled_from(["cutoff", "average"]))
def test_every_decline_has_a_reason(seed, cutoff, method):
    contributions = np.random.default_rng(seed).normal(size=(300, 5))
    pds = expit(contributions.sum(axis=1) - 2)
    reference = ReasonBaseline.from_sample(pds, contributions, np.ones(300)).reference(
        cutoff, method
    )
    names = [[name] for name in "abcde"]
    assert all(ranked(names, contributions[pds > cutoff], reference, least=9, declined=True))


@pytest.mark.parametrize(
    ("risk", "wanted"),
    [
        ([0, 5, 9], ["x is in a range with higher risk", "set", "set"]),
        ([4, 0, 9], ["x is too low", "x is in a range with higher risk", "set"]),
        ([9, 0, 4], ["set", "x is in a range with higher risk", "x is too high"]),
        ([0, 9, 1], [*["x is in a range with higher risk"] * 2, "set"]),
    ],
)
def test_a_set_wording_describes_only_the_side_with_most_risk(risk, wanted):
    assert Wording("x", "set").intervals(np.array(risk, dtype=float), np.ones(3)) == wanted


@pytest.fixture(scope="module", params=[Scorecard, BoostedClassifier])
def model(request):
    rng, rows = np.random.default_rng(0), 6000
    X = pd.DataFrame({"debt": rng.uniform(0, 60, rows), "years": rng.uniform(0, 20, rows)})
    X["job"] = rng.choice(["clerk", "sales"], rows)
    X["debt"] = X["debt"].mask(rng.random(rows) < 0.1).mask(rng.random(rows) < 0.05, -7)
    debt = (X["debt"] / 15 + 2 * (X["debt"] < 5) + 3 * (X["debt"] == -7)).fillna(5)
    bad = rng.random(rows) < expit(debt - X["years"] / 8 + (X["job"] == "sales") - 4)
    specs = {
        "debt": AttributeSpec(special_codes=(-7,), no_answer=(-1,), reason=DEBTS),
        "years": AttributeSpec(blank_like=0),
    }
    return request.param(specs, swap_points=True).fit(X, bad)


@pytest.mark.parametrize(
    ("change", "wanted"),
    [
        ({"debt": 58.0}, DEBTS),
        ({"debt": 1.0}, "debt is too low"),
        ({"debt": None}, "debt is missing"),
        ({"debt": -7.0}, "debt has the special code -7"),
        ({"debt": -1.0}, "debt was not given"),
        ({"years": 0.5}, "years is too low"),
        ({"years": None}, "years is missing"),
        ({"job": "sales"}, "job is sales"),
    ],
)
def test_a_reason_is_true_of_the_applicant(model, change, wanted):
    applicant = {"debt": 10.0, "years": 19.0, "job": "clerk"} | change
    for given_as in (applicant, pd.DataFrame([applicant])):
        assert model.reasons(given_as, cutoff_pd=0.02).loc[0, "reason_1"] == wanted


def test_a_category_never_seen_is_not_given_anothers_reason(model):
    applicant = pd.DataFrame([{"debt": 10.0, "years": 19.0, "job": "pilot"}])
    parts = break_down(model, applicant, cutoff_pd=0.1, method="cutoff").parts
    assert "job is unknown or not recognised" in [part.reason for part in parts]


def test_every_reason_is_drawn_against_the_applicant_by_half_a_point(model):
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"debt": rng.uniform(0, 60, 100), "years": rng.uniform(0, 20, 100)})
    X["job"] = rng.choice(["clerk", "sales"], 100)
    for row, reasons in model.reasons(X, cutoff_pd=0.1).iterrows():
        found = break_down(model, X.loc[[row]], cutoff_pd=0.1, method="cutoff")
        # The points are swapped, so an effect above zero counts against the applicant.
        assert reasons.dropna().tolist() == [one.reason for one in found.parts if one.effect > 0.5]


def test_the_card_lists_the_reason_for_each_level():
    X = pd.DataFrame({"debt": np.tile([10.0, 50.0, np.nan], 200)})
    bad = np.random.default_rng(0).random(600) < np.tile([0.1, 0.3, 0.5], 200)
    card = Scorecard({"debt": AttributeSpec(cuts=(30,))}).fit(X, bad)
    assert card.level_reasons().to_numpy().tolist() == [
        ["debt", "< 30", "debt is in a range with higher risk"],
        ["debt", "≥ 30", "debt is too high"],
        ["debt", "Blank", "debt is missing"],
        ["debt", "No Answer", "debt was not given"],
        ["debt", "No Information", "debt is unknown or not recognised"],
    ]
