"""The gate between a challenger and promotion: ranking, calibration and the swap set."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from oddsmith.metrics.auc import Z_99, DelongResult, delong_test
from oddsmith.metrics.calibration import LevelEstimate, estimate_level, standard_error_of_mean
from oddsmith.metrics.significance import print_p
from oddsmith.schemas.policy import APPROVE, DECLINE

LEAST_OF_EACH_CLASS = 20
_ONE_SIDED_95 = 1.6448536269514722
_TOLERATED_GINI_LOSS = 0.02
_MATERIAL_GINI_LOSS = 0.05
_MATERIAL_ODDS_RATIO = 1.2

_FAR_COUNT, _FAR_PD, _FAR_SWAP = 0.1, 0.15, 0.25

_ENOUGH_OUTCOMES = 30
_LEAST_COVERAGE = 0.1
_REACH_IN_ODDS = 1.5
_MANY_SHARE, _MANY_APPLICANTS = 0.02, 10


@dataclass(frozen=True)
class SwapSet:
    applications: int
    champion_approves: int
    challenger_approves: int
    swapped_in: int
    """Approved by the challenger alone."""
    swapped_out: int
    """Approved by the champion alone."""
    untested: int
    """The challenger's approvals that are of a kind with no outcomes."""
    untested_beyond_risk: int
    """Those of them whom the champion rates well beyond the loans with outcomes."""
    untested_by_attribute: dict[str, int]
    """Those of them in a level of each attribute that has next to no outcomes."""

    @property
    def many_untested(self) -> bool:
        return self.untested >= max(_MANY_APPLICANTS, _MANY_SHARE * self.challenger_approves)


@dataclass(frozen=True)
class GateVerdict:
    """`dataclasses.asdict` gives JSON. The figures are None where too few loans were reserved."""

    passed: bool
    needs_review: bool
    """A person must decide: never promote this challenger automatically."""
    recalibration_helps: bool
    """The champion ranks as well as the challenger, and only its level has moved."""
    findings: list[str]
    loans: int
    bads: int
    champion_gini: float | None = None
    challenger_gini: float | None = None
    delong_p: float | None = None
    observed_bad_rate: float | None = None
    champion_bad_rate: float | None = None
    """The champion's mean PD."""
    challenger_bad_rate: float | None = None
    champion_brier: float | None = None
    challenger_brier: float | None = None
    swap: SwapSet | None = None


@dataclass(frozen=True)
class _Finding:
    words: str
    fails: bool = False
    needs_review: bool = False


def compare_with_champion(
    *,
    bad: ArrayLike,
    champion_pd: ArrayLike,
    challenger_pd: ArrayLike,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    swap: SwapSet | None = None,
    newly_inferred: bool = False,
) -> GateVerdict:
    """Compare two models on reserved loans, which neither was trained on.

    Reject inference gives up some fit to booked loans on purpose. Where it is `newly_inferred`, a
    small loss is for a person to judge.
    """
    outcome = np.asarray(bad, dtype=float)
    weight = np.ones(len(outcome)) if sample_weight is None else np.asarray(sample_weight, float)
    bads, goods = (int(((outcome == value) & (weight > 0)).sum()) for value in (1, 0))
    if min(bads, goods) < LEAST_OF_EACH_CLASS:
        words = (
            f"Too few loans were reserved to compare the models: {bads:,} bad and {goods:,} good,"
            f" where {LEAST_OF_EACH_CLASS} of each are needed. Wait for more mature loans."
        )
        return GateVerdict(False, True, False, [words], len(outcome), bads, swap=swap)

    chances = np.asarray(champion_pd, dtype=float), np.asarray(challenger_pd, dtype=float)
    ranking = delong_test(outcome, *chances, sample_weight=weight, groups=groups)
    old, new = (estimate_level(outcome, p, sample_weight=weight, groups=groups) for p in chances)
    old_loss, new_loss = ((outcome - chance) ** 2 for chance in chances)
    old_brier, new_brier = (float(np.average(e, weights=weight)) for e in (old_loss, new_loss))
    brier_error = standard_error_of_mean(new_loss - old_loss, sample_weight=weight, groups=groups)

    findings = [_judge_ranking(ranking, newly_inferred), _judge_level(old, new)]
    if new_brier - old_brier > Z_99 * brier_error:
        words = (
            f"The challenger's PDs are further from the outcomes: Brier score {new_brier:.4f}"
            f" against {old_brier:.4f}."
        )
        findings.append(_Finding(words, fails=not newly_inferred, needs_review=True))
    if swap is not None and swap.applications:
        findings.append(_judge_swap(swap))
    recalibration_helps = _is_off(old) and not _ranks_better(ranking)
    if recalibration_helps:
        words = "The champion's ranking holds and only its level has moved: recalibrating it helps."
        findings.append(_Finding(words))

    passed = not any(finding.fails for finding in findings)
    return GateVerdict(
        passed=passed,
        needs_review=not passed or any(finding.needs_review for finding in findings),
        recalibration_helps=recalibration_helps,
        findings=[finding.words for finding in findings],
        loans=len(outcome),
        bads=bads,
        champion_gini=2 * ranking.auc_a - 1,
        challenger_gini=2 * ranking.auc_b - 1,
        delong_p=ranking.p_value,
        observed_bad_rate=old.observed,
        champion_bad_rate=old.predicted,
        challenger_bad_rate=new.predicted,
        champion_brier=old_brier,
        challenger_brier=new_brier,
        swap=swap,
    )


