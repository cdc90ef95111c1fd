"""The boosted model as a scikit-learn estimator."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from oddsmith.attributes import AttributeSpec
from oddsmith.boosting.coder import NO_ANSWER, NO_INFORMATION, Coder
from oddsmith.boosting.forest import Forest, as_lightgbm_input
from oddsmith.boosting.kernels import Codes, Floats
from oddsmith.boosting.scorer import Scorer
from oddsmith.columns import as_frame, as_outcomes, as_weights, find_columns
from oddsmith.errors import InputError
from oddsmith.parallel import map_in_threads
from oddsmith.scoring.model import CreditModel, Evaluation
from oddsmith.scoring.reasons import ReasonBaseline
from oddsmith.scoring.scale import ScoreScale

_CHUNK_ROWS = 8192
_NO_SPEC = AttributeSpec()


class BoostedClassifier(CreditModel):
    """Gradient-boosted trees on raw columns, with calibrated PDs and exact contributions.

    `attributes` holds the contract's statements by column name. Odds of `odds` to 1 score
    `at_points`, and double every `pdo` points. PDs average to `population_bad_rate`, or else to
    the weighted bad rate. `max_depth`, `learning_rate`, `min_leaf_rows`, `l2` and `max_trees` are
    chosen from the data where they are None.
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`groups` are borrower ids: one borrower's loans stay in one early-stopping fold."""
        # Imported here, so that loading and scoring never wait for LightGBM.
        from oddsmith.boosting.fitting import fit_booster
        from oddsmith.boosting.training import Overrides

        scale = ScoreScale.from_pdo(
            odds=self.odds, at_points=self.at_points, pdo=self.pdo, swap_points=self.swap_points
        )
        frame = as_frame(X)
        bad, classes = as_outcomes(y, len(frame))
        fitted = fit_booster(
            frame,
            bad,
            as_weights(sample_weight, len(frame)),
            groups,
            attributes=self.attributes or {},
            check_leaks=self.check_leaks,
            population_bad_rate=self.population_bad_rate,
            overrides=Overrides(
                self.max_depth, self.learning_rate, self.min_leaf_rows, self.l2, self.max_trees
            ),
            seed=self.random_state,
        )
        self.classes_, self.scale_ = classes, scale
        self.dropped_, self.bad_rate_ = fitted.dropped, fitted.bad_rate
        self._install([str(name) for name in frame.columns], fitted.coders, fitted.forest)
        sample = self.evaluate(frame.iloc[fitted.sample])
        self.reason_baseline_ = ReasonBaseline.from_sample(
            scale.pd_of_score(sample.score), sample.contributions, fitted.sample_weight
        )
        return self

    def _install(self, columns: list[str], coders: list[Coder], forest: Forest) -> None:
        self.feature_names_in_ = np.array(columns, dtype=object)
        self.n_features_in_ = len(columns)
        self.attribute_names_ = [coder.name for coder in coders]
        self._coders = coders
        self._code_of_level = np.concatenate([coder.codes for coder in coders])
        self._attribute_of = np.repeat(np.arange(len(coders)), [len(c.codes) for c in coders])
        self._scorer = Scorer(forest, len(self._attribute_of))
        self.base_log_odds_ = self._scorer.base_log_odds

    def points(self, X: Any) -> Floats:
        levels = self._levels(X)
        log_odds = np.empty(len(levels[0]))

        def score(rows: slice) -> None:
            log_odds[rows] = self._scorer.log_odds(self._codes(levels, rows))

        _in_chunks(score, len(log_odds))
        return self.scale_.score_of_log_odds(log_odds)

    def evaluate(self, X: Any) -> Evaluation:
        levels = self._levels(X)
        shape = len(levels[0]), len(levels)
        log_odds, worst = np.empty(shape[0]), np.empty(shape[0])
        contributions, lost = np.empty(shape), np.empty(shape, dtype=np.bool_)
        is_second = np.diff(self._attribute_of, prepend=-1) == 0
        riskiest = self._code_of_level[:, [NO_ANSWER]]

        def explain(rows: slice) -> None:
            codes = self._codes(levels, rows)
            log_odds[rows] = worst[rows] = self._scorer.log_odds(codes)
            values = self._scorer.shapley_values(codes)
            values[np.flatnonzero(is_second) - 1] += values[is_second]
            contributions[rows] = values[~is_second].T
            missing = np.array([level[rows] for level in levels]) == NO_INFORMATION
            lost[rows] = missing.T
            if len(flagged := np.flatnonzero(missing.any(axis=0))):
                swapped = np.where(missing[self._attribute_of], riskiest, codes)
                if_riskiest = self._scorer.log_odds(swapped.take(flagged, axis=1))
                worst[rows][flagged] = np.maximum(worst[rows][flagged], if_riskiest)

        _in_chunks(explain, shape[0])
        score_of = self.scale_.score_of_log_odds
        return Evaluation(score_of(log_odds), contributions, lost, score_of(worst))

    def _levels(self, X: Any) -> list[Codes]:
        check_is_fitted(self)
        frame = as_frame(X)
        if not isinstance(X, pd.DataFrame | Mapping) and frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting"
                f" {self.n_features_in_} features as input."
            )
        labels = frame.columns.tolist()
        columns = [frame[labels[at]] for at in find_columns(labels, self.attribute_names_)]
        specs = self.attributes or {}

        def read(place: int) -> Codes:
            coder = self._coders[place]
            return coder.levels(columns[place], specs.get(coder.name, _NO_SPEC))

        places = range(len(columns))
        return map_in_threads(read, places) if len(frame) > _CHUNK_ROWS else [*map(read, places)]

    def _codes(self, levels: list[Codes], rows: slice) -> Codes:
        pairs = zip(self._code_of_level, self._attribute_of.tolist(), strict=True)
        return np.array([table.take(levels[attribute][rows]) for table, attribute in pairs])

    def lightgbm_input(self, X: Any) -> NDArray[np.float32]:
        """The matrix on which `model_text()` predicts; `feature_attributes()` names its columns."""
        return as_lightgbm_input(self._codes(self._levels(X), slice(None)))

    def feature_attributes(self) -> list[str]:
        """The attribute behind each of the LightGBM model's features."""
        return [self.attribute_names_[place] for place in self._attribute_of]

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
        check_is_fitted(self)
        specs = self.attributes and {name: asdict(spec) for name, spec in self.attributes.items()}
        return {
            "parameters": self.get_params() | {"attributes": specs},
            "columns": self.feature_names_in_.tolist(),
            "classes": self.classes_.tolist(),
            "dropped": self.dropped_,
            "bad_rate": self.bad_rate_,
            "scale": asdict(self.scale_),
            "coders": [coder.to_dict() for coder in self._coders],
            "reason_baseline": self.reason_baseline_.to_dict(),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any], model_text: str) -> Self:
        model = cls(**stored["parameters"])
        if specs := stored["parameters"]["attributes"]:
            model.attributes = {
                name: AttributeSpec(**{key: _frozen(value) for key, value in spec.items()})
                for name, spec in specs.items()
            }
        model.classes_ = np.array(stored["classes"])
        model.dropped_, model.bad_rate_ = stored["dropped"], stored["bad_rate"]
        model.scale_ = ScoreScale(**stored["scale"])
        model.reason_baseline_ = ReasonBaseline.from_dict(stored["reason_baseline"])
        coders = [Coder.from_dict(coder) for coder in stored["coders"]]
        model._install(stored["columns"], coders, Forest.from_text(model_text))
        return model


def _in_chunks(work: Callable[[slice], None], rows: int) -> None:
    map_in_threads(work, [slice(at, at + _CHUNK_ROWS) for at in range(0, rows, _CHUNK_ROWS)])


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
