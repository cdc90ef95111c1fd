"""The scikit-learn transformer from raw attributes to weights of evidence."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted

from oddsmith.binning.assembly import Levels, assemble
from oddsmith.binning.level_estimator import LevelEstimator
from oddsmith.binning.optimal import optimal_levels
from oddsmith.binning.rules import CategoryLevels
from oddsmith.binning.table import level_table
from oddsmith.binning.training_set import TrainingSet
from oddsmith.common.attributes import AttributeSpec
from oddsmith.common.errors import InputError


class AttributeBinner(TransformerMixin, LevelEstimator):
    """Divide each attribute into the levels of the highest Information Value.

    Parameters
    ----------
    attributes
        Special codes and hand edits, by column name. A column forced out is left out.
    max_levels
        The most ordinary levels for an attribute, hand edits and `categories="each"` aside.
    min_level_share
        The least share of the rows in an ordinary level. None asks for 5%, but lets a smaller
        level stand where its evidence is strong.
    min_level_bads
        The least number of bad loans in an ordinary level.
    categories
        "grouped" joins categories of like risk and pools rare ones; "each" gives each a level.
    no_answer_level, no_information_level
        False removes the level. No Answer values then count as No Information, and those go to
        the riskiest ordinary level.

    Attributes
    ----------
    bins_
        Each attribute's `AttributeBins`.
    """

    def __init__(
        self,
        attributes: Mapping[str, AttributeSpec] | None = None,
        *,
        max_levels: int = 10,
        min_level_share: float | None = None,
        min_level_bads: int = 0,
        categories: CategoryLevels = "grouped",
        no_answer_level: bool = True,
        no_information_level: bool = True,
    ) -> None:
        self.attributes = attributes
        self.max_levels = max_levels
        self.min_level_share = min_level_share
        self.min_level_bads = min_level_bads
        self.categories = categories
        self.no_answer_level = no_answer_level
        self.no_information_level = no_information_level

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn the levels.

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
        rules = self._level_rules()
        loans = TrainingSet.check(X, y, sample_weight, self.attributes, groups)

        def learn(name: str) -> Levels:
            pre = loans.prebin(name, pool=rules.categories == "grouped")
            return assemble(pre, optimal_levels(pre, loans.outcomes, rules), loans.outcomes, rules)

        learned = loans.map(learn, loans.candidates)
        self._remember_columns(list(loans.columns), named=isinstance(X, pd.DataFrame))
        self.bins_ = {levels.bins.name: levels.bins for levels in learned}
        self.figures_ = {levels.bins.name: levels.figures for levels in learned}
        return self

    def transform(self, X: Any) -> pd.DataFrame | NDArray[np.float64]:
        """Each value's Weight of Evidence, higher being safer; a DataFrame for a DataFrame.

        Parameters
        ----------
        X
            Applicants: a DataFrame, an array in the order of training, or one applicant as a dict.
        """
        routes = self._routes_of(X)
        woe = np.empty(routes.shape)
        for place, (name, bins) in enumerate(self.bins_.items()):
            woe[place] = self.figures_[name].woe[bins.level_of_route].take(routes[place])
        if isinstance(X, pd.DataFrame):
            return pd.DataFrame(woe.T, columns=list(self.bins_), index=X.index, copy=False)
        return woe.T

    def table(self) -> pd.DataFrame:
        """Each level's count, bads, bad rate, BeingGood, WoE and IV."""
        check_is_fitted(self)
        return level_table(self.bins_, self.figures_)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[Any]:
        """The names of the columns that `transform` returns.

        Parameters
        ----------
        input_features
            The names of the training columns. None takes those seen in `fit`.
        """
        check_is_fitted(self)
        names = np.array(self._column_names, dtype=object)
        given = names if input_features is None else np.asarray(input_features, dtype=object)
        if hasattr(self, "feature_names_in_") and not np.array_equal(given, names):
            raise InputError("input_features is not equal to feature_names_in_.")
        if len(given) != len(names):
            raise InputError(f"input_features should have length equal to {len(names)}.")
        return given[[name in self.bins_ for name in names]]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn has no other way to say that a transformer's target is binary.
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags
