"""Infer outcomes for declined applicants, and measure how far that moves a model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.binning.borrowers import find_borrowers
from oddsmith.common.arrays import Floats, Mask
from oddsmith.scoring.model import CreditModel

_BANDS = 10
# Thin files are common among the declined, so only a far lower share counts as not collected.
_NEARLY_ALL = 0.98
_LEAST_FILLED = 0.2


@dataclass(frozen=True)
class Inferred:
    """Training rows that stand for the declined. Together, an applicant's keep its weight."""

    applicant: NDArray[np.int64]
    """Each row's place among the declined."""
    bad: NDArray[np.bool_]
    share: Floats
    """Of the applicant's weight."""

    @property
    def bad_rate(self) -> float:
        return float(np.average(self.bad, weights=self.share))


@dataclass(frozen=True)
class Movement:
    """As the fields of `schemas.rejects.Sensitivity`."""

    booked_shift: float
    declined_shift: float
    swapped: float
    most_moved: str | None
    most_moved_points: float


def was_collected(*, filled_if_booked: float, filled_if_declined: float) -> bool:
    """If not, a model would learn that a blank marks the declined, and nothing about risk."""
    return filled_if_declined >= _LEAST_FILLED * filled_if_booked


def find_booked(applicants: pd.DataFrame, booked: pd.DataFrame) -> Mask:
    """Which applicants are booked loans over again, each loan accounting for one at most.

    Where people share all values by chance, a match counts only if the file holds every loan.
    """
    both = pd.concat([applicants, booked], ignore_index=True)
    is_loan = np.arange(len(both)) >= len(applicants)
    hashes = pd.util.hash_pandas_object(both, index=False)
    own, loans = hashes[~is_loan], hashes[is_loan].value_counts()
    matched = np.asarray(own.groupby(own).cumcount() < own.map(loans))
    holds_all = matched.sum() >= _NEARLY_ALL * len(booked)
    return (
        matched
        if holds_all or find_borrowers(both, is_loan) is not None
        else np.zeros_like(matched)
    )


def fuzzy_augmentation(declined_pd: Floats, *, odds_factor: float) -> Inferred:
    """Each applicant twice: bad with its assumed PD as the weight, and good with the rest."""
    assumed, count = _with_odds_times(declined_pd, odds_factor), len(declined_pd)
    applicant = np.tile(np.arange(count), 2)
    return Inferred(applicant, np.repeat([True, False], count), np.append(assumed, 1 - assumed))


def parcelling(
    declined_pd: Floats,
    *,
    booked_pd: Floats,
    booked_bad: NDArray[np.integer] | NDArray[np.bool_],
    booked_weight: Floats,
    odds_factor: float,
    seed: int,
) -> Inferred:
    """In each score band, draw bads at the booked loans' odds there times `odds_factor`.

    With one seed, a higher factor only adds bads, so that factors can be compared.
    """
    shares = np.arange(1, _BANDS) / _BANDS
    edges = np.unique(np.quantile(booked_pd, shares, method="inverted_cdf", weights=booked_weight))
    # Each band ends on a booked loan's PD or is the last, so none is without a booked loan.
    edges = edges[edges < booked_pd.max()]
    booked_band, band = np.searchsorted(edges, booked_pd), np.searchsorted(edges, declined_pd)
    bads = np.bincount(booked_band, booked_weight * booked_bad)
    assumed = _with_odds_times(bads / np.bincount(booked_band, booked_weight), odds_factor)

    rng, bad = np.random.default_rng(seed), np.zeros(len(band), dtype=bool)
    for place, rate in enumerate(assumed):
        members = rng.permutation(np.flatnonzero(band == place))
        bad[members[: int(rate * len(members) + rng.random())]] = True
    return Inferred(np.arange(len(bad)), bad, np.ones(len(bad)))


def movement(
    before: CreditModel,
    after: CreditModel,
    applicants: pd.DataFrame,
    *,
    declined: NDArray[np.bool_],
    weight: Floats,
) -> Movement:
    """How `after` differs from `before` on these applicants, in the points of `before`."""
    scale = before.scale_
    old, new = (model.predict_proba(applicants)[:, 1] for model in (before, after))
    shift = scale.score_of_pd(new) - scale.score_of_pd(old)
    booked_weight = weight[~declined].sum()

    def passes(first: Floats, on_a_tie: Floats) -> NDArray[np.bool_]:
        order, passed = np.lexsort((on_a_tie, first)), np.empty(len(first), dtype=bool)
        passed[order] = weight[order].cumsum() - weight[order] / 2 < booked_weight
        return passed

    change = after.contributions(applicants).sub(before.contributions(applicants), fill_value=0)
    values = change.to_numpy(dtype=np.float64)
    # A change that everyone shares is a shift of the whole score, and not the attribute's.
    sizes = weight @ np.abs(values - weight @ values / weight.sum()) / weight.sum()
    return Movement(
        booked_shift=float(np.average(shift[~declined], weights=weight[~declined])),
        declined_shift=float(np.average(shift[declined], weights=weight[declined])),
        swapped=float(np.average(passes(old, new) != passes(new, old), weights=weight)),
        most_moved=str(change.columns[int(sizes.argmax())]) if len(sizes) else None,
        most_moved_points=float(sizes.max(initial=0) * abs(scale.factor)),
    )


def _with_odds_times(pds: Floats, factor: float) -> Floats:
    return factor * pds / (factor * pds + 1 - pds)
