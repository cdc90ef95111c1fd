import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import brier_score_loss
from statsmodels.stats.proportion import proportion_confint

from oddsmith.common.errors import InputError
from oddsmith.metrics.calibration import (
    brier_score,
    estimate_level,
    jeffreys_interval,
    jeffreys_p,
    level_shift,
    standard_error_of_mean,
)

RNG = np.random.default_rng(0)
PD, WEIGHT = RNG.uniform(0.01, 0.3, 500), RNG.uniform(0.5, 2, 500)
BAD = (RNG.random(500) < 2 * PD).astype(int)


def test_jeffreys_test_has_two_tails():
    assert jeffreys_p(1000, 15, 0.01) == pytest.approx(0.0632284, abs=1e-7)
    assert jeffreys_p(1000, 1, 0.01) > 0.999


def test_jeffreys_interval_is_statsmodels_and_starts_at_zero_with_no_bads():
    assert jeffreys_interval(200, 7) == pytest.approx(proportion_confint(7, 200, method="jeffreys"))
    assert jeffreys_interval(200, 0)[0] == 0


def test_the_level_shift_makes_the_mean_pd_equal_the_bad_rate():
    shifted = special.expit(special.logit(PD) + level_shift(BAD, PD, WEIGHT))
    assert WEIGHT @ shifted == pytest.approx(WEIGHT @ BAD)
    assert level_shift([1, 0], [0.2, 0.2]) == pytest.approx(np.log(4))


def test_the_level_shift_needs_both_classes():
    with pytest.raises(InputError, match="one good loan and one bad"):
        level_shift([0, 0], [0.1, 0.2])


def test_the_brier_score_is_scikit_learns():
    expected = brier_score_loss(BAD, PD, sample_weight=WEIGHT)
    assert brier_score(BAD, PD, sample_weight=WEIGHT) == pytest.approx(expected)


def test_no_bads_at_all_still_have_the_error_that_the_pds_promise():
    assert estimate_level(np.zeros(100), np.full(100, 0.1)).z == pytest.approx(-0.1 / 0.03)


def test_copies_of_a_borrowers_row_add_no_certainty():
    copied = standard_error_of_mean(np.tile(PD, 3), groups=np.tile(np.arange(500), 3))
    assert copied == pytest.approx(stats.sem(PD)) == standard_error_of_mean(PD)
