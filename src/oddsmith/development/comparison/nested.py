"""Prepare, tune and fit a family on one fold's training loans, and rank its test loans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import sklearn
from sklearn.linear_model import LogisticRegression

from oddsmith.boosting.folds import assign_folds
from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import AttributeSpec
from oddsmith.common.errors import InputError
from oddsmith.development.comparison.families import most_for_fitting, most_for_tuning
from oddsmith.development.comparison.learners import GRIDS, LEARNERS, Grid, Problem, settings_of
from oddsmith.development.comparison.preparation import Preparation
from oddsmith.development.comparison.sampling import Sample
from oddsmith.metrics.auc import estimate_auc
from oddsmith.schemas.comparison import Family, Setting

Specs = Mapping[str, AttributeSpec]

INNER_FOLDS = 3


@dataclass(frozen=True)
class Prediction:
    risk: Floats
    """Higher is riskier."""
    setting: Setting = field(default_factory=dict)
    importance: dict[str, float] = field(default_factory=dict)
    """Each attribute's share of the gain of all splits, for a family of trees."""


def predict_nested(
    family: Family,
    train: Sample,
    test: pd.DataFrame,
    *,
    specs: Specs,
    seed: int,
    grid: Grid | None = None,
) -> Prediction:
    """The risks under the setting that does best in cross-validation within `train`.

    Each fold may choose a setting with a scale of its own, so a tuned family's risks are turned
    into log-odds, by a line fitted to that cross-validation. Only then can folds be merged.
    """
    rng, attributes = np.random.default_rng(seed), train.X.shape[1]
    train = train.at_most(most_for_fitting(family, attributes), rng)
    settings = settings_of(grid or GRIDS.get(family, {}))
    if len(settings) == 1:
        return predict_each(family, settings, train, test, specs=specs, seed=seed)[0]

    tuning = train.at_most(most_for_tuning(attributes), rng)
    fold = assign_folds(tuning.bad, tuning.groups, INNER_FOLDS, rng)
    if np.bincount(2 * fold + tuning.bad, minlength=2 * INNER_FOLDS).min() == 0:
        raise InputError(
            f"Too few ids have good and bad loans to tune the {family} family. Leave it out."
        )
    risks, aucs = np.empty((len(settings), len(fold))), np.zeros(len(settings))
    for held in (fold == number for number in range(INNER_FOLDS)):
        fit, check = tuning.take(~held), tuning.take(held)
        for place, trial in enumerate(
            predict_each(family, settings, fit, check.X, specs=specs, seed=seed)
        ):
            risks[place, held] = trial.risk
            aucs[place] += estimate_auc(check.bad, trial.risk, sample_weight=check.weight).auc
    best = int(aucs.argmax())
    chosen = predict_each(family, [settings[best]], train, test, specs=specs, seed=seed)[0]
    log_odds = _as_log_odds(chosen.risk, risks[best], tuning)
    return Prediction(log_odds, chosen.setting, chosen.importance)


def predict_each(
    family: Family,
    settings: Sequence[Setting],
    train: Sample,
    test: pd.DataFrame,
    *,
    specs: Specs,
    seed: int,
) -> list[Prediction]:
    """The family's own scores of `test` under each setting, in the order of `settings_of`."""
    prepared = Preparation(train.X, specs)
    weight = train.weight / train.weight.mean()
    problem = Problem(prepared.matrix(train.X), train.bad, weight, prepared.matrix(test), seed)
    # Checking its input again for every tree and epoch is much of scikit-learn's time here.
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        trials = list(LEARNERS[family](problem, settings))
    return [
        Prediction(trial.risk, setting, _shares(trial.gain, prepared.attribute_of))
        for setting, trial in zip(settings, trials, strict=True)
    ]


def _shares(gain: Floats | None, attribute_of: list[str]) -> dict[str, float]:
    if gain is None:
        return {}
    shares = dict.fromkeys(attribute_of, 0.0)
    for name, share in zip(attribute_of, (gain / (gain.sum() or 1)).tolist(), strict=True):
        shares[name] += share
    return shares


def _as_log_odds(risk: Floats, checked_risk: Floats, checked: Sample) -> Floats:
    """Platt's scaling, but never turning the order round."""
    centre, spread = checked_risk.mean(), checked_risk.std() or 1.0
    line = LogisticRegression().fit(
        (checked_risk[:, None] - centre) / spread,
        checked.bad,
        checked.weight / checked.weight.mean(),
    )
    slope = max(float(line.coef_[0, 0]), 0.01)
    return np.asarray(line.intercept_[0] + slope * (risk - centre) / spread)
