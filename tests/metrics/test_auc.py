import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from oddsmith.common.errors import InputError
from oddsmith.metrics.auc import delong_test, estimate_auc


def tied_sample(seed, rows=120):
    rng = np.random.default_rng(seed)
    y = (np.arange(rows) % 4 == 0).astype(int)
    a = np.round(y + rng.normal(size=rows))
    return y, a, np.round(a + rng.normal(size=rows), 1), rng


def components(y, risk, weight):
    """DeLong's V10 and V01, pair by pair, with a tie as one half."""
    bads, goods = risk[y == 1], risk[y == 0]
    psi = (bads[:, None] > goods) + 0.5 * (bads[:, None] == goods)
    v10 = np.average(psi, axis=1, weights=weight[y == 0])
    v01 = np.average(psi, axis=0, weights=weight[y == 1])
    return np.average(v10, weights=weight[y == 1]), v10, v01


@given(st.integers(0, 10_000))
def test_delong_matches_the_papers_equations_with_ties(seed):
    y, a, b, _ = tied_sample(seed)
    auc, v10, v01 = zip(*(components(y, risk, np.ones(len(y))) for risk in (a, b)), strict=True)
    covariance = np.cov(v10) / (y == 1).sum() + np.cov(v01) / (y == 0).sum()
    contrast = np.array([1, -1])
    statistic = (contrast @ auc) ** 2 / (contrast @ covariance @ contrast)

    result = delong_test(y, a, b)
    assert (result.auc_a, result.auc_b) == pytest.approx(auc, abs=1e-10)
    assert result.statistic == pytest.approx(statistic, abs=1e-10)
    assert result.p_value == pytest.approx(stats.chi2.sf(statistic, 1), abs=1e-10)
    assert estimate_auc(y, a).standard_error == pytest.approx(covariance[0, 0] ** 0.5, abs=1e-10)


@given(st.integers(0, 10_000), st.booleans())
def test_delong_matches_the_pairwise_form_with_weights_and_groups(seed, grouped):
    y, a, b, rng = tied_sample(seed)
    weight, groups = rng.uniform(0.2, 3, len(y)), rng.integers(0, 30, len(y))
    (auc_a, *parts_a), (auc_b, *parts_b) = (components(y, risk, weight) for risk in (a, b))
    shares = np.zeros(len(y))
    for side, part_a, part_b in zip((y == 1, y == 0), parts_a, parts_b, strict=True):
        shares[side] = weight[side] / weight[side].sum() * (part_a - part_b - (auc_a - auc_b))
    if grouped:  # Obuchowski's estimator
        totals = [shares[groups == group].sum() for group in set(groups)]
        variance = len(totals) * np.var(totals, ddof=1)
    else:
        variance = sum(side.sum() * np.var(shares[side], ddof=1) for side in (y == 1, y == 0))

    result = delong_test(y, a, b, sample_weight=weight, groups=groups if grouped else None)
    assert result.auc_a == pytest.approx(roc_auc_score(y, a, sample_weight=weight), abs=1e-10)
    assert result.statistic == pytest.approx((auc_a - auc_b) ** 2 / variance, abs=1e-10)


def test_copying_every_borrowers_row_adds_no_certainty():
    y, a, _, _ = tied_sample(0, 400)
    copied = estimate_auc(np.tile(y, 6), np.tile(a, 6), groups=np.tile(np.arange(400), 6))
    assert copied.standard_error == pytest.approx(estimate_auc(y, a).standard_error, rel=0.01)


def test_the_interval_covers_the_true_auc_about_95_times_in_100():
    rng, y = np.random.default_rng(0), np.arange(400) < 40
    low, high = np.transpose(
        [estimate_auc(y, y + rng.normal(size=400)).interval for _ in range(600)]
    )
    truth = stats.norm.cdf(1 / np.sqrt(2))
    assert np.mean((low < truth) & (truth < high)) == pytest.approx(0.95, abs=0.025)


def test_a_model_does_not_differ_from_a_rescaling_of_itself():
    y, a, _, _ = tied_sample(0)
    assert delong_test(y, a, 3 * a + 1).p_value == 1


@pytest.mark.parametrize(
    ("y", "risk", "words"),
    [
        ([1, 1], [0.1, 0.2], "one good loan and one bad"),
        ([0, 2], [0.1, 0.2], "1 \\(bad\\) and 0"),
        ([0, 1], [0.1, np.nan], "no blanks"),
        ([0, 1], [0.1], "needs one risk"),
    ],
)
def test_unusable_input_is_refused(y, risk, words):
    with pytest.raises(InputError, match=words):
        estimate_auc(y, risk)
