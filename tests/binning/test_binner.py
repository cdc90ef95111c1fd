import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import check_estimator

from oddsmith import AttributeBinner, AttributeSpec
from oddsmith.binning.cuts import shortest_between
from oddsmith.common.errors import InputError


def loans(counts):
    """A column x and its outcomes, from {value: (goods, bads)}."""
    values = [value for value, pair in counts.items() for _ in range(sum(pair))]
    y = [bad for goods, bads in counts.values() for bad in [0] * goods + [1] * bads]
    return pd.DataFrame({"x": values}), np.array(y)


def fit(counts, spec=None, **parameters):
    attributes = {"x": AttributeSpec(**spec)} if spec else None
    return AttributeBinner(attributes, **parameters).fit(*loans(counts))


def levels_of(binner, values):
    bins = binner.bins_["x"]
    return [bins.labels[level] for level in bins.locate(pd.Series(values))]


def follows(rates, trend):
    steps = "".join("+" if step > 0 else "-" if step < 0 else "=" for step in np.diff(rates))
    rest = {
        "rising": steps.lstrip("+"),
        "falling": steps.lstrip("-"),
        "peak": steps.lstrip("+").lstrip("-"),
        "valley": steps.lstrip("-").lstrip("+"),
        "free": "",
    }
    return not rest[trend]


@given(
    cells=st.lists(st.tuples(st.integers(1, 40), st.integers(1, 20)), min_size=2, max_size=7),
    trend=st.sampled_from(["rising", "falling", "peak", "valley", "free"]),
    max_levels=st.integers(2, 6),
    share=st.sampled_from([0, 0.07, 0.21]),
    least_bads=st.integers(0, 12),
)
def test_the_iv_is_the_best_that_brute_force_finds(cells, trend, max_levels, share, least_bads):
    table, best = np.array(cells), 0.0
    for count in range(1, max_levels):
        for starts in itertools.combinations(range(1, len(cells)), count):
            goods, bads = np.add.reduceat(table, [0, *starts]).T
            large = (goods + bads).min() / table.sum() >= share and bads.min() >= least_bads
            if large and follows(bads / (goods + bads), trend):
                g, b = goods / goods.sum(), bads / bads.sum()
                best = max(best, (g - b) @ np.log(g / b))
    rules = {"max_levels": max_levels, "min_level_share": share, "min_level_bads": least_bads}
    binner = fit(dict(enumerate(cells)), {"trend": trend}, **rules)
    assert binner.table().iv.sum() == pytest.approx(best, abs=1e-12)


def test_the_table_matches_a_hand_calculation():
    table = fit({1: (60, 10), 2: (40, 40)}).table()
    assert table.level.tolist() == ["< 2", "≥ 2", "No Answer", "No Information"]
    assert table["count"].tolist() == [70, 80, 0, 0]
    assert table.bad_rate[:2].tolist() == pytest.approx([1 / 7, 0.5])
    assert table.being_good[:2].tolist() == pytest.approx([3, 0.5])
    assert table.iv.sum() == pytest.approx(0.4 * math.log(3) + 0.4 * math.log(2))
    mean = (70 * math.log(3) + 80 * math.log(0.5)) / 150
    assert table.woe[2:].tolist() == pytest.approx([math.log(0.5), mean])


@pytest.mark.parametrize(
    ("rates", "trend"),
    [([5, 10, 20, 40], "rising"), ([40, 20, 10, 5], "falling"), ([40, 5, 10, 50], "valley")],
)
def test_the_trend_is_chosen_from_the_data(rates, trend):
    assert fit({i: (100, bads) for i, bads in enumerate(rates)}).bins_["x"].trend == trend


def test_a_learned_blank_gets_the_woe_that_is_printed():
    binner = fit({1.0: (200, 10), 2.0: (200, 30), np.nan: (39, 61)})
    printed = binner.table().set_index("level").woe["Blank"]
    assert printed == pytest.approx(math.log(39 / 439 / (61 / 101)))
    assert binner.transform(pd.DataFrame({"x": [np.nan, 1]})).x[0] == printed


def test_a_rare_blank_is_no_information():
    assert levels_of(fit({1: (300, 20), 2: (200, 90), None: (1, 2)}), [None]) == ["No Information"]