def swap_set(
    *,
    champion_approves: ArrayLike,
    challenger_approves: ArrayLike,
    champion_pd: ArrayLike,
    champion_pd_with_outcomes: ArrayLike,
    levels: pd.DataFrame,
    levels_with_outcomes: pd.DataFrame,
) -> SwapSet:
    """Who changes sides among all recent applications, and whom no outcome speaks for.

    The `_with_outcomes` arguments describe the loans that the challenger learned from. Give the
    champion's levels for both: the challenger has no level for a kind that it never saw.
    """
    old, new = np.asarray(champion_approves, bool), np.asarray(challenger_approves, bool)
    beyond = new & _beyond_outcomes(champion_pd, champion_pd_with_outcomes)
    untested, by_attribute = beyond.copy(), {}
    for name in levels.columns:
        unseen = new & _in_level_without_outcomes(levels[name], levels_with_outcomes[name])
        if unseen.any():
            by_attribute[str(name)] = int(unseen.sum())
            untested |= unseen
    return SwapSet(
        applications=len(new),
        champion_approves=int(old.sum()),
        challenger_approves=int(new.sum()),
        swapped_in=int((new & ~old).sum()),
        swapped_out=int((old & ~new).sum()),
        untested=int(untested.sum()),
        untested_beyond_risk=int(beyond.sum()),
        untested_by_attribute=dict(sorted(by_attribute.items(), key=lambda item: -item[1])),
    )


def describe_move(old: pd.DataFrame, new: pd.DataFrame, whom: str) -> str | None:
    """Where two versions' `decision` or `pd` differ far on the same applicants. It uses no
    label."""
    figures = [
        ((d["decision"] == DECLINE).sum(), (d["decision"] != APPROVE).sum(), d["pd"].mean())
        for d in (old, new)
    ]
    before, after = np.array(figures)
    let_in = ((old["decision"] != APPROVE) & (new["decision"] == APPROVE)).sum()
    is_level = np.abs(after - before) <= np.array([_FAR_COUNT, _FAR_COUNT, _FAR_PD]) * before
    if is_level.all() and let_in <= _FAR_SWAP * before[1]:
        return None
    return (
        f"On the same {len(old):,} {whom}, the challenger declines {after[0]:,.0f} and the champion"
        f" {before[0]:,.0f}; they approve {1 - after[1] / len(old):.1%} and"
        f" {1 - before[1] / len(old):.1%}, with mean PDs of {after[2]:.1%} and {before[2]:.1%}."
        f" It approves {let_in:,} whom the champion does not."
        " Wrong outcomes would do this too, so promoting it needs a stated reason."
    )


def _beyond_outcomes(recent_pd: ArrayLike, known_pd: ArrayLike) -> NDArray[np.bool_]:
    """Applicants just past the old cut-off resemble loans just inside it, hence the reach."""
    recent, known = np.asarray(recent_pd, dtype=float), np.sort(np.asarray(known_pd, dtype=float))
    within_reach = special.expit(special.logit(recent) - np.log(_REACH_IN_ODDS))
    outcomes = len(known) - np.searchsorted(known, within_reach)
    applicants = len(recent) - np.searchsorted(np.sort(recent), recent)
    return _lacks_outcomes(outcomes, applicants / max(len(recent), 1) * len(known))


