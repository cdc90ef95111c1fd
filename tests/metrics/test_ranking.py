import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score, roc_curve

from oddsmith.metrics.auc import AucEstimate
from oddsmith.metrics.curves import cumulative_shares, ks_statistic
from oddsmith.metrics.ranking import ecb_auc_p, estimate_ks, expected_gini


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    chance = special.expit(np.round(rng.normal(-1.5, 1, 2_000), 1))
    return (rng.random(2_000) < chance).astype(int), chance, rng.uniform(0.5, 2, 2_000)


def test_the_roc_curve_is_scikit_learns(loans):
    y, risk, weight = loans
    goods, bads, _ = roc_curve(y, risk, sample_weight=weight, drop_intermediate=False)
    curve = cumulative_shares(y, risk, sample_weight=weight)
    np.testing.assert_allclose(curve[["goods", "bads"]], np.c_[goods, bads], atol=1e-12)


def test_a_thinned_curve_keeps_both_ends(loans):
    curve = cumulative_shares(*loans[:2], most_points=10)
    assert len(curve) <= 10
    assert curve["loans"].iloc[[0, -1]].tolist() == [0, 1]


def test_ks_is_scipys_and_its_interval_is_that_of_two_proportions(loans):
    y, risk, _ = loans
    bads, goods = risk[y == 1], risk[y == 0]
    oracle = stats.ks_2samp(bads, goods, method="asymp")
    above = [side > oracle.statistic_location for side in (bads, goods)]
    spread = 1.96 * np.sqrt(sum(side.var() / len(side) for side in above))
    ks, low, high = estimate_ks(y, risk)
    assert ks == pytest.approx(oracle.statistic) == ks_statistic(y, risk)
    assert (ks - low, high - ks) == pytest.approx((spread, spread), rel=1e-3)


def test_the_ecb_test_is_small_when_the_auc_has_fallen():
    assert ecb_auc_p(0.78, AucEstimate(0.74, 0.02)) == pytest.approx(0.0227501, abs=1e-7)


def test_the_expected_gini_counts_each_loan_as_part_bad_and_part_good(loans):
    _, chance, weight = loans
    both = np.r_[weight * chance, weight * (1 - chance)]
    auc = roc_auc_score(np.repeat([1, 0], len(chance)), np.tile(chance, 2), sample_weight=both)
    assert expected_gini(chance, sample_weight=weight) == pytest.approx(2 * auc - 1)
