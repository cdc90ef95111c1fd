"""Scoring and exact contributions against LightGBM and WOODELF, on the same trees and cores.

oddsmith is timed from the raw DataFrame. The peers are handed the coded matrix ready-made.
"""

import statistics
import time
from dataclasses import replace
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from harness import parser, report, simulated, target_at, timed, verdict

from oddsmith import BoostedClassifier, Scorecard
from oddsmith.common.parallel import core_count
from oddsmith.scoring.model import CreditModel

# pred_contrib takes minutes on a million rows, and the same time for each row.
PRED_CONTRIB_ROWS = 20_000
LATENCY_TARGETS_MS = {"card": 2, "booster": 5}


def woodelf_values(peer: lightgbm.Booster, matrix: pd.DataFrame) -> Any:
    from woodelf import WoodelfExplainer

    return WoodelfExplainer(peer).shap_values(matrix, verbose=False)


def by_attribute(model: BoostedClassifier, by_feature: Any) -> Any:
    sums = pd.DataFrame(np.asarray(by_feature).T).groupby(model.feature_attributes(), sort=False)
    return sums.sum().to_numpy().T


def compare_batches(model: BoostedClassifier, X: pd.DataFrame) -> None:
    peer = lightgbm.Booster(model_str=model.model_text())
    matrix = np.ascontiguousarray(model.lightgbm_input(X))
    predict = partial(peer.predict, num_threads=core_count())
    rows, case = len(X), f"{len(X):,} rows, {peer.num_trees():,} trees"

    ours = timed(lambda: model.predict_proba(X)[:, 1], repeats=2)
    theirs = timed(lambda: predict(matrix), repeats=2)
    np.testing.assert_allclose(ours.result, theirs.result, rtol=0, atol=1e-12)
    report(f"Scoring the booster, {case}", ours, "LightGBM", theirs, target=target_at(rows, 5))

    job = f"Exact contributions, {case}"
    ours = timed(lambda: model.contributions(X).to_numpy())
    head = slice(PRED_CONTRIB_ROWS)
    theirs = timed(lambda: predict(matrix[head], pred_contrib=True))
    exact = by_attribute(model, theirs.result[:, :-1])
    np.testing.assert_allclose(ours.result[head], exact, rtol=0, atol=1e-6)
    scaled = replace(theirs, seconds=theirs.seconds * rows / len(exact))
    report(job, ours, "LightGBM, from a sample", scaled, target=target_at(rows, 40))

    named = pd.DataFrame(matrix, columns=peer.feature_name())
    woodelf_values(peer, named[:100])  # Imports it.
    theirs = timed(lambda: woodelf_values(peer, named))
    report(job, ours, "WOODELF", theirs, target=target_at(rows, 3))
    error = np.abs(by_attribute(model, theirs.result[head]) - exact).max()
    print(f"  WOODELF differs from pred_contrib by at most {error:.1e}")


def report_latency(name: str, model: CreditModel, X: pd.DataFrame) -> None:
    """The median time for one applicant's score and reasons."""
    sample = X[:200]
    frames = [sample.iloc[[row]] for row in range(len(sample))]
    for form, applicants in ("dict", sample.to_dict("records")), ("DataFrame", frames):
        times = []
        for applicant in applicants:
            start = time.perf_counter()
            model.reasons_of(model.evaluate(applicant))
            times.append(1000 * (time.perf_counter() - start))
        median, target = statistics.median(times), LATENCY_TARGETS_MS[name]
        met = verdict(median < target)
        print(f"  One applicant, {name}, as a {form}: {median:.2f} ms (target {target}, {met})")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--learning-rate", type=float, help="a lower rate grows more trees")
    options = arguments.parse_args()
    X, y = simulated(options.rows)
    booster = BoostedClassifier(learning_rate=options.learning_rate).fit(X, y)
    compare_batches(booster, X)
    report_latency("card", Scorecard().fit(X[:100_000], y[:100_000]), X)
    report_latency("booster", booster, X)


if __name__ == "__main__":
    main()
