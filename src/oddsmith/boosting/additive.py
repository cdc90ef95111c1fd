"""A smooth additive model for boosting to start from.

Trees need many small steps to draw a slope, and pay for each in noise. Starting from smooth
curves, they spend their splits on interactions and sharp edges, and far fewer are needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from oddsmith.boosting.coder import LEVELS
from oddsmith.boosting.forest import BLANK_CODE, HAS_BLANKS, Forest
from oddsmith.boosting.kernels import Codes
from oddsmith.common.arrays import Floats, Integers
from oddsmith.common.parallel import kernel

_NEWTON_STEPS, _SWEEPS = 6, 2
_RAMPS = 12
# Prior standard deviations in log-odds: of the slope and the wander per unit of normal score, of
# a category, and of a blank. Each feature's evidence then widens or narrows all four together.
_SLOPE, _WANDER, _CATEGORY, _BLANK = 0.2, 0.15, 0.35, 1.0
_PRIOR_STRENGTH = 2.0
# Beyond so many features most are noise or repeats, so each must earn its curve from the evidence.
_USUAL_FEATURES = 50
_LONGEST_STEP = 4.0
_MOST_UNORDERED = 16


@dataclass(frozen=True)
class Feature:
    ordered: bool
    direction: int
    """1 if risk must rise with the code, -1 if it must fall, else 0."""


def sum_tables(tables: Floats, codes: Codes) -> Floats:
    """Each row's log-odds under a table by code for each feature."""
    total = np.zeros(codes.shape[1])
    for table, feature_codes in zip(tables, codes, strict=True):
        total += table.take(feature_codes)
    return total


def tables_as_forest(tables: Floats, codes: Codes, curvature: float) -> Forest:
    """One tree for each feature. `curvature` is a row's, to put gains on LightGBM's scale."""
    trees = [
        _table_tree(feature, table, np.bincount(codes[feature], minlength=LEVELS), curvature)
        for feature, table in enumerate(tables)
    ]
    return Forest.sum_of(trees)


def fit_additive(
    codes: Codes, bad: NDArray[np.bool_], weight: Floats, features: Sequence[Feature]
) -> Floats:
    """Each feature's centred table of log-odds: penalised logistic regression, by backfitting."""
    counts = [np.bincount(row, minlength=LEVELS) for row in codes]
    bases = [_basis(n, feature) for n, feature in zip(counts, features, strict=True)]
    prior = min(1.0, _USUAL_FEATURES / len(codes)) ** 2
    tables, variances = np.zeros((len(codes), LEVELS)), np.full(len(codes), prior)
    intercept = float(np.log(weight[bad].sum() / weight[~bad].sum()))
    for _ in range(_NEWTON_STEPS):
        risk = special.expit(intercept + sum_tables(tables, codes))
        # A confident mistake has almost no curvature, and would throw Newton's method far off.
        curvature = weight * np.maximum(risk * (1 - risk), np.abs(bad - risk) / _LONGEST_STEP)
        residual = weight * (bad - risk)
        step = residual.sum() / curvature.sum()
        residual -= step * curvature
        masses = np.array([np.bincount(row, curvature, LEVELS) for row in codes])
        means = (masses * tables).sum(axis=1) / masses.sum(axis=1)
        tables -= means[:, None]
        intercept += step + means.sum()
        ridges = [_Ridge(*parts) for parts in zip(bases, masses, variances, strict=True)]
        last, change = 0, np.zeros(LEVELS)
        for at in [*range(len(codes))] * _SWEEPS:
            sums = _absorb_and_sum(codes[last], change, codes[at], curvature, residual)
            table, variances[at] = ridges[at].solve(sums + masses[at] * tables[at], prior)
            if direction := features[at].direction:
                table[:BLANK_CODE] = optimize.isotonic_regression(
                    table[:BLANK_CODE],
                    weights=masses[at, :BLANK_CODE] + 1e-9,
                    increasing=direction > 0,
                ).x
            last, change, tables[at] = at, table - tables[at], table
    return tables


