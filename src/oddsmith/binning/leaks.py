"""Find attributes that give the outcome away, as those recorded after the event do."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oddsmith.binning.evidence import Outcomes, Tally
from oddsmith.binning.prebins import PreBins, prebin
from oddsmith.binning.training_set import TrainingSet
from oddsmith.common.arrays import Floats
from oddsmith.common.attributes import AttributeSpec
from oddsmith.common.columns import as_numbers
from oddsmith.common.names import name_words

# The strongest honest attributes in public credit data reach 0.86 alone, and whole models 0.97.
_ATTRIBUTE_AUC = 0.93
_MODEL_AUC = 0.985
_MODEL_AUC_BESIDE_LEAKS = 0.85
# So many leaks show that the file was extracted after the event, and may hold subtler ones.
_MANY_LEAKS = 3
_FAMILY_SHARE = 0.25
# These begin the names of honest attributes and of leaks alike.
_GENERAL_WORD = re.compile(
    "total|tot|sum|num|number|n|no|count|cnt|avg|mean|max|min|pct|is|has|flag|amount|amt|days"
    "|months|mths|loan|credit"
)
_DOMINANT_AUC, _DOMINANT_LEAD, _RARELY_HONEST_AUC = 0.8, 1.5, 0.88
_LEAST_OF_EACH_CLASS = 15
_NEARLY_ALL = 0.98
_PAIR_ROWS_OF_EACH_CLASS = 300


@dataclass(frozen=True)
class LeakCheck:
    """Attributes by name, each with its reason."""

    leaks: dict[str, str] = field(default_factory=dict)
    dominant: dict[str, str] = field(default_factory=dict)
    """Not held out, but so strong that a person should check when they were recorded."""


def check_for_leaks(
    X: Any,
    y: ArrayLike,
    *,
    attributes: Mapping[str, AttributeSpec] | None = None,
    groups: ArrayLike | None = None,
) -> LeakCheck:
    """The likely leaks and the dominant attributes. One with `force` set is never named."""
    return leaks_in(TrainingSet.check(X, y, None, attributes, groups), {})


def find_leaks(
    X: Any,
    y: ArrayLike,
    *,
    attributes: Mapping[str, AttributeSpec] | None = None,
    groups: ArrayLike | None = None,
) -> dict[str, str]:
    """The likely leaks, each with its reason.

    Parameters
    ----------
    X, y, groups
        The loans, as for `Scorecard.fit`.
    attributes
        Special codes by column name. An attribute with `force` set is never named.
    """
    return check_for_leaks(X, y, attributes=attributes, groups=groups).leaks


def too_good_to_be_true(auc: float, *, leaks: int = 0) -> bool:
    """Whether a holdout AUC, reached with this many leaks held out, calls for a person's review."""
    return auc >= (_MODEL_AUC_BESIDE_LEAKS if leaks >= _MANY_LEAKS else _MODEL_AUC)


def leaks_in(loans: TrainingSet, prebinned: Mapping[str, PreBins]) -> LeakCheck:
    """`check_for_leaks`, reusing any pre-bins at hand that no hand edit has shaped."""
    outcomes = loans.outcomes
    if min(outcomes.goods, outcomes.bads) < _LEAST_OF_EACH_CLASS:
        return LeakCheck()

    def examine(name: str) -> tuple[str | None, float, bool]:
        spec = loans.specs[name]
        pre = prebinned.get(name)
        if pre is None or pre.fixed or spec.blank_like is not None:
            kind = "category" if spec.groups is not None else spec.kind
            raw = replace(spec, kind=kind, cuts=None, groups=None, blank_like=None)
            pre = prebin(name, loans.columns[name], raw, outcomes, pool=True)
        auc = _auc_alone(pre, outcomes)
        return _giveaway(pre, auc, outcomes), auc, pre.kind == "number"

    found = dict(zip(loans.candidates, loans.map(examine, loans.candidates), strict=True))
    leaks = _telling_pairs(loans, {name: auc for name, (_, auc, number) in found.items() if number})
    leaks |= {name: reason for name, (reason, _, _) in found.items() if reason}
    leaks = _families(list(found), list(leaks)) | leaks
    named = [name for name in found if not loans.specs[name].force]
    dominant = _dominant({name: auc for name, (_, auc, _) in found.items() if name not in leaks})
    return LeakCheck(*({n: some[n] for n in named if n in some} for some in (leaks, dominant)))


def _dominant(auc_of: Mapping[str, float]) -> dict[str, str]:
    """A leak that is too weak to prove itself still towers over the honest attributes."""
    strong = {name: auc for name, auc in auc_of.items() if auc >= _DOMINANT_AUC}
    rest = max((auc for name, auc in auc_of.items() if name not in strong), default=0.5)
    return {
        name: f"alone it ranks the loans with an AUC of {auc:.2f}"
        for name, auc in strong.items()
        if auc >= _RARELY_HONEST_AUC or auc - 0.5 >= _DOMINANT_LEAD * (rest - 0.5)
    }


