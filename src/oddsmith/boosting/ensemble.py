"""Grow the ensemble: an additive start, then LightGBM's trees, stopped on held-back borrowers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddsmith.binning.evidence import Outcomes
from oddsmith.boosting.additive import (
    Feature,
    fit_additive,
    sum_tables,
    tables_as_forest,
)
from oddsmith.boosting.folds import FOLDS, SLICES, Folds
from oddsmith.boosting.forest import Forest, as_lightgbm_input
from oddsmith.boosting.kernels import Codes
from oddsmith.boosting.recipe import Overrides, Recipe, Stage, plan
from oddsmith.boosting.scorer import Scorer
from oddsmith.common.arrays import Floats
from oddsmith.common.errors import OddsmithError
from oddsmith.common.parallel import core_count, map_in_threads
from oddsmith.metrics.calibration import calibrating_shift

try:
    import lightgbm
except OSError as error:
    raise OddsmithError(
        f"LightGBM cannot load ({error}). It needs the OpenMP library: `apt-get install libgomp1`,"
        " or `brew install libomp` on macOS."
    ) from None

_ROUNDS_PER_CHECK = 5
_PATIENCE = 4.0
"""Rounds without a better loss, times the learning rate, after which a member stops."""
_LEAST_GAIN = 1e-4
"""The share of the loss that is not worth more trees."""
_STILL_IMPROVING = 0.002
"""The share of the loss that a stage's last quarter must remove for the next stage to run."""
_ADDITIVE_ROWS = 400_000
_CELLS_WORTH_THREADS = 2_000_000


@dataclass
class _Sample:
    """Some loans, and their log-odds under a member so far."""

    codes: Codes
    bad: NDArray[np.bool_]
    weight: Floats
    log_odds: Floats

    def loss(self, log_odds: Floats) -> float:
        row_losses = np.logaddexp(0, log_odds) - self.bad * log_odds
        return float(np.average(row_losses, weights=self.weight))

    def shift(self, share: float) -> float:
        """The intercept that suits these loans when only `share` of their log-odds is kept."""
        bad_rate = float(np.average(self.bad, weights=self.weight))
        return calibrating_shift(share * self.log_odds, self.weight, bad_rate)

    def dataset(
        self, parameters: dict[str, Any], reference: lightgbm.Dataset | None = None
    ) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            as_lightgbm_input(self.codes),
            self.bad,
            reference=reference,
            weight=None if (self.weight == 1).all() else self.weight,
            init_score=self.log_odds,
            params=parameters,
        )


@dataclass(frozen=True)
class _Member:
    fit: _Sample
    held: _Sample
    tables: Floats
    """The additive model, at full strength."""
    seed: int
    number: int


def grow_forest(
    codes: Codes,
    outcomes: Outcomes,
    slices: Folds,
    features: Sequence[Feature],
    overrides: Overrides,
    rng: np.random.Generator,
) -> Forest:
    """The average of the members. Its intercept is not yet calibrated."""
    is_rare = outcomes.bad if outcomes.bad.mean() < 0.5 else ~outcomes.bad
    recipe = plan(
        int(is_rare.sum()), int((~is_rare).sum()), len(codes), overrides, outcomes.redundancy
    )
    enlist = partial(_enlist, codes, outcomes, slices, is_rare, features, recipe)
    members = map_in_threads(enlist, enumerate(rng.spawn(recipe.members)))

    forests = [_start_additively(members, codes, recipe.additive_share)]
    members = [member for member in members if len(member.held.bad)]
    if not members:
        return forests[0]
    trees_left = recipe.most_trees
    for stage in recipe.stages:
        rounds = int(min(stage.rounds, trees_left))
        grown, improving = _run_stage(stage, rounds, members, features)
        average = Forest.sum_of(grown).scaled(1 / len(grown))
        forests.append(_with_realised_gains(average, stage.learning_rate))
        trees_left -= max(len(forest.num_leaves) for forest in grown)
        if not (improving and trees_left):
            break
        for member, forest in zip(members, grown, strict=True):
            scorer = Scorer(forest, len(codes))
            for part in member.fit, member.held:
                part.log_odds += scorer.log_odds(part.codes)
    return Forest.sum_of(forests)


def _start_additively(members: Sequence[_Member], codes: Codes, most: float) -> Forest:
    """Keep as much of the additive model as the held-back loans bear out, up to `most`."""
    columns = zip(*(vars(member.held).values() for member in members), strict=True)
    held, share = _Sample(*(np.concatenate(parts, axis=-1) for parts in columns)), most
    if 0 < held.bad.sum() < len(held.bad):
        shares = np.linspace(most, most / 10, 4).tolist()
        share = min(shares, key=lambda s: held.loss(s * held.log_odds + held.shift(s)))
    for member in members:
        shift = member.fit.shift(share)
        for part in member.fit, member.held:
            part.log_odds = share * part.log_odds + shift
    fit = members[0].fit
    curvature = fit.bad.var() * fit.weight.sum() / codes.shape[1]
    tables = np.mean([member.tables for member in members], axis=0)
    return _with_realised_gains(
        tables_as_forest(share * tables, codes, curvature / share**2), share
    )


