"""Rank the attributes that count against an applicant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import REASON_COLUMNS
from oddsmith.common.parallel import kernel
from oddsmith.scoring.scale import shifted_pd

ReasonMethod = Literal["cutoff", "average"]
Routes = NDArray[np.uint8] | NDArray[np.uint16]
"""Where each value went: a row for each attribute, a column for each applicant."""

NO_REASON = -1
LEAST_POINTS = 0.5
"""A smaller shortfall is no reason, unless a decline would be left with none."""
TIE_BREAK = 1e-8
"""In log-odds: far above rounding noise, and far below any real difference."""

_BANDS = 50
_BANDS_NEAR_CUTOFF = 5


@dataclass(frozen=True)
class ReasonBaseline:
    """Mean contributions of the development applicants, in equal bands from safest to riskiest.

    Keeping every band lets the cut-off move after training.
    """

    highest_pd: Floats
    weight: Floats
    means: Floats
    """A row for each band, a column for each attribute."""
    safest: Floats
    """Each attribute's lowest contribution."""

    @classmethod
    def from_sample(cls, pds: Floats, contributions: Floats, weight: Floats) -> Self:
        order = np.argsort(pds, kind="stable")
        order = order[weight[order] > 0]
        bands = np.array_split(order, min(_BANDS, len(order)))
        return cls(
            highest_pd=np.array([pds[band[-1]] for band in bands]),
            weight=np.array([weight[band].sum() for band in bands]),
            means=np.array([weight[b] @ contributions[b] / weight[b].sum() for b in bands]),
            safest=contributions.min(axis=0),
        )

    def reference(self, cutoff_pd: float, method: ReasonMethod) -> Floats:
        """The contributions that an applicant's are set against.

        "cutoff" takes the tenth of applicants who pass most narrowly; "average" takes everyone.
        A reference that would itself be declined could leave a decline with no reason, so it
        gives way to the next safer one.
        """
        passing = int(np.searchsorted(self.highest_pd, cutoff_pd, side="right"))
        if passing == 0:
            return self.safest
        if method == "average":
            everyone = self._mean_of(slice(None))
            if everyone.sum() <= self.means[passing - 1].sum():
                return everyone
        return self._mean_of(slice(max(0, passing - _BANDS_NEAR_CUTOFF), passing))

    def shifted(self, shift: float) -> Self:
        """The same bands, under a model whose log-odds of bad are all higher by `shift`."""
        return replace(self, highest_pd=shifted_pd(self.highest_pd, shift))

    def _mean_of(self, bands: slice) -> Floats:
        return np.asarray(self.weight[bands] @ self.means[bands] / self.weight[bands].sum())

    def to_dict(self) -> dict[str, Any]:
        return {name: values.tolist() for name, values in vars(self).items()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        return cls(**{name: np.array(values, dtype=float) for name, values in stored.items()})


def with_ties_broken(reference: Floats) -> Floats:
    """Each attribute's reference gives way by a little more than the last's.

    Rounding noise then invents no reason, and a tie goes to the earlier attribute in any system
    that does the sums. No two attributes together give way by as little as one.
    """
    return reference + TIE_BREAK * (len(reference) + np.arange(len(reference)))


class ReasonTable:
    """Every reason that a model can give, and the one for each route of each attribute."""

    def __init__(self, by_route: Sequence[Sequence[str]]) -> None:
        every = [words for reasons in by_route for words in reasons]
        places = {words: place for place, words in enumerate(dict.fromkeys(every))}
        sizes = np.array([len(reasons) for reasons in by_route], dtype=np.int64)
        self.by_route, self.wordings = by_route, list(places)
        self._dtype: Any = pd.CategoricalDtype(pd.Index(self.wordings, dtype="str"))
        self._starts = sizes.cumsum() - sizes
        self._places = np.array([places[words] for words in every], dtype=np.int32)

    def rank(
        self,
        contributions: Floats,
        routes: Routes,
        reference: Floats,
        least: float,
        declined: NDArray[np.bool_],
    ) -> list["pd.Categorical[Any]"]:
        """A column for each rank. Attributes that give the same reason are added up.

        A reason falls short of `reference` by `least` or more, but for a decline's first.
        """
        tables = self._starts, self._places, len(self.wordings)
        ranked = _rank(contributions, routes, reference, least, declined, *tables)
        return [pd.Categorical.from_codes(one, dtype=self._dtype, validate=False) for one in ranked]


@kernel
def _rank(
    contributions: Floats,
    routes: Routes,
    reference: Floats,
    least: float,
    declined: NDArray[np.bool_],
    starts: NDArray[np.int64],
    reason_of: NDArray[np.int32],
    reasons: int,
) -> NDArray[np.int32]:
    rows, attributes = contributions.shape
    ranked = np.full((len(REASON_COLUMNS), rows), NO_REASON, dtype=np.int32)
    total, given = np.zeros(reasons), np.empty(attributes, dtype=np.int32)
    shortfall = np.empty(attributes)
    for row in range(rows):
        for attribute in range(attributes):
            given[attribute] = reason_of[starts[attribute] + routes[attribute, row]]
            total[given[attribute]] += contributions[row, attribute] - reference[attribute]
        # The first attribute to give a reason takes its whole total.
        for attribute in range(attributes):
            shortfall[attribute] = total[given[attribute]]
            total[given[attribute]] = 0.0
        for rank in range(len(REASON_COLUMNS)):
            worst, most = NO_REASON, 0.0 if rank == 0 and declined[row] else least
            for attribute in range(attributes):
                if shortfall[attribute] > most:
                    worst, most = attribute, shortfall[attribute]
            if worst == NO_REASON:
                break
            ranked[rank, row] = given[worst]
            shortfall[worst] = 0.0
    return ranked
