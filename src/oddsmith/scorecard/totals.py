"""Add up the points of applicants whose values are already routed to levels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from oddsmith.binning.levels import AttributeBins, Codes
from oddsmith.common.arrays import Floats
from oddsmith.common.parallel import kernel
from oddsmith.scoring.model import Evaluation
from oddsmith.scoring.reasons import Routes
from oddsmith.scoring.scale import ScoreScale


class PointTables:
    """Points, contributions and flags for every route of every attribute, end to end."""

    def __init__(
        self,
        bins: Sequence[AttributeBins],
        points: Sequence[Floats],
        counts: Sequence[Floats],
        base: float,
        scale: ScoreScale,
    ) -> None:
        by_route = [p[one.level_of_route] for one, p in zip(bins, points, strict=True)]
        sizes = np.array([len(values) for values in by_route], dtype=np.int64)
        means = [float(n @ p / n.sum()) for n, p in zip(counts, points, strict=True)]
        riskiest = [p.min() if scale.factor > 0 else p.max() for p in points]
        self.base_log_odds = float(scale.log_odds_of_score(base + sum(means)))
        self._base = base
        self._starts = sizes.cumsum() - sizes
        self._points = np.concatenate([[], *by_route])
        self._contributions = (np.repeat(means, sizes) - self._points) / scale.factor
        self._flags = np.concatenate([[], *(one.route_is_uninformed for one in bins)]).astype(bool)
        self._riskiest = riskiest
        self._worst = np.where(self._flags, np.repeat(riskiest, sizes), self._points)

    def total(self, routes: Codes) -> Floats:
        """The scores. `routes` has a row for each attribute and a column for each applicant."""
        return self._sum(routes, self._points)

    def evaluate(self, routes: Codes) -> Evaluation:
        contributions = np.empty(routes.shape[::-1])
        flags = np.empty(contributions.shape, dtype=np.bool_)
        _look_up(routes, self._starts, self._contributions, self._flags, contributions, flags)
        worst = self._sum(routes, self._worst)
        return Evaluation(self.total(routes), contributions, flags, worst, routes.T)

    def worst(self, routes: Routes, doubted: NDArray[np.bool_]) -> Floats:
        total = np.full(routes.shape[1], self._base, dtype=np.float64)
        for start, riskiest, row, rows in zip(
            self._starts, self._riskiest, routes, doubted, strict=True
        ):
            total += np.where(rows, riskiest, self._worst[start + row])
        return total

    def _sum(self, routes: Codes, table: Floats) -> Floats:
        total = np.full(routes.shape[1], self._base, dtype=np.float64)
        for start, row in zip(self._starts, routes, strict=True):
            add_looked_up(row, table[start:], total)
        return total


@kernel
def add_looked_up(codes: Codes, table: Floats, total: Floats) -> None:
    for row in range(len(codes)):
        total[row] += table[codes[row]]


@kernel
def _look_up(
    routes: Codes,
    starts: NDArray[np.int64],
    value_of: Floats,
    flag_of: NDArray[np.bool_],
    values: Floats,
    flags: NDArray[np.bool_],
) -> None:
    for row in range(routes.shape[1]):
        for attribute in range(len(starts)):
            entry = starts[attribute] + routes[attribute, row]
            values[row, attribute] = value_of[entry]
            flags[row, attribute] = flag_of[entry]
