"""The level-means form: a regression on raw numbers and 0/1 categories."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from oddsmith.binning.assembly import Levels
from oddsmith.binning.rules import LevelRules
from oddsmith.binning.training_set import TrainingSet
from oddsmith.common.arrays import Floats
from oddsmith.common.columns import as_numbers
from oddsmith.scorecard.forms import believable_share, best_levels
from oddsmith.scorecard.selection import Candidate
from oddsmith.scorecard.steps import follow_woe
from oddsmith.scorecard.terms import Term


def fit_means(chosen: Sequence[Candidate], loans: TrainingSet, rules: LevelRules) -> list[Term]:
    """An interval contributes its attribute's coefficient times the mean of its values."""
    outcomes = loans.outcomes
    parts = [_Coefficients(one, best_levels(one, outcomes, rules), loans) for one in chosen]
    ends = np.cumsum([len(part.scales) for part in parts])
    # The search is quick only when every coefficient has about the same curvature.
    variance = outcomes.evidence_rate * (1 - outcomes.evidence_rate)
    sizes = np.concatenate([*(part.scales for part in parts), [outcomes.weight.sum()]])
    unit = 1 / np.sqrt(1 + variance * sizes)
    base = np.log(outcomes.goods / outcomes.bads)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        every = scaled * unit
        *own, intercept = np.split(every, ends)
        good = base + intercept + sum(p.log_odds(c) for p, c in zip(parts, own, strict=True))
        value = outcomes.weight @ np.logaddexp(0, np.where(outcomes.bad, good, -good))
        error = outcomes.weight * (special.expit(good) - ~outcomes.bad)
        gradient = np.concatenate([*(part.gradient(error) for part in parts), [error.sum()]])
        return float(value + every @ every / 2), (gradient + every) * unit

    bounds = [*(bound for part in parts for bound in part.bounds), (None, None)]
    found = optimize.minimize(
        loss, np.zeros(len(unit)), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-10
    )
    own = np.split(found.x * unit, ends)[:-1]
    return [part.term(coefficients, rules) for part, coefficients in zip(parts, own, strict=True)]


class _Coefficients:
    """One attribute's coefficients: a slope for its numbers, then one for each other level."""

    def __init__(self, one: Candidate, levels: Levels, loans: TrainingSet) -> None:
        self._one, self._levels = one, levels
        bins, weight = levels.bins, loans.outcomes.weight
        self._level_of = levels.of_prebin.astype(np.uint16).take(one.pre.rows)
        self._intervals = bins.ordinary if bins.kind == "number" else 0
        self._numbers = np.zeros(1)
        self._means = np.zeros(self._intervals)
        if self._intervals:
            self._standardise(as_numbers(loans.columns[bins.name], one.pre.spec), weight)
        others = levels.tally.weight[self._intervals : levels.learned]
        self.scales = np.append(weight.sum(), others)
        # The slope may not oppose a trend set by hand, or else the attribute's own bad rates.
        lean = {"rising": -1.0, "falling": 1.0}.get(one.pre.spec.trend)
        if lean is None:
            lean = float(self.gradient(np.where(loans.outcomes.bad, -weight, 0))[0])
        self.bounds = [(0, None) if lean > 0 else (None, 0), *[(None, None)] * len(others)]

    def log_odds(self, coefficients: Floats) -> Floats:
        table = np.zeros(len(self._levels.bins.labels))
        table[self._intervals : self._levels.learned] = coefficients[1:]
        return np.asarray(coefficients[0] * self._numbers + table.take(self._level_of))

    def gradient(self, error: Floats) -> Floats:
        by_level = np.bincount(self._level_of, error, self._levels.learned)
        others = by_level[self._intervals : self._levels.learned]
        return np.append((self._numbers * error).sum(), others)

    def term(self, coefficients: Floats, rules: LevelRules) -> Term:
        levels = self._levels
        values = np.append(coefficients[0] * self._means, coefficients[1:])
        if not self._intervals:
            learned = slice(levels.learned)
            values = follow_woe(values, levels.tally.weight[learned], levels.figures.woe[learned])
            values *= min(1.0, believable_share(self._one, levels, rules))
        return Term(self._one.pre, levels, values)

    def _standardise(self, values: Floats, weight: Floats) -> None:
        pre, cuts = self._one.pre, self._levels.bins.cuts
        counted = (pre.rows < pre.ordinary) & np.isfinite(values)
        if not counted.any():
            return
        level_of, values, weight = self._level_of[counted], values[counted], weight[counted]
        mean = np.average(values, weights=weight)
        spread = np.sqrt(np.average((values - mean) ** 2, weights=weight)) or 1.0
        # An empty interval takes its midpoint, or its finite end.
        ends = np.array([cuts[0], *cuts, cuts[-1]] if cuts else [mean, mean])
        mass, sums = (np.bincount(level_of, w, self._intervals) for w in (weight, weight * values))
        means = np.divide(sums, mass, out=(ends[:-1] + ends[1:]) / 2, where=mass > 0)
        self._means = (means - mean) / spread
        # Blanks merged into an interval, and infinities, stand at their level's mean.
        self._numbers = np.append(self._means, 0)[np.minimum(self._level_of, self._intervals)]
        self._numbers[counted] = (values - mean) / spread
