"""Logistic regression on one table of log-odds for each attribute, updated in turn."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from oddsmith.binning.evidence import Outcomes
from oddsmith.binning.levels import Codes
from oddsmith.binning.prebins import PreBins
from oddsmith.common.arrays import Floats
from oddsmith.common.parallel import kernel


class Backfit:
    """Each row's odds of good, under a table of log-odds by pre-bin for each attribute."""

    def __init__(self, attributes: Sequence[PreBins], outcomes: Outcomes) -> None:
        self.tables = [np.zeros(pre.size) for pre in attributes]
        self._rows = [pre.rows for pre in attributes]
        self._bad, self._weight = outcomes.bad.view(np.uint8), outcomes.weight
        self._odds = np.full(len(self._bad), outcomes.goods / outcomes.bads)
        self._pending = 0, np.ones(attributes[0].size)

    def slopes(self, attribute: int) -> tuple[Floats, Floats]:
        """The log-likelihood's gradient and curvature for each entry of the attribute's table."""
        changed, factor = self._pending
        sums = np.zeros((len(self.tables[attribute]), 2))
        rows = self._rows
        _sweep(rows[changed], factor, rows[attribute], self._odds, self._bad, self._weight, sums)
        self._pending = changed, np.ones_like(factor)
        return sums[:, 0], sums[:, 1]

    def set(self, attribute: int, table: Floats) -> None:
        """Replace a table. Call `slopes` between two of these: that pass applies the change."""
        self._pending = attribute, np.exp(table - self.tables[attribute])
        self.tables[attribute] = table


@kernel
def _sweep(
    changed: Codes,
    factor: Floats,
    rows: Codes,
    odds: Floats,
    bad: NDArray[np.uint8],
    weight: Floats,
    sums: Floats,
) -> None:
    for row in range(len(rows)):
        odds[row] *= factor[changed[row]]
        risk = 1.0 / (1.0 + odds[row])
        sums[rows[row], 0] += weight[row] * (risk - bad[row])
        sums[rows[row], 1] += weight[row] * risk * (1.0 - risk)
