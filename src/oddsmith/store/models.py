"""The files in which a version's bins and models are kept: JSON and LightGBM text."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oddsmith.common import files
from oddsmith.schemas.loans import ModelKind

if TYPE_CHECKING:
    from oddsmith.binning.binner import AttributeBinner
    from oddsmith.boosting.classifier import BoostedClassifier
    from oddsmith.scorecard.card import Scorecard
    from oddsmith.scoring.model import CreditModel

BINS, CARD, BOOSTER, TREES = MODEL_FILES = ("bins.json", "card.json", "booster.json", "booster.txt")


@dataclass(frozen=True)
class Models:
    """Each is read, and its code imported, on first use."""

    folder: Path

    @cached_property
    def binner(self) -> "AttributeBinner":
        from oddsmith.binning.binner import AttributeBinner

        return AttributeBinner.from_dict(self._read(BINS))

    @cached_property
    def card(self) -> "Scorecard":
        from oddsmith.scorecard.card import Scorecard

        return Scorecard.from_dict(self._read(CARD))

    @cached_property
    def booster(self) -> "BoostedClassifier":
        from oddsmith.boosting.classifier import BoostedClassifier

        trees = (self.folder / TREES).read_text(encoding="utf-8")
        return BoostedClassifier.from_dict(self._read(BOOSTER), trees)

    def of_kind(self, kind: ModelKind) -> "CreditModel":
        return self.card if kind == "scorecard" else self.booster

    def save_binner(self, binner: "AttributeBinner") -> None:
        self._write(BINS, binner.to_dict())

    def save_card(self, card: "Scorecard") -> None:
        self._write(CARD, card.to_dict())

    def save_booster(self, booster: "BoostedClassifier") -> None:
        self._write(BOOSTER, booster.to_dict())
        files.write_text(self.folder / TREES, booster.model_text())

    def _read(self, name: str) -> Any:
        return json.loads((self.folder / name).read_bytes())

    def _write(self, name: str, content: object) -> None:
        files.write_text(self.folder / name, json.dumps(content, allow_nan=False))