def _in_level_without_outcomes(recent: pd.Series, known: pd.Series) -> NDArray[np.bool_]:
    codes, names = pd.factorize(pd.concat([recent, known]), use_na_sentinel=False)
    recent_codes = codes[: len(recent)]
    share = np.bincount(recent_codes, minlength=len(names)) / max(len(recent), 1)
    outcomes = np.bincount(codes[len(recent) :], minlength=len(names))
    return _lacks_outcomes(outcomes[recent_codes], share[recent_codes] * len(known))


def _lacks_outcomes(outcomes: NDArray[np.intp], fair_number: ArrayLike) -> NDArray[np.bool_]:
    """A kind that is as rare among applicants as among loans is rare, but not untested."""
    most = np.minimum(_ENOUGH_OUTCOMES - 1, _LEAST_COVERAGE * np.asarray(fair_number))
    return np.asarray(outcomes <= most)


def _ranks_better(ranking: DelongResult) -> bool:
    return ranking.auc_b - ranking.auc_a > _ONE_SIDED_95 * ranking.standard_error


def _judge_ranking(ranking: DelongResult, newly_inferred: bool) -> _Finding:
    gain, doubt = 2 * (ranking.auc_b - ranking.auc_a), 2 * _ONE_SIDED_95 * ranking.standard_error
    figures = (
        f"Gini {2 * ranking.auc_b - 1:.3f} against the champion's {2 * ranking.auc_a - 1:.3f}"
        f" (DeLong {print_p(ranking.p_value)})"
    )
    if _ranks_better(ranking):
        return _Finding(f"The challenger ranks better: {figures}.")
    if gain < -min(doubt, _TOLERATED_GINI_LOSS):
        fails = not newly_inferred or gain < -_MATERIAL_GINI_LOSS
        return _Finding(f"The challenger ranks worse: {figures}.", fails, needs_review=True)
    if gain - doubt < -_MATERIAL_GINI_LOSS:
        return _Finding(
            f"The reserved loans are too few to rule out that the challenger ranks much worse:"
            f" {figures}.",
            needs_review=True,
        )
    return _Finding(f"The challenger ranks about as well: {figures}.")


def _is_off(level: LevelEstimate) -> bool:
    material = not 1 / _MATERIAL_ODDS_RATIO < level.odds_ratio < _MATERIAL_ODDS_RATIO
    return material and abs(level.z) > Z_99


def _judge_level(old: LevelEstimate, new: LevelEstimate) -> _Finding:
    figures = (
        f"it predicts {new.predicted:.1%} bad and the champion {old.predicted:.1%},"
        f" against {new.observed:.1%} observed"
    )
    if not _is_off(new):
        return _Finding(f"The challenger's level of risk is not clearly off: {figures}.")
    if abs(np.log(new.odds_ratio)) < abs(np.log(old.odds_ratio)):
        words = (
            f"The challenger's level of risk is off, though less than the champion's: {figures}."
        )
        return _Finding(words, needs_review=True)
    return _Finding(f"The challenger's level of risk is off: {figures}.", fails=True)


def _judge_swap(swap: SwapSet) -> _Finding:
    words = (
        f"Of {swap.applications:,} recent applications, the challenger approves"
        f" {swap.swapped_in:,} that the champion does not, and turns away {swap.swapped_out:,}"
        " that the champion approves."
    )
    if not swap.many_untested:
        return _Finding(words)
    kinds = {
        "riskier than any that were booked": swap.untested_beyond_risk,
        **{f"by their {name}": count for name, count in swap.untested_by_attribute.items()},
    }
    commonest = sorted(kinds.items(), key=lambda item: -item[1])[:3]
    listed = ", ".join(f"{count:,} {kind}" for kind, count in commonest if count)
    return _Finding(
        f"{words} {swap.untested:,} of its approvals are of a kind with no outcomes ({listed}),"
        " so nothing shows how they repay. A person must decide.",
        needs_review=True,
    )
