"""Goods and bads by level, and the weight of evidence that they carry."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from oddsmith.binning.borrowers import evidence_shares
from oddsmith.binning.levels import Codes
from oddsmith.common.arrays import Floats, Integers
from oddsmith.common.errors import InputError
from oddsmith.common.parallel import kernel


@dataclass(frozen=True)
class Outcomes:
    """The outcomes of the training rows, with weights that count as evidence.

    Each class's weights are scaled to add up to its effective number of rows (Kish), so that
    neither large weights nor class balancing can pass for more loans than there are. A borrower's
    rows then share what that borrower is worth.
    """

    bad: NDArray[np.bool_]
    weight: Floats
    goods: float
    bads: float
    bad_rate: float
    """Under the weights as they were given."""
    weighted: bool
    given: Floats
    """The weights as they were given, scaled to a mean of 1 in each class."""
    redundancy: float = 1.0
    """How many rows it takes to make one independent loan."""

    @classmethod
    def weigh(
        cls, bad: NDArray[np.bool_], weight: Floats, borrower: Integers | None = None
    ) -> Self:
        rows = np.array([len(bad) - np.count_nonzero(bad), np.count_nonzero(bad)], dtype=float)
        if borrower is None and weight.min() == weight.max() and rows.all():
            ones, (goods, bads) = np.ones(len(bad)), rows.tolist()
            return cls(bad, ones, goods, bads, bads / len(bad), weighted=False, given=ones)
        share = np.ones(1) if borrower is None else evidence_shares(borrower, bad, weight)
        weight = weight / weight.max()
        shared, side = weight * share, bad.view(np.uint8)
        totals, sums, squares = (np.bincount(bad, w, 2) for w in (weight, shared, shared * weight))
        if not squares.all():
            raise InputError("Only one class has any weight. Both good and bad loans are needed.")
        goods, bads = (sums**2 / squares).tolist()
        return cls(
            bad,
            shared * (sums / squares)[side],
            goods,
            bads,
            float(totals[1] / totals.sum()),
            weighted=True,
            given=weight * (rows / totals)[side],
            redundancy=float(1 / share.mean()),
        )

    @property
    def few_rows(self) -> int:
        """Fewer rows than this are too few to learn a level from."""
        loans = round(len(self.bad) / self.redundancy)
        return round(self.redundancy * min(20, max(1, loans // 20)))

    @property
    def evidence_rate(self) -> float:
        return self.bads / (self.goods + self.bads)

    @property
    def given_odds_factor(self) -> float:
        """Turns odds of bad in evidence into odds under the weights as they were given."""
        return self.bad_rate / (1 - self.bad_rate) * self.goods / self.bads

    def population_bad_rate(self, stated: float | None) -> float:
        """The rate to calibrate PDs to: the one stated, or else the weighted one."""
        if stated is not None:
            if not 0 < stated < 1:
                raise InputError(f"population_bad_rate must be between 0 and 1; it is {stated}.")
            return float(stated)
        # Weights that do nothing but even up the two classes say nothing about the population.
        balancing = abs(self.bad_rate - 0.5) < 1e-3 and np.allclose(self.given, 1)
        return float(self.bad.mean()) if balancing else self.bad_rate

    def sample_rows(self, most: int) -> NDArray[np.int64]:
        """Every row, or a fixed random draw of `most` of them, in order."""
        rows = len(self.bad)
        return np.arange(rows) if rows <= most else _draw(rows, most)

    def weight_at(self, bad_rate: float) -> Floats:
        """Row weights that add up to 1, of which the bad loans hold `bad_rate`."""
        bads = np.count_nonzero(self.bad)
        goods = len(self.bad) - bads
        return self.given * np.where(self.bad, bad_rate / bads, (1 - bad_rate) / goods)


@dataclass(frozen=True)
class Tally:
    """Rows, bad rows, and the weight of goods and of bads: one entry of each for a level."""

    sums: Floats

    @classmethod
    def of(cls, codes: Codes, levels: int, outcomes: Outcomes) -> Self:
        def by_class(weight: Floats) -> Floats:
            sums = np.zeros(2 * levels)
            _add_rows(codes, outcomes.bad.view(np.uint8), weight, sums)
            return sums.reshape(levels, 2).T

        rows = by_class(np.empty(0))
        weights = by_class(outcomes.weight) if outcomes.weighted else rows
        return cls(np.array([rows[0] + rows[1], rows[1], *weights]))

    def __getitem__(self, levels: Any) -> "Tally":
        return Tally(self.sums[(slice(None), *np.index_exp[levels])])

    @property
    def rows(self) -> Floats:
        return np.asarray(self.sums[0])

    @property
    def bad_rows(self) -> Floats:
        return np.asarray(self.sums[1])

    @property
    def goods(self) -> Floats:
        return np.asarray(self.sums[2])

    @property
    def bads(self) -> Floats:
        return np.asarray(self.sums[3])

    @property
    def weight(self) -> Floats:
        return self.goods + self.bads

    def merged(self, level_of: NDArray[np.integer[Any]], levels: int = 0) -> "Tally":
        return Tally(np.array([np.bincount(level_of, sums, levels) for sums in self.sums]))

    def spans(self) -> "Tally":
        """Entry [i, j] covers levels i up to j, excluded; it is empty unless i < j."""
        return Tally(span_sums(self.sums))

    def shares(self, outcomes: Outcomes) -> tuple[Floats, Floats]:
        """Each level's share of all goods and of all bads.

        The class that a pure level lacks is given 1 / (2 + 1 / E) of a loan, E being the number
        expected there: at most half a loan, and never so much that the evidence changes sign.
        """
        goods, bads = self.goods / outcomes.goods, self.bads / outcomes.bads
        return (
            np.where(goods > 0, goods, bads / (1 + 2 * bads * outcomes.goods)),
            np.where(bads > 0, bads, goods / (1 + 2 * goods * outcomes.bads)),
        )

    def woe(self, outcomes: Outcomes) -> Floats:
        """Weight of Evidence: above zero where a level is safer than the whole; 0 if empty."""
        goods, bads = self.shares(outcomes)
        return np.asarray(np.log(np.divide(goods, bads, out=np.ones_like(bads), where=bads > 0)))

    def iv(self, outcomes: Outcomes) -> Floats:
        goods, bads = self.shares(outcomes)
        return (goods - bads) * self.woe(outcomes)

    def deviance(self, bad_rate: float) -> Floats:
        """Each level's likelihood-ratio chi-squared against one common bad rate."""
        of_bads = special.rel_entr(self.bads, self.weight * bad_rate)
        return np.asarray(
            2 * (of_bads + special.rel_entr(self.goods, self.weight * (1 - bad_rate)))
        )


def span_sums(values: Floats) -> Floats:
    """Along the last axis: entry [i, j] is the sum of values[i:j]."""
    running = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=running[..., 1:])
    return np.triu(running[..., None, :] - running[..., :, None])


@lru_cache(maxsize=4)
def _draw(rows: int, count: int) -> NDArray[np.int64]:
    return np.sort(np.random.default_rng(0).choice(rows, count, replace=False))


@kernel
def _add_rows(codes: Codes, bad: NDArray[np.uint8], weight: Floats, sums: Floats) -> None:
    """Add each row's weight, or 1 if `weight` is empty, to entry 2 * code + bad."""
    for row in range(len(codes)):
        sums[np.uint64(2 * codes[row] + bad[row])] += weight[row] if len(weight) else 1.0
