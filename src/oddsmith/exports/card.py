"""A card and its policy, in the terms that every export needs."""

import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from sys import float_info
from typing import TYPE_CHECKING, Self

from oddsmith.binning.levels import AttributeBins
from oddsmith.common.attributes import with_truth_spellings
from oddsmith.common.cells import text
from oddsmith.common.errors import InputError
from oddsmith.schemas.contract import Column
from oddsmith.schemas.policy import Policy

if TYPE_CHECKING:
    from oddsmith.scorecard.card import Scorecard
    from oddsmith.scoring.model import CreditModel

PADDING = "".join(
    sorted({*text.PADDING, *(c for c in map(chr, range(0xA0, 0x3001)) if c.isspace())} - {"\0"})
)
"""What the reader and `category_key` trim from a category, less NUL, which no export holds."""
PLAIN_NUMBER = "[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?"
"""The spellings of a number that an export reads, in lower case."""


@dataclass(frozen=True)
class Attribute:
    bins: AttributeBins
    points: list[float]
    reasons: Sequence[str]
    """The reason for each level, and then for a blank, an unseen value and a lost one."""
    baseline: float
    """The points that an applicant's are set against, to find reasons."""
    column: Column | None
    """What the contract allows."""

    @property
    def name(self) -> str:
        return self.bins.name

    @property
    def words(self) -> dict[str, float]:
        """The number for each word that a numeric attribute may hold."""
        return {"true": 1.0, "false": 0.0, **self.bins.words}

    @property
    def blank_reason(self) -> str:
        return self.reasons[len(self.points)]

    @property
    def lost_reason(self) -> str:
        return self.reasons[-1]

    def spellings(self) -> dict[str, int]:
        """Each known category's level, under its key and under the key with accents apart."""
        lost = set(self.bins.lost)
        known = {key: level for key, level in self.bins.categories.items() if key not in lost}
        known = with_truth_spellings(known)
        return {unicodedata.normalize("NFD", key): level for key, level in known.items()} | known

    def spellings_by_level(self) -> dict[int, list[str]]:
        """Those that the contract allows. It may have been narrowed since training."""
        grouped, allowed = defaultdict(list), set(self.allowed() or self.spellings())
        for key, level in sorted(self.spellings().items(), key=lambda item: item[::-1]):
            if key in allowed:
                grouped[level].append(key)
        return grouped

    def allowed(self) -> list[str] | None:
        """The only categories that the contract accepts, if it lists them."""
        if (column := self.column) is None or column.values is None:
            return None
        keys = set(column.allowed_keys)
        return sorted(keys | {unicodedata.normalize("NFD", key) for key in keys})

    def limits(self) -> tuple[float, float]:
        """The least and the greatest number that the contract accepts, codes apart."""
        low, high = (self.column.min, self.column.max) if self.column else (None, None)
        return -float_info.max if low is None else low, float_info.max if high is None else high


@dataclass(frozen=True)
class ExportedModel(ABC):
    model: "CreditModel"
    policy: Policy
    version: int
    id_column: str | None
    attributes: list[Attribute]

    @property
    @abstractmethod
    def kind(self) -> str:
        """What the user calls the model."""

    @property
    def higher_is_safer(self) -> bool:
        return self.model.scale_.factor > 0

    def riskiest_score(self, highest_pd: float) -> float:
        """The riskiest score whose PD is at most `highest_pd`.

        Comparing scores with it needs no other system's exponential to round as ours does.
        """
        scale = self.model.scale_
        near = float(scale.score_of_pd(highest_pd))
        passing, failing = near + scale.factor, near - scale.factor
        while (middle := (passing + failing) / 2) not in (passing, failing):
            if scale.pd_of_score(middle) <= highest_pd:
                passing = middle
            else:
                failing = middle
        return passing

    def check_writable(self, forbidden: re.Pattern[str], language: str) -> None:
        """Refuse a card that `language` cannot express."""
        if not self.attributes:
            raise InputError(
                f"The {self.kind} of version {self.version} has no attribute, so it gives everyone"
                f" one score and there is nothing to write as {language}. Train on more loans."
            )
        for attribute in self.attributes:
            if any(map(forbidden.search, _texts(attribute))):
                raise InputError(
                    f"The name, the reason or a category of {attribute.name} holds a control"
                    f" character that {language} cannot carry. Remove it and train again."
                )


@dataclass(frozen=True)
class ExportedCard(ExportedModel):
    model: "Scorecard"

    @classmethod
    def of(
        cls,
        model: "Scorecard",
        policy: Policy,
        version: int,
        id_column: str | None = None,
        columns: Mapping[str, Column] | None = None,
    ) -> Self:
        reference = model.reason_reference(
            cutoff_pd=policy.cutoff_pd, method=policy.reasons_against
        )
        attributes = []
        for name, reasons, contribution in zip(
            model.attribute_names_, model.reason_table_.by_route, reference, strict=True
        ):
            points, count = model.points_[name], model.figures_[name].count
            baseline = float(count @ points / count.sum() - model.scale_.factor * contribution)
            column = (columns or {}).get(name)
            attributes.append(
                Attribute(model.bins_[name], points.tolist(), reasons, baseline, column)
            )
        return cls(model, policy, version, id_column, attributes)

    @property
    def kind(self) -> str:
        return "card"

    def riskiest_score(self, highest_pd: float) -> float:
        passing = super().riskiest_score(highest_pd)
        if not self.model.whole_points:
            return passing
        return math.ceil(passing) if self.higher_is_safer else math.floor(passing)


def _texts(attribute: Attribute) -> Iterator[str]:
    yield from (attribute.name, *attribute.reasons)
    yield from (*attribute.bins.categories, *attribute.bins.words)
