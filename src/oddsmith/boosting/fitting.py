"""From raw development loans to a calibrated forest and its coders."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special

from oddsmith.attributes import AttributeSpec
from oddsmith.boosting.coder import LEVELS, NO_ANSWER, Coder
from oddsmith.boosting.coding import learn_coder
from oddsmith.boosting.forest import Forest
from oddsmith.boosting.kernels import Codes, Floats
from oddsmith.boosting.loans import FOLDS, Loans, assign_folds
from oddsmith.boosting.scorer import Scorer
from oddsmith.boosting.training import Overrides, grow_forest
from oddsmith.columns import find_columns
from oddsmith.errors import InputError
from oddsmith.parallel import map_in_threads

_BASELINE_ROWS = 10_000
_CALIBRATION_ROWS = 200_000
_DIRECTIONS = {"rising": 1, "falling": -1, None: 0}


@dataclass(frozen=True)
class FittedBooster:
    coders: list[Coder]
    forest: Forest
    dropped: dict[str, str]
    bad_rate: float
    sample: NDArray[np.int64]
    """Rows that stand for the population, given `sample_weight`."""
    sample_weight: Floats


def fit_booster(
    frame: pd.DataFrame,
    bad: NDArray[np.bool_],
    weight: Floats,
    groups: ArrayLike | None,
    *,
    attributes: Mapping[str, AttributeSpec],
    check_leaks: bool,
    population_bad_rate: float | None,
    overrides: Overrides,
    seed: int,
) -> FittedBooster:
    rng = np.random.default_rng(seed)
    fold = assign_folds(bad, groups, FOLDS, rng)
    kept = np.flatnonzero(weight)
    if len(kept) < len(weight):
        frame, bad, weight, fold = frame.iloc[kept], bad[kept], weight[kept], fold[kept]
    if bad.all() or not bad.any():
        raise InputError("Only one class has any weight. Both good and bad loans are needed.")
    bad_rate = _bad_rate(bad, weight, population_bad_rate)
    # Weights count within a class. Between the classes they only move the intercept.
    weight = weight / np.where(bad, weight[bad].mean(), weight[~bad].mean())
    loans = Loans(bad, weight, fold)

    columns = [str(name) for name in frame.columns]
    specs = {name: attributes.get(name, AttributeSpec()) for name in columns}
    dropped = {name: "forced out" for name, spec in specs.items() if spec.force == "out"}
    names = [name for name in columns if name not in dropped]
    if not names:
        raise InputError("No attribute is left to train the booster on. Add one, or force one in.")
    series = {
        name: frame.iloc[:, at]
        for name, at in zip(names, find_columns(columns, names), strict=True)
    }
    learned = map_in_threads(
        lambda name: learn_coder(name, series[name], specs[name], loans), names
    )
    coders = [coder for coder, _ in learned]
    codes = np.array([table.take(levels) for coder, levels in learned for table in coder.codes])
    directions = [
        _DIRECTIONS[specs[coder.name].monotone] if feature == 0 else 0
        for coder in coders
        for feature in range(len(coder.codes))
    ]
    forest = grow_forest(codes, loans, directions, overrides, seed)

    scorer = Scorer(forest, len(codes))
    effects = np.split(scorer.main_effects(), np.cumsum([len(c.codes) for c in coders])[:-1])
    coders = [
        _with_substitutes(coder, levels, effect)
        for (coder, levels), effect in zip(learned, effects, strict=True)
    ]
    rows, row_weight = _population_sample(loans, bad_rate, _CALIBRATION_ROWS, rng)
    log_odds = scorer.log_odds(codes.take(rows, axis=1))
    shift = optimize.brentq(lambda x: row_weight @ special.expit(log_odds + x) - bad_rate, -60, 60)
    forest = replace(forest, intercept=forest.intercept + shift)
    rows, row_weight = _population_sample(loans, bad_rate, _BASELINE_ROWS, rng)
    return FittedBooster(coders, forest, dropped, bad_rate, kept[rows], row_weight)


def _bad_rate(bad: NDArray[np.bool_], weight: Floats, stated: float | None) -> float:
    """The population's bad rate. Weights that only balance the classes say nothing about it."""
    if stated is not None:
        if not 0 < stated < 1:
            raise InputError(f"population_bad_rate must lie between 0 and 1; it is {stated}.")
        return float(stated)
    weighted = float(weight[bad].sum() / weight.sum())
    balancing = abs(weighted - 0.5) < 1e-3 and np.ptp(weight[bad]) == np.ptp(weight[~bad]) == 0
    return float(bad.mean()) if balancing else weighted


def _population_sample(
    loans: Loans, bad_rate: float, most: int, rng: np.random.Generator
) -> tuple[NDArray[np.int64], Floats]:
    """Up to `most` rows, and weights that add up to one and give them the stated bad rate."""
    rows, weights = [], []
    for side, share in (loans.bad, bad_rate), (~loans.bad, 1 - bad_rate):
        chosen = np.flatnonzero(side)
        if len(chosen) > most // 2:
            chosen = np.sort(rng.choice(chosen, most // 2, replace=False))
        rows.append(chosen)
        weights.append(share * loans.weight[chosen] / loans.weight[chosen].sum())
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
