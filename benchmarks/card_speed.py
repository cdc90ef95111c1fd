"""Time the binner and the card beside optbinning and fastbinning."""

import fastbinning
import numpy as np
import pandas as pd
from card_peers import binning_process, fit_peer_card, for_peer
from harness import parser, public_set, report, simulated, target_at, timed

from oddsmith import AttributeBinner, Scorecard


def race(job, rows, peer, ours, theirs, *, target, repeats=1):
    our_run, their_run = timed(ours, repeats=repeats), timed(theirs, repeats=repeats)
    report(f"{job}, {rows:,} rows", our_run, peer, their_run, target=target)
    return our_run.result, their_run.result


def fit_fastbinning(numbers: pd.DataFrame, y: np.ndarray) -> None:
    for name in numbers:
        fastbinning.NumericalBinning(10, 0.05, 1.0).fit(numbers[name].to_numpy(np.float64), y)


def main() -> None:
    arguments = parser(__doc__).parse_args()
    X, y = simulated(arguments.rows)
    peer_X, numbers, y32 = for_peer(X), X.select_dtypes("number"), y.astype(np.int32)
    # Neither side is charged for compiling kernels or starting workers.
    Scorecard().fit(X[:5000], y[:5000]).reasons(X[:5])
    fit_peer_card(peer_X[:5000], y[:5000], jobs=2)

    rows = len(X)
    race(
        "Binning",
        rows,
        "optbinning, two jobs",
        lambda: AttributeBinner().fit(X, y),
        lambda: binning_process(peer_X, 2).fit(peer_X, y),
        target=target_at(rows, 20),
        repeats=2,
    )
    race(
        "Binning the numeric columns",
        rows,
        "fastbinning",
        lambda: AttributeBinner().fit(numbers, y),
        lambda: fit_fastbinning(numbers, y32),
        target=target_at(rows, 2),
        repeats=3,
    )
    card, peer_card = race(
        "Fitting the card",
        rows,
        "optbinning, two jobs",
        lambda: Scorecard().fit(X, y),
        lambda: fit_peer_card(peer_X, y, jobs=2),
        target=target_at(rows, 10),
    )
    race(
        "Scoring the card",
        rows,
        "optbinning",
        lambda: card.points(X),
        lambda: peer_card.score(peer_X),
        target=target_at(rows, 10),
        repeats=2,
    )

    if arguments.data:
        german, bad, _ = public_set(arguments.data, "german")
        peer_german = for_peer(german)
        race(
            "Fitting the card on German",
            len(bad),
            "optbinning",
            lambda: Scorecard().fit(german, bad),
            lambda: fit_peer_card(peer_german, bad),
            target=5,
            repeats=5,
        )


if __name__ == "__main__":
    main()
