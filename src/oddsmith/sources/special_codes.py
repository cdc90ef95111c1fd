"""Spot numbers that are codes, such as -9 for "no record". A doubtful one is left a number."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

_SENTINEL = re.compile(r"9+[5-9]|9{3,}0")
_RECURS = 5
_UNMISTAKABLE = 995
"""This many nines, well clear of every other value, are a code however seldom they come."""
_SPIKE = 0.01
_MANY_VALUES = 20


def find_special_codes(columns: Mapping[str, NDArray[np.float64]]) -> dict[str, list[float]]:
    """A code that recurs in one column is believed in another where it is rare."""
    candidates = {name: _candidates(values) for name, values in columns.items()}
    believed = {
        code
        for groups in candidates.values()
        for group in groups
        if sum(group.values()) >= _RECURS or any(abs(code) >= _UNMISTAKABLE for code in group)
        for code in group
    }
    return {
        name: sorted(code for group in groups if believed & group.keys() for code in group)
        for name, groups in candidates.items()
    }


def _candidates(values: NDArray[np.float64]) -> list[dict[float, int]]:
    """The possible codes at the low end and at the high end, with their counts."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    low = _sentinels(-distinct, counts)
    low += _small_negatives(distinct[low:], counts[low:])
    high = _sentinels(distinct[low:][::-1], counts[low:][::-1])
    ends = (slice(0, low), slice(len(distinct) - high, None))
    return [dict(zip(distinct[end].tolist(), counts[end].tolist(), strict=True)) for end in ends]


def _sentinels(falling: NDArray[np.float64], counts: NDArray[np.intp]) -> int:
    """How many of the first values are like 98 or 999, and stand well clear of the rest."""
    found = 0
    for place, value in enumerate(falling[:-1][:6]):
        if not _SENTINEL.fullmatch(f"{value:.15g}"):
            break
        spike = counts[: place + 1].sum() >= max(_RECURS, _SPIKE * counts.sum())
        if value >= (1.05 if value > 900 and spike else 2) * falling[place + 1]:
            found = place + 1
    return found


def _small_negatives(rising: NDArray[np.float64], counts: NDArray[np.intp]) -> int:
    """How many negatives there are, if they are a few whole numbers and not part of a scale."""
    negatives = rising[rising < 0]
    if not 0 < len(negatives) <= 4 or len(negatives) == len(rising):
        return 0
    if (negatives != np.floor(negatives)).any() or negatives[0] < -9:
        return 0
    if negatives[-1] <= -3:
        return len(negatives)
    # -2, -1, 0, 1, 2 is a scale. -1 alone, often, below many amounts is a code.
    common = counts[0] >= _SPIKE * counts.sum()
    return int(len(negatives) == 1 and common and len(rising) > _MANY_VALUES)
