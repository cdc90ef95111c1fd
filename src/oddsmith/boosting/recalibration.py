"""Move a booster's calibration, and leave its ranking as it is."""

from dataclasses import replace

from oddsmith.boosting.classifier import BoostedClassifier
from oddsmith.boosting.forest import Forest
from oddsmith.scoring.scale import shifted_pd


def recalibrated_booster(booster: BoostedClassifier, shift: float) -> BoostedClassifier:
    """A copy whose log-odds of bad are higher by `shift`."""
    forest = Forest.from_text(booster.model_text())
    moved = replace(forest, intercept=forest.intercept + shift)
    stored = booster.to_dict() | {
        "bad_rate": float(shifted_pd(booster.bad_rate_, shift)),
        "reason_baseline": booster.reason_baseline_.shifted(shift).to_dict(),
    }
    return BoostedClassifier.from_dict(stored, moved.to_text(len(booster.feature_attributes())))
