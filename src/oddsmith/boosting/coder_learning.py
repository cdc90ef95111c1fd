"""Learn each attribute's levels from the development loans."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.binning.credibility import credible_rates
from oddsmith.binning.evidence import Outcomes, Tally
from oddsmith.boosting.coder import LEVELS, NO_ANSWER, NO_INFORMATION, Coder
from oddsmith.boosting.folds import FOLDS, Folds
from oddsmith.boosting.forest import BLANK_CODE
from oddsmith.boosting.kernels import Codes
from oddsmith.common.arrays import Floats, Integers
from oddsmith.common.attributes import AttributeSpec, category_key, category_spellings
from oddsmith.common.columns import as_categories, as_numbers, kind_of
from oddsmith.common.errors import InputError

MOST_INTERVALS = 200
MOST_SPECIAL_CODES = NO_ANSWER - MOST_INTERVALS - 1

_FEW_CATEGORIES = 16
_SETTLED = 0.8
_PRIOR_LOANS = 20


def learn_coder(
    name: str,
    column: "pd.Series[Any]",
    spec: AttributeSpec,
    outcomes: Outcomes,
    fold: Folds,
    needed_cut: float | None = None,
) -> tuple[Coder, Codes]:
    """The attribute's coder, and the level at which each loan is to be trained."""
    if kind_of(column, spec) == "number":
        return _learn_number(name, as_numbers(column, spec), spec, outcomes, needed_cut)
    if spec.monotone is not None:
        raise InputError(f"{name} holds categories, which have no order. Remove its `monotone`.")
    return _learn_category(name, column, spec, outcomes, fold)


def _learn_number(
    name: str, values: Floats, spec: AttributeSpec, outcomes: Outcomes, needed_cut: float | None
) -> tuple[Coder, Codes]:
    if len(spec.special_codes) > MOST_SPECIAL_CODES:
        raise InputError(
            f"{name} has more than {MOST_SPECIAL_CODES} special codes. Make it a category."
        )
    named = dict.fromkeys(spec.no_answer_codes, NO_ANSWER)
    named |= dict.fromkeys(spec.no_information_codes, NO_INFORMATION)
    ordinary = np.isfinite(values)
    for code in (*named, *spec.special_numbers):
        ordinary &= values != code
    cuts = _cuts(np.sort(values[ordinary]))
    if needed_cut is not None:
        cuts = np.union1d(cuts[2 - MOST_INTERVALS :], needed_cut)
    next_level = len(cuts) + 1
    for code in spec.special_numbers:
        if code not in named:
            seen = bool((values == code).any())
            named[float(code)] = next_level if seen else NO_INFORMATION
            next_level += seen
    coder = Coder(
        name,
        "number",
        ordinary_levels=len(cuts) + 1,
        blank_level=next_level if np.isnan(values).sum() >= outcomes.few_rows else NO_INFORMATION,
        codes=np.empty((0, LEVELS), dtype=np.uint8),
        cuts=tuple(cuts.tolist()),
        specials=tuple(named),
        named_levels=tuple(named.values()),
        special_words=tuple(spec.special_words.values()),
        no_answer_words=tuple(word for word in spec.no_answer if isinstance(word, str)),
        no_information_words=tuple(word for word in spec.no_information if isinstance(word, str)),
    )
    if spec.blank_like is not None:
        like = as_numbers(pd.Series([spec.blank_like], name=name), spec)
        coder = replace(coder, blank_level=int(coder.levels_of_numbers(like)[0]))
    levels = coder.levels_of_numbers(values)
    return replace(coder, codes=_codes(levels, coder.ordinary_levels, outcomes)), levels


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
    name: str, column: "pd.Series[Any]", spec: AttributeSpec, outcomes: Outcomes, fold: Folds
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
    if (place == blank).sum() < outcomes.few_rows:
        apart[blank] = NO_INFORMATION
    ordinary = apart == 0
    cell = place * FOLDS + fold
    parts = None, outcomes.bad, outcomes.weight * ~outcomes.bad, outcomes.weight * outcomes.bad
    sums: Floats = np.array([np.bincount(cell, part, (blank + 1) * FOLDS) for part in parts], float)
    sums = sums.reshape(len(parts), blank + 1, FOLDS)
    level, level_in_fold = apart.copy(), np.repeat(apart[:, None], FOLDS, axis=1)
    level[ordinary], level_in_fold[ordinary] = _rank_categories(sums[:, ordinary])
    count = 1 + int(max(level[ordinary].max(initial=0), level_in_fold[ordinary].max(initial=0)))

    named = dict(zip(categories.keys, level[:blank].tolist(), strict=True)) | declared
    levels = level_in_fold.ravel()[cell]
    spellings = category_spellings(column.dropna().unique())
    coder = Coder(
        name,
        "category",
        ordinary_levels=count,
        blank_level=int(level[blank]) if like is None else named.get(like, int(level[blank])),
        codes=_codes(levels, count, outcomes),
        keys=tuple(named),
        spellings=tuple(spellings.get(key, key) for key in named),
        named_levels=tuple(named.values()),
    )
    return coder, levels


