"""The boosted model as a scikit-learn estimator."""

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from oddsmith.binning.column_estimator import ColumnEstimator
from oddsmith.binning.leaks import LeakCheck, leaks_in
from oddsmith.binning.training_set import TrainingSet
from oddsmith.boosting.coder import BLANK_ROUTE, LEVELS, NO_ANSWER, NO_INFORMATION, Coder
from oddsmith.boosting.folds import SLICES, assign_folds
from oddsmith.boosting.forest import Forest, as_lightgbm_input
from oddsmith.boosting.kernels import Codes
from oddsmith.boosting.recipe import Overrides
from oddsmith.boosting.scorer import Scorer
from oddsmith.boosting.wording import word_routes
from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import FORCED_OUT, AttributeSpec, dropped_as_leaks
from oddsmith.common.parallel import map_in_threads
from oddsmith.scoring.model import CreditModel, Evaluation
from oddsmith.scoring.reasons import ReasonBaseline, ReasonTable, Routes
from oddsmith.scoring.scale import ScoreScale

# Not a power of two, at which the rows of a chunk would fight for the same cache lines.
_CHUNK_ROWS = 4000
_BASELINE_ROWS = 5000


class BoostedClassifier(CreditModel, ColumnEstimator):
    """Gradient-boosted trees on raw columns, with calibrated PDs and exact contributions.

    Parameters
    ----------
    attributes
        Special codes, monotone constraints and reason wordings, by column name.
    odds, at_points, pdo
        Odds of `odds` to 1 score `at_points`, and double every `pdo` points.
    swap_points
        Makes higher scores riskier. PDs and reasons do not change.
    population_bad_rate
        The rate to which PDs average. None takes the weighted bad rate of the training rows.
    check_leaks
        Holds out attributes that give the outcome away, unless they are forced in.
    random_state
        The seed of the folds, the samples and the trees.
    max_depth, learning_rate, min_leaf_rows, l2, max_trees
        The most splits from root to leaf, the share of each tree that is kept, the fewest loans in
        a leaf, the penalty on a leaf's squared value, and the most rounds. None leaves each to
        the data.
    age_rule
        Scores applicants of 62 and over no worse than any younger age, all else being equal.

    Attributes
    ----------
    dropped_, leaks_, dominant_
        As for `Scorecard`.
    """

    def __init__(
        self,
        attributes: Mapping[str, AttributeSpec] | None = None,
        odds: float = 50,
        at_points: float = 600,
        pdo: float = 20,
        swap_points: bool = False,
        population_bad_rate: float | None = None,
        check_leaks: bool = True,
        random_state: int = 0,
        max_depth: int | None = None,
        learning_rate: float | None = None,
        min_leaf_rows: int | None = None,
        l2: float | None = None,
        max_trees: int | None = None,
        age_rule: bool = True,
    ) -> None:
        self.attributes = attributes
        self.odds = odds
        self.at_points = at_points
        self.pdo = pdo
        self.swap_points = swap_points
        self.population_bad_rate = population_bad_rate
        self.check_leaks = check_leaks
        self.random_state = random_state
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.min_leaf_rows = min_leaf_rows
        self.l2 = l2
        self.max_trees = max_trees
        self.age_rule = age_rule

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Grow the trees, stopping on borrowers that they have not seen, and calibrate.

        Parameters
        ----------
        X
            The raw attributes, as a DataFrame or an array with a row for each loan.
        y
            1 or True for a bad loan, 0 or False for a good one.
        sample_weight
            How much of the population each row stands for. It is never extra evidence.
        groups
            Each row's borrower id. A borrower's rows share one borrower's worth of evidence, as
            do identical rows that chance cannot explain.
        """
        # Imported here, so that loading and scoring never wait for LightGBM.
        from oddsmith.boosting.fitting import fit_forest, population_sample

        scale = ScoreScale.from_pdo(
            odds=self.odds, at_points=self.at_points, pdo=self.pdo, swap_points=self.swap_points
        )
        overrides = Overrides(**{f.name: getattr(self, f.name) for f in fields(Overrides)})
        loans = TrainingSet.check(X, y, sample_weight, self.attributes, groups)
        bad_rate = loans.outcomes.population_bad_rate(self.population_bad_rate)
        rng = np.random.default_rng(self.random_state)
        slices = assign_folds(loans.outcomes.bad, loans.borrower, SLICES, rng)

        leak_check = leaks_in(loans, {}) if self.check_leaks else LeakCheck()
        dropped = {n: FORCED_OUT for n, spec in loans.specs.items() if spec.force == "out"}
        dropped |= dropped_as_leaks(leak_check.leaks)
        names = [name for name in loans.columns if name not in dropped]
        coders, forest = fit_forest(
            loans, names, slices, bad_rate, overrides, rng, age_rule=self.age_rule
        )

        self.classes_, self.scale_, self.bad_rate_ = loans.classes, scale, bad_rate
        self.dropped_, self.leaks_, self.dominant_ = dropped, leak_check.leaks, leak_check.dominant
        self._remember_columns(list(loans.columns), named=isinstance(X, pd.DataFrame))
        self._install(coders, forest)
        rows, weight = population_sample(loans.outcomes, bad_rate, _BASELINE_ROWS, rng)
        levels = [coder.levels(loans.columns[coder.name].iloc[rows]) for coder in coders]
        sample = self._evaluate(np.array(levels, dtype=np.uint8).reshape(len(coders), len(rows)))
        self.reason_baseline_ = ReasonBaseline.from_sample(
            scale.pd_of_score(sample.score), sample.contributions, weight
        )
        return self

    def _install(self, coders: list[Coder], forest: Forest) -> None:
        self.attribute_names_ = [coder.name for coder in coders]
        self._coders = coders
        tables = [table for coder in coders for table in coder.codes]
        self._code_of_level = np.array(tables, dtype=np.uint8).reshape(len(tables), LEVELS)
        self._attribute_of = np.repeat(np.arange(len(coders)), [len(c.codes) for c in coders])
        self._scorer = Scorer(forest, len(tables))
        self.base_log_odds_ = forest.mean
        self._routers = [replace(coder, blank_level=BLANK_ROUTE) for coder in coders]
        self._blank_levels = np.array([coder.blank_level for coder in coders], np.uint8)[:, None]
        scales = np.searchsorted(self._attribute_of, np.arange(len(coders)))
        risks = abs(self.scale_.factor) * self._scorer.main_effects()[scales]
        self.reason_table_ = ReasonTable(
            [
                word_routes(coder, self._wording(coder.name), risk[: coder.ordinary_levels])
                for coder, risk in zip(coders, risks, strict=True)
            ]
        )

    def points(self, X: Any) -> Floats:
        """The total score of each row. It is not rounded.

        Parameters
        ----------
        X
            Applicants: a DataFrame, an array in the order of training, or one applicant as a dict.
        """
        levels = self._levels(X)
        log_odds = np.empty(levels.shape[1])

        def score(rows: slice) -> None:
            log_odds[rows] = self._scorer.log_odds(self._codes(levels[:, rows]))

        _in_chunks(score, len(log_odds))
        return self.scale_.score_of_log_odds(log_odds)

    def evaluate(self, X: Any) -> Evaluation:
        """Scores, exact Shapley contributions and No Information flags together.

        Parameters
        ----------
        X
            Applicants: a DataFrame, an array in the order of training, or one applicant as a dict.
        """
        return self._evaluate(self._routes(X))

    def worst_score(self, routes: Routes, doubted: NDArray[np.bool_]) -> Floats:
        levels = self._levels_of(routes.astype(np.uint8))
        swapped = np.where(doubted | (levels == NO_INFORMATION), NO_ANSWER, levels).astype(np.uint8)
        both = (self._scorer.log_odds(self._codes(one)) for one in (levels, swapped))
        return self.scale_.score_of_log_odds(np.maximum(*both))

    def _evaluate(self, routes: Codes) -> Evaluation:
        levels = self._levels_of(routes)
        shape = levels.T.shape
        log_odds, worst = np.empty(shape[0]), np.empty(shape[0])
        contributions, lost = np.empty(shape), np.empty(shape, dtype=np.bool_)
        is_second = np.diff(self._attribute_of, prepend=-1) == 0
        riskiest = self._code_of_level[:, [NO_ANSWER]]

        def explain(rows: slice) -> None:
            codes = self._codes(levels[:, rows])
            log_odds[rows] = worst[rows] = self._scorer.log_odds(codes)
            values = self._scorer.shapley_values(codes)
            if is_second.any():
                values[np.flatnonzero(is_second) - 1] += values[is_second]
                values = values[~is_second]
            contributions[rows] = values.T
            missing = levels[:, rows] == NO_INFORMATION
            lost[rows] = missing.T
            if len(flagged := np.flatnonzero(missing.any(axis=0))):
                swapped = np.where(missing[self._attribute_of], riskiest, codes)
                if_riskiest = self._scorer.log_odds(swapped.take(flagged, axis=1))
                worst[rows][flagged] = np.maximum(worst[rows][flagged], if_riskiest)

        _in_chunks(explain, shape[0])
        score_of = self.scale_.score_of_log_odds
        return Evaluation(score_of(log_odds), contributions, lost, score_of(worst), routes.T)

    def _levels(self, X: Any) -> Codes:
        return self._levels_of(self._routes(X))

    def _levels_of(self, routes: Codes) -> Codes:
        return np.where(routes == BLANK_ROUTE, self._blank_levels, routes)

    def _routes(self, X: Any) -> Codes:
        """A row for each attribute, a column for each applicant."""
        self._require_fitted()
        return self._code(
            X,
            self.attribute_names_,
            lambda place, column: self._routers[place].levels(column),
            lambda place, value: self._routers[place].level_of_one(value).item(),
            np.uint8,
        )

    def _codes(self, levels: Codes) -> Codes:
        codes = np.empty((len(self._attribute_of), levels.shape[1]), dtype=np.uint8)
        for feature, attribute in enumerate(self._attribute_of.tolist()):
            self._code_of_level[feature].take(levels[attribute], out=codes[feature], mode="clip")
        return codes

    def lightgbm_input(self, X: Any) -> NDArray[np.float32]:
        """The matrix on which `model_text()` predicts; `feature_attributes()` names its columns.

        Parameters
        ----------
        X
            Applicants: a DataFrame, an array in the order of training, or one applicant as a dict.
        """
        return as_lightgbm_input(self._codes(self._levels(X)))

    def feature_attributes(self) -> list[str]:
        """The attribute behind each of the LightGBM model's features."""
        return [self.attribute_names_[place] for place in self._attribute_of]

    @property
    def coders(self) -> list[Coder]:
        """How each of `attribute_names_` becomes the trees' features."""
        return self._coders

    @property
    def scorer(self) -> Scorer:
        """The trees, as they are added up."""
        return self._scorer

    def importance(self) -> "pd.Series[float]":
        """Each attribute's share of the total gain of all splits, largest first."""
        check_is_fitted(self)
        forest = self._scorer.forest
        gain = np.bincount(
            self._attribute_of[forest.split_feature], forest.split_gain, len(self._coders)
        )
        shares = pd.Series(gain / (gain.sum() or 1), self.attribute_names_, name="importance")
        return shares.sort_values(ascending=False, kind="stable")

    def model_text(self) -> str:
        """All the trees as one LightGBM model, whose prediction is the PD."""
        check_is_fitted(self)
        return self._scorer.forest.to_text(len(self._attribute_of))

    def to_dict(self) -> dict[str, Any]:
        """Everything but the trees, as strict JSON."""
        coders = [coder.to_dict() for coder in self._coders]
        return super().to_dict() | self._shared_state() | {"coders": coders}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], model_text: str) -> Self:
        """The fitted booster that `to_dict` and `model_text` described.

        Parameters
        ----------
        stored
            What `to_dict` returned.
        model_text
            What `model_text` returned.
        """
        model = cls._restore(stored)
        model._restore_shared_state(stored)
        coders = [Coder.from_dict(coder) for coder in stored["coders"]]
        model._install(coders, Forest.from_text(model_text))
        return model


def _in_chunks(work: Callable[[slice], None], rows: int) -> None:
    map_in_threads(work, [slice(at, at + _CHUNK_ROWS) for at in range(0, rows, _CHUNK_ROWS)])
