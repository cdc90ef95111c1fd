"""What a validator asks of a model's attributes: overlap, added Gini, and how sure points are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from oddsmith.common.arrays import Floats
from oddsmith.metrics.auc import Z_95, delong_test
from oddsmith.reports.holdout import Holdout
from oddsmith.schemas.loans import BAD, WEIGHT

_LOANS_OF_A_CLASS = 2500
# The work grows with the cube of the levels, and with the square of the attributes for each loan.
_MOST_LEVELS, _MOST_PAIRS = 1000, 20_000_000


@dataclass(frozen=True)
class MarginalGini:
    loss: float
    margin: float
    """Half of the 95% interval."""


def marginal_ginis(holdout: Holdout) -> dict[str, MarginalGini]:
    """The holdout Gini that the served model loses without each attribute's contribution.

    The largest comes first. Nothing is fitted again, so no other attribute takes up the slack.
    """
    model, loans, rng = holdout.version.model, holdout.loans, np.random.default_rng(0)
    # Gini does not depend on the share of bad loans, so each class is sampled on its own.
    classes = (np.flatnonzero(loans.bad), np.flatnonzero(~loans.bad))
    rows = np.concatenate([rng.permutation(one)[:_LOANS_OF_A_CLASS] for one in classes])
    evaluation = model.evaluate(holdout.frame.iloc[rows])
    risk = model.scale_.log_odds_of_score(evaluation.score)
    groups = None if loans.borrower is None else loans.borrower[rows]
    found = {}
    for name, own in zip(model.attribute_names_, evaluation.contributions.T, strict=True):
        # Rounding keeps the ties that subtraction would break at random.
        without = (risk - own).round(9)
        test = delong_test(
            loans.bad[rows], risk, without, sample_weight=loans.weight[rows], groups=groups
        )
        found[name] = MarginalGini(2 * (test.auc_a - test.auc_b), 2 * Z_95 * test.standard_error)
    return dict(sorted(found.items(), key=lambda item: -item[1].loss))


def correlations(holdout: Holdout) -> pd.DataFrame:
    """Pearson's, between the served model's attributes' weights of evidence in development."""
    models, names = holdout.version.models, holdout.version.model.attribute_names_
    figures, weight = models.binner.figures_ | models.card.figures_, holdout.sample[WEIGHT]
    share = (weight / weight.sum()).to_numpy()
    woe = np.array([figures[name].woe[holdout.sample_levels[name]] for name in names])
    woe = woe.reshape(len(names), len(share))
    spread = (woe - (woe @ share)[:, None]) * np.sqrt(share)
    length = np.where(np.ptp(woe, axis=1) > 0, np.linalg.norm(spread, axis=1), np.nan)
    return pd.DataFrame(spread @ spread.T / np.outer(length, length), names, names)


def point_margins(holdout: Holdout) -> dict[str, Floats]:
    """Half of the 95% interval of each level's points, measured from its attribute's mean.

    They are those of a logistic regression on all of the card's levels together. A level that is
    set by rule, or that has no loan in the sample, gets NaN.
    """
    version, card = holdout.version, holdout.version.models.card
    sizes = np.array([len(points) for points in card.points_.values()], dtype=int)
    if not 0 < sizes.sum() <= _MOST_LEVELS:
        return {name: np.full(len(points), np.nan) for name, points in card.points_.items()}
    loans = holdout.sample
    rows = np.random.default_rng(0).permutation(len(loans))[: _MOST_PAIRS // len(sizes) ** 2]
    levels = np.array([holdout.sample_levels[name][rows] for name in card.bins_], dtype=int)
    score = sum(points[own] for points, own in zip(card.points_.values(), levels, strict=True))
    starts = sizes.cumsum() - sizes
    places = (levels.T + starts).ravel()
    design = sparse.csr_array(
        (np.ones(len(places)), places, np.arange(len(rows) + 1) * len(sizes)),
        shape=(len(rows), sizes.sum()),
    )
    bad, weight = loans[BAD].to_numpy()[rows] == 1, loans[WEIGHT].to_numpy()[rows]
    covariance = _covariance(design, card.scale_.pd_of_score(score), bad, weight)
    fitted_on = next(iter(card.figures_.values())).count.sum()
    if version.manifest.rejects is not None:
        # An inferred outcome is no evidence.
        fitted_on = min(fitted_on, version.manifest.split.development.rows)
    covariance *= len(rows) / fitted_on

    margins, level_weight = {}, weight @ design
    for (name, bins), start, size in zip(card.bins_.items(), starts, sizes, strict=True):
        own = slice(start, start + size)
        contrast = np.eye(size) - level_weight[own] / weight.sum()
        variance = (contrast @ covariance[own, own] * contrast).sum(axis=1).clip(min=0)
        by_rule = np.array(
            [level in (bins.no_answer, bins.no_information) for level in range(size)]
        )
        margin = Z_95 * abs(card.scale_.factor) * np.sqrt(variance)
        margins[name] = np.where(by_rule | (level_weight[own] == 0), np.nan, margin)
    return margins


def _covariance(
    design: sparse.csr_array, pds: Floats, bad: NDArray[np.bool_], weight: Floats
) -> Floats:
    """The sandwich estimate, under which a loan's weight is no extra evidence."""

    def gram(row_weight: Floats) -> Floats:
        return np.asarray((design.T @ design.multiply(row_weight[:, None])).toarray())

    def typical(weights: Floats) -> float:
        return float(weights @ weights / (weights.sum() or 1))

    curvature = weight * pds * (1 - pds)
    noise = curvature * ((1 - pds) * typical(weight[bad]) + pds * typical(weight[~bad]))
    inverse = np.linalg.pinv(gram(curvature), rcond=1e-10, hermitian=True)
    return np.asarray(inverse @ gram(noise) @ inverse)
