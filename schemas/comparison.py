"""What the comparison flow returns."""

from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

Family = Literal[
    "scorecard", "booster", "adaboost", "perceptron", "svm", "linear", "logistic", "probit"
]
FAMILIES: tuple[Family, ...] = get_args(Family)

Setting = dict[str, float]
"""One point of a family's grid."""


class Curve(BaseModel):
    """Running shares, riskiest first. ROC is bads against goods; Lorenz, bads against loans."""

    loans: list[float]
    bads: list[float]
    goods: list[float]


class FamilyResult(BaseModel):
    auc: float
    auc_interval: tuple[float, float]
    gini: float
    gini_interval: tuple[float, float]
    fitted_on_sample: int | None
    """The size of each fold's training sample, where the family could not take all its loans."""
    tuned_on_sample: int | None
    settings: list[Setting]
    """What each fold chose; empty for a family that is not tuned."""
    importance: dict[str, float]
    """Mean shares of split gain, largest first; empty but for the families of trees."""
    curve: Curve


class PairResult(BaseModel):
    """DeLong's test that two families have the same AUC. `a` has the higher."""

    a: Family
    b: Family
    statistic: float
    p_value: float


class ComparisonResult(BaseModel):
    folds: int
    """10, or 1 for a 70/30 split."""
    mature: int
    loans: int
    """Those compared on: all the mature loans that have a weight, or a sample of them."""
    sampled: bool
    tested: int
    tested_bads: int
    attributes: list[str]
    leaks: dict[str, str]
    left_out: dict[str, str]
    notices: list[str]
    families: dict[Family, FamilyResult]
    """Best first."""
    pairs: list[PairResult]
    report: Path
