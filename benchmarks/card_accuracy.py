"""Out-of-fold AUC of the default card beside optbinning's, and the binner's IV beside its."""

import numpy as np
import optbinning
import pandas as pd
from card_peers import fit_peer_card, for_peer
from harness import PUBLIC_SETS, out_of_fold_auc, public_data_parser, public_set, verdict

from oddsmith import AttributeBinner, AttributeSpec, Scorecard
from oddsmith.binning.training_set import TrainingSet

MEAN_AUC_TARGET = 0.8265
LARGEST_SHORTFALL = 0.005
PEER_TRENDS = {"rising": "ascending", "falling": "descending", "peak": "peak", "valley": "valley"}


def fit_checked_card(X, y) -> Scorecard:
    """The default card, which must keep to ten levels and one turn, the age rule's aside."""
    card = Scorecard().fit(X, y)
    for name, bins in card.bins_.items():
        young = bins.ordinary - (name.lower() == "age" and bins.cuts[-1:] == (62,))
        steps = np.sign(np.diff(card.points_[name][:young]))
        turns = np.count_nonzero(np.diff(steps[steps != 0])) if bins.kind == "number" else 0
        if bins.ordinary > 10 or turns > 1:
            raise SystemExit(f"{name} has {bins.ordinary} levels and {turns} turns.")
    return card


def unsmoothed_iv(values, y, cuts) -> float:
    level = np.searchsorted(cuts, values, side="right")
    goods, bads = (np.bincount(level, y == k, len(cuts) + 1) / np.sum(y == k) for k in (0, 1))
    with np.errstate(divide="ignore"):
        return float((goods - bads) @ np.log(goods / bads))


def iv_gaps(X: pd.DataFrame, y):
    """Our IV less optbinning's for each number and trend, on our pre-bins and the same rules."""
    for name in X.select_dtypes("number"):
        known = X[name].notna().to_numpy()
        column, bad = X.loc[known, [name]].astype(float), y[known]
        values = column[name].to_numpy()
        prebins = TrainingSet.check(column, bad, None, None).prebin(name).cuts
        for trend, peer_trend in PEER_TRENDS.items():
            binner = AttributeBinner(
                {name: AttributeSpec(trend=trend)}, min_level_share=0.05, min_level_bads=1
            )
            peer = optbinning.OptimalBinning(
                user_splits=prebins, monotonic_trend=peer_trend, min_bin_size=0.05, max_n_bins=10
            )
            ours = unsmoothed_iv(values, bad, binner.fit(column, bad).bins_[name].cuts)
            yield ours - unsmoothed_iv(values, bad, peer.fit(values, bad).splits)


def main() -> None:
    options = public_data_parser(__doc__)
    options.add_argument("--iv", action="store_true", help="compare IV and not AUC")
    arguments = options.parse_args()

    aucs = []
    for name in arguments.sets:
        X, y, folds = public_set(arguments.data, name)
        if arguments.iv:
            gaps = np.array(list(iv_gaps(X, y)))
            lower, higher = np.sum(gaps < -1e-9), np.sum(gaps > 1e-9)
            print(f"{name:<14} of {len(gaps)} IVs, {higher} are higher than optbinning's", end="")
            print(f" and {lower} lower ({verdict(lower == 0)})", flush=True)
            continue
        ours = out_of_fold_auc(fit_checked_card, X, y, folds)
        peer = out_of_fold_auc(fit_peer_card, for_peer(X), y, folds)
        aucs.append((ours, peer))
        met = verdict(ours >= peer - LARGEST_SHORTFALL)
        print(f"{name:<14} ours {ours:.4f}   optbinning {peer:.4f}   ({met})", flush=True)
    if len(aucs) == len(PUBLIC_SETS):
        ours, peer = np.mean(aucs, axis=0)
        target = f"target {MEAN_AUC_TARGET}, {verdict(ours >= MEAN_AUC_TARGET)}"
        print(f"{'mean':<14} ours {ours:.4f}   optbinning {peer:.4f}   ({target})")


if __name__ == "__main__":
    main()
