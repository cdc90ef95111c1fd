"""The contribution forms that need only pre-bins: a coefficient for each level, or for each WoE."""

from collections.abc import Sequence

import numpy as np

from oddsmith.binning.assembly import Levels, assemble
from oddsmith.binning.evidence import Outcomes
from oddsmith.binning.optimal import optimal_levels
from oddsmith.binning.rules import LevelRules
from oddsmith.common.arrays import Floats
from oddsmith.scorecard.backfitting import Backfit
from oddsmith.scorecard.selection import Candidate
from oddsmith.scorecard.steps import cut_shape, follow_woe, is_adjustable, join_small_steps
from oddsmith.scorecard.terms import Term

_SMOOTH_SWEEPS = 3
_STEP_SWEEPS = 3
_MOST_WOE_SWEEPS = 200
_SETTLED = 1e-5
# The prior of an attribute's coefficient on its own WoE.
_USUAL_BETA = 0.7
_BETA_PRECISION = 25.0
_WOE_RIDGE = 1.0
_LONGEST_BETA_STEP = 0.5


def fit_levels(chosen: Sequence[Candidate], outcomes: Outcomes, rules: LevelRules) -> list[Term]:
    """A coefficient for each level, drawn towards a multiple of the attribute's own evidence.

    Smooth shapes are fitted together first. Each is then cut into steps, and the sweeps go on so
    that the other attributes make up for what the steps lose.
    """
    model = Backfit([one.pre for one in chosen], outcomes)
    terms: dict[int, Term] = {}
    for sweep in range(_SMOOTH_SWEEPS + _STEP_SWEEPS):
        for place, one in enumerate(chosen):
            gradient, curvature = model.slopes(place)
            table = model.tables[place]
            beta = _slope(one.woe, table, gradient, curvature, _USUAL_BETA, _BETA_PRECISION)
            centre = one.woe * np.clip(beta, 0, _highest_beta(one, rules))
            table = one.smoother.step(table, gradient, curvature, centre)
            if sweep >= _SMOOTH_SWEEPS:
                if sweep == _SMOOTH_SWEEPS:
                    level_of = cut_shape(one.pre, table, curvature, outcomes, rules)
                    levels = assemble(one.pre, level_of, outcomes, rules)
                else:
                    levels = terms[place].levels
                if sweep == _SMOOTH_SWEEPS + _STEP_SWEEPS - 1:
                    levels = _tidy(one, levels, table, curvature, outcomes, rules)
                values, weight = _by_level(levels, table, curvature)
                values = follow_woe(values, weight, levels.figures.woe[: levels.learned])
                mean = np.average(values, weights=levels.tally.weight[: levels.learned] + 1e-9)
                terms[place] = Term(one.pre, levels, values - mean)
                table = levels.complete(values)[levels.of_prebin]
            model.set(place, table)
    return list(terms.values())


def fit_woe(chosen: Sequence[Candidate], outcomes: Outcomes, rules: LevelRules) -> list[Term]:
    """One coefficient, zero or more, on the WoE of each attribute's levels of the highest IV."""
    every = [best_levels(one, outcomes, rules) for one in chosen]
    highest = [believable_share(*pair, rules) for pair in zip(chosen, every, strict=True)]
    model = Backfit([one.pre for one in chosen], outcomes)
    betas = np.zeros(len(chosen))
    for _ in range(_MOST_WOE_SWEEPS):
        before = betas.copy()
        for place, levels in enumerate(every):
            gradient, curvature = model.slopes(place)
            table, woe = model.tables[place], levels.figures.woe[levels.of_prebin]
            change = _slope(woe, table, gradient, curvature, 0, _WOE_RIDGE) - betas[place]
            change = np.clip(change, -_LONGEST_BETA_STEP, _LONGEST_BETA_STEP)
            betas[place] = np.clip(betas[place] + change, 0, highest[place])
            moved = (betas[place] - before[place]) * woe
            shift = (gradient.sum() - curvature @ moved) / curvature.sum()
            model.set(place, table + moved + np.clip(shift, -1, 1))
        if np.abs(betas - before).max() < _SETTLED:
            break
    return [
        Term(one.pre, levels, beta * levels.figures.woe[: levels.learned])
        for one, levels, beta in zip(chosen, every, betas, strict=True)
    ]


def best_levels(one: Candidate, outcomes: Outcomes, rules: LevelRules) -> Levels:
    """The levels that `AttributeBinner` would choose."""
    return assemble(one.pre, optimal_levels(one.pre, outcomes, rules), outcomes, rules)


def _slope(
    feature: Floats,
    table: Floats,
    gradient: Floats,
    curvature: Floats,
    usual: float,
    precision: float,
) -> float:
    """The coefficient of `feature` after a Newton step, under a normal prior."""
    centred = feature - curvature @ feature / curvature.sum()
    pull = centred @ (gradient + curvature * table)
    return float((pull + usual * precision) / (curvature @ centred**2 + precision))


def _has_many_categories(one: Candidate, rules: LevelRules) -> bool:
    return one.pre.kind == "category" and one.pre.ordinary > rules.max_levels


def _highest_beta(one: Candidate, rules: LevelRules) -> float:
    """A coefficient above 1 would undo the shrinking that many categories need."""
    return 1.0 if _has_many_categories(one, rules) else np.inf


def believable_share(one: Candidate, levels: Levels, rules: LevelRules) -> float:
    """Groups of many categories flatter themselves; believe them no more than the smoothed WoE."""
    if not _has_many_categories(one, rules):
        return np.inf
    woe, weight = levels.figures.woe[levels.of_prebin], one.pre.tally.weight
    return max(0.0, _slope(woe, one.woe, np.zeros_like(woe), weight, 0, _WOE_RIDGE))


def _by_level(levels: Levels, table: Floats, curvature: Floats) -> tuple[Floats, Floats]:
    """The mean of `table` in each learned level, and its weight."""
    weight = np.bincount(levels.of_prebin, curvature + 1e-9)[: levels.learned]
    sums = np.bincount(levels.of_prebin, (curvature + 1e-9) * table)[: levels.learned]
    return sums / weight, weight.astype(np.float64)


def _tidy(
    one: Candidate,
    levels: Levels,
    table: Floats,
    curvature: Floats,
    outcomes: Outcomes,
    rules: LevelRules,
) -> Levels:
    pre = one.pre
    if not is_adjustable(pre, rules):
        return levels
    adjustable = slice(pre.fixed, levels.bins.ordinary)
    values, weight = _by_level(levels, table, curvature)
    joined = join_small_steps(values, weight, levels.tally[: levels.learned], adjustable, outcomes)
    if joined[-1] == levels.learned - 1:
        return levels
    return assemble(pre, joined[levels.of_prebin[: pre.ordinary]], outcomes, rules)