def _run_stage(
    stage: Stage, rounds: int, members: Sequence[_Member], features: Sequence[Feature]
) -> tuple[list[Forest], bool]:
    """Each member's trees, and whether the loss was still falling when the rounds ran out."""
    one_large = len(members) == 1 and members[0].fit.codes.size > _CELLS_WORTH_THREADS
    boost = partial(_boost, stage, rounds, features, core_count() if one_large else 1)
    grown = map_in_threads(boost, members)
    # One member's held-back loans are few and noisy, so all stop where their sum is best.
    checks = max(len(losses) for _, losses in grown)
    loss = np.sum([np.pad(losses, (0, checks - len(losses)), "edge") for _, losses in grown], 0)
    best = int(np.argmax(loss <= loss.min() * (1 + _LEAST_GAIN))) * _ROUNDS_PER_CHECK
    ran_out = (checks - 1) * _ROUNDS_PER_CHECK >= rounds
    falling = loss[-1] < loss[checks * 3 // 4 - 1] * (1 - _STILL_IMPROVING)
    kept = [forest.select(np.arange(len(forest.num_leaves)) < best) for forest, _ in grown]
    return kept, bool(ran_out and falling)


def _enlist(
    codes: Codes,
    outcomes: Outcomes,
    slices: Folds,
    is_rare: NDArray[np.bool_],
    features: Sequence[Feature],
    recipe: Recipe,
    draw: tuple[int, np.random.Generator],
) -> _Member:
    """A member's loans and its additive start.

    Past a few for each rare loan, more of the common class adds time and next to no information.
    Leaving some out moves only the intercept.
    """
    number, rng = draw
    drawn = is_rare | (rng.random(len(is_rare), dtype=np.float32) < recipe.common_share)
    every = np.arange(SLICES)
    held = ((every % FOLDS == number) & (every // FOLDS < recipe.held_slices))[slices]
    if len(np.unique(outcomes.bad[drawn & ~held])) < 2:
        held[:] = False
    fit_rows, held_rows = np.flatnonzero(drawn & ~held), np.flatnonzero(drawn & held)
    sample = fit_rows
    if len(sample) > _ADDITIVE_ROWS:
        sample = np.sort(rng.choice(sample, _ADDITIVE_ROWS, replace=False))

    def loans(rows: NDArray[np.int64]) -> tuple[Codes, NDArray[np.bool_], Floats]:
        return codes.take(rows, axis=1), outcomes.bad[rows], outcomes.weight[rows]

    tables = fit_additive(*loans(sample), features)
    parts = [
        _Sample(*part, sum_tables(tables, part[0])) for part in map(loans, (fit_rows, held_rows))
    ]
    return _Member(parts[0], parts[1], tables, int(rng.integers(2**30)), number)


def _boost(
    stage: Stage, rounds: int, features: Sequence[Feature], threads: int, member: _Member
) -> tuple[Forest, list[float]]:
    """A member's trees, and its held-back loss at the start and at each check."""
    parameters = stage.lightgbm_parameters(member.number) | {
        "objective": "binary",
        # The "advanced" method breaks monotonicity where a feature has blanks.
        "monotone_constraints_method": "basic",
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "bin_construct_sample_cnt": 50_000,
        "enable_bundle": False,
        "is_enable_sparse": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": threads,
        "seed": member.seed,
        "verbosity": -1,
    }
    if any(feature.direction for feature in features):
        parameters["monotone_constraints"] = [feature.direction for feature in features]
    fit, held = member.fit.dataset(parameters), member.held
    booster = lightgbm.Booster(parameters, fit)
    booster.add_valid(held.dataset(parameters, fit), "held")
    losses = [held.loss(held.log_odds)]
    patience = _PATIENCE / stage.learning_rate / _ROUNDS_PER_CHECK
    for done in range(0, rounds, _ROUNDS_PER_CHECK):
        for _ in range(min(_ROUNDS_PER_CHECK, rounds - done)):
            booster.update()
        losses.append(booster.eval_valid()[0][2])
        if len(losses) - 1 - np.argmin(losses) >= patience:
            break
    return Forest.from_text(booster.model_to_string()), losses


def _with_realised_gains(forest: Forest, share: float) -> Forest:
    """A split's gain is that of a full step. Taking `share` of the step realises this much."""
    return replace(forest, split_gain=forest.split_gain * share * (2 - share))