class _Ridge:
    """One feature's penalised least squares, under one Newton step's curvature."""

    def __init__(self, basis: Floats, mass: Floats, variance: float) -> None:
        self._basis = basis - mass @ basis / mass.sum()
        information = self._basis.T @ (self._basis * mass[:, None])
        self._inverse = np.linalg.inv(information + np.eye(len(information)) / variance)
        self._freedom = (self._inverse * information).sum()

    def solve(self, sums: Floats, prior: float) -> tuple[Floats, float]:
        """The table, and the prior variance that it suggests (MacKay's update)."""
        coefficients = self._inverse @ (sums @ self._basis)
        size = coefficients @ coefficients
        variance = (size + prior * _PRIOR_STRENGTH) / (self._freedom + _PRIOR_STRENGTH)
        return self._basis @ coefficients, float(variance)


def _basis(counts: Integers, feature: Feature) -> Floats:
    """A row for each code, scaled so that every coefficient has a standard normal prior."""
    filled = counts[:BLANK_CODE]
    codes, total = 1 + int(np.flatnonzero(filled).max(initial=0)), max(1, filled.sum())
    if not feature.ordered and codes <= _MOST_UNORDERED:
        shapes = _CATEGORY * np.eye(BLANK_CODE, codes)
    else:
        score = special.ndtri(((filled.cumsum() - filled / 2) / total).clip(0.002, 0.998))
        start, width = score[0], (score[codes - 1] - score[0]) / _RAMPS + 1e-9
        ramps = ((score[:, None] - start) / width - np.arange(_RAMPS)).clip(0, 1)
        shapes = np.column_stack([_SLOPE * score, _WANDER * np.sqrt(width) * ramps])
    basis = np.zeros((LEVELS, shapes.shape[1] + 1))
    basis[:BLANK_CODE, :-1] = shapes - filled @ shapes / total
    basis[BLANK_CODE, -1] = _BLANK
    return basis


@kernel
def _absorb_and_sum(
    changed: Codes, change: Floats, codes: Codes, curvature: Floats, residual: Floats
) -> Floats:
    """Take one feature's change out of the residuals, and sum them by the next one's codes."""
    sums = np.zeros(LEVELS)
    for row in range(len(residual)):
        residual[row] -= curvature[row] * change[changed[row]]
        sums[codes[row]] += residual[row]
    return sums


def _table_tree(feature: int, table: Floats, counts: Integers, curvature: float) -> Forest:
    """A balanced tree with a leaf for each code in use. Blanks sort last, and so go right."""
    used = np.flatnonzero(counts)
    rows = [0, *counts[used].cumsum().tolist()]
    sums = [0, *(counts * table)[used].cumsum().tolist()]
    splits: list[list[float]] = []

    def grow(low: int, high: int) -> int:
        if high - low == 1:
            return ~low
        middle, place = (low + high) // 2, len(splits)
        left, right = rows[middle] - rows[low], rows[high] - rows[middle]
        gap = (sums[middle] - sums[low]) / left - (sums[high] - sums[middle]) / right
        gain = curvature * left * right / (left + right) * gap**2
        splits.append([gain, used[middle] - 0.5, left + right])
        splits[place] += grow(low, middle), grow(middle, high)
        return place

    if len(used) == 1:
        return Forest.constant(float(table[used[0]]))
    grow(0, len(used))
    gain, threshold, internal_count, left_child, right_child = np.array(splits).T
    return Forest(
        intercept=0.0,
        num_leaves=np.array([len(used)]),
        split_feature=np.full(len(splits), feature),
        split_gain=gain,
        threshold=threshold,
        decision_type=np.full(len(splits), HAS_BLANKS),
        left_child=left_child.astype(int),
        right_child=right_child.astype(int),
        internal_count=internal_count.astype(int),
        leaf_value=table[used],
        leaf_count=counts[used],
    )
