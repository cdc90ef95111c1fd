"""One applicant's score, taken apart exactly."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from oddsmith.binning.levels import NO_ANSWER_LABEL, NO_INFORMATION_LABEL
from oddsmith.common.attributes import NO_ANSWER_CODE, NO_INFORMATION_CODE, AttributeSpec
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
    """The points that it adds to the score of the reasons' reference."""
    shortfall: float
    """The effect, counted on the risky side."""
    reason: str
    """What is said of this value, if it counts against the applicant."""
    level: str | None = None
    points: float | None = None
    """The level and the points that the printed card gives; None for the booster."""


@dataclass(frozen=True)
class Breakdown:
    base_score: float
    """The reference's score. With the parts' effects it adds up to the applicant's."""
    parts: list[Part]
    """The riskiest first."""


def break_down(
    model: CreditModel, applicant: pd.DataFrame, *, cutoff_pd: float, method: ReasonMethod
) -> Breakdown:
    """`applicant` is a table of one row."""
    evaluation, factor = model.evaluate(applicant), model.scale_.factor
    reference = model.reason_reference(cutoff_pd=cutoff_pd, method=method)
    contributions, reasons = evaluation.contributions[0], model.reason_table_.by_route
    excess = (contributions - reference).tolist()
    parts = [
        Part(
            attribute=name,
            value=_plain(applicant[name].iloc[0], (model.attributes or {}).get(name)),
            no_information=bool(evaluation.no_information[0, place]),
            contribution=float(contributions[place]),
            effect=-factor * excess[place],
            shortfall=abs(factor) * excess[place],
            reason=reasons[place][evaluation.routes[0, place]],
        )
        for place, name in enumerate(model.attribute_names_)
    ]
    parts.sort(key=lambda part: -part.shortfall)
    base = model.scale_.score_of_log_odds(model.base_log_odds_ + reference.sum())
    return Breakdown(float(base), parts)


def _plain(value: Any, spec: AttributeSpec | None) -> float | str | None:
    if pd.isna(value):
        return None
    if not isinstance(value, float):
        return str(value)
    words = {NO_ANSWER_CODE: NO_ANSWER_LABEL, NO_INFORMATION_CODE: NO_INFORMATION_LABEL}
    words |= spec.special_words if spec else {}
    return words.get(value, float(value))