def _families(names: Sequence[str], leaks: Sequence[str]) -> dict[str, str]:
    """Late fees received look honest by themselves, but sit beside the principal received."""
    members: dict[tuple[str, ...], list[str]] = {}
    for name in names:
        words = name_words(name).split()
        members.setdefault(tuple(words[:2]), []).append(name)
        # Numbered columns, such as var_1 and var_2, have no more in common than any others.
        if len(words) > 1 and not words[1].isdigit() and not _GENERAL_WORD.fullmatch(words[0]):
            members.setdefault((words[0],), []).append(name)
    kin: dict[str, str] = {}
    for prefix, family in members.items():
        leaking = [name for name in family if name in leaks]
        if len(prefix) == 2:
            tainted = bool(leaking) and len(leaks) >= _MANY_LEAKS
        else:
            tainted = len(leaking) >= max(2, _FAMILY_SHARE * len(family))
        if tainted and len(family) < len(names):
            reason = f"its name begins as that of {leaking[0]} does, which is a leak"
            kin = dict.fromkeys(family, reason) | kin
    return kin


def _giveaway(pre: PreBins, auc: float, outcomes: Outcomes) -> str | None:
    if auc >= _ATTRIBUTE_AUC:
        return f"alone it all but separates bad loans from good (AUC {auc:.2f})"
    rate = outcomes.evidence_rate
    regions = _regions(pre, outcomes)
    # Honest attributes have small all-bad tails too. A small region is a leak only if it is
    # everything but the usual value, as with a flag that is set when a debt is settled.
    least_share = np.append(np.full(len(regions.rows) - 1, 0.25), 0.03)
    all_bad = (
        (regions.bads >= _NEARLY_ALL * regions.weight)
        & (regions.goods / outcomes.goods <= 0.01 * regions.bads / outcomes.bads)
        & (regions.bads >= least_share * outcomes.bads)
        & (regions.deviance(rate) >= 50)
    )
    if all_bad.any():
        share = regions.bads[all_bad].max() / outcomes.bads
        return f"some of its values occur almost only in bad loans, and mark {share:.0%} of them"
    # Three more bads than were seen is the 95% bound on a count of none.
    all_good = (regions.goods >= 0.5 * outcomes.goods) & (regions.bads + 3 <= 0.02 * outcomes.bads)
    all_good &= regions.bads <= 0.005 * outcomes.bads
    if all_good.any():
        share = regions.goods[all_good].max() / outcomes.goods
        return f"some of its values occur almost only in good loans, and mark {share:.0%} of them"
    return None


def _regions(pre: PreBins, outcomes: Outcomes) -> Tally:
    """Sets of values worth testing; the last is everything but the commonest pre-bin."""
    sums = pre.tally.sums
    if pre.kind == "number":
        ordered = sums[:, : pre.ordinary]
    else:
        # Ranking categories by outcome makes pure runs by chance, unless each is large.
        whole = pre.tally.bad_rows.sum() / pre.tally.rows.sum()
        large = pre.tally[pre.tally.rows * min(whole, 1 - whole) >= 3 * outcomes.redundancy]
        ordered = large.sums[:, np.argsort(large.bads / large.weight, kind="stable")]
    unusual = sums.sum(axis=1) - sums[:, pre.tally.rows.argmax()]
    tails = [ordered.cumsum(axis=1), ordered[:, ::-1].cumsum(axis=1)]
    return Tally(np.column_stack([sums, *tails, unusual.clip(min=0)]))


def _auc_alone(pre: PreBins, outcomes: Outcomes) -> float:
    """The AUC of the pre-bins' bad rates, each loan being left out of its own rate."""
    tally = pre.tally
    rate = outcomes.evidence_rate
    others = np.maximum(tally.weight, 1)
    of_goods, of_bads = (tally.bads + rate) / others, (tally.bads - 1 + rate) / others
    order = np.argsort(of_goods)
    goods_below = np.append(0, tally.goods[order].cumsum())[of_goods[order].searchsorted(of_bads)]
    pairs = tally.bads @ (goods_below + tally.goods / 2)
    auc = float(pairs / (outcomes.goods * outcomes.bads))
    if pre.kind == "category":
        return auc
    # The plain order of the numbers needs no estimate, so it is the sharper test in a small file.
    ranked = tally[: pre.ordinary]
    lead = ranked.bads @ (2 * ranked.goods.cumsum() - ranked.goods - ranked.goods.sum())
    return max(auc, 0.5 + abs(float(lead)) / (2 * outcomes.goods * outcomes.bads))


def _telling_pairs(loans: TrainingSet, auc_of: Mapping[str, float]) -> dict[str, str]:
    """Numbers that tell the outcome by falling short of another, as repaid does of lent.

    Of the two, the one that says more by itself is blamed.
    """
    names = sorted(auc_of, key=lambda name: (-auc_of[name], name))
    if len(names) < 2:
        return {}
    bads, goods = (
        _sample_numbers(loans, names, loans.outcomes.bad == bad) for bad in (True, False)
    )
    leaks = {}
    for place, name in enumerate(names[:-1]):
        for compare in (np.less, np.greater):
            of_bads = compare(bads[place], bads[place + 1 :]).mean(axis=1)
            of_goods = compare(goods[place], goods[place + 1 :]).mean(axis=1)
            telling = np.flatnonzero((of_bads >= 0.75) & (of_goods <= 0.01))
            if len(telling):
                side = "below" if compare is np.less else "above"
                other = names[place + 1 + telling[of_bads[telling].argmax()]]
                leaks[name] = f"it is {side} {other} in most bad loans and almost no good ones"
    return leaks


def _sample_numbers(loans: TrainingSet, names: Sequence[str], among: NDArray[np.bool_]) -> Floats:
    rows = np.flatnonzero(among)
    rows = rows[:: -(-len(rows) // _PAIR_ROWS_OF_EACH_CLASS)]
    return np.array([as_numbers(loans.columns[n], loans.specs[n])[rows] for n in names])