def test_pure_levels_are_finite_marked_and_on_the_right_side():
    table = fit({1: (5, 0), 2: (2000, 10), 3: (0, 5)}, {"cuts": (2, 3)}).table()
    assert table.pure[:3].tolist() == [True, False, True]
    assert np.isfinite(table.woe).all()
    assert table.woe[0] > 0 > table.woe[2]


def test_each_special_code_has_a_level_whatever_else_is_in_the_batch():
    counts = {-8: (83, 17), -7: (39, 61), 1: (200, 50), 2: (100, 90), np.nan: (30, 30)}
    binner = fit(counts, {"special_codes": (-7, -8, -9)})
    assert levels_of(binner, [-7, -8]) == ["Code -7", "Code -8"]
    assert levels_of(binner, [-7, None, -9]) == ["Code -7", "Blank", "No Information"]


def test_declared_words_and_codes_reach_the_extra_levels():
    spec = {"kind": "number", "no_answer": ("Refused", 999), "no_information": ("n/a",)}
    binner = fit({1: (200, 20), 2: (100, 90), "refused": (5, 5)}, spec)
    expected = ["No Answer", "No Answer", "No Information", "≥ 2"]
    assert levels_of(binner, ["REFUSED ", 999, "n/a", "2"]) == expected
    with pytest.raises(InputError, match="row 2 holds text"):
        levels_of(binner, [1, "secret"])


def test_either_extra_level_can_be_removed():
    counts, spec = {"a": (200, 20), "b": (100, 90)}, {"no_answer": ("refused",)}
    assert levels_of(fit(counts, spec, no_answer_level=False), ["refused"]) == ["No Information"]
    binner = fit(counts, spec, no_information_level=False)
    assert binner.bins_["x"].labels == ("a", "b", "No Answer")
    assert levels_of(binner, ["new", None]) == ["b", "b"]


def test_hand_cuts_are_obeyed_and_marked_though_not_monotone():
    binner = fit({1: (90, 10), 2: (50, 50), 3: (95, 5), 4: (40, 60)}, {"cuts": (2, 3, 4, 9)})
    assert binner.bins_["x"].cuts == (2, 3, 4, 9)
    assert binner.table().hand_edited.all()
    assert levels_of(binner, [2.999, 3, np.inf]) == ["2 to < 3", "3 to < 4", "≥ 9"]


def test_hand_groups_stand_and_the_rest_are_grouped_by_risk():
    counts = {"a": (90, 10), "b": (40, 60), "c": (80, 20), "d": (30, 70), None: (30, 30)}
    binner = fit(counts, {"groups": (("A", "b", "new"),), "blank_like": "d"})
    assert levels_of(binner, ["a", "b", "new", "c", None]) == ["a, b, new"] * 3 + ["c", "d"]
    assert binner.table()["count"][:3].tolist() == [200, 100, 160]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"typo": AttributeSpec(cuts=(1,))}, "missing: typo"),
        ({"x": AttributeSpec(cuts=(1,))}, "takes groups"),
        ({"x": AttributeSpec(groups=(("a",), ("A", "b")))}, "two groups"),
        ({"x": AttributeSpec(blank_like="z")}, "blank_like of x"),
    ],
)
def test_a_hand_edit_that_cannot_be_obeyed_is_refused(attributes, message):
    with pytest.raises(InputError, match=message):
        AttributeBinner(attributes).fit(*loans({"a": (30, 10), "b": (10, 30)}))


def test_a_looser_size_floor_never_lowers_the_iv():
    counts = {0: (9000, 400), 1: (230, 120), 2: (50, 50), 3: (15, 25), 5: (6, 10), 9: (0, 3)}
    ivs = [fit(counts, min_level_share=s).table().iv.sum() for s in (0.05, 0.01, 0.001, 0)]
    assert ivs == sorted(ivs)
    assert ivs[0] > 0.5


def test_a_small_level_stands_only_when_its_evidence_is_strong():
    bulk = {30: (2500, 400), 40: (2300, 700)}
    assert levels_of(fit(bulk | {50: (5, 79)}), [50]) == ["≥ 50"]
    assert levels_of(fit(bulk | {50: (60, 24)}), [50]) == ["≥ 40"]


