"""Unfitted estimators, set up as the project's settings say."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from oddsmith.binning.binner import AttributeBinner
from oddsmith.boosting.classifier import BoostedClassifier
from oddsmith.common.attributes import AttributeSpec, Direction
from oddsmith.schemas.settings.project import Settings
from oddsmith.scorecard.card import Scorecard


def specs_of(settings: Settings, attributes: Sequence[str]) -> dict[str, AttributeSpec]:
    return {name: settings.columns[name].spec() for name in attributes}


def new_binner(settings: Settings, attributes: Sequence[str]) -> AttributeBinner:
    shared = settings.scorecard.model_dump(include=set(AttributeBinner().get_params()))
    return AttributeBinner(specs_of(settings, attributes), **shared)


def new_card(settings: Settings, attributes: Sequence[str]) -> Scorecard:
    """The pipeline checks for leaks once, for both models."""
    stated = _shared(settings) | settings.scorecard.model_dump()
    return Scorecard(specs_of(settings, attributes), check_leaks=False, **stated)


def new_booster(
    settings: Settings, attributes: Sequence[str], directions: Mapping[str, Direction] | None = None
) -> BoostedClassifier:
    """`directions` constrain the attributes for which the contract states none."""
    specs = {
        name: replace(spec, monotone=spec.monotone or (directions or {}).get(name))
        for name, spec in specs_of(settings, attributes).items()
    }
    stated = settings.booster.model_dump(exclude={"trends_from_card", "tuning_seconds"})
    stated |= _shared(settings)
    return BoostedClassifier(
        specs, check_leaks=False, random_state=settings.training.seed, **stated
    )


def _shared(settings: Settings) -> dict[str, Any]:
    """The weights carry the population's bad rate; one of a half would pass for class balancing."""
    rate = settings.training.population_bad_rate
    is_even = rate is not None and round(rate, 2) == 0.5
    return settings.scale.model_dump() | {
        "population_bad_rate": rate if is_even else None,
        "age_rule": settings.training.age_rule,
    }
