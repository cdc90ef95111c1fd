"""Rank the attributes that count against an applicant."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import REASON_COLUMNS
from oddsmith.common.parallel import kernel
from oddsmith.scoring.scale import shifted_pd

ReasonMethod = Literal["cutoff", "average"]

NO_REASON = -1
# Shortfalls are compared in whole steps of this size (in log-odds), so that rounding noise
# neither invents a reason nor reorders a tie. Ties go to the earlier attribute.
SHORTFALL_STEP = 1e-9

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
    def from_sample(cls, pd: Floats, contributions: Floats, weight: Floats) -> Self:
        order = np.argsort(pd, kind="stable")
        order = order[weight[order] > 0]
        bands = np.array_split(order, min(_BANDS, len(order)))
        return cls(
            highest_pd=np.array([pd[band[-1]] for band in bands]),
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


def group_by_wording(wordings: Sequence[str]) -> tuple[list[str], NDArray[np.int64]]:
    """The distinct wordings, and each attribute's place among them."""
    places = {wording: place for place, wording in enumerate(dict.fromkeys(wordings))}
    return list(places), np.array([places[wording] for wording in wordings], dtype=np.int64)


@kernel
def rank_reasons(
    contributions: Floats, reference: Floats, group_of: NDArray[np.int64], groups: int
) -> NDArray[np.int32]:
    """For each row, the groups that fall furthest short of the reference, worst first."""
    ranked = np.full((len(contributions), len(REASON_COLUMNS)), NO_REASON, dtype=np.int32)
    shortfall = np.empty(groups)
    for row in range(len(contributions)):
        shortfall[:] = 0.0
        for attribute in range(len(reference)):
            shortfall[group_of[attribute]] += contributions[row, attribute] - reference[attribute]
        for group in range(groups):
            shortfall[group] = np.rint(shortfall[group] / SHORTFALL_STEP)
        for rank in range(min(len(REASON_COLUMNS), groups)):
            worst = np.argmax(shortfall)
            if shortfall[worst] <= 0:
                break
            ranked[row, rank] = worst
            shortfall[worst] = 0.0
    return ranked
