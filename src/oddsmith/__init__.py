"""Credit scoring: a points scorecard, a boosted model, exact reasons and drift monitoring."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oddsmith.binning.binner import AttributeBinner
    from oddsmith.boosting.classifier import BoostedClassifier
    from oddsmith.common.attributes import AttributeSpec
    from oddsmith.metrics.auc import delong_test
    from oddsmith.scorecard.card import Scorecard
    from oddsmith.sources.table import read_table
    from oddsmith.store.versions import load_version

__all__ = [
    "AttributeBinner",
    "AttributeSpec",
    "BoostedClassifier",
    "Scorecard",
    "delong_test",
    "load_version",
    "read_table",
]

# Imported on first use, so that `oddsmith --help` does not wait for scikit-learn.
_HOMES = {
    "AttributeBinner": "binning.binner",
    "AttributeSpec": "common.attributes",
    "BoostedClassifier": "boosting.classifier",
    "Scorecard": "scorecard.card",
    "delong_test": "metrics.auc",
    "load_version": "store.versions",
    "read_table": "sources.table",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'oddsmith' has no attribute {name!r}")
    return getattr(import_module(f"oddsmith.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
