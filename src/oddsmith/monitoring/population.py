"""Who is applying: the score's PSI and each attribute's CSI, like against like."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit

from oddsmith.binning.levels import BLANK_LABEL, NO_INFORMATION_LABEL, UNSEEN_LABEL
from oddsmith.common.arrays import Floats, Integers, Mask
from oddsmith.metrics.stability import same_distribution_p, stability_terms
from oddsmith.monitoring.cohorts import Cohorts, Period
from oddsmith.monitoring.rows import Rows
from oddsmith.schemas.settings.monitoring import BUDGET_PERIODS, MonitoringSettings

SCORE = "(score)"
"""Stands beside the attributes' names."""
APPROVED, APPLICANTS, HOLDOUT = "approved", "applicants", "holdout"
MISSING = (BLANK_LABEL, UNSEEN_LABEL, NO_INFORMATION_LABEL)

_SCORE_BANDS = 10
_LEAST_ROWS = 30
# Applicants differ from booked loans by those who were declined, but not by this much.
_GROSS_PSI, _GROSS_MISSING_RISE = 1.5, 0.2


@dataclass(frozen=True)
class LevelCounts:
    """How much weight falls in each level of one attribute. `[..., 1, :]` is the approved."""

    labels: list[str]
    cohorts: Floats
    """Indexed by cohort, approval and level."""
    holdout: Floats
    """Indexed by approval and level."""
    points: Mapping[str, float] = field(default_factory=dict)
    """The card's points by label; empty for an attribute that is not on the card."""
    log_odds: Sequence[float] | None = None
    """What each level adds to the log-odds of bad; None where that is unknown."""

    def in_period(self, period: Period) -> Floats:
        """Indexed by approval and level."""
        return np.asarray(self.cohorts[period.cohorts].sum(axis=0))


@dataclass(frozen=True)
class ConstantColumn:
    """A column that had one value in training. Its levels are that value, and any other."""

    counts: LevelCounts
    outcomes: Floats
    """By cohort, for other values: the loans with an outcome, the bads and the sum of the PDs."""

    @classmethod
    def empty(cls, value: str, cohorts: int, holdout: Rows) -> Self:
        before = _count_rows(holdout, np.zeros(len(holdout), np.intp), 2)
        counts = LevelCounts([value, "Another value"], np.zeros((cohorts, 2, 2)), before)
        return cls(counts, np.zeros((cohorts, 3)))

    @property
    def value(self) -> str:
        return self.counts.labels[0]

    def add(self, differs: Mask, passes: Mask, cohort: Integers, bad: Floats, pds: Floats) -> None:
        """Count some applicants. `bad` is NaN where there is no mature outcome."""
        cohorts, known = len(self.outcomes), differs & ~np.isnan(bad)
        self.counts.cohorts[...] += count_levels(
            differs.astype(np.intp), 2, cohort=cohort, cohorts=cohorts, passes=passes
        )
        for place, weights in enumerate((None, bad[known], pds[known])):
            self.outcomes[:, place] += np.bincount(cohort[known], weights, cohorts)


def count_levels(
    level: Integers, levels: int, *, cohort: Any, cohorts: int, passes: Mask, weight: Any = None
) -> Floats:
    """Counts indexed by cohort, approval and level."""
    cell = (np.asarray(cohort, dtype=np.intp) * 2 + passes) * levels + level
    return np.bincount(cell, weight, cohorts * 2 * levels).reshape(-1, 2, levels).astype(float)


def score_counts(cohorts: Cohorts, holdout: Rows) -> LevelCounts:
    """The score as an attribute, whose levels are the holdout's tenths."""
    edges = _tenths(holdout)

    def count(rows: Rows) -> Floats:
        return _count_rows(rows, np.searchsorted(edges, rows.pd), len(edges) + 1)

    now = [count(cohort.rows) for cohort in cohorts.all]
    bounds = list(zip([0, *edges], [*edges, 1], strict=True))
    labels = [f"PD {low:.1%} to {high:.1%}" for low, high in bounds]
    log_odds = logit(np.clip(np.mean(bounds, axis=1), 1e-9, 1 - 1e-9))
    if len(edges) > 1:
        # The end bands are open, so their middles say little: each lies one step further out.
        ends = logit(edges.clip(1e-9, 1 - 1e-9))
        log_odds[[0, -1]] = 2 * ends[0] - ends[1], 2 * ends[-1] - ends[-2]
    return LevelCounts(labels, np.array(now), count(holdout), log_odds=list(log_odds))


def _count_rows(rows: Rows, level: Integers, levels: int) -> Floats:
    counts = count_levels(
        level, levels, cohort=0, cohorts=1, passes=rows.passes, weight=rows.weight
    )
    return np.asarray(counts[0])


