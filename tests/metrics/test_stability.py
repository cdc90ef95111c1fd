import numpy as np
import pytest
from scipy import stats

from oddsmith.metrics.stability import same_distribution_p, stability_terms


def test_psi_by_hand_with_a_level_that_is_empty_on_both_sides():
    terms = stability_terms([50, 50, 0], [150, 50, 0])
    assert terms == pytest.approx([0.25 * np.log(1.5), 0.25 * np.log(2), 0])


def test_samples_with_no_level_in_common_are_far_apart():
    assert stability_terms([100, 0], [0, 100]).sum() == pytest.approx(2 * 0.995 * np.log(200))


def test_a_rare_level_that_a_small_sample_misses_is_no_shift():
    assert stability_terms([9_999, 1], [40, 0]).sum() < 1e-6


def test_the_g_test_is_scipys():
    before, now = [30, 50, 20], [45, 40, 35]
    oracle = stats.chi2_contingency([before, now], lambda_="log-likelihood").pvalue
    assert same_distribution_p([*before, 0], [[*now, 0]]) == pytest.approx([oracle])
