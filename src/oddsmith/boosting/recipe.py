"""How much model the data can bear: the members, their rows and their trees."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from oddsmith.boosting.folds import FOLDS, SLICES
from oddsmith.boosting.kernels import MOST_LEAVES
from oddsmith.common.errors import InputError

_COMMON_PER_RARE = 4
_LEAST_COMMON_ROWS = 30_000
_ENSEMBLE_CELLS = 4_000_000
"""Rows times features, over all members. A few rows or features cost as much as some more."""
_RARE_ROWS_TO_STOP_ON = 6_000
_LARGE_ROWS = 60_000


@dataclass(frozen=True)
class Overrides:
    """What is set by hand. None leaves the choice to the recipe."""

    max_depth: int | None = None
    learning_rate: float | None = None
    min_leaf_rows: int | None = None
    l2: float | None = None
    max_trees: int | None = None

    def __post_init__(self) -> None:
        for name in "max_depth", "min_leaf_rows", "max_trees":
            if (value := getattr(self, name)) is not None and not (value >= 1 and value % 1 == 0):
                raise InputError(f"{name} must be a whole number, 1 or more; it is {value}.")
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise InputError(f"learning_rate must be over 0, up to 1; it is {self.learning_rate}.")
        if self.l2 is not None and not self.l2 >= 0:
            raise InputError(f"l2 must be zero or more; it is {self.l2}.")


@dataclass(frozen=True)
class Stage:
    """One run of boosting."""

    max_depth: int
    leaves: int
    learning_rate: float
    min_leaf_rows: int
    l2: float
    reach: float
    """The most rounds, times the learning rate."""
    mixed: bool
    """Whether every other member draws its cuts at random, and does not search for the best.

    Random cuts suit smooth risk and few loans. The best cuts find sharp edges.
    """

    def overridden(self, overrides: Overrides) -> Self:
        given = {n: v for n, v in vars(overrides).items() if v is not None and n in vars(self)}
        if overrides.max_depth is not None:
            given["leaves"] = min(2 ** min(overrides.max_depth, MOST_LEAVES), MOST_LEAVES)
        return replace(self, **given)

    @property
    def rounds(self) -> int:
        return math.ceil(self.reach / self.learning_rate)

    def lightgbm_parameters(self, member: int) -> dict[str, Any]:
        random_cuts = self.mixed and member % 2 == 0
        # The best cuts learn faster. Slowed down, they peak in the same round as the random ones.
        pace = 0.6 if self.mixed and not random_cuts else 1.0
        return {
            "max_depth": int(self.max_depth),
            "num_leaves": int(self.leaves),
            "learning_rate": self.learning_rate * pace,
            "min_data_in_leaf": int(self.min_leaf_rows),
            "lambda_l2": self.l2,
            "feature_fraction": 0.6 if random_cuts else 0.4,
            "extra_trees": random_cuts,
        }


@dataclass(frozen=True)
class Recipe:
    members: int
    held_slices: int
    """How many slices each member holds back to stop on."""
    common_share: float
    """The share of the commoner class that each member trains on."""
    additive_share: float
    stages: tuple[Stage, ...]
    """Each runs only if the one before was still improving at its end."""
    most_trees: float


def plan(
    rare: int, common: int, features: int, overrides: Overrides, redundancy: float = 1
) -> Recipe:
    """The recipe for data with `rare` rows of the rarer class and `common` of the other.

    `redundancy` rows make one independent loan.
    """
    kept = min(common, max(_COMMON_PER_RARE * rare, _LEAST_COMMON_ROWS))
    rows = rare + kept
    if rows <= _LARGE_ROWS:
        additive_share = 0.6
        shallow = Stage(
            5, leaves=32, learning_rate=0.1, min_leaf_rows=10, l2=5, reach=20, mixed=True
        )
        deep = Stage(7, leaves=48, learning_rate=0.2, min_leaf_rows=3, l2=1, reach=40, mixed=True)
    else:
        additive_share = 0.9
        rate = min(0.4, 0.12 * (rows / _LARGE_ROWS) ** 0.3)
        shallow = Stage(
            4, leaves=16, learning_rate=rate, min_leaf_rows=50, l2=20, reach=20, mixed=False
        )
        deep = replace(shallow, max_depth=6, leaves=48, reach=80)
    return Recipe(
        members=min(FOLDS, max(1, _ENSEMBLE_CELLS // (max(rows, 3000) * max(features, 20)))),
        held_slices=min(SLICES // FOLDS, math.ceil(SLICES * _RARE_ROWS_TO_STOP_ON / rare)),
        common_share=kept / common,
        additive_share=additive_share,
        stages=tuple(
            replace(stage, min_leaf_rows=round(stage.min_leaf_rows * redundancy))
            for stage in (shallow.overridden(overrides), deep.overridden(overrides))
        ),
        most_trees=overrides.max_trees or math.inf,
    )
