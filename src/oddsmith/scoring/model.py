"""The methods that every oddsmith model answers, written once."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import REASON_COLUMNS, AttributeSpec
from oddsmith.scoring.reasons import (
    LEAST_POINTS,
    ReasonBaseline,
    ReasonMethod,
    ReasonTable,
    Routes,
    with_ties_broken,
)
from oddsmith.scoring.scale import ScoreScale, default_cutoff
from oddsmith.scoring.wording import Wording


@dataclass(frozen=True)
class Evaluation:
    """One pass over some applicants. Matrices have a column for each of `attribute_names_`."""

    score: Floats
    contributions: Floats
    """Log-odds of bad. With `base_log_odds_` they add up to the score's log-odds."""
    no_information: NDArray[np.bool_]
    """Where a value was lost, blank without precedent, or a category never seen."""
    worst_score: Floats
    """The score with each No Information value replaced by its attribute's riskiest."""
    routes: Routes
    """Each value's place among its attribute's reasons in `reason_table_`."""


class CreditModel(ClassifierMixin, BaseEstimator, ABC):
    """A classifier whose PD always derives from its score. The second of `classes_` is bad."""

    attributes: Mapping[str, AttributeSpec] | None

    check_leaks: bool
    classes_: NDArray[Any]
    attribute_names_: list[str]
    """The attributes that the model uses."""
    scale_: ScoreScale
    base_log_odds_: float
    bad_rate_: float
    """The bad rate to which PDs are calibrated."""
    reason_baseline_: ReasonBaseline
    reason_table_: ReasonTable
    dropped_: dict[str, str]
    leaks_: dict[str, str]
    dominant_: dict[str, str]

    @abstractmethod
    def points(self, X: Any) -> Floats:
        """The total score of each row.

        Parameters
        ----------
        X
            Applicants: a DataFrame, an array in the order of training, or one applicant as a dict.
        """

    @abstractmethod
    def evaluate(self, X: Any) -> Evaluation:
        """Scores, contributions and No Information flags together.

        Parameters
        ----------
        X
            Applicants: a DataFrame, an array in the order of training, or one applicant as a dict.
        """

    @abstractmethod
    def worst_score(self, routes: Routes, doubted: NDArray[np.bool_]) -> Floats:
        """The scores with each doubted value, like each lost one, at its attribute's riskiest.

        Parameters
        ----------
        routes
            Those of an `Evaluation`, turned to have a row for each attribute.
        doubted
            In the same shape.
        """

    def predict_proba(self, X: Any) -> Floats:
        """The chances of good and of bad; the second column is the PD.

        Parameters
        ----------
        X
            Applicants: a DataFrame, an array in the order of training, or one applicant as a dict.
        """
        score = self.points(X)
        pd_of_row = self.scale_.pd_of_score(score)
        return np.column_stack([1 - pd_of_row, pd_of_row])

    def predict(self, X: Any) -> NDArray[Any]:
        """The likelier class. A lending decision needs a cut-off on the PD instead.

        Parameters
        ----------
        X
            Applicants: a DataFrame, an array in the order of training, or one applicant as a dict.
        """
        likelier = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likelier])

    def contributions(self, X: Any) -> pd.DataFrame:
        """Each attribute's part in the log-odds of bad, beyond `base_log_odds_`.

        Parameters
        ----------
        X
            Applicants: a DataFrame, an array in the order of training, or one applicant as a dict.
        """
        values = self.evaluate(X).contributions
        return pd.DataFrame(values, columns=self.attribute_names_, index=_index(X), copy=False)

    def reasons(
        self, X: Any, *, cutoff_pd: float | None = None, method: ReasonMethod = "cutoff"
    ) -> pd.DataFrame:
        """Up to four reasons for each row, worst first, and only those that count against it.

        Parameters
        ----------
        X
            Applicants: a DataFrame, an array in the order of training, or one applicant as a dict.
        cutoff_pd
            The PD above which applicants are declined. None takes the default for the bad rate.
        method
            "cutoff" compares with applicants just inside the cut-off, and "average" with all.
        """
        ranked = self.reasons_of(self.evaluate(X), cutoff_pd=cutoff_pd, method=method)
        return pd.DataFrame(ranked, index=_index(X), copy=False)

    def reasons_of(
        self,
        evaluation: Evaluation,
        *,
        cutoff_pd: float | None = None,
        method: ReasonMethod = "cutoff",
    ) -> dict[str, pd.Categorical]:
        """The reason columns for applicants who are already evaluated.

        Parameters
        ----------
        evaluation
            What `evaluate` returned.
        cutoff_pd, method
            As for `reasons`.
        """
        reference = self.reason_reference(cutoff_pd=cutoff_pd, method=method)
        declined = self.scale_.pd_of_score(evaluation.score) > self._cutoff(cutoff_pd)
        least = LEAST_POINTS / abs(self.scale_.factor)
        ranked = self.reason_table_.rank(
            evaluation.contributions, evaluation.routes.T, reference, least, declined
        )
        return dict(zip(REASON_COLUMNS, ranked, strict=True))

    def reason_reference(
        self, *, cutoff_pd: float | None = None, method: ReasonMethod = "cutoff"
    ) -> Floats:
        """The contributions that an applicant's are set against.

        Parameters
        ----------
        cutoff_pd, method
            As for `reasons`.
        """
        return with_ties_broken(self.reason_baseline_.reference(self._cutoff(cutoff_pd), method))

    def riskiest_score(self, highest_pd: float) -> float:
        """The last score within this PD: the one figure by which a cut-off is named.

        Parameters
        ----------
        highest_pd
            A cut-off, or the top of a grade.
        """
        return float(self.scale_.score_of_pd(highest_pd))

    def _cutoff(self, cutoff_pd: float | None) -> float:
        return default_cutoff(self.bad_rate_) if cutoff_pd is None else cutoff_pd

    def _wording(self, name: str) -> Wording:
        return Wording(name, (self.attributes or {}).get(name, AttributeSpec()).reason)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        # scikit-learn's easy test data is just what the leak check exists to hold out.
        tags.classifier_tags.poor_score = self.check_leaks
        return tags

    def _shared_state(self) -> dict[str, Any]:
        return {
            "classes": self.classes_.tolist(),
            "scale": asdict(self.scale_),
            "bad_rate": float(self.bad_rate_),
            "dropped": dict(self.dropped_),
            "leaks": dict(self.leaks_),
            "dominant": dict(self.dominant_),
            "reason_baseline": self.reason_baseline_.to_dict(),
        }

    def _restore_shared_state(self, stored: Mapping[str, Any]) -> None:
        self.classes_ = np.array(stored["classes"])
        self.scale_, self.bad_rate_ = ScoreScale(**stored["scale"]), stored["bad_rate"]
        self.dropped_, self.leaks_ = dict(stored["dropped"]), dict(stored["leaks"])
        self.dominant_ = dict(stored.get("dominant", {}))
        self.reason_baseline_ = ReasonBaseline.from_dict(stored["reason_baseline"])


def _index(X: Any) -> "pd.Index[Any] | None":
    return X.index if isinstance(X, pd.DataFrame) else None