def _rank_categories(sums: Floats) -> tuple[Integers, Integers]:
    """Each category's level, and the level that its loans train at in each fold.

    `sums` holds a tally's sums by category and fold. The bad rate of a small category among
    many gives its loans' outcomes away, so they train at the level that the other folds give it.
    """
    whole = Tally(sums.sum(axis=2))
    if len(whole.rows) <= _FEW_CATEGORIES:
        rank = _rank_by_risk(whole)
        return rank, rank[:, None]
    risk, credibility = _credible_excess(whole)
    bands = _cuts(np.sort(risk))
    level = np.searchsorted(bands, risk, side="right")
    others = (Tally(np.delete(sums, fold, axis=2).sum(axis=2)) for fold in range(FOLDS))
    unseen = np.transpose([_credible_excess(tally)[0] for tally in others])
    settled = credibility[:, None] >= _SETTLED
    return level, np.where(settled, level[:, None], np.searchsorted(bands, unseen, side="right"))


def _credible_excess(categories: Tally) -> tuple[Floats, Floats]:
    """How far each believable bad rate exceeds the common one, and how believable its own is."""
    (excess, credibility), seen = np.zeros((2, len(categories.rows))), categories.weight > 0
    if seen.any():
        rates, credibility[seen] = credible_rates(categories[seen])
        excess[seen] = rates - categories.bads[seen].sum() / categories.weight[seen].sum()
    return excess.round(12), credibility


def _rank_by_risk(levels: Tally) -> Integers:
    common = levels.bads.sum() / max(1, levels.weight.sum())
    excess = (levels.bads - common * levels.weight) / (levels.weight + _PRIOR_LOANS)
    return np.argsort(np.argsort(excess, kind="stable"))


def _codes(levels: Codes, ordinary_levels: int, outcomes: Outcomes) -> Codes:
    """The features of each level while training.

    No Answer and No Information rows train as levels of their own, so that they distort no other.
    """
    tally = Tally.of(levels.astype(np.uint16), LEVELS, outcomes)
    counts = tally.rows
    scale = np.full(LEVELS, BLANK_CODE, dtype=np.uint8)
    scale[:ordinary_levels] = np.arange(ordinary_levels)
    for level in NO_ANSWER, NO_INFORMATION:
        if counts[level] < outcomes.few_rows:
            running = counts[:ordinary_levels].cumsum()
            scale[level] = np.searchsorted(running, running[-1] / 2)
    off_scale = np.flatnonzero((scale == BLANK_CODE) & (counts > 0))
    if len(off_scale) < 2:
        return scale[None, :]
    which = np.full(LEVELS, BLANK_CODE, dtype=np.uint8)
    which[off_scale] = _rank_by_risk(tally[off_scale])
    return np.stack([scale, which])
