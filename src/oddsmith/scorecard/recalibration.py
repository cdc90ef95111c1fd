"""Move a card's calibration, and leave its ranking as it is."""

from dataclasses import asdict, replace

import numpy as np

from oddsmith.scorecard.card import Scorecard
from oddsmith.scoring.scale import shifted_pd


def recalibrated_card(card: Scorecard, shift: float) -> Scorecard:
    """A copy whose log-odds of bad are higher by `shift`, to the nearest whole point.

    Under PDO scaling the points move, so that a score keeps its meaning. Otherwise they stay, and
    the PD of each score moves.
    """
    stored, scale = card.to_dict(), card.scale_
    if card.scaling == "pdo" and card.points_:
        totals = np.linspace(0, -shift * scale.factor, len(card.points_) + 1)
        totals = np.rint(totals) if card.whole_points else totals
        moves = zip(card.points_.values(), np.diff(totals), strict=True)
        stored["points"] = [(points + move).tolist() for points, move in moves]
        shift = -totals[-1] / scale.factor
    else:
        stored["scale"] = asdict(replace(scale, offset=scale.offset + shift * scale.factor))
    stored["bad_rate"] = float(shifted_pd(card.bad_rate_, shift))
    stored["reason_baseline"] = card.reason_baseline_.shifted(shift).to_dict()
    return Scorecard.from_dict(stored)
