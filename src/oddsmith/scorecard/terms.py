"""An attribute on the card, before its contributions become points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.binning.assembly import Levels
from oddsmith.binning.prebins import PreBins
from oddsmith.common.arrays import Floats, Integers
from oddsmith.scorecard.totals import add_looked_up


@dataclass(frozen=True)
class Term:
    pre: PreBins
    levels: Levels
    contribution: Floats
    """Log-odds of good for each learned level."""

    @property
    def name(self) -> str:
        return self.pre.name

    def level_of(self, rows: Integers) -> Integers:
        return self.levels.of_prebin.take(self.pre.rows.take(rows))


def sum_by_row(terms: Sequence[Term], by_level: Sequence[Floats]) -> Floats:
    """For each training row, the sum of its levels' values."""
    total = np.zeros(len(terms[0].pre.rows))
    for term, values in zip(terms, by_level, strict=True):
        add_looked_up(term.pre.rows, values[term.levels.of_prebin], total)
    return total
