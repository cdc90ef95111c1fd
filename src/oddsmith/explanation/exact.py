"""One applicant's score, taken apart exactly."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from oddsmith.binning.levels import NO_ANSWER_LABEL, NO_INFORMATION_LABEL
from oddsmith.common.attributes import NO_ANSWER_CODE, NO_INFORMATION_CODE
from oddsmith.scoring.model import CreditModel
from oddsmith.scoring.reasons import ReasonMethod


@dataclass(frozen=True)
class Part:
    attribute: str
    value: float | str | None
    """None for a blank."""
    no_information: bool
    contribution: float
    """In log-odds of bad."""
    effect: float
    """The contribution, in points of the score."""
    shortfall: float
    """The points, on the risky side, by which it differs from the reasons' reference."""
    reason: str
    """The wording under which it is ranked."""
    level: str | None = None
    points: float | None = None
    """The level and the points that the printed card gives; None for the booster."""


@dataclass(frozen=True)
class Breakdown:
    base_score: float
    """The score of the average log-odds. With the parts' effects it adds up to the applicant's."""
    parts: list[Part]
    """The riskiest first."""

    def shortfall(self, reason: str) -> float:
        return sum(part.shortfall for part in self.parts if part.reason == reason)


def break_down(
    model: CreditModel, applicant: pd.DataFrame, *, cutoff_pd: float, method: ReasonMethod
) -> Breakdown:
    """`applicant` is a table of one row."""
    evaluation, factor = model.evaluate(applicant), model.scale_.factor
    reference = model.reason_reference(cutoff_pd=cutoff_pd, method=method)
    parts = [
        Part(
            attribute=name,
            value=_plain(applicant[name].iloc[0]),
            no_information=bool(evaluation.no_information[0, place]),
            contribution=contribution,
            effect=-factor * contribution,
            shortfall=abs(factor) * (contribution - float(reference[place])),
            reason=reason,
        )
        for place, (name, reason, contribution) in enumerate(
            zip(
                model.attribute_names_,
                model.reason_wordings(),
                evaluation.contributions[0].tolist(),
                strict=True,
            )
        )
    ]
    parts.sort(key=lambda part: -part.contribution)
    return Breakdown(float(model.scale_.score_of_log_odds(model.base_log_odds_)), parts)


def _plain(value: Any) -> float | str | None:
    if pd.isna(value):
        return None
    if not isinstance(value, float):
        return str(value)
    words = {NO_ANSWER_CODE: NO_ANSWER_LABEL, NO_INFORMATION_CODE: NO_INFORMATION_LABEL}
    return words.get(value, float(value))