def _tenths(holdout: Rows) -> Floats:
    if not holdout.weight.any():
        return np.empty(0)
    tenths = np.arange(1, _SCORE_BANDS) / _SCORE_BANDS
    return np.unique(np.quantile(holdout.pd, tenths, weights=holdout.weight, method="inverted_cdf"))


def measure_stability(
    periods: list[Period],
    holdout: Rows,
    counts: Mapping[str, LevelCounts],
    rules: MonitoringSettings,
) -> pd.DataFrame:
    """A row for each period, attribute and population that has something to be set against.

    The approved are set against the holdout's approved. All applicants are set against the first
    period in which the attribute looked sound; until then, only a gross break from the whole
    holdout is reported.
    """
    if not periods or not counts:
        return pd.DataFrame()
    sizes = np.array([_independent_rows(period.rows) for period in periods])
    holdout_sizes = _independent_rows(holdout)
    significant = significance(rules, len(counts))
    names = pd.DataFrame([period.names for period in periods])
    parts = []
    for attribute, levels in counts.items():
        now = np.stack([levels.in_period(period) for period in periods])
        everyone, approved = _populations(now, sizes)
        before = _populations(levels.holdout, holdout_sizes)
        for kept, columns in _comparisons(
            levels, periods, (everyone, approved), before, significant, rules.material_psi
        ):
            columns |= {"attribute": attribute, "place": np.arange(len(periods))}
            parts.append({k: np.broadcast_to(v, kept.shape)[kept] for k, v in columns.items()})
    table = pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})
    table = table.sort_values("place", kind="stable", ignore_index=True)
    return pd.concat([names.iloc[table["place"]].reset_index(drop=True), table], axis=1)


def significance(rules: MonitoringSettings, attributes: int) -> float:
    """Each comparison's share of the false-alarm budget."""
    return rules.false_alarm_budget / 2 / (BUDGET_PERIODS * 2 * attributes)


def population_counts(counts: Floats, rows: Rows, population: str) -> Floats:
    """One population's counts by level, from those of `rows` by approval and level."""
    everyone, approved = _populations(counts, _independent_rows(rows))
    return approved if population == APPROVED else everyone


def _independent_rows(rows: Rows) -> Floats:
    return np.array([rows.independent, rows.take(rows.passes).independent])


def _populations(counts: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """All applicants and the approved, each scaled to the independent rows that it is worth."""
    both = np.stack([counts.sum(axis=-2), counts[..., 1, :]], axis=-2)
    totals = both.sum(axis=-1, keepdims=True)
    scaled = both * (sizes[..., None] / np.where(totals > 0, totals, 1))
    return scaled[..., 0, :], scaled[..., 1, :]


def _comparisons(
    levels: LevelCounts,
    periods: list[Period],
    now: tuple[Floats, Floats],
    holdout: tuple[Floats, Floats],
    significant: float,
    material: float,
) -> Iterator[tuple[Mask, dict[str, Any]]]:
    """Each comparison's columns, with the periods to which it applies."""
    everyone, approved = now
    place = np.arange(len(periods))

    def compare(before: Floats, after: Floats, **named: str) -> dict[str, Any]:
        columns: dict[str, Any] = _compare(levels, before, after) | named
        enough = np.minimum(before.sum(), after.sum(axis=1)) >= _LEAST_ROWS
        columns["alarming"] = enough & (columns["p_value"] < significant)
        columns["alarming"] &= columns["psi"] >= material
        return columns

    booked = compare(holdout[1], approved, population=APPROVED, reference=HOLDOUT)
    yield ~np.isnan(booked["psi"]), booked

    unlike = compare(holdout[0], everyone, population=APPLICANTS, reference=HOLDOUT)
    missing = np.isin(levels.labels, MISSING)
    rise = (_shares(everyone) - _shares(holdout[0])) @ missing
    unlike["alarming"] &= (unlike["psi"] >= _GROSS_PSI) | (rise >= _GROSS_MISSING_RISE)
    sound = np.flatnonzero(~(booked["alarming"] | unlike["alarming"]))
    first = sound[0] if len(sound) else len(periods)
    yield unlike["alarming"] & (place < first), unlike
    if len(sound):
        reference = periods[first].label
        yield (
            place > first,
            compare(everyone[first], everyone, population=APPLICANTS, reference=reference),
        )


def _compare(levels: LevelCounts, before: Floats, now: Floats) -> dict[str, Any]:
    old, new = _shares(before), _shares(now)
    terms = stability_terms(before, now)
    moved = terms.argmax(axis=1)
    points = np.array([levels.points.get(label, np.nan) for label in levels.labels])
    return {
        "psi": terms.sum(axis=1),
        "p_value": same_distribution_p(before, now),
        "points": (new - old) @ np.nan_to_num(points) if levels.points else np.nan,
        "level": np.array(levels.labels)[moved],
        "share_before": old[moved],
        "share_now": new[np.arange(len(new)), moved],
    }


def _shares(counts: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(counts / counts.sum(axis=-1, keepdims=True))
