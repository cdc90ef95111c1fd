import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from oddsmith.scoring.reasons import NO_REASON, ReasonBaseline, group_by_wording, rank_reasons
from oddsmith.scoring.scale import ScoreScale, default_cutoff


def test_the_odds_double_every_pdo_points():
    scale = ScoreScale.from_pdo(odds=50, at_points=600, pdo=20)
    assert scale.score_of_pd([1 / 51, 1 / 101]) == pytest.approx([600, 620])
    assert default_cutoff(0.2) == pytest.approx(1 / 3)


def test_reasons_are_the_largest_shortfalls_with_shared_wordings_added_up():
    wordings, group_of = group_by_wording(["debt", "age", "debt", "savings"])
    contributions = np.array([[0.3, 0.5, 0.4, -0.2], [0.1, 0.1, -0.1, 0.1]])
    ranked = rank_reasons(contributions, np.array([0.0, 0.1, 0.0, 0.0]), group_of, 3)
    assert wordings == ["debt", "age", "savings"]
    assert ranked.tolist() == [[0, 1, NO_REASON, NO_REASON], [2, *[NO_REASON] * 3]]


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
    ranked = rank_reasons(contributions, reference, np.arange(5), 5)
    assert (ranked[pds > cutoff, 0] != NO_REASON).all()
