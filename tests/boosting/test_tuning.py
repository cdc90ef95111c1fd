import time

from oddsmith import BoostedClassifier
from oddsmith.boosting import tuning
from oddsmith.boosting.tuning import Trial, candidates, choose, score_candidate, tune


def test_candidates_start_with_the_defaults_and_leave_hand_set_values_alone():
    to_try = candidates(BoostedClassifier(max_depth=3))
    assert to_try[0] == {}
    assert to_try.count({}) == 1
    assert len(to_try) > 1
    assert not any("max_depth" in candidate for candidate in to_try)


def test_a_candidate_must_win_in_every_fold():
    untuned = Trial({}, (0.7, 0.7, 0.7))
    lucky, steady = Trial({"l2": 1}, (0.9, 0.69, 0.8)), Trial({"l2": 2}, (0.71, 0.72, 0.71))
    assert choose([untuned, lucky, None]) == {}
    assert choose([untuned, lucky, steady]) == {"l2": 2}
    assert choose([None, steady]) == {}


def test_nothing_is_fitted_after_the_deadline(loans):
    assert score_candidate(BoostedClassifier(), *loans, {}, deadline=time.time()) is None
    assert tune(BoostedClassifier(), *loans, seconds=0) == {}


def test_tuning_finds_a_better_rate(monkeypatch, loans):
    tried = ({}, {"learning_rate": 1e-6}, {"learning_rate": 0.4})
    monkeypatch.setattr(tuning, "_CANDIDATES", tried)

    best = tune(BoostedClassifier(max_trees=5), *loans, groups=loans[0].index // 2, seconds=600)
    assert best == {"learning_rate": 0.4}
