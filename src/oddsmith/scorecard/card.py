"""The points scorecard."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from oddsmith.binning.assembly import trend_of
from oddsmith.binning.level_estimator import LevelEstimator
from oddsmith.binning.rules import CategoryLevels
from oddsmith.binning.table import level_table
from oddsmith.binning.training_set import TrainingSet
from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import AttributeSpec, Direction
from oddsmith.scorecard.building import ContributionForm, ModelRules, build_model
from oddsmith.scorecard.scaling import Scaling, ScalingRules, scale_model
from oddsmith.scorecard.totals import PointTables
from oddsmith.scoring.model import CreditModel, Evaluation
from oddsmith.scoring.reasons import ReasonBaseline, ReasonTable, Routes
from oddsmith.scoring.scale import ScoreScale

_BASELINE_ROWS = 100_000


class Scorecard(CreditModel, LevelEstimator):
    """A card of points, one row for each level of each attribute. The printed card is the model.

    Parameters
    ----------
    attributes
        Special codes, hand edits and reason wordings, by column name.
    odds, at_points, pdo
        Under PDO scaling, odds of `odds` to 1 score `at_points`, and double every `pdo` points.
    swap_points
        Makes higher scores riskier. PDs and reasons do not change.
    population_bad_rate
        The true bad rate, where the training rows hold more than their share of bad loans.
    check_leaks
        Holds out attributes that give the outcome away, unless they are forced in.
    max_levels, min_level_share, min_level_bads, categories, no_answer_level, no_information_level
        As for `AttributeBinner`.
    max_attributes
        The most attributes on the card.
    max_correlation
        Of two attributes whose weights of evidence correlate more than this, the weaker goes.
    contribution
        "levels" fits a coefficient to each level, "woe" one to each attribute's WoE, and
        "means" one to each raw number, which is then applied to each interval's mean.
    scaling, max_points
        "pdo", or "max_points", under which the strongest attribute runs from 0 to `max_points`.
    maximum_for_no_answer
        Scores No Answer as the attribute's safest level and not its riskiest.
    whole_points
        Rounds the points to whole numbers.
    age_rule
        Gives applicants of 62 and over at least the points of any younger age.

    Attributes
    ----------
    bins_, points_
        For each attribute on the card, its `AttributeBins` and the points of its levels.
    base_points_
        Added to every score. It is zero unless the card has no attribute.
    dropped_
        Why each other attribute was left out.
    leaks_
        The part of `dropped_` that the leak check held out.
    dominant_
        The attributes that passed the leak check, but are strong enough to deserve a look.
    """

    def __init__(
        self,
        attributes: Mapping[str, AttributeSpec] | None = None,
        *,
        odds: float = 50,
        at_points: float = 600,
        pdo: float = 20,
        swap_points: bool = False,
        population_bad_rate: float | None = None,
        check_leaks: bool = True,
        max_levels: int = 10,
        min_level_share: float | None = None,
        min_level_bads: int = 0,
        categories: CategoryLevels = "grouped",
        no_answer_level: bool = True,
        no_information_level: bool = True,
        max_attributes: int | None = None,
        max_correlation: float = 0.9,
        contribution: ContributionForm = "levels",
        scaling: Scaling = "pdo",
        max_points: float = 100,
        maximum_for_no_answer: bool = False,
        whole_points: bool = True,
        age_rule: bool = True,
    ) -> None:
        self.attributes = attributes
        self.odds = odds
        self.at_points = at_points
        self.pdo = pdo
        self.swap_points = swap_points
        self.population_bad_rate = population_bad_rate
        self.check_leaks = check_leaks
        self.max_levels = max_levels
        self.min_level_share = min_level_share
        self.min_level_bads = min_level_bads
        self.categories = categories
        self.no_answer_level = no_answer_level
        self.no_information_level = no_information_level
        self.max_attributes = max_attributes
        self.max_correlation = max_correlation
        self.contribution = contribution
        self.scaling = scaling
        self.max_points = max_points
        self.maximum_for_no_answer = maximum_for_no_answer
        self.whole_points = whole_points
        self.age_rule = age_rule

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Bin, select, fit and scale.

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
        level_rules = self._level_rules()
        model_rules = ModelRules(**{f.name: getattr(self, f.name) for f in fields(ModelRules)})
        scaling = ScalingRules(**{f.name: getattr(self, f.name) for f in fields(ScalingRules)})
        loans = TrainingSet.check(X, y, sample_weight, self.attributes, groups)
        model = build_model(loans, level_rules, model_rules)

        self._remember_columns(list(loans.columns), named=isinstance(X, pd.DataFrame))
        self.classes_ = loans.classes
        self.dropped_ = model.dropped
        self.leaks_, self.dominant_ = model.leak_check.leaks, model.leak_check.dominant
        self.bins_ = {term.name: term.levels.bins for term in model.terms}
        self.figures_ = {term.name: term.levels.figures for term in model.terms}
        self.bad_rate_ = loans.outcomes.population_bad_rate(self.population_bad_rate)
        weight = loans.outcomes.weight_at(self.bad_rate_)
        points = scale_model(model.terms, weight, self.bad_rate_, scaling)
        self._set_points(points.by_level, points.base, points.scale)

        rows = loans.outcomes.sample_rows(_BASELINE_ROWS)
        levels = np.array([term.level_of(rows) for term in model.terms], dtype=np.uint16)
        sample = self._tables.evaluate(levels.reshape(len(model.terms), len(rows)))
        self.reason_baseline_ = ReasonBaseline.from_sample(
            self.scale_.pd_of_score(sample.score), sample.contributions, weight[rows]
        )
        return self

    def points(self, X: Any) -> Floats:
        """The total score of each row: the sum of its levels' points.

        Parameters
        ----------
        X
            Applicants: a DataFrame, an array in the order of training, or one applicant as a dict.
        """
        routes = self._routes_of(X)
        return self._tables.total(routes)

    def evaluate(self, X: Any) -> Evaluation:
        """Scores, contributions and No Information flags together.

        Parameters
        ----------
        X
            Applicants: a DataFrame, an array in the order of training, or one applicant as a dict.
        """
        routes = self._routes_of(X)
        return self._tables.evaluate(routes)

    def worst_score(self, routes: Routes, doubted: NDArray[np.bool_]) -> Floats:
        return self._tables.worst(routes, doubted)

    def table(self) -> pd.DataFrame:
        """The card: each level's count, bads, bad rate, BeingGood, WoE, IV and points."""
        check_is_fitted(self)
        table = level_table(self.bins_, self.figures_)
        points = np.concatenate([[], *self.points_.values()])
        after_iv = table.columns.tolist().index("iv") + 1
        table.insert(after_iv, "points", points.astype(np.int64) if self.whole_points else points)
        return table

    def level_reasons(self) -> pd.DataFrame:
        """The `reason` that each `attribute` gives at each `level`, in the rows of `table()`.

        A blank is always said to be missing, even where it scores as another level.
        """
        by_level = zip(self.bins_.values(), self.reason_table_.by_route, strict=True)
        reasons = [words for bins, own in by_level for words in own[: len(bins.labels)]]
        return self.table()[["attribute", "level"]].assign(reason=reasons)

    def riskiest_score(self, highest_pd: float) -> float:
        """The last score within this PD. Rounding to the nearest could name one that is not.

        Parameters
        ----------
        highest_pd
            A cut-off, or the top of a grade.
        """
        score, scale = super().riskiest_score(highest_pd), self.scale_
        if not self.whole_points:
            return score
        nearest = np.round(score)
        return float(nearest + np.sign(scale.factor) * (scale.pd_of_score(nearest) > highest_pd))

    def directions(self) -> dict[str, Direction]:
        """The numeric attributes whose risk only rises, or only falls, as the number grows."""
        check_is_fitted(self)
        directions: dict[str, Direction] = {}
        for name, bins in self.bins_.items():
            trend = trend_of(-self.points_[name][: bins.ordinary] / self.scale_.factor)
            if bins.kind == "number" and (trend == "rising" or trend == "falling"):
                directions[name] = trend
        return directions

    def to_dict(self) -> dict[str, Any]:
        """The parameters and everything fitted, as plain JSON values."""
        points = [points.tolist() for points in self.points_.values()]
        own = {"points": points, "base_points": self.base_points_}
        return super().to_dict() | self._shared_state() | own

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The fitted card that `to_dict` described.

        Parameters
        ----------
        stored
            What `to_dict` returned.
        """
        card = super().from_dict(stored)
        card._restore_shared_state(stored)
        points = [np.array(values, dtype=float) for values in stored["points"]]
        card._set_points(points, stored["base_points"], card.scale_)
        return card

    def _set_points(self, by_level: list[Floats], base: float, scale: ScoreScale) -> None:
        self.attribute_names_ = list(self.bins_)
        self.points_ = dict(zip(self.bins_, by_level, strict=True))
        self.base_points_, self.scale_ = base, scale
        counts = [figures.count for figures in self.figures_.values()]
        self._tables = PointTables(list(self.bins_.values()), by_level, counts, base, scale)
        self.base_log_odds_ = self._tables.base_log_odds
        self.reason_table_ = ReasonTable(
            [
                self._wording(name).of_routes(bins, -np.sign(scale.factor) * points, count)
                for (name, bins), points, count in zip(
                    self.bins_.items(), by_level, counts, strict=True
                )
            ]
        )
