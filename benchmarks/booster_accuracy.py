"""The booster's out-of-fold AUC and CPU time on seven public sets, beside its peers."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from harness import (
    GOAL,
    PUBLIC_SETS,
    out_of_fold_auc,
    public_data_parser,
    public_set,
    timed,
    verdict,
)
from numpy.typing import NDArray
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from oddsmith import BoostedClassifier

MEAN_AUC_TARGET, MOST_BELOW_BEST_PEER = 0.8380, 0.003


def booster(X: pd.DataFrame, y: NDArray[np.int8]) -> BoostedClassifier:
    return BoostedClassifier().fit(X, y)


def catboost(X: pd.DataFrame, y: NDArray[np.int8]) -> Any:
    from catboost import CatBoostClassifier

    categories = X.select_dtypes(exclude="number").columns.tolist()
    model = CatBoostClassifier(cat_features=categories, verbose=0, allow_writing_files=False)
    return model.fit(X, y)


def logistic_regression(X: pd.DataFrame, y: NDArray[np.int8]) -> Any:
    """Standardised numbers with median blanks and blank indicators, and 0/1 categories."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore"),
    )
    return make_pipeline(columns, LogisticRegression(max_iter=1000)).fit(X, y)


def main() -> None:
    arguments = public_data_parser(__doc__)
    arguments.add_argument("--skip-catboost", action="store_true", help="it takes many minutes")
    options = arguments.parse_args()
    peers = pd.read_csv(options.data / "peer_auc.csv", index_col="data")

    results = {}
    for name in options.sets:
        X, y, folds = public_set(options.data, name)
        if not results:
            booster(X[:500], y[:500])  # Loads the compiled kernels.
        ours = timed(partial(out_of_fold_auc, booster, X, y, folds))
        row = {"auc": ours.result, "cpu_seconds": ours.cpu_seconds}
        row["best_peer"] = peers.loc[name].max()
        if not options.skip_catboost:
            # CatBoost refuses a blank category.
            filled = X.fillna(dict.fromkeys(X.select_dtypes(exclude="number"), "blank"))
            theirs = timed(partial(out_of_fold_auc, catboost, filled, y, folds))
            row |= {"catboost_auc": theirs.result, "catboost_cpu_seconds": theirs.cpu_seconds}
            row["best_peer"] = max(row["best_peer"], theirs.result)
        row["logistic_auc"] = out_of_fold_auc(logistic_regression, X, y, folds)
        row["gini_points_over_logistic"] = 200 * (row["auc"] - row["logistic_auc"])
        results[name] = row

    table = pd.DataFrame(results).T
    mean, margin = table.mean(), (table["auc"] - table["best_peer"]).min()
    print(pd.concat([table, mean.to_frame("mean").T]).round(4).to_string())
    if len(table) == len(PUBLIC_SETS):
        met = verdict(mean["auc"] >= MEAN_AUC_TARGET)
        print(f"Mean AUC {mean['auc']:.4f} (target {MEAN_AUC_TARGET:.4f}, {met})")
    met = verdict(margin >= -MOST_BELOW_BEST_PEER)
    print(f"Least lead on the best peer {margin:+.4f} (target -{MOST_BELOW_BEST_PEER}, {met})")
    if not options.skip_catboost:
        ratio = mean["catboost_cpu_seconds"] / mean["cpu_seconds"]
        print(
            f"CatBoost's CPU time over ours {ratio:.1f} (target {GOAL}, {verdict(ratio >= GOAL)})"
        )


if __name__ == "__main__":
    main()
