"""How much model the data can bear: the members, their rows and their trees."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from oddsmith.boosting.folds import FOLDS, SLICES
from oddsmith.boosting.kernels import MOST_LEAVES
from oddsmith.errors import InputError

_COMMON_PER_RARE = 4
_LEAST_COMMON_ROWS = 30_000
_ENSEMBLE_CELLS = 4_000_000
_RARE_ROWS_TO_STOP_ON = 4_000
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
    feature_share: float
    random_cuts: bool
    reach: float
    """The most rounds, times the learning rate."""

    def overridden(self, overrides: Overrides) -> Self:
        names = {field.name for field in fields(self)}
        given = {n: v for n, v in vars(overrides).items() if v is not None and n in names}
        if overrides.max_depth is not None:
            given["leaves"] = min(2 ** min(overrides.max_depth, 16), MOST_LEAVES)
        return replace(self, **given)

    @property
    def rounds(self) -> int:
        return math.ceil(self.reach / self.learning_rate)

    def lightgbm_parameters(self) -> dict[str, Any]:
        return {
            "max_depth": int(self.max_depth),
            "num_leaves": int(self.leaves),
            "learning_rate": self.learning_rate,
            "min_data_in_leaf": int(self.min_leaf_rows),
            "lambda_l2": self.l2,
            "feature_fraction": self.feature_share,
            "extra_trees": self.random_cuts,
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


def plan(rare: int, common: int, features: int, overrides: Overrides) -> Recipe:
    """The recipe for data with `rare` rows of the rarer class and `common` of the other."""
    kept = min(common, max(_COMMON_PER_RARE * rare, _LEAST_COMMON_ROWS))
    rows = rare + kept
    members = min(FOLDS, max(1, _ENSEMBLE_CELLS // (rows * max(features, 20))))
    if rows <= _LARGE_ROWS:
        additive_share = 0.6
        stages = Stage(5, 32, 0.1, 10, 5, 0.6, True, 20), Stage(7, 48, 0.2, 3, 1, 0.5, True, 40)
    else:
        additive_share = 0.9
        stages = Stage(4, 16, 0.2, 50, 20, 0.5, False, 20), Stage(6, 48, 0.2, 20, 5, 0.5, False, 80)
    return Recipe(
        members=members,
        held_slices=min(SLICES // FOLDS, math.ceil(SLICES * _RARE_ROWS_TO_STOP_ON / rare)),
        common_share=kept / common,
        additive_share=additive_share,
        stages=tuple(stage.overridden(overrides) for stage in stages),
        most_trees=overrides.max_trees or math.inf,
    )
