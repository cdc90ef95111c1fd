"""Learn each attribute's levels from the development loans."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.attributes import AttributeSpec, category_key
from oddsmith.boosting.coder import LEVELS, NO_ANSWER, NO_INFORMATION, Coder
from oddsmith.boosting.forest import BLANK_CODE
from oddsmith.boosting.kernels import Codes, Floats
from oddsmith.boosting.loans import FOLDS, Loans
from oddsmith.columns import as_categories, as_numbers, kind_of
from oddsmith.errors import InputError

MOST_INTERVALS = 200
MOST_SPECIAL_CODES = NO_ANSWER - MOST_INTERVALS - 1
LEAST_BLANKS = 20
"""With fewer blanks than this in training, a blank is No Information."""

_FEW_CATEGORIES = 16
_CATEGORY_BANDS = 32


def learn_coder(
    name: str, column: "pd.Series[Any]", spec: AttributeSpec, loans: Loans
) -> tuple[Coder, Codes]:
    """The attribute's coder, and the level at which each loan is to be trained."""
    if kind_of(column, spec) == "number":
        return _learn_number(name, as_numbers(column, spec), spec, loans)
    if spec.monotone is not None:
        raise InputError(f"{name} holds categories, which have no order. Remove its `monotone`.")
    return _learn_category(name, column, spec, loans)


def _learn_number(
    name: str, values: Floats, spec: AttributeSpec, loans: Loans
) -> tuple[Coder, Codes]:
    if len(spec.special_codes) > MOST_SPECIAL_CODES:
        raise InputError(
            f"{name} has more than {MOST_SPECIAL_CODES} special codes. Make it a category."
        )
    named = dict.fromkeys(spec.no_answer_codes, NO_ANSWER)
    named |= dict.fromkeys(spec.no_information_codes, NO_INFORMATION)
    ordinary = np.isfinite(values)
    for code in (*named, *spec.special_codes):
        ordinary &= values != code
    cuts = _cuts(np.sort(values[ordinary]))
    next_level = len(cuts) + 1
    for code in spec.special_codes:
        if code not in named:
            seen = bool((values == code).any())
            named[float(code)] = next_level if seen else NO_INFORMATION
            next_level += seen
    coder = Coder(
        name,
        "number",
        ordinary_levels=len(cuts) + 1,
        blank_level=next_level if np.isnan(values).sum() >= LEAST_BLANKS else NO_INFORMATION,
        codes=np.empty((0, LEVELS), dtype=np.uint8),
        cuts=tuple(cuts.tolist()),
        specials=tuple(named),
        named_levels=tuple(named.values()),
    )
    if spec.blank_like is not None:
        like = as_numbers(pd.Series([spec.blank_like], name=name), spec)
        coder = replace(coder, blank_level=int(coder.levels_of_numbers(like)[0]))
    levels = coder.levels_of_numbers(values)
    return replace(coder, codes=_codes(levels, coder.ordinary_levels, loans)), levels


def _cuts(ordered: Floats) -> Floats:
    """Midpoints between neighbouring values that part the rows about equally."""
    above = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if len(above) >= MOST_INTERVALS:
        # A value that many rows share would swallow most quantiles, so its count is capped.
        counts = np.diff(above, prepend=0).clip(max=len(ordered) / 20).cumsum()
        marks = counts[-1] * np.arange(1, MOST_INTERVALS) / MOST_INTERVALS
        above = above[np.unique(np.searchsorted(counts, marks))]
    middle = ordered[above - 1] / 2 + ordered[above] / 2
    return np.where(middle > ordered[above - 1], middle, ordered[above])


