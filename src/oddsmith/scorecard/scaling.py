"""From contributions in log-odds to the calibrated points on the printed card."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from oddsmith.common.arrays import Floats
from oddsmith.common.errors import InputError
from oddsmith.metrics.calibration import calibrating_shift
from oddsmith.scorecard.terms import Term, sum_by_row
from oddsmith.scoring.scale import ScoreScale

Scaling = Literal["pdo", "max_points"]

_NUDGES = np.linspace(-0.5, 0.5, 101)[1:-1]


@dataclass(frozen=True)
class ScalingRules:
    """The `Scorecard` parameters of the same names."""

    scaling: Scaling
    odds: float
    at_points: float
    pdo: float
    max_points: float
    swap_points: bool
    maximum_for_no_answer: bool
    whole_points: bool

    def __post_init__(self) -> None:
        if self.scaling not in ("pdo", "max_points"):
            raise InputError(f'scaling must be "pdo" or "max_points"; it is {self.scaling!r}.')
        for name in ("odds", "pdo", "max_points"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} must be above zero; it is {getattr(self, name)}.")
        if not math.isfinite(self.at_points):
            raise InputError(f"at_points must be a finite number; it is {self.at_points}.")


@dataclass(frozen=True)
class Points:
    by_level: list[Floats]
    scale: ScoreScale
    base: float = 0.0


def scale_model(
    terms: Sequence[Term], weight: Floats, bad_rate: float, rules: ScalingRules
) -> Points:
    """Points whose mean PD over the training rows, under `weight`, is `bad_rate`."""
    scale = ScoreScale.from_pdo(odds=rules.odds, at_points=rules.at_points, pdo=rules.pdo)
    if not terms:
        return _base_only(bad_rate, rules)
    safest = rules.maximum_for_no_answer
    contributions = [t.levels.complete(t.contribution, safest_for_no_answer=safest) for t in terms]

    if rules.scaling == "max_points":
        factor = rules.max_points / (max(float(np.ptp(c)) for c in contributions) or 1.0)
        points = [factor * (c - c.min()) for c in contributions]
        points = [np.rint(p) for p in points] if rules.whole_points else points
        intercept = _intercept(sum_by_row(terms, points) / factor, weight, bad_rate)
        scale = ScoreScale(-factor * intercept, factor)
        mirrors = [float(p.max()) for p in points]
    else:
        intercept = _intercept(sum_by_row(terms, contributions), weight, bad_rate)
        share = (scale.factor * intercept + scale.offset) / len(terms)
        points = [scale.factor * c + share for c in contributions]
        edges = np.linspace(0, 2 * rules.at_points, len(terms) + 1)
        if rules.whole_points:
            points, edges = _round_without_bias(points, terms), np.rint(edges)
        mirrors = np.diff(edges).tolist()

    if not rules.swap_points:
        return Points(points, scale)
    # Mirroring the finished points, and not rounding afresh, leaves every PD as it was.
    swapped = [mirror - p for mirror, p in zip(mirrors, points, strict=True)]
    return Points(swapped, ScoreScale(sum(mirrors) - scale.offset, -scale.factor))


def _intercept(log_odds_of_good: Floats, weight: Floats, bad_rate: float) -> float:
    return -calibrating_shift(-log_odds_of_good, weight, bad_rate)


def _round_without_bias(points: Sequence[Floats], terms: Sequence[Term]) -> list[Floats]:
    """Whole points, all nudged alike before rounding so that the mean PD stays where it was."""
    exact = np.concatenate(points)
    tallies = [term.levels.tally for term in terms]
    sway = np.concatenate([t.goods * t.bads / np.maximum(t.weight, 1e-300) for t in tallies])
    bias = np.abs((np.rint(exact + _NUDGES[:, None]) - exact) @ sway)
    nudge = _NUDGES[np.lexsort((np.abs(_NUDGES), bias))[0]]
    return [np.rint(values + nudge) + 0.0 for values in points]


def _base_only(bad_rate: float, rules: ScalingRules) -> Points:
    """Everyone has one score. The scale takes up its rounding, so that the PD is exact."""
    scale = ScoreScale.from_pdo(
        odds=rules.odds, at_points=rules.at_points, pdo=rules.pdo, swap_points=rules.swap_points
    )
    exact = float(scale.score_of_pd(bad_rate))
    base = float(round(exact)) if rules.whole_points else exact
    return Points([], ScoreScale(scale.offset + base - exact, scale.factor), base)
