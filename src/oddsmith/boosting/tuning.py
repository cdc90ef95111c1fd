"""Tune the booster by cross-validation, under a time budget.

`tune` is `choose` applied to `score_candidate` of each of `candidates`. The pieces take and
return plain values, so that a pipeline can run each trial as a task of its own.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from oddsmith.binning.borrowers import find_borrowers
from oddsmith.boosting.classifier import BoostedClassifier
from oddsmith.boosting.folds import assign_folds
from oddsmith.common.columns import as_frame, as_outcomes, as_weights
from oddsmith.common.errors import InputError
from oddsmith.metrics.auc import estimate_auc

Candidate = dict[str, float]

_FOLDS = 3
_MOST_ROWS = 150_000
# Likeliest gains first, since the budget may end at any point.
_CANDIDATES: tuple[Candidate, ...] = (
    {},
    {"max_depth": 3},
    {"max_depth": 6},
    {"max_depth": 2},
    {"max_depth": 8, "min_leaf_rows": 3, "l2": 0.5},
    {"min_leaf_rows": 100, "l2": 50},
    {"learning_rate": 0.03},
    {"max_depth": 4},
    {"min_leaf_rows": 3, "l2": 0.5},
    {"max_depth": 3, "min_leaf_rows": 100, "l2": 50},
    {"max_depth": 6, "min_leaf_rows": 100, "l2": 50},
    {"max_depth": 3, "learning_rate": 0.03},
    {"max_depth": 6, "learning_rate": 0.03},
)


@dataclass(frozen=True)
class Trial:
    candidate: Candidate
    fold_aucs: tuple[float, ...]


def candidates(estimator: BoostedClassifier) -> list[Candidate]:
    """The changes to try, starting with none. A parameter that is set by hand is left alone."""
    free = (
        tuple(
            (name, value) for name, value in candidate.items() if getattr(estimator, name) is None
        )
        for candidate in _CANDIDATES
    )
    return [dict(candidate) for candidate in dict.fromkeys(free)]


def score_candidate(
    estimator: BoostedClassifier,
    X: Any,
    y: ArrayLike,
    candidate: Candidate,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    deadline: float,
) -> Trial | None:
    """The AUC in each fold, or None if `deadline` (as `time.time()`) comes before the last starts.

    Every candidate meets the same folds, of a sample where the data is large.
    """
    if time.time() >= deadline:
        return None
    frame = as_frame(X)
    bad, _ = as_outcomes(y, len(frame))
    weight = as_weights(sample_weight, len(frame))
    rng = np.random.default_rng(estimator.random_state)
    borrower = find_borrowers(frame, bad, groups)
    fold = assign_folds(bad, borrower, _FOLDS, rng)
    sampled = (weight > 0) & (rng.random(len(bad)) < _MOST_ROWS / len(bad))
    if np.bincount(2 * fold[sampled] + bad[sampled], minlength=2 * _FOLDS).min() == 0:
        raise InputError("There are too few good or bad borrowers to tune. Turn tuning off.")
    aucs = []
    for held in range(_FOLDS):
        if time.time() >= deadline:
            return None
        fit, test = sampled & (fold != held), sampled & (fold == held)
        model = clone(estimator).set_params(**candidate)
        model.fit(frame[fit], bad[fit], weight[fit], None if borrower is None else borrower[fit])
        risk = model.predict_proba(frame[test])[:, 1]
        aucs.append(estimate_auc(bad[test], risk, sample_weight=weight[test]).auc)
    return Trial(candidate, tuple(aucs))


def choose(trials: Iterable[Trial | None]) -> Candidate:
    """The best candidate that beats the untuned model in every fold; else no change.

    The best of many close results is mostly luck, so a higher mean alone is not enough.
    """
    finished = [trial for trial in trials if trial is not None]
    untuned = next((trial for trial in finished if not trial.candidate), None)
    if untuned is None:
        return {}
    better = [trial for trial in finished if np.greater(trial.fold_aucs, untuned.fold_aucs).all()]
    return dict(max(better, key=lambda trial: sum(trial.fold_aucs), default=untuned).candidate)


def tune(
    estimator: BoostedClassifier,
    X: Any,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    seconds: float,
) -> Candidate:
    """The parameters to pass to `set_params`.

    Parameters
    ----------
    estimator
        The booster to tune, which is not changed. Parameters that it sets are left alone.
    X, y, sample_weight, groups
        The loans, as for `BoostedClassifier.fit`. A borrower's rows stay in one fold.
    seconds
        The time budget. No fit starts once it has passed.
    """
    deadline = time.time() + seconds
    return choose(
        score_candidate(
            estimator, X, y, one, sample_weight=sample_weight, groups=groups, deadline=deadline
        )
        for one in candidates(estimator)
    )