def _learn_category(
    name: str, column: "pd.Series[Any]", spec: AttributeSpec, loans: Loans
) -> tuple[Coder, Codes]:
    """Order categories by their shrunken bad rates, so that a split parts safe from risky."""
    categories = as_categories(column)
    blank = len(categories.keys)
    place = np.where(categories.codes < 0, blank, categories.codes)
    declared = {category_key(value): NO_ANSWER for value in spec.no_answer}
    declared |= {category_key(value): NO_INFORMATION for value in spec.no_information}
    place_of_key = {key: position for position, key in enumerate(categories.keys)}
    like = None if spec.blank_like is None else category_key(spec.blank_like)
    if like is not None and like in place_of_key:
        place[place == blank] = place_of_key[like]

    apart = np.array([*(declared.get(key, 0) for key in categories.keys), 0], dtype=np.uint8)
    if (place == blank).sum() < LEAST_BLANKS:
        apart[blank] = NO_INFORMATION
    ordinary = apart == 0
    cell = place * FOLDS + loans.fold
    rows, bads = (
        np.bincount(cell, weight, (blank + 1) * FOLDS).reshape(-1, FOLDS)[ordinary]
        for weight in (loans.weight, loans.weight * loans.bad)
    )
    risk = _shrunken_risk(rows.sum(axis=1), bads.sum(axis=1))
    level, level_in_fold = apart.copy(), np.repeat(apart[:, None], FOLDS, axis=1)
    if len(risk) <= _FEW_CATEGORIES:
        count = max(1, len(risk))
        level[ordinary] = risk.argsort(kind="stable").argsort()
        level_in_fold[ordinary] = level[ordinary, None]
    else:
        # A small category's own bad rate gives its loans' outcomes away. In training, each loan
        # takes the level that the other folds give its category.
        shares = np.arange(1, _CATEGORY_BANDS) / _CATEGORY_BANDS
        bands = np.unique(
            np.quantile(risk, shares, weights=rows.sum(axis=1), method="inverted_cdf")
        )
        count = len(bands) + 1
        level[ordinary] = np.searchsorted(bands, risk)
        for fold in range(FOLDS):
            others = np.arange(FOLDS) != fold
            unseen = _shrunken_risk(rows[:, others].sum(axis=1), bads[:, others].sum(axis=1))
            level_in_fold[ordinary, fold] = np.searchsorted(bands, unseen)

    named = dict(zip(categories.keys, level[:blank].tolist(), strict=True)) | declared
    levels = level_in_fold.ravel()[cell]
    coder = Coder(
        name,
        "category",
        ordinary_levels=count,
        blank_level=int(level[blank]) if like is None else named.get(like, int(level[blank])),
        codes=_codes(levels, count, loans),
        keys=tuple(named),
        named_levels=tuple(named.values()),
    )
    return coder, levels


def _shrunken_risk(rows: Floats, bads: Floats) -> Floats:
    """Each bad rate less the overall one, shrunk by as much of the spread as chance explains."""
    if not 0 < bads.sum() < rows.sum():
        return np.zeros(len(rows))
    rate = bads.sum() / rows.sum()
    excess, seen = bads - rate * rows, rows > 0
    chi_squared = (excess[seen] ** 2 / rows[seen]).sum() / (rate * (1 - rate))
    beyond_chance = max(chi_squared - (seen.sum() - 1), np.sqrt(seen.sum()))
    prior_rows = rows.sum() / beyond_chance
    return np.asarray(excess / (rows + prior_rows))


def _codes(levels: Codes, ordinary_levels: int, loans: Loans) -> NDArray[np.uint8]:
    """The features of each level while training.

    No Answer and No Information rows train as levels of their own, so that they distort no other.
    """
    counts = np.bincount(levels, minlength=LEVELS)
    scale = np.full(LEVELS, BLANK_CODE, dtype=np.uint8)
    scale[:ordinary_levels] = np.arange(ordinary_levels)
    for level in NO_ANSWER, NO_INFORMATION:
        if counts[level] < LEAST_BLANKS:
            running = counts[:ordinary_levels].cumsum()
            scale[level] = np.searchsorted(running, running[-1] / 2)
    off_scale = np.flatnonzero((scale == BLANK_CODE) & (counts > 0))
    if len(off_scale) < 2:
        return scale[None, :]
    bads = np.bincount(levels[loans.bad], minlength=LEVELS)
    risk = _shrunken_risk(counts[off_scale].astype(float), bads[off_scale].astype(float))
    which = np.full(LEVELS, BLANK_CODE, dtype=np.uint8)
    which[off_scale] = risk.argsort(kind="stable").argsort()
    return np.stack([scale, which])
