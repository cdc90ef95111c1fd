"""What a committee should look at before it approves a version, the gravest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from oddsmith.development.choice import LEAST_GINI_GAIN
from oddsmith.metrics.auc import Z_99
from oddsmith.metrics.calibration import estimate_level
from oddsmith.metrics.fairness import FEW_LOANS
from oddsmith.reports.attribute_profiles import Profile
from oddsmith.reports.holdout import Holdout, Protected, Row
from oddsmith.reports.summaries import dominance_warnings
from oddsmith.schemas.version import TOO_GOOD, Manifest

Tone = Literal["bad", "warning", "note"]

LOW_APPROVAL_RATIO, STRONG_PROXY = 0.8, 0.3
_TONES: tuple[Tone, ...] = ("bad", "warning", "note")
_FEW_OF_A_CLASS, _MOST_NAMED = 100, 4
_CROWDED_GRADE = 0.5
_GROUP_SIGNIFICANCE, _MATERIAL_GROUP_GAP = 0.001, 0.2


@dataclass(frozen=True)
class Finding:
    tone: Tone
    section: str
    """The id of the part of the page that has the evidence."""
    words: str


def find(
    holdout: Holdout, profiles: Sequence[Profile], protected: Sequence[Protected]
) -> list[Finding]:
    manifest = holdout.version.manifest
    found = [
        *_ranking(manifest),
        *_gate(manifest),
        *_model(holdout, profiles),
        *(finding for column in protected for finding in _groups(column)),
        *_data(manifest),
    ]
    return sorted(found, key=lambda finding: _TONES.index(finding.tone))


def _ranking(manifest: Manifest) -> Iterator[Finding]:
    served, part = manifest.holdout[manifest.choice.served], manifest.split.holdout
    if manifest.too_good:
        yield Finding("bad", "attributes", TOO_GOOD)
    if served.gini_interval[0] <= 0:
        words = "The holdout does not show that the model ranks loans better than chance."
        yield Finding("bad", "performance", words)
    fewer, kind = min((part.bads, "bad"), (part.rows - part.bads, "good"))
    if fewer < _FEW_OF_A_CLASS:
        words = f"The holdout has only {fewer} {kind} loans, so every figure here is rough."
        yield Finding("warning", "data", words)
    for rival, figures in manifest.holdout.items():
        gain = figures.gini - served.gini
        if gain >= LEAST_GINI_GAIN and manifest.delong_p_value < 0.05:
            words = (
                f"The {rival}, which is not served, ranks the holdout better by"
                f" {100 * gain:.1f} Gini points."
            )
            yield Finding("warning", "comparison", words)


def _gate(manifest: Manifest) -> Iterator[Finding]:
    if (gate := manifest.gate) is None:
        return
    if not gate.passed:
        yield Finding("bad", "challenger", f"It fails the gate against version {gate.against}.")
    elif gate.needs_reason:
        words = (
            f"It would decide far otherwise than version {gate.against}. Wrong outcomes could be"
            " why, so promoting it needs a stated reason."
        )
        yield Finding("warning", "challenger", words)
    elif gate.needs_review:
        words = f"It passes the gate against version {gate.against}, but a person must review it."
        yield Finding("warning", "challenger", words)


def _model(holdout: Holdout, profiles: Sequence[Profile]) -> Iterator[Finding]:
    version, loans = holdout.version, holdout.loans
    used = set(version.model.attribute_names_)
    if not used:
        words = "The model has no attribute, so every applicant gets the same score."
        yield Finding("bad", "dropped", words)
    level = estimate_level(loans.bad, loans.pd, sample_weight=loans.weight, groups=loans.borrower)
    material = version.project.settings.monitoring.material_odds_ratio
    if abs(level.z) > Z_99:
        figures = version.manifest.holdout[version.manifest.choice.served]
        words = (
            f"PDs are too {'low' if level.z > 0 else 'high'} on the holdout: {figures.bad_rate:.1%}"
            f" of loans went bad, against {figures.mean_pd:.1%} predicted."
        )
        slight = 1 / material < level.odds_ratio < material
        # Inferred outcomes raise PDs on purpose, and the holdout has none of them.
        by_design = level.z < 0 and version.manifest.rejects is not None
        yield Finding("note" if slight else "warning" if by_design else "bad", "scale", words)
    fullest = max(holdout.master_scale(), key=lambda grade: grade["share"])
    if used and fullest["share"] > _CROWDED_GRADE:
        words = f"Grade {fullest['grade']} holds {fullest['share']:.0%} of the holdout's loans."
        yield Finding("note", "scale", words)
    passes = loans.pd <= version.policy.cutoff_pd
    if passes.all() or not passes.any():
        words = f"The cut-off declines {'none' if passes.all() else 'all'} of the holdout's loans."
        yield Finding("warning", "cutoff", words)
    if shifted := [one.name for one in profiles if one.shifted and one.name in used]:
        words = f"Shifted between development and the holdout: {_some(shifted)}."
        yield Finding("warning", "attributes", words)
    if edited := [one.name for one in profiles if one.edits]:
        yield Finding("note", "settings", f"Edited by hand: {_some(edited)}.")
    if version.manifest.choice.served == "booster":
        words = "The booster is served, so the printed card does not give this version's scores."
        yield Finding("note", "card", words)


def _groups(protected: Protected) -> Iterator[Finding]:
    name = protected.column
    groups = [group for group in protected.groups if group["loans"] >= FEW_LOANS]
    compared = [group for group in groups if group["ratio_high"] is not None]
    if low := [group for group in compared if group["ratio"] < LOW_APPROVAL_RATIO]:
        lowest = min(low, key=lambda group: group["ratio"])
        reference = next(group["group"] for group in groups if group["reference"])
        words = (
            f"By {name}, “{lowest['group']}” is approved {lowest['ratio']:.2f} times as often as"
            f" “{reference}” (95%: {lowest['ratio_low']:.2f} to {lowest['ratio_high']:.2f})."
        )
        clear = any(group["ratio_high"] < LOW_APPROVAL_RATIO for group in low)
        yield Finding("bad" if clear else "warning", "fairness", words)
    for lean, sign in (("low", 1), ("high", -1)):
        if off := [group["group"] for group in groups if _is_miscalibrated(group, sign)]:
            yield Finding("warning", "fairness", f"By {name}, PDs are too {lean} for {_some(off)}.")
    if strong := [proxy for proxy, value in protected.proxies.items() if value >= STRONG_PROXY]:
        yield Finding("warning", "fairness", f"May stand in for {name}: {_some(strong)}.")


def _is_miscalibrated(group: Row, sign: int) -> bool:
    """Whether PDs are clearly, and by a fifth or more, too low (`sign` 1) or too high (-1)."""
    tail = group["jeffreys_p"] if sign > 0 else 1 - group["jeffreys_p"]
    gap = sign * (group["bad_rate"] / group["mean_pd"] - 1)
    return bool(tail < _GROUP_SIGNIFICANCE and gap >= _MATERIAL_GROUP_GAP)


def _data(manifest: Manifest) -> Iterator[Finding]:
    if manifest.leaks:
        words = (
            f"Held out as likely leaks: {_some([*manifest.leaks])}. Make sure that every attribute"
            " still in use is known at application."
        )
        yield Finding("warning", "dropped", words)
    yield from (Finding("warning", "data", words) for words in dominance_warnings(manifest))
    yield from (Finding("warning", "data", notice) for notice in manifest.lineage.notices)
    if (counts := manifest.lineage.counts).quarantined:
        words = f"Rows that failed validation: {counts.quarantined:,} of {counts.rows_in:,}."
        yield Finding("note", "data", words)
    if (rejects := manifest.rejects) is not None:
        words = (
            "The models rest on an assumption: that the declined have"
            f" {rejects.odds_factor:g} times the odds of bad of like booked loans."
        )
        yield Finding("note", "rejects", words)
    if manifest.split.method == "stratified":
        words = "The holdout was drawn at random, so nothing shows how later loans are ranked."
        yield Finding("note", "data", words)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
