"""LIME beside the `lime` package on declined Lending Club loans: speed, and agreement of seeds."""

from collections.abc import Callable, Iterable
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
from harness import parser, public_set, report, timed, verdict
from lime.lime_tabular import LimeTabularExplainer
from numpy.typing import NDArray

from oddsmith import BoostedClassifier, Scorecard
from oddsmith.explanation.lime import LEADERS, Lime
from oddsmith.scoring.model import CreditModel
from oddsmith.scoring.scale import default_cutoff

SAMPLES, TOP = 5_000, 7
SPEED_TARGET, AGREEMENT_TARGET = 5, 0.9

Predictor = Callable[[pd.DataFrame], NDArray[np.float64]]
Ranking = Callable[[int, int], list[str]]
"""The attributes of the loan in a row, largest weight first, under a seed."""


def our_ranking(model: CreditModel, X: pd.DataFrame, samples: int | None) -> Ranking:
    explainer = Lime(model, X)

    def rank(row: int, seed: int) -> list[str]:
        explained = explainer.explain(X.iloc[row], top=TOP, samples=samples, seed=seed)
        return [weight.attribute for weight in explained.weights]

    return rank


def lightgbm_predictor(booster: BoostedClassifier) -> Predictor:
    """The same trees, scored by LightGBM, as a user of `lime` would have them."""
    trees = lightgbm.Booster(model_str=booster.model_text())

    def predict(X: pd.DataFrame) -> NDArray[np.float64]:
        pds = trees.predict(booster.lightgbm_input(X))
        return np.column_stack([1 - pds, pds])

    return predict


def their_ranking(predict_proba: Predictor, X: pd.DataFrame) -> Ranking:
    """`lime` takes numbers only, so categories are coded and blank numbers take the median."""
    text = X.select_dtypes(exclude="number").astype("category")
    coded = X.assign(**{name: text[name].cat.codes for name in text})
    matrix = coded.fillna(coded.median()).to_numpy(dtype=float)
    explainer = LimeTabularExplainer(
        matrix, categorical_features=[X.columns.get_loc(name) for name in text], random_state=0
    )

    def predict(rows: NDArray[np.float64]) -> NDArray[np.float64]:
        columns = dict(zip(X.columns, rows.T, strict=True))
        for name in text:
            codes = columns[name].astype(int)
            columns[name] = pd.Categorical.from_codes(codes, dtype=text[name].dtype, validate=False)
        return predict_proba(pd.DataFrame(columns, copy=False))

    def rank(row: int, seed: int) -> list[str]:
        explainer.random_state.seed(seed)
        explained = explainer.explain_instance(
            matrix[row], predict, num_features=TOP, num_samples=SAMPLES
        )
        return [X.columns[place] for place, _ in explained.as_map()[1]]

    return rank


def leaders(rank: Ranking, rows: Iterable[int], seed: int) -> list[list[str]]:
    return [rank(row, seed)[:LEADERS] for row in rows]


def agreement(first: list[list[str]], second: list[list[str]]) -> tuple[float, float]:
    """The shares of loans with the same leading attributes, and with them in the same order."""
    pairs = list(zip(first, second, strict=True))
    return np.mean([set(a) == set(b) for a, b in pairs]), np.mean([a == b for a, b in pairs])


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--loans", type=int, default=40, help="declined loans to explain")
    options = arguments.parse_args()
    if options.data is None:
        arguments.error("--data is required")
    X, y, _ = public_set(options.data, "lending_club")

    for name, model in (("booster", BoostedClassifier()), ("card", Scorecard())):
        pds = model.fit(X, y).predict_proba(X)[:, 1]
        declined = np.flatnonzero(pds > default_cutoff(model.bad_rate_))
        rows = np.random.default_rng(0).choice(declined, options.loans, replace=False).tolist()
        used = X[model.attribute_names_]
        peers = {"lime, our scoring": their_ranking(model.predict_proba, used)}
        if isinstance(model, BoostedClassifier):
            peers["lime, LightGBM's scoring"] = their_ranking(lightgbm_predictor(model), used)
        ours = timed(partial(leaders, our_ranking(model, X, SAMPLES), rows, 1), repeats=2)
        for peer, ranking in peers.items():
            theirs = timed(partial(leaders, ranking, rows, 1), repeats=2)
            job = f"LIME, {name}, {len(rows)} loans of {SAMPLES:,} samples"
            report(job, ours, peer, theirs, target=SPEED_TARGET)

        by_default = our_ranking(model, X, None)
        first = timed(partial(leaders, by_default, rows, 1))
        same, in_order = agreement(first.result, leaders(by_default, rows, 2))
        met = verdict(same >= AGREEMENT_TARGET)
        print(
            f"  Two seeds, our defaults: the same top four for {same:.0%} of {len(rows)} loans"
            f" (target {AGREEMENT_TARGET:.0%}, {met}), in order for {in_order:.0%};"
            f" {first.cpu_seconds / len(rows):.2f} CPU seconds each"
        )
        same, in_order = agreement(theirs.result, leaders(ranking, rows, 2))
        print(f"  Two seeds, lime's defaults: {same:.0%}, in order for {in_order:.0%}", flush=True)


if __name__ == "__main__":
    main()
