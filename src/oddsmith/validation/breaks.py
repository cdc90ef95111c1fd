"""Tell a broken column from one that has drifted.

A population drifts smoothly. A broken feed piles rows on one value, puts them far beyond any seen,
empties a common range, moves the whole column, or no longer goes with the other columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from oddsmith.common.arrays import Floats, Integers, Mask
from oddsmith.metrics.stability import same_distribution_p, stability_terms
from oddsmith.schemas.profile import ColumnProfile
from oddsmith.validation.profile import OTHER, atoms_of, far_limits, is_count

BLANKS, CONSTANT, DEFAULT, FAR, NEW_CODES, RECODED, EMPTIED, SHIFT, MISALIGNED = (
    "blanks",
    "constant",
    "default",
    "far",
    "new codes",
    "recoded",
    "emptied",
    "shift",
    "misaligned",
)

PLAIN = (CONSTANT, FAR, MISALIGNED)

_SIGNIFICANT = 1e-5
_PILES = ((0.07, 4.0), (0.13, 2.0))
"""A pile has risen by at least one of these shares, and by those odds."""
_COMMON_VALUE_RISE, _END = 0.15, 0.02
_FAR_RISE, _NEW_CODES_RISE = 0.02, 0.2
_EMPTIED_SHARE, _EMPTIED_TO = 0.1, 0.1
_LEAST_EXPECTED = 4
_GROSS_INDEX, _RECODED_INDEX = 0.7, 0.1
_LEAST_BOOKED, _LONGEST_TAIL = 0.2, 10
_PILE_WIDTH, _FEW_VALUES = 0.025, 12
_LEAST_AGREEMENT, _AGREEMENT_KEPT, _AGREEMENT_Z = 0.18, 0.4, 4.0


@dataclass(frozen=True)
class Comparison:
    """One column of a file and a reference, divided into the same cells.

    The cells are the reference's `shares`; then, for a category, one for all others; or, for a
    number, the far values, a narrow range where the file piles up most, and the deciles.
    """

    values: pd.Series
    reference: ColumnProfile
    reference_rows: int

    @cached_property
    def _atoms(self) -> Integers:
        return np.asarray(atoms_of(self.values, self.reference).codes, np.int64)

    @property
    def _first(self) -> int:
        """The first cell after the reference's `shares`."""
        return len(self.reference.shares)

    @cached_property
    def _numbers(self) -> Floats:
        return np.asarray(self.values.to_numpy(float)[self._atoms == self._first])

    @cached_property
    def pile(self) -> tuple[float, float]:
        """The narrow range that holds the most rows beyond what the reference would put there."""
        known, numbers = np.array(self.reference.quantiles), np.sort(self._numbers)
        if not (len(known) and len(numbers)):
            return np.inf, np.inf
        centres = np.unique(numbers[:: max(len(numbers) // 100, 1)])
        reach = _PILE_WIDTH * np.ptp(np.quantile(known, [0.05, 0.95])) + 1e-4 * np.abs(centres)
        now, before = (
            (np.searchsorted(v, centres + reach, "right") - np.searchsorted(v, centres - reach))
            / len(v)
            for v in (numbers, known)
        )
        most = np.argmax(now - before)
        return float(centres[most] - reach[most]), float(centres[most] + reach[most])

    def _cells_of(self, numbers: Floats) -> Integers:
        known = np.array(self.reference.quantiles)
        distinct, (low, high) = np.unique(known), far_limits(self.reference)
        edges = (distinct[1:] + distinct[:-1]) / 2
        if len(edges) > _FEW_VALUES:
            edges = np.unique(
                edges.take(np.searchsorted(edges, known[:: len(known) // 10][1:]), mode="clip")
            )
        far, piled = (
            (numbers < low) | (numbers > high) | (is_count(self.reference) & (numbers % 1 != 0)),
            (numbers >= self.pile[0]) & (numbers <= self.pile[1]),
        )
        return np.asarray(
            self._first + np.select([far, piled], [0, 1], 2 + np.searchsorted(edges, numbers))
        )

    @cached_property
    def cells(self) -> Integers:
        cells = self._atoms.copy()
        if self.reference.is_number:
            cells[cells == self._first] = self._cells_of(self._numbers)
        return cells

    @cached_property
    def _known_cells(self) -> Integers:
        known = np.array(self.reference.quantiles)
        return self._cells_of(known) if len(known) else np.array([self._first])

    @cached_property
    def before(self) -> Floats:
        shares, cells = list(self.reference.shares.values()), self._known_cells
        size = max(self.cells.max(), cells.max(), self._first + 1) + 1
        before = np.bincount(cells, minlength=size) / len(cells) * max(1 - sum(shares), 0)
        before[: self._first] = shares
        return np.asarray(before / before.sum())

    @cached_property
    def now(self) -> Floats:
        return np.bincount(self.cells, minlength=len(self.before)) / len(self.cells)

    def breaks(self, *, of_booked_loans: bool, significant: float = _SIGNIFICANT) -> Iterator[str]:
        """The patterns that the column shows, the plainest first."""
        now, before, first, is_number = self.now, self.before, self._first, self.reference.is_number
        cell, rise = np.arange(len(now)), now - before
        floor = np.maximum(before, 0.5 / self.reference_rows)
        sharp, wide = (
            (rise >= share) & (now * (1 - floor) >= odds * floor * (1 - now))
            for share, odds in _PILES
        )
        piled = sharp | (wide & ((cell == 0) | is_number))
        # A value that was usual before, such as a category or a price, can grow in its own right.
        piled &= (cell == 0) | (is_number and self._piles_at_an_end) | (rise >= _COMMON_VALUE_RISE)
        # In a small file, many a rare category is absent by chance.
        emptied = (before * len(self.cells) >= _LEAST_EXPECTED) & (now <= _EMPTIED_TO * before)
        constant = now.max() >= 0.995 and before[now.argmax()] <= 0.97
        lost = before[emptied].sum()
        new_codes = rise[first] >= _NEW_CODES_RISE or (lost >= 0.02 and rise[first] >= lost / 2)
        # Booked loans are a select group. Applicants add to every range of them, and empty none.
        is_wider = of_booked_loans and bool((now >= _LEAST_BOOKED * before)[before >= 0.05].all())
        far = (
            is_number
            and rise[first] >= max(_FAR_RISE, 3 * before[first])
            and not (is_wider and self._has_a_longer_tail)
        )
        for pattern, cells in (
            (BLANKS, piled & (cell == 0)),
            (
                FAR if is_number else NEW_CODES,
                (cell == first) & (far if is_number else new_codes),
            ),
            (CONSTANT, constant & (cell == now.argmax())),
            (DEFAULT, (cell > 0) & (cell <= first + 1) & (cell != first) & piled),
            (RECODED, (rise > 0) & (not is_number and self._is_recoded)),
            (EMPTIED, emptied & (lost >= _EMPTIED_SHARE)),
            (SHIFT, (rise > 0) & (self.index >= _GROSS_INDEX and not is_wider)),
        ):
            if cells.any() and self._p_value(cells) <= significant:
                yield pattern

    @property
    def telling_rows(self) -> float:
        """Where nearly all rows share one value, only the few others show how columns agree."""
        return len(self.cells) * min(1, 4 * (1 - float(self.now.max())))

    @property
    def _is_recoded(self) -> bool:
        """The shares are as they were, but belong to other categories."""
        if self.index < _RECODED_INDEX:
            return False
        before, now = (
            np.sort(self.before) * self.reference_rows,
            np.sort(self.now) * len(self.cells),
        )
        return bool(stability_terms(before, now).sum() < self.index / 8)

    @property
    def _piles_at_an_end(self) -> bool:
        known = np.array(self.reference.quantiles)
        beyond = min(np.sum(known < self.pile[0]), np.sum(known > self.pile[1]))
        return bool(beyond <= _END * len(known))

    @property
    def _has_a_longer_tail(self) -> bool:
        """Whether the far values run on from those that were seen, with no gap and no pile."""
        known, numbers = self.reference.quantiles, self._numbers
        if not known:
            return False
        is_far = self._cells_of(numbers) == self._first
        between = ((numbers < known[0]) | (numbers > known[-1])) & ~is_far
        commonest = np.unique(numbers[is_far], return_counts=True)[1].max(initial=0)
        wild = np.abs(numbers) > _LONGEST_TAIL * max(np.abs(known).max(), 1)
        is_near = wild.sum() <= is_far.sum() / 10
        return bool(is_near and between.sum() >= is_far.sum() / 3 >= commonest)

    @property
    def index(self) -> float:
        """The stability index, less what chance gives a file of this size."""
        rows, sizes = len(self.cells), 1 / len(self.cells) + 1 / self.reference_rows
        index = stability_terms(self.before * self.reference_rows, self.now * rows).sum()
        return float(index - (np.count_nonzero(self.before + self.now) - 1) * sizes)

    def repaired(self, rng: np.random.Generator, *, every_row: bool = False) -> pd.Series:
        """The column with as few rows redrawn from the reference as make it look as before."""
        excess = np.maximum(self.now - self.before, 0) / np.maximum(self.now, 1e-12)
        rows = every_row | (rng.random(len(self.cells)) < excess[self.cells])
        wanted = self.before if every_row else np.maximum(self.before - self.now, 0)
        profile = self.reference
        if profile.is_number:
            options: list[object] = [
                np.nan,
                *map(float, list(profile.shares)[1:]),
                *(profile.quantiles or [np.nan]),
            ]
        else:
            options = [None, *list(profile.labels.values())[1:], OTHER]
        cells = np.concatenate([np.arange(self._first), self._known_cells])
        chances = wanted[cells] / np.bincount(cells)[cells]
        if not (rows.any() and chances.any()):
            return self.values
        values = self.values.to_numpy(float if profile.is_number else object, copy=True)
        values[rows] = np.array(options, values.dtype)[
            rng.choice(len(cells), rows.sum(), p=chances / chances.sum())
        ]
        return pd.Series(values, self.values.index)

    def _p_value(self, cells: Mask) -> float:
        sizes = (self.before, self.reference_rows), (self.now, len(self.cells))
        before, now = (
            np.array([shares[cells].sum(), shares[~cells].sum()]) * rows for shares, rows in sizes
        )
        return float(same_distribution_p(before, now))


def has_come_apart(now: float, before: float, rows: float | None = None) -> bool:
    """Whether a column has lost its agreement with its partners. With `rows`, beyond chance."""
    fall = np.arctanh(min(before, 0.999)) - np.arctanh(np.clip(now, -0.999, 0.999))
    is_sure = rows is None or fall * np.sqrt(rows) >= _AGREEMENT_Z
    return bool(before >= _LEAST_AGREEMENT and now <= _AGREEMENT_KEPT * before and is_sure)
