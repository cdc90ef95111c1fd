"""Grow the trees with LightGBM."""

from dataclasses import dataclass

import lightgbm
import numpy as np

from oddsmith.boosting.forest import Forest, as_lightgbm_input
from oddsmith.boosting.kernels import Codes
from oddsmith.boosting.loans import FOLDS, Loans
from oddsmith.parallel import core_count, map_in_threads


@dataclass(frozen=True)
class Overrides:
    max_depth: int | None
    learning_rate: float | None
    min_leaf_rows: int | None
    l2: float | None
    max_trees: int | None


def grow_forest(
    codes: Codes, loans: Loans, directions: list[int], overrides: Overrides, seed: int
) -> Forest:
    large = len(loans.bad) > 50_000
    values = as_lightgbm_input(codes)
    parameters = {
        "objective": "binary",
        "max_depth": overrides.max_depth or 5,
        "num_leaves": 32,
        "learning_rate": overrides.learning_rate or (0.15 if large else 0.05),
        "min_data_in_leaf": overrides.min_leaf_rows or 10,
        "lambda_l2": 3 if overrides.l2 is None else overrides.l2,
        "feature_fraction": 0.4,
        "monotone_constraints": directions,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": core_count() if large else 1,
        "verbosity": -1,
    }

    def grow(fold: int) -> Forest:
        held = loans.fold == fold
        fit = lightgbm.Dataset(values[~held], loans.bad[~held], weight=loans.weight[~held])
        check = fit.create_valid(values[held], loans.bad[held], weight=loans.weight[held])
        booster = lightgbm.train(
            parameters | {"seed": seed + fold, "early_stopping_round": 30},
            fit,
            overrides.max_trees or 1000,
            valid_sets=[check],
        )
        return Forest.from_text(booster.model_to_string())

    members = map_in_threads(grow, np.unique(loans.fold)[: 1 if large else FOLDS].tolist())
    return Forest.sum_of(members).scaled(1 / len(members))
