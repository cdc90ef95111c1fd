"""From checked development loans to a calibrated forest and its coders."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from oddsmith.binning.age import find_age
from oddsmith.binning.evidence import Outcomes
from oddsmith.binning.training_set import TrainingSet
from oddsmith.boosting.additive import Feature
from oddsmith.boosting.age_rule import with_seniors_safest
from oddsmith.boosting.coder import LEVELS, NO_ANSWER, Coder
from oddsmith.boosting.coder_learning import learn_coder
from oddsmith.boosting.ensemble import grow_forest
from oddsmith.boosting.folds import FOLDS, Folds
from oddsmith.boosting.forest import Forest
from oddsmith.boosting.kernels import Codes
from oddsmith.boosting.recipe import Overrides
from oddsmith.boosting.scorer import Scorer
from oddsmith.common.arrays import Floats, Integers
from oddsmith.metrics.calibration import calibrating_shift

_CALIBRATION_ROWS = 400_000
_DIRECTIONS = {"rising": 1, "falling": -1, None: 0}


def fit_forest(
    loans: TrainingSet,
    names: Sequence[str],
    slices: Folds,
    bad_rate: float,
    overrides: Overrides,
    rng: np.random.Generator,
    *,
    age_rule: bool,
) -> tuple[list[Coder], Forest]:
    """The coders of the named attributes, and the trees."""
    if not names:
        return [], Forest.constant(float(special.logit(bad_rate)))
    fold = slices % FOLDS
    directions = {name: _DIRECTIONS[loans.specs[name].monotone] for name in names}

    def learn(name: str) -> tuple[Coder, Codes]:
        column, spec = loans.columns[name], loans.specs[name]
        age = find_age(name, column, spec) if age_rule else None
        cut = None if age is None else age.cut
        coder, levels = learn_coder(name, column, spec, loans.outcomes, fold, cut)
        if age is not None:
            coder = with_seniors_safest(coder, levels, age, directions[name], loans.outcomes)
            directions[name] = _DIRECTIONS["rising"]
        return coder, levels

    learned = loans.map(learn, names)
    codes = np.array([table.take(levels) for coder, levels in learned for table in coder.codes])
    features = [
        Feature(
            ordered=coder.kind == "number" and place == 0,
            direction=directions[coder.name] if place == 0 else 0,
        )
        for coder, _ in learned
        for place in range(len(coder.codes))
    ]
    forest = grow_forest(codes, loans.outcomes, slices, features, overrides, rng)

    scorer = Scorer(forest, len(codes))
    effects = np.split(scorer.main_effects(), np.cumsum([len(c.codes) for c, _ in learned])[:-1])
    coders = [
        _with_substitutes(coder, levels, effect)
        for (coder, levels), effect in zip(learned, effects, strict=True)
    ]
    rows, weight = population_sample(loans.outcomes, bad_rate, _CALIBRATION_ROWS, rng)
    shift = calibrating_shift(scorer.log_odds(codes.take(rows, axis=1)), weight, bad_rate)
    return coders, replace(forest, intercept=forest.intercept + shift)


def population_sample(
    outcomes: Outcomes, bad_rate: float, most: int, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Up to `most` rows, and weights that add up to one and give them the stated bad rate."""
    rows, weights = [], []
    for side, share in (outcomes.bad, bad_rate), (~outcomes.bad, 1 - bad_rate):
        chosen, room = np.flatnonzero(side), round(most * (0.1 + 0.8 * share))
        if len(chosen) > room:
            chosen = np.sort(rng.choice(chosen, room, replace=False))
        rows.append(chosen)
        weights.append(share * outcomes.given[chosen] / outcomes.given[chosen].sum())
    return np.concatenate(rows), np.concatenate(weights)


def _with_substitutes(coder: Coder, levels: Codes, effects: Floats) -> Coder:
    """No Answer takes the riskiest level, and No Information the one nearest the average."""
    counts = np.bincount(levels, minlength=LEVELS)
    effect = np.take_along_axis(effects, coder.codes, axis=1).sum(axis=0)
    ordinary = slice(coder.ordinary_levels)
    candidates = np.flatnonzero((counts[:NO_ANSWER] > 0) | (np.arange(NO_ANSWER) < ordinary.stop))
    average = counts[ordinary] @ effect[ordinary] / max(1, counts[ordinary].sum())
    return coder.with_substitutes(
        riskiest=int(candidates[effect[candidates].argmax()]),
        neutral=int(np.abs(effect[ordinary] - average).argmin()),
    )
