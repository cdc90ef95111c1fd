"""A booster and its policy, with its attributes in the terms that the card's exports use."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from oddsmith.binning.levels import AttributeBins
from oddsmith.boosting.classifier import BoostedClassifier
from oddsmith.boosting.coder import LEVELS, NO_ANSWER, NO_INFORMATION, Coder
from oddsmith.common.attributes import Value
from oddsmith.exports.card import Attribute, ExportedModel
from oddsmith.schemas.contract import Column
from oddsmith.schemas.policy import Policy


@dataclass(frozen=True)
class ExportedBooster(ExportedModel):
    """Each level's points are its own number, so what finds a card's points finds the level."""

    model: BoostedClassifier

    @classmethod
    def of(
        cls,
        model: BoostedClassifier,
        policy: Policy,
        version: int,
        id_column: str | None = None,
        columns: Mapping[str, Column] | None = None,
    ) -> Self:
        attributes = [
            Attribute(_bins(coder), list(range(LEVELS)), (), 0, (columns or {}).get(coder.name))
            for coder in model.coders
        ]
        return cls(model, policy, version, id_column, attributes)

    @property
    def kind(self) -> str:
        return "booster"


def _bins(coder: Coder) -> AttributeBins:
    codes = dict(zip(coder.specials, coder.named_levels, strict=False))
    categories = dict(zip(coder.keys, coder.named_levels, strict=False))
    named: list[tuple[Value, int]] = [*codes.items(), *categories.items()]
    return AttributeBins(
        name=coder.name,
        kind=coder.kind,
        labels=tuple(map(str, range(LEVELS))),
        ordinary=coder.ordinary_levels,
        cuts=coder.cuts,
        codes=codes,
        words=coder.reading.word_codes,
        categories=categories,
        blank=coder.blank_level,
        unknown=NO_INFORMATION,
        no_answer=NO_ANSWER,
        no_information=NO_INFORMATION,
        blank_is_lost=coder.blank_level == NO_INFORMATION,
        lost=tuple(value for value, level in named if level == NO_INFORMATION),
        trend="free",
        edits=(),
    )
