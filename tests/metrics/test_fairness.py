import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from oddsmith.metrics.fairness import group_table, protected_groups, proxy_strengths
from oddsmith.metrics.rates import ScoredLoans


def table_of(counts, weights=None):
    """`counts` gives each group's approved and declined loans."""
    names = [name for name, sizes in counts.items() for _ in range(sum(sizes))]
    pds = np.concatenate([np.repeat([0.1, 0.6], sizes) for sizes in counts.values()])
    weight = np.ones(len(pds)) if weights is None else np.where(pds < 0.5, *weights)
    loans = ScoredLoans(np.arange(len(pds)) % 4 == 0, pds, weight)
    return group_table(protected_groups(pd.Series(names)), loans, cutoff_pd=0.1).set_index("group")


def test_approval_and_its_ratio_match_statsmodels():
    table = table_of({"F": (120, 80), "M": (80, 20)})
    women = table.loc["F"]
    assert table["reference"].to_dict() == {"F": False, "M": True}
    assert (women["approval_rate"], women["ratio"]) == pytest.approx((0.6, 0.75))
    assert (women["approval_low"], women["approval_high"]) == pytest.approx(
        proportion_confint(120, 200, method="jeffreys")
    )
    assert (women["ratio_low"], women["ratio_high"]) == pytest.approx(
        confint_proportions_2indep(120, 200, 80, 100, method="log-adjusted", compare="ratio")
    )


def test_auc_and_calibration_are_each_groups_own():
    rng = np.random.default_rng(0)
    pds, weight = rng.uniform(0.02, 0.4, 4000), rng.uniform(1, 3, 4000)
    young = np.arange(4000) < 1500
    bad = rng.random(4000) < np.where(young, 2 * pds, pds)
    groups = protected_groups(pd.Series(np.where(young, "young", "old")))
    table = group_table(groups, ScoredLoans(bad, pds, weight), cutoff_pd=0.2).set_index("group")
    row = table.loc["young"]
    assert row["auc"] == pytest.approx(
        roc_auc_score(bad[young], pds[young], sample_weight=weight[young])
    )
    assert row["auc_low"] < row["auc"] < row["auc_high"]
    assert row["bad_rate"] == pytest.approx(np.average(bad[young], weights=weight[young]))
    assert row["jeffreys_p"] < 1e-6 < 0.01 < table.loc["old", "jeffreys_p"] < 0.99


def test_weights_move_a_rate_but_their_size_buys_no_certainty():
    counts = {"F": (50, 50), "M": (80, 20)}
    assert table_of(counts, (3.0, 1.0)).loc["F", "approval_rate"] == pytest.approx(0.75)
    pd.testing.assert_frame_equal(table_of(counts, (1000.0, 1000.0)), table_of(counts))


@pytest.mark.parametrize("bads", [0, 10])
def test_repeating_each_borrower_buys_no_certainty(bads):
    bad = np.arange(100) < bads
    once = ScoredLoans(bad, np.full(100, 0.1), np.ones(100))
    often = ScoredLoans(bad.repeat(9), np.full(900, 0.1), np.ones(900), np.arange(100).repeat(9))
    assert often.rate(often.bad).interval == pytest.approx(once.rate(bad).interval, abs=0.002)


def test_small_groups_and_blanks_are_never_the_reference():
    table = table_of({"A": (60, 40), "B": (8, 0), None: (50, 0)})
    assert table["reference"].to_dict() == {"A": True, "B": False, "Blank": False}
    assert np.isnan(table.loc["B", "auc"])


def test_a_group_that_is_never_approved_has_a_ratio_of_zero_and_a_finite_interval():
    row = table_of({"A": (60, 40), "B": (0, 50)}).loc["B"]
    assert row["ratio"] == row["ratio_low"] == 0 < row["ratio_high"] < 0.8


def test_there_is_no_ratio_where_nobody_is_approved():
    assert table_of({"A": (0, 40), "B": (0, 50)})["ratio"].isna().all()


def test_spellings_are_one_group_and_rare_values_are_pooled():
    values = ["Female"] * 4 + ["Female ", "FEMALE"] + ["Male"] * 5 + ["x", "y", " ", None]
    groups = protected_groups(pd.Series(values))
    counts = {name.lower(): rows for name, rows in groups.value_counts().items()}
    assert counts == {"female": 6, "male": 5, "(other)": 2, "blank": 2}


def test_a_number_is_cut_into_fifths_unless_it_is_a_code():
    ages = protected_groups(pd.Series([*range(20, 70), np.nan]))
    assert ages.value_counts().to_dict() == {
        **{"< 30": 10, "30 to < 40": 10, "40 to < 50": 10, "50 to < 60": 10, "≥ 60": 10},
        "Blank": 1,
    }
    assert list(protected_groups(pd.Series([1.0, 2.0] * 5)).categories) == ["1", "2"]
    assert list(protected_groups(pd.Series([0] * 200 + [*range(1, 20)])).categories) == [
        "< 1",
        "≥ 1",
    ]


def test_the_strongest_proxy_comes_first_and_many_levels_alone_earn_nothing():
    rng = np.random.default_rng(1)
    sex = rng.integers(0, 2, 5000)
    levels = {
        "noise": rng.integers(0, 200, 5000),
        "job": np.where(rng.random(5000) < 0.5, sex, rng.integers(0, 3, 5000)),
        "title": sex,
        "constant": np.zeros(5000, dtype=int),
    }
    strengths = proxy_strengths(protected_groups(pd.Series(sex)), levels, np.ones(5000))
    assert list(strengths.index[:2]) == ["title", "job"]
    assert strengths["title"] == pytest.approx(1)
    plain = {name: association(pd.crosstab(levels[name], sex)) for name in ("job", "noise")}
    assert strengths["job"] == pytest.approx(plain["job"], abs=0.002)
    assert strengths["constant"] == 0 <= strengths["noise"] < 0.08 < plain["noise"]
