"""Each attribute's levels, and how they held up from development to the holdout."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.arrays import Floats
from oddsmith.metrics.stability import same_distribution_p, stability_terms
from oddsmith.reports.diagnostics import point_margins
from oddsmith.reports.holdout import Holdout, Row
from oddsmith.reports.pages import records
from oddsmith.schemas.loans import BAD, LOAN_DATE, WEIGHT

_DEVELOPMENT_PERIODS, _HOLDOUT_PERIODS, _LOANS_IN_A_PERIOD = 4, 2, 400
_SIGNIFICANT = 0.001


@dataclass(frozen=True)
class Period:
    part: str
    loans: int
    first_day: str = ""
    last_day: str = ""


@dataclass(frozen=True)
class Profile:
    name: str
    on_card: bool
    edits: tuple[str, ...]
    levels: list[Row]
    """The level table's rows, with `share`, `margin`, holdout figures and `shares` by period."""
    iv: float
    csi: list[float]
    """In each period, against all of development."""
    gini: list[float]
    """In each period, of the attribute alone."""
    holdout_csi: float
    shifted: bool
    """The holdout's CSI is material, and beyond chance."""


def profile_attributes(holdout: Holdout) -> tuple[list[Period], list[Profile]]:
    """The card's attributes and then the others, each by falling IV."""
    version = holdout.version
    card, bins, sample = version.models.card, version.bins(), holdout.sample
    early, early_period = _periods(sample, "Development", _DEVELOPMENT_PERIODS)
    late, late_period = _periods(holdout.frame, "Holdout", _HOLDOUT_PERIODS)
    periods = early + late
    outcomes = pd.concat([frame[[BAD, WEIGHT]] for frame in (sample, holdout.frame)])
    cell = np.r_[early_period, late_period + len(early)] * 2 + outcomes[BAD].to_numpy()
    weight, cells = outcomes[WEIGHT].to_numpy(), 2 * len(periods)
    material = version.project.settings.monitoring.material_psi

    levels: dict[str, list[Row]] = {name: [] for name in bins}
    binned = version.models.binner.table()
    for table in (card.table(), binned[~binned["attribute"].isin(list(card.bins_))]):
        for row in records(table):
            levels[row["attribute"]].append(row)

    profiles, margins = [], point_margins(holdout)
    for name, rows in levels.items():
        level = np.r_[holdout.sample_levels[name], holdout.levels[name]].astype(np.intp)
        tally = np.bincount(level * cells + cell, weight, len(rows) * cells)
        goods, bads = tally.astype(float).reshape(len(rows), len(periods), 2).T
        loans = goods + bads
        before, after = (
            _as_rows(loans[part].sum(axis=0), len(frame))
            for part, frame in ((np.s_[: len(early)], sample), (np.s_[len(early) :], holdout.frame))
        )
        by_period = _as_rows(loans, np.array([[period.loans] for period in periods]))
        holdout_csi = float(stability_terms(before, after).sum())
        extra = {
            "share": _as_rows(before, 1),
            "holdout_share": _as_rows(after, 1),
            "holdout_bad_rate": _over(*(one[len(early) :].sum(axis=0) for one in (bads, loans))),
            "margin": margins.get(name, np.full(len(rows), np.nan)),
            "shares": _as_rows(loans, 1).T,
        }
        for row, *figures in zip(rows, *(one.tolist() for one in extra.values()), strict=True):
            row.update(zip(extra, figures, strict=True))
        profiles.append(
            Profile(
                name=name,
                on_card=name in card.bins_,
                edits=bins[name].edits,
                levels=rows,
                iv=sum(row["iv"] for row in rows),
                csi=stability_terms(before, by_period).sum(axis=1).tolist(),
                gini=_gini(goods, bads, np.array([row["woe"] for row in rows])).tolist(),
                holdout_csi=holdout_csi,
                shifted=holdout_csi >= material
                and bool(same_distribution_p(before, after) < _SIGNIFICANT),
            )
        )
    return periods, sorted(profiles, key=lambda one: (not one.on_card, -one.iv))


def _periods(loans: pd.DataFrame, part: str, most: int) -> tuple[list[Period], NDArray[np.intp]]:
    """Spans of whole days with about equal numbers of loans, and each loan's span."""
    if LOAN_DATE not in loans:
        return [Period(part, len(loans))], np.zeros(len(loans), dtype=np.intp)
    days = loans[LOAN_DATE].to_numpy().astype("datetime64[D]")
    count, ordered = int(np.clip(len(days) // _LOANS_IN_A_PERIOD, 1, most)), np.sort(days)
    starts = np.unique(ordered[np.arange(count) * len(days) // count])
    spans = np.split(ordered, np.searchsorted(ordered, starts[1:]))
    periods = [Period(part, len(span), str(span[0]), str(span[-1])) for span in spans]
    return periods, np.searchsorted(starts, days, side="right") - 1


def _as_rows(weight: Floats, rows: Any) -> Floats:
    """The levels' weights, scaled to add up to this many rows."""
    return _over(weight * rows, weight.sum(axis=-1, keepdims=True))


def _over(top: Floats, bottom: Floats) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        return top / bottom


def _gini(goods: Floats, bads: Floats, woe: Floats) -> Floats:
    """Of the development WoE, for each row of counts by level."""
    _, tie = np.unique(woe, return_inverse=True)
    pooled = np.zeros((tie.max() + 1, 2, len(goods)))
    np.add.at(pooled, tie, np.stack([goods.T, bads.T], axis=1))
    goods, bads = pooled.swapaxes(0, 1)
    ranked_right = (goods * (bads.cumsum(axis=0) - bads / 2)).sum(axis=0)
    return 2 * _over(ranked_right, goods.sum(axis=0) * bads.sum(axis=0)) - 1
