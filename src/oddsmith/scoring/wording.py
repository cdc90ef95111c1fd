"""Word a reason so that it is true of every applicant whose value falls in a level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from oddsmith.binning.cuts import print_number
from oddsmith.binning.levels import AttributeBins
from oddsmith.common.arrays import Floats
from oddsmith.scoring.reasons import LEAST_POINTS

# Where risk falls both ways, one way must gain this many times as much to give the direction.
_CLEARLY = 2
_TOO_HIGH, _TOO_LOW, _NEITHER = "is too high", "is too low", "is in a range with higher risk"


@dataclass(frozen=True)
class Wording:
    """The reasons that one attribute can give."""

    name: str
    stated: str | None
    """The lender's own wording, which is about ordinary values."""

    @property
    def blank(self) -> str:
        return f"{self.name} is missing"

    @property
    def no_answer(self) -> str:
        return f"{self.name} was not given"

    @property
    def no_information(self) -> str:
        return f"{self.name} is unknown or not recognised"

    def special(self, code: float | str, words: Mapping[str, float]) -> str:
        code = next((word for word, number in words.items() if number == code), code)
        written = code if isinstance(code, str) else print_number(code)
        return f"{self.name} has the special code {written}"

    def group(self, label: str, categories: int) -> str:
        return self.stated or f"{self.name} is {'one of: ' if categories > 1 else ''}{label}"

    def intervals(self, risk: Floats, loans: Floats) -> list[str]:
        """A reason for each interval, from its `risk` in points and its share of `loans`.

        The lender's wording is taken to describe the side on which most of the risk lies. "Debts
        are too high" is then never said of the lowest debts, though they may be risky too.
        """
        if_lower = risk - np.minimum.accumulate(risk)
        if_higher = risk - np.minimum.accumulate(risk[::-1])[::-1]
        is_high = (if_lower >= LEAST_POINTS) & (if_lower > _CLEARLY * if_higher)
        is_low = (if_higher >= LEAST_POINTS) & (if_higher > _CLEARLY * if_lower)
        mostly_high = loans @ (if_lower * is_high) >= loans @ (if_higher * is_low)
        main_side = _TOO_HIGH if mostly_high else _TOO_LOW
        sides = np.select([is_high, is_low], [_TOO_HIGH, _TOO_LOW], _NEITHER).tolist()
        return [(side == main_side and self.stated) or f"{self.name} {side}" for side in sides]

    def of_routes(self, bins: AttributeBins, risk: Floats, loans: Floats) -> list[str]:
        """A reason for each of `AttributeBins.route`'s places: the levels, blank, unseen, lost."""
        reasons = [self.blank] * len(bins.labels)
        for code, level in bins.codes.items() or bins.categories.items():
            if level >= bins.ordinary:
                reasons[level] = self.special(code, bins.words)
        reasons[: bins.ordinary] = self._ordinary(bins, risk, loans)
        if bins.no_answer is not None:
            reasons[bins.no_answer] = self.no_answer
        if bins.no_information is not None:
            reasons[bins.no_information] = self.no_information
        return [*reasons, self.blank, self.no_information, self.no_information]

    def _ordinary(self, bins: AttributeBins, risk: Floats, loans: Floats) -> Sequence[str]:
        if bins.kind == "number":
            return self.intervals(risk[: bins.ordinary], loans[: bins.ordinary])
        sizes = np.bincount(list(bins.categories.values()), minlength=bins.ordinary).tolist()
        return [self.group(bins.labels[level], sizes[level]) for level in range(bins.ordinary)]
