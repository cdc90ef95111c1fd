"""Short accounts of training, scoring and promotion. They hold no applicant's value."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from oddsmith.reports import formats
from oddsmith.reports.blocks import Block, Line, Table
from oddsmith.reports.formats import estimate
from oddsmith.schemas.rejects import RejectInference
from oddsmith.schemas.validation import ValidationSummary
from oddsmith.schemas.version import TOO_GOOD, Change, Lineage, Manifest, Part
from oddsmith.sources.inbox import describe_arriving

if TYPE_CHECKING:
    from oddsmith.schemas.results import (
        AcceptanceResult,
        ScoringResult,
        TrainingResult,
        WithdrawalResult,
    )
    from oddsmith.schemas.scores import Move, ScoreSummary

_MOST_LINES = 8


def training_summary(result: "TrainingResult") -> Iterator[Block]:
    manifest, split = result.manifest, result.manifest.split
    yield from _data_lines(result.lineage)
    if not result.trained:
        yield Line(
            f"Nothing to do: there is no new mature data, and version {manifest.version} was built"
            " from these loans and settings.",
            "heading",
        )
        yield from _standing(manifest, result.champion)
        return
    aside = f", {split.set_aside:,} set aside" if split.set_aside else ""
    yield Line(
        f"Split ({split.method}): {_part(split.development)} for development,"
        f" {_part(split.holdout)} held out{aside}."
    )
    if manifest.leaks:
        yield Line('Held out as likely leaks (force = "in" lets one back in):', "warning")
        yield from (Line(f"  {name}: {why}") for name, why in manifest.leaks.items())
        yield Line("Check that every other attribute was known on application.", "warning")
    yield from (Line(words, "warning") for words in dominance_warnings(manifest))
    yield from (Line(f"Left out {name}: {why}.") for name, why in manifest.left_out.items())
    if manifest.rejects is not None:
        yield from rejects_summary(manifest.rejects)
    rows = [
        (kind, estimate(p.auc, p.auc_interval), estimate(p.gini, p.gini_interval), f"{p.ks:.3f}")
        for kind, p in manifest.holdout.items()
    ]
    yield Table(("Holdout", "AUC (95%)", "Gini (95%)", "KS"), rows)
    choice = manifest.choice
    yield Line(f"Version {manifest.version} serves the {choice.served}: {choice.why}.")
    default = result.cutoff_pd == manifest.default_cutoff_pd
    origin = "twice the first champion's odds of bad" if default else "from [decisions]"
    if result.approval_rate_of == "applicants":
        origin += ", as an approval rate of all applicants, booked or not"
    elif result.approval_rate_of:
        origin += ", as an approval rate of booked loans alone, since no other applicant is known"
    yield Line(
        f"Cut-off: a PD above {result.cutoff_pd:.2%} is declined, {origin}. The last score that"
        f" passes is {formats.score(result.cutoff_score)}."
    )
    if manifest.gate is not None:
        yield Line(f"Against version {manifest.gate.against}, on the held-out loans it never saw:")
        yield from (Line(f"  {finding}") for finding in manifest.gate.findings)
    yield from _standing(manifest, result.champion)
    if (offer := result.recalibration) is not None:
        yield Line(f"Version {offer.version} is version {offer.recalibrates}, recalibrated.")
        yield from _standing(offer, result.champion)


def dominance_warnings(manifest: Manifest) -> Iterator[str]:
    for name, why in manifest.dominant.items():
        yield (
            f"{name} dominates the model: {why}. If it is recorded after the application, set"
            ' force = "out"; if not, force = "in" says so.'
        )


def rejects_summary(rejects: RejectInference) -> Iterator[Block]:
    reasons = {
        "that are booked loans": rejects.also_booked,
        "from outside the development period": rejects.other_period,
    }
    left_out = ", ".join(f"{rows:,} {why}" for why, rows in reasons.items() if rows)
    yield Line(
        f"Reject inference ({rejects.method}): {rejects.declined:,} declined applicants,"
        f" {rejects.declined_share:.0%} of the weight, are assumed to have {rejects.odds_factor:g}"
        " times the odds of bad of booked loans that score alike."
        + (f" Left out: {left_out}." if left_out else "")
    )
    yield Line(f"Against a card from booked loans alone ({rejects.booked_bad_rate:.1%} bad):")
    rows = [
        (
            f"{row.odds_factor:g}" + (" (used)" if row.odds_factor == rejects.odds_factor else ""),
            f"{row.declined_bad_rate:.1%}",
            f"{row.booked_shift:+.1f}",
            f"{row.declined_shift:+.1f}",
            f"{row.swapped:.1%}",
            f"{row.most_moved} ({row.most_moved_points:.1f})" if row.most_moved else "",
        )
        for row in rejects.sensitivity
    ]
    headers = ("Odds factor", "Declined bad", "Booked score", "Declined score", "Swapped")
    yield Table((*headers, "Moves most (points)"), rows, numeric=range(1, 5))


def scoring_summary(result: "ScoringResult") -> Iterator[Block]:
    for summary in result.scored:
        yield from validation_lines(summary.validation)
        if summary.quarantine:
            yield Line(f"  Those rows and their reasons are in {summary.quarantine}.")
    yield from (Line(describe_arriving(name)) for name in result.arriving)
    yield from (Line(notice, "warning") for notice in result.notices)
    if result.already_scored:
        yield Line(
            f"Received files that this version had scored already: {result.already_scored:,}."
        )
    if result.scored:
        yield from _decisions(result)
    elif not (result.refused or result.held):
        yield Line("There is nothing new to score in inbox/applications.", "heading")
    if result.held:
        yield Line(f"Held: {', '.join(result.held)}.", "warning")
    if result.refused:
        yield Line(f"Refused: {', '.join(result.refused)}.", "warning")


def validation_lines(summary: ValidationSummary) -> Iterator[Line]:
    yield Line(
        f"{summary.source}: {summary.rows_in:,} rows in = {summary.rows_used:,} used"
        f" + {summary.rows_quarantined:,} quarantined."
    )
    for failure in summary.failures[:_MOST_LINES]:
        where = f"{failure.rows:,} from row {failure.first_row:,}"
        yield Line(f"  {failure.column}: {failure.check} ({where})", "warning")
    yield from (Line(f"  {note}") for note in summary.notes)


def withdrawal_summary(result: "WithdrawalResult") -> Iterator[Line]:
    if result.withdrawn_before:
        yield Line(f"{result.file} was withdrawn already.", "heading")
        return
    yield Line(f"{result.file} ({result.batch}) is withdrawn from the {result.kind}.", "heading")
    if result.scores:
        yield Line(f"Scores taken out of the ledger: {result.scores:,}.")
        yield Line(f"Later scores that are now the decisions of record: {result.now_of_record:,}.")
    if result.trained:
        versions = ", ".join(map(str, result.trained))
        yield Line(
            f"These versions were built with it, and stay as they are: {versions}.", "warning"
        )
    yield Line("The next monitoring and the next training leave it out.")


def acceptance_summary(result: "AcceptanceResult") -> Iterator[Line]:
    if result.was == "in use":
        yield Line(f"{result.file} is not held.", "heading")
        return
    yield Line(f"{result.file} ({result.batch}) was {result.was}, and is accepted.", "heading")
    job = "scoring decides on it" if result.kind == "applications" else "monitoring measures it"
    yield Line(f"The next {job}, and the next training may learn from it.")


def describe_change(change: Change) -> str:
    verb = "is the champion again" if change.action == "rollback" else "is now the champion"
    replaced = f", in place of version {change.previous}" if change.previous else ""
    return f"Version {change.version} {verb}{replaced}."


def _data_lines(lineage: Lineage) -> Iterator[Line]:
    history, *inbox = (source.validation for source in lineage.sources)
    yield from validation_lines(history)
    if inbox:
        rows, used = sum(file.rows_in for file in inbox), sum(file.rows_used for file in inbox)
        yield Line(f"Inbox: {rows:,} rows in = {used:,} used + {rows - used:,} quarantined.")
    if outcomes := [source.validation for source in lineage.outcome_sources]:
        rows, used = sum(f.rows_in for f in outcomes), sum(f.rows_used for f in outcomes)
        yield Line(f"Outcomes: {rows:,} rows in = {used:,} used + {rows - used:,} quarantined.")
    if lineage.declined is not None:
        yield from validation_lines(lineage.declined.validation)
    counts = lineage.counts
    waiting = f"{counts.cohorts_left_out:,} cohorts" if counts.cohorts_left_out else "files"
    reasons = {
        f"in {waiting} that are not mature": counts.not_mature,
        "with no outcome": counts.no_outcome,
        "that another file also holds": counts.superseded,
    }
    left_out = ", ".join(f"{rows:,} {why}" for why, rows in reasons.items() if rows)
    yield Line(
        f"{counts.mature:,} loans have a usable outcome, and {counts.bads:,} of them are bad."
        + (f" Left out: {left_out}." if left_out else "")
    )
    yield from (Line(notice, "warning") for notice in lineage.notices)


def _standing(manifest: Manifest, champion: int | None) -> Iterator[Line]:
    number, gate = manifest.version, manifest.gate
    force = f'`oddsmith promote {number} --force --reason "..."` overrules that.'
    if number == champion:
        yield Line(f"Version {number} is the champion.", "heading")
    elif gate is None and champion is not None and number < champion and not manifest.too_good:
        yield Line(
            f"Version {champion} is the champion. `oddsmith rollback` restores earlier ones."
        )
    elif manifest.too_good:
        yield Line(f"Version {number} was not made champion. {TOO_GOOD} {force}", "warning")
    elif gate is not None and not gate.passed:
        yield Line(f"Version {number} fails the gate; version {champion} stays. {force}", "warning")
    elif gate is not None and gate.needs_reason:
        yield Line(
            f'Version {number} would move decisions far. `oddsmith promote {number} --reason "..."`'
            " makes it the champion, once a person knows why.",
            "heading",
        )
    else:
        review = " once a person has reviewed it" if gate and gate.needs_review else ""
        yield Line(f"`oddsmith promote {number}` makes it the champion{review}.", "heading")


def _decisions(result: "ScoringResult") -> Iterator[Block]:
    scored: Sequence[ScoreSummary] = result.scored
    decisions = {name: sum(s.decisions[name] for s in scored) for name in scored[0].decisions}
    total = sum(decisions.values())
    yield Line(
        f"Version {result.model_version} scored {total:,} rows, declining a PD above"
        f" {result.policy.cutoff_pd:.2%}.",
        "heading",
    )
    rows = [
        (name, f"{count:,}", f"{count / (total or 1):.1%}") for name, count in decisions.items()
    ]
    yield Table(("Decision", "Rows", "Share"), rows, numeric=(1, 2))
    if flagged := sum(summary.flagged for summary in scored):
        yield Line(
            f"Rows flagged for a value with No Information, or far from any seen: {flagged:,}."
        )
    if migration := _total([move for summary in scored for move in summary.grade_migration]):
        seen = {grade for pair in migration for grade in pair}
        grades = [grade for grade in result.policy.grades if grade in seen]
        grades += sorted(seen - set(grades))
        rescores = sum(summary.rescores for summary in scored)
        yield Line(
            f"{migration.total():,} rows have an id scored before; {rescores:,} are rescores."
        )
        matrix = [(old, *(migration[old, new] or "" for new in grades)) for old in grades]
        yield Table(("Grade was \\ is", *grades), matrix, numeric=range(1, len(grades) + 1))
        changed = _total([move for summary in scored for move in summary.changed_decisions])
        listed = ", ".join(f"{rows:,} {old} to {new}" for (old, new), rows in changed.items())
        yield Line(f"Changed decisions: {listed or 'none'}.")


def _total(moves: "Sequence[Move]") -> Counter[tuple[str, str]]:
    total: Counter[tuple[str, str]] = Counter()
    for move in moves:
        total[move.before, move.after] += move.rows
    return total


def _part(part: Part) -> str:
    dates = f" ({part.first_date} to {part.last_date})" if part.first_date else ""
    return f"{part.rows:,}{dates}"
