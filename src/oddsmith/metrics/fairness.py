"""How a model and its cut-off treat the groups of a protected column."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.binning.levels import BLANK_LABEL
from oddsmith.common.attributes import category_key
from oddsmith.common.columns import BLANK, as_categories
from oddsmith.metrics.auc import estimate_auc
from oddsmith.metrics.rates import Rate, ScoredLoans

OTHER = "(other)"
FEW_LOANS = 30
"""A smaller group is shown, but is never the reference."""

_MOST_GROUPS, _LEAST_NAMED, _BANDS = 12, 5, 5
_LEAST_REFERENCE_SHARE = 0.02
_LEAST_OF_EACH_CLASS = 5
_FIGURES = (
    "group loans bads reference approval_rate approval_low approval_high ratio ratio_low ratio_high"
    " auc auc_low auc_high mean_pd bad_rate bad_rate_low bad_rate_high jeffreys_p"
)


def protected_groups(column: "pd.Series[Any]") -> "pd.Categorical[str]":
    """Each row's group. Blanks are one, and a number with many values is cut into fifths.

    Values beyond the twelve commonest, or that fewer than five rows have, are pooled.
    """
    if pd.api.types.is_numeric_dtype(column) and column.nunique() > _MOST_GROUPS:
        return _bands(column.to_numpy(dtype=float, na_value=np.nan))
    found = as_categories(column)
    rows = np.bincount(found.codes[found.codes != BLANK], minlength=len(found.labels))
    commonest = np.argsort(-rows, kind="stable")[:_MOST_GROUPS]
    named = [found.labels[place] for place in commonest if rows[place] >= _LEAST_NAMED]
    order = pd.Index([*named, OTHER, BLANK_LABEL]).unique()
    labels = [*(label if label in named else OTHER for label in found.labels), BLANK_LABEL]
    group = order.get_indexer(pd.Index(labels))[found.codes]
    return pd.Categorical.from_codes(group, order).remove_unused_categories()


def group_table(
    groups: "pd.Categorical[str]", loans: ScoredLoans, *, cutoff_pd: float
) -> pd.DataFrame:
    """A row for each group: approval, its ratio to the reference's, AUC and calibration.

    The reference is the most approved of the named groups with 30 loans and 2% of the weight.
    Intervals are 95%. A figure that the loans cannot give is NaN.
    """
    members = {name: loans.take(groups.codes == n) for n, name in enumerate(groups.categories)}
    approval = {name: own.rate(own.pd <= cutoff_pd) for name, own in members.items()}
    eligible = [
        name
        for name, own in members.items()
        if name not in (OTHER, BLANK_LABEL)
        and len(own.bad) >= FEW_LOANS
        and own.weight.sum() >= _LEAST_REFERENCE_SHARE * loans.weight.sum()
        and approval[name].value > 0
    ]
    reference = max(eligible, key=lambda name: approval[name].value, default=None)
    rows = [
        {"group": name, "reference": name == reference}
        | _approval(approval[name], None if reference is None else approval[reference])
        | _ranking(own)
        | own.calibration()
        for name, own in members.items()
    ]
    return pd.DataFrame(rows, columns=_FIGURES.split())


def proxy_strengths(
    groups: "pd.Categorical[str]", levels: Mapping[str, NDArray[Any]], weight: NDArray[np.float64]
) -> "pd.Series[float]":
    """How well each attribute's level gives the group away, from 0 to 1, strongest first.

    This is Cramér's V with Bergsma's correction, so that many levels alone earn nothing.
    """
    count, rows = len(groups.categories), weight.sum() ** 2 / (weight @ weight)
    strengths = {}
    for name, level in levels.items():
        cells = level.astype(np.intp) * count + groups.codes
        table = np.bincount(cells, weight, (int(level.max()) + 1) * count).reshape(-1, count)
        strengths[name] = _cramers_v(table[table.any(axis=1)].astype(float), float(rows))
    return pd.Series(strengths, dtype=float).sort_values(ascending=False, kind="stable")


def _bands(values: NDArray[np.float64]) -> "pd.Categorical[str]":
    known = values[~np.isnan(values)]
    cuts = np.unique(np.quantile(known, np.arange(1, _BANDS) / _BANDS, method="higher"))
    cuts = cuts[cuts > known.min()]
    if not len(cuts):
        cuts = np.array([known[known > known.min()].min()])
    ends = [category_key(cut) for cut in cuts]
    middle = [f"{low} to < {high}" for low, high in pairwise(ends)]
    labels = [f"< {ends[0]}", *middle, f"≥ {ends[-1]}", BLANK_LABEL]
    band = np.where(np.isnan(values), len(labels) - 1, np.searchsorted(cuts, values, side="right"))
    return pd.Categorical.from_codes(band, pd.Index(labels)).remove_unused_categories()


def _approval(rate: Rate, reference: Rate | None) -> dict[str, float]:
    low, high = rate.interval
    figures = {"approval_rate": rate.value, "approval_low": low, "approval_high": high}
    if reference is not None:
        figures["ratio"] = rate.value / reference.value
        if reference is not rate:
            figures["ratio_low"], figures["ratio_high"] = rate.ratio_interval(reference)
    return figures


def _ranking(loans: ScoredLoans) -> dict[str, float]:
    if min(loans.bad.sum(), (~loans.bad).sum()) < _LEAST_OF_EACH_CLASS:
        return {}
    auc = estimate_auc(loans.bad, loans.pd, sample_weight=loans.weight, groups=loans.borrower)
    return dict(zip(("auc", "auc_low", "auc_high"), (auc.auc, *auc.interval), strict=True))


def _cramers_v(table: NDArray[np.float64], rows: float) -> float:
    if min(table.shape) < 2 or rows <= max(table.shape):
        return 0.0
    phi_squared = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
    freedom = np.array(table.shape) - 1
    beyond_chance = max(phi_squared - freedom.prod() / (rows - 1), 0)
    return min(float(np.sqrt(beyond_chance / (freedom - freedom**2 / (rows - 1)).min())), 1.0)