def test_size_floors_count_rows_and_not_weight():
    X, y = loans({1: (5000, 20), 2: (5000, 60), 3: (0, 20)})
    balanced = np.where(y == 1, 100, 1)
    table = AttributeBinner(min_level_share=0.05).fit(X, y, balanced).table()
    assert table["count"][:2].tolist() == [5020, 5080]


def test_weights_set_the_woe_and_bad_rate_as_repeated_rows_would():
    X, y = loans({1: (60, 10), 2: (40, 40), 3: (9, 9)})
    weight = np.random.default_rng(0).integers(0, 4, len(y))
    binner = AttributeBinner({"x": AttributeSpec(cuts=(2, 3))})
    weighted = binner.fit(X, y, weight).table()[["bad_rate", "woe", "iv"]][:3]
    repeated = binner.fit(X.loc[X.index.repeat(weight)], y.repeat(weight)).table()
    pd.testing.assert_frame_equal(weighted, repeated[list(weighted)][:3])


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, unique=True))
def test_a_cut_always_separates_its_neighbours(values):
    low, high = sorted(values)[:2]
    assert low < shortest_between(low, high) <= high


def test_the_printed_cuts_are_short_and_put_every_row_in_its_level():
    rng = np.random.default_rng(1)
    x = rng.lognormal(-5, 1, 4000)
    binner = AttributeBinner().fit(pd.DataFrame({"x": x}), rng.random(4000) < x / (x + 0.02))
    bins = binner.bins_["x"]
    printed = [label.split("< ")[1] for label in bins.labels[: bins.ordinary - 1]]
    assert len(printed) > 4
    assert max(len(text.lstrip("0.")) for text in printed) <= 3
    expected = np.searchsorted(list(map(float, printed)), x, side="right")
    np.testing.assert_array_equal(bins.locate(pd.Series(x)), expected)


def test_spellings_of_one_category_share_a_level():
    binner = fit({"Office": (200, 10), "1": (100, 90)})
    assert levels_of(binner, ["office", " OFFICE ", 1.0]) == ["Office", "Office", "1"]


def test_drift_levels_tell_blanks_from_unseen_values():
    bins = fit({"a": (200, 10), "Blank": (100, 90)}).bins_["x"]
    found = bins.drift_levels(pd.Series([None, " ", "new", "blank"]))
    assert list(found) == ["Blank", "Blank", "Unseen", '"Blank"']
    assert found.dtype == bins.drift_levels(pd.Series(["a"])).dtype


def test_one_level_for_each_category_on_request():
    counts = {f"c{i}": (20, i) for i in range(15)} | {"rare": (1, 0)}
    assert fit(counts, categories="each").bins_["x"].ordinary == 16


def test_thousands_of_noise_categories_earn_no_iv():
    rng = np.random.default_rng(2)
    X = pd.DataFrame({"x": pd.Categorical(rng.integers(0, 3000, 90_000))})
    assert AttributeBinner().fit(X, rng.random(len(X)) < 0.1).table().iv.sum() < 0.005


def test_strict_json_restores_the_binner():
    X, y = loans({1: (90, 10), 2: (50, 50), -7: (9, 9), np.inf: (1, 9), np.nan: (20, 20)})
    X["empty"], X["text"] = np.nan, X.x.astype(str)
    binner = AttributeBinner({"x": AttributeSpec(special_codes=(-7,))}).fit(X, y)
    restored = AttributeBinner.from_dict(json.loads(json.dumps(binner.to_dict(), allow_nan=False)))
    assert restored.bins_ == binner.bins_
    assert restored.get_params() == binner.get_params()
    pd.testing.assert_frame_equal(restored.transform(X[X.columns[::-1]]), binner.transform(X))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_accepts_the_binner():
    failing = {"check_sample_weight_equivalence_on_dense_data": "size floors count rows"}
    check_estimator(AttributeBinner(), expected_failed_checks=failing)


def test_late_payment_counts_keep_their_iv_under_a_small_floor(public_data):
    gmsc = pd.read_parquet(public_data / "clean" / "gmsc.parquet")
    binner = AttributeBinner(min_level_share=0.001).fit(gmsc[["NumberOfTimes90DaysLate"]], gmsc.bad)
    assert binner.table().iv.sum() == pytest.approx(0.88, abs=0.01)
