"""A stored decision with its explanation: for the terminal, as a page and as JSON."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from oddsmith.binning.levels import NO_INFORMATION_LABEL
from oddsmith.common import files
from oddsmith.explanation.exact import Part
from oddsmith.explanation.lime import RUNS, LimeExplanation
from oddsmith.reports import formats
from oddsmith.reports.blocks import Block, Line, Table
from oddsmith.reports.pages import write_page
from oddsmith.schemas.scores import DECISION_FIELDS, POSITION
from oddsmith.store.entries import Entry, Reproduction
from oddsmith.store.project import Project

_AGAINST, _FOR, _LONGEST_BAR = "\N{FULL BLOCK}", "\N{LIGHT SHADE}", 12
_MOST_ENTRIES_IN_TERMINAL = 12
_REFERENCES = {
    "cutoff": "applicants who pass narrowly",
    "average": "all applicants (or, if their average would be declined, those who pass narrowly)",
}


@dataclass(frozen=True)
class Account:
    entry: Entry
    entries: list[Entry]
    """All that the ledger holds of the id."""
    reproduction: Reproduction | None
    """None for a quarantined row."""
    lime: LimeExplanation | None


@dataclass(frozen=True)
class Bars:
    """A table with a bar after each row, from -1 (most against the applicant) to 1."""

    headers: list[str]
    rows: list[list[str]]
    numeric: list[int]
    lengths: list[float]


def explanation_summary(account: Account) -> Iterator[Block]:
    entry, found = account.entry, account.reproduction
    yield Line(f"{entry.applicant}: {_outcome(entry)}", "heading")
    yield Line(_provenance(account))
    if entry.row["flags"]:
        yield Line(entry.row["flags"], "warning")
    if found is not None:
        yield Line(_policy(entry, found))
        yield Line(_reasons_heading(entry), "heading")
        for rank, (words, evidence) in enumerate(_reasons(entry, found), 1):
            yield Line(f"  {rank}. {words} ({evidence})")
        yield _in_text(_exact_bars(found))
        yield Line(_sum(entry, found))
    if found is not None and account.lime is not None:
        yield Line("LIME, an approximation", "heading")
        yield _in_text(_lime_bars(account.lime, found))
        yield Line(_lime_figures(account.lime))
        yield from (Line(warning, "warning") for warning in account.lime.warnings)
    if len(account.entries) > 1:
        history = _history(account.entries[-_MOST_ENTRIES_IN_TERMINAL:])
        yield Line(
            f"This is entry {entry.number} of {len(account.entries):,} for this id. Pick another"
            " with --entry, --date or --model.",
            "heading",
        )
        yield history


def page_of(project: Project, entry: Entry) -> Path:
    # The hash keeps apart ids that differ only in letter case, or in what a name cannot hold.
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", entry.applicant)[:40].strip("-")
    name = f"decision-{stem}-{files.text_hash(entry.applicant)[:12]}-{entry.number}.html"
    return project.decision_pages / name


def write_explanation_page(account: Account, path: Path) -> None:
    entry, found = account.entry, account.reproduction
    exact = lime = None
    if found is not None:
        exact = {
            "policy": _policy(entry, found),
            "reasons_heading": _reasons_heading(entry),
            "reasons": _reasons(entry, found),
            "bars": _exact_bars(found),
            "sum": _sum(entry, found),
        }
        if account.lime is not None:
            lime = {
                "bars": _lime_bars(account.lime, found),
                "figures": _lime_figures(account.lime),
                "warnings": account.lime.warnings,
            }
    write_page(
        "explanation.html",
        path,
        entry=entry,
        provenance=_provenance(account),
        exact=exact,
        lime=lime,
        history=_history(account.entries),
    )


def explanation_document(account: Account) -> dict[str, Any]:
    entry, found = account.entry, account.reproduction
    return {
        "id": entry.applicant,
        **_entry_document(entry),
        "reasons": entry.reasons,
        "policy": asdict(entry.record.policy),
        "model": found and found.version.manifest.choice.served,
        "base_score": found and found.breakdown.base_score,
        "attributes": [asdict(part) for part in found.breakdown.parts] if found else [],
        "lime": account.lime and asdict(account.lime),
        "entries": [_entry_document(other) for other in account.entries],
    }


def _entry_document(entry: Entry) -> dict[str, Any]:
    return {
        "entry": entry.number,
        "standing": entry.standing,
        "date": entry.date and entry.date.isoformat(),
        "source": entry.record.source,
        POSITION: entry.row[POSITION],
        "scored_at": entry.row["scored_at"].isoformat(),
        "model_version": entry.record.model_version,
        **{field.name: entry.row[field.name] for field in DECISION_FIELDS},
    }


def _outcome(entry: Entry) -> str:
    if not entry.is_scored:
        return "not scored"
    row = entry.row
    score = formats.score(row["score"])
    return f"{row['decision']}, score {score}, PD {row['pd']:.2%}, grade {row['grade']}"


def _provenance(account: Account) -> str:
    entry, found = account.entry, account.reproduction
    dated = f", dated {entry.date:%Y-%m-%d}" if entry.date else ""
    place = f"Row {entry.row[POSITION]:,} of {entry.record.source}{dated}"
    when = f"{entry.row['scored_at']:%Y-%m-%d %H:%M} UTC"
    if found is None:
        return f"{place}, failed validation on {when}. Correct the file and score the inbox again."
    standing = {"withdrawn": "a withdrawn score", "rescore": "a rescore"}.get(
        entry.standing, "the decision of record"
    )
    return (
        f"{place}: {standing}, made on"
        f" {when} by the {found.version.manifest.choice.served} of version {found.version.number},"
        " and reproduced now from the stored inputs."
    )


def _policy(entry: Entry, found: Reproduction) -> str:
    policy = entry.record.policy
    model = found.version.model
    side, sense = ("below", "safer") if model.scale_.factor > 0 else ("above", "riskier")
    words = (
        f"Higher scores are {sense}. A PD above {policy.cutoff_pd:.2%}, which is a score {side}"
        f" {formats.score(model.riskiest_score(policy.cutoff_pd))}, was declined"
    )
    if policy.refer_pd is not None and policy.refer_pd < policy.cutoff_pd:
        words += f", and a PD above {policy.refer_pd:.2%} referred"
    if entry.row["decision"] == "refer" and entry.row["pd"] <= (policy.refer_pd or 1):
        words += ". This approval hung on a flagged value, so it was referred"
    return f"{words}."


def _reasons_heading(entry: Entry) -> str:
    reference = _REFERENCES[entry.record.policy.reasons_against]
    if not entry.reasons:
        return f"Nothing counts against this applicant, next to {reference}."
    return f"What counts against this applicant, next to {reference}:"


def _reasons(entry: Entry, found: Reproduction) -> list[tuple[str, str]]:
    """Each reason as it was given, and the values and points behind it."""
    reasons = []
    for words in entry.reasons:
        parts = [part for part in found.breakdown.parts if part.reason == words]
        values = ", ".join(f"{one.attribute}: {_value(one)}" for one in parts if one.shortfall > 0)
        reasons.append((words, f"{values}; {sum(part.shortfall for part in parts):.1f} points"))
    return reasons


def _exact_bars(found: Reproduction) -> Bars:
    parts = found.breakdown.parts
    columns = {"Attribute": [part.attribute for part in parts], "Value": list(map(_value, parts))}
    if found.version.manifest.choice.served == "scorecard":
        columns["Level"] = [part.level or "" for part in parts]
        columns["Points"] = [formats.score(part.points or 0) for part in parts]
    columns["Effect"] = [formats.signed(part.effect) for part in parts]
    numeric = [place for place, header in enumerate(columns) if header in ("Points", "Effect")]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Bars(list(columns), rows, numeric, _lengths([part.shortfall for part in parts]))


def _lime_bars(lime: LimeExplanation, found: Reproduction) -> Bars:
    # LIME sets the applicant against all past ones, so the exact figure does too.
    factor = found.version.model.scale_.factor
    exact = {part.attribute: -factor * part.contribution for part in found.breakdown.parts}
    rows = [
        [
            one.attribute,
            formats.signed(exact[one.attribute]),
            formats.signed(one.weight, 4),
            " to ".join(formats.signed(end, 4) for end in one.interval),
        ]
        for one in lime.weights
    ]
    headers = ["Attribute", "Points from average", "LIME weight (PD)", "95% interval"]
    return Bars(headers, rows, [1, 2, 3], _lengths([one.weight for one in lime.weights]))


def _lengths(risks: list[float]) -> list[float]:
    longest = max(map(abs, risks), default=0) or 1
    return [-risk / longest for risk in risks]


def _in_text(bars: Bars) -> Table:
    """Both kinds of bar grow the same way, so that the table fits in 80 columns."""
    rows = [
        [*row, (_AGAINST if length < 0 else _FOR) * round(_LONGEST_BAR * abs(length))]
        for row, length in zip(bars.rows, bars.lengths, strict=True)
    ]
    return Table([*bars.headers, f"{_AGAINST} against\n{_FOR} for"], rows, bars.numeric)


def _sum(entry: Entry, found: Reproduction) -> str:
    base, score = found.breakdown.base_score, entry.row["score"]
    against = "minus" if found.version.model.scale_.factor > 0 else "plus"
    return (
        f"An effect is in points, next to a score of {base:.2f} for the applicants named above."
        f" A {against} counts against this one. The effects add up to"
        f" {formats.signed(score - base, 2)}, which makes {formats.score(score)}."
    )


def _lime_figures(lime: LimeExplanation) -> str:
    return (
        f"Intercept {lime.intercept:.3f}, local prediction {lime.local_prediction:.3f}, model's PD"
        f" {lime.model_prediction:.3f}. R squared {lime.r_squared:.2f}"
        f" ({lime.raw_r_squared:.2f} before the past applicants' values are averaged out). Of"
        f" {RUNS} repeated runs, {round(lime.stability * RUNS)} give the same leading attributes"
        f" ({lime.samples:,} neighbours in all)."
    )


def _history(entries: list[Entry]) -> Table:
    rows = [
        (
            entry.number,
            entry.day,
            entry.record.source,
            entry.record.model_version,
            formats.score(entry.row["score"]) if entry.is_scored else formats.BLANK,
            entry.row["decision"] or formats.BLANK,
            entry.standing,
        )
        for entry in entries
    ]
    headers = ("Entry", "Date", "File", "Version", "Score", "Decision", "Standing")
    return Table(headers, rows, numeric=(0, 3, 4))


def _value(part: Part) -> str:
    value = part.value
    shown = "blank" if value is None else value if isinstance(value, str) else f"{value:.15g}"
    is_unmarked = part.no_information and NO_INFORMATION_LABEL not in (shown, part.level)
    return f"{shown} ({NO_INFORMATION_LABEL})" if is_unmarked else shown
