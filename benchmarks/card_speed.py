"""Time the binner and the card beside optbinning and fastbinning."""

import fastbinning
import numpy as np
import pandas as pd
from card_peers import binning_process, fit_peer_card, for_peer
from harness import parser, public_set, report_ratio, simulated, timed

from oddsmith import AttributeBinner, Scorecard


def race(job, peer, ours, theirs, *, target, repeats=1):
    our_run, their_run = timed(ours, repeats=repeats), timed(theirs, repeats=repeats)
    report_ratio(job, peer, our_run.seconds, their_run.seconds, target=target)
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

    print(f"{len(X):,} simulated rows, {X.shape[1]} attributes")
    race(
        "Binning",
        "optbinning, two jobs",
        lambda: AttributeBinner().fit(X, y),
        lambda: binning_process(peer_X, 2).fit(peer_X, y),
        target=20,
        repeats=2,
    )
    race(
        "Binning the numeric columns",
        "fastbinning",
        lambda: AttributeBinner().fit(numbers, y),
        lambda: fit_fastbinning(numbers, y32),
        target=2,
        repeats=3,
    )
    card, peer_card = race(
        "Fitting the card",
        "optbinning, two jobs",
        lambda: Scorecard().fit(X, y),
        lambda: fit_peer_card(peer_X, y, jobs=2),
        target=10,
    )
    race(
        "Scoring",
        "optbinning",
        lambda: card.points(X),
        lambda: peer_card.score(peer_X),
        target=10,
        repeats=2,
    )
    for form, applicant in (("dict", X.iloc[0].to_dict()), ("DataFrame", X[:1])):
        one = timed(lambda applicant=applicant: card.reasons(applicant), repeats=200)
        print(f"One applicant as a {form}, with reasons: {one.seconds * 1000:.2f} ms (target 2)")

    if arguments.data:
        german, bad, _ = public_set(arguments.data, "german")
        peer_german = for_peer(german)
        race(
            "Fitting the card on German",
            "optbinning",
            lambda: Scorecard().fit(german, bad),
            lambda: fit_peer_card(peer_german, bad),
            target=5,
            repeats=5,
        )


if __name__ == "__main__":
    main()
