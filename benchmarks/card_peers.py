"""The peers of the binner and the card, set up as a competent analyst would."""

from typing import Any

import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression


def binning_process(X: pd.DataFrame, jobs: int | None) -> BinningProcess:
    categories = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    return BinningProcess(list(X.columns), categorical_variables=categories, n_jobs=jobs)


def fit_peer_card(X: pd.DataFrame, y: Any, jobs: int | None = None) -> Scorecard:
    """optbinning's logistic card, with blanks at their own WoE."""
    card = Scorecard(
        binning_process(X, jobs),
        LogisticRegression(max_iter=1000),
        scaling_method="pdo_odds",
        scaling_method_params={"pdo": 20, "odds": 50, "scorecard_points": 600},
    )
    return card.fit(X, y, metric_missing="empirical", metric_special="empirical")


def for_peer(X: pd.DataFrame) -> pd.DataFrame:
    """Categories as plain objects, which is how optbinning reads them. It is not timed."""
    return X.astype({name: object for name in X if not pd.api.types.is_numeric_dtype(X[name])})
