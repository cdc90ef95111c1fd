"""A short account of a monitoring run, for the terminal and the Prefect UI."""

from collections.abc import Iterator, Mapping
from typing import Any

from oddsmith.reports.blocks import Block, Line, Table
from oddsmith.schemas.monitoring import MonitoringResult, RunRecord

_HEADERS = (
    "Period",
    "Rows",
    "Loans",
    "PSI",
    "AUC (95%)",
    "Gini (95%)",
    "Pooled",
    "Baseline",
    "Bad",
    "PD",
)
_MOST_PERIODS, _MOST_ALARMS = 36, 12
_APPLICATIONS_SET_ASIDE = {
    "not_scored": "quarantined or not scored by this version",
    "copies": "copies of another row",
    "trained_among": "among or no later than the loans trained on",
    "later": "dated after this day",
}
_OUTCOMES_SET_ASIDE = {
    "quarantined": "quarantined",
    "unknown_ids": "with an id that no scored application has",
    "ambiguous": "with no date, for an id that has several loans",
    "no_outcome": "with no outcome",
    "not_yet_known": "not yet known on this day",
    "corrections": "replaced by a correction",
    "duplicates": "repeated",
}


def monitoring_summary(result: MonitoringResult) -> Iterator[Block]:
    """For a terminal, where the last lines are the ones in view."""
    yield from _figures(result)
    yield from _verdict(result)


def alarms_first(result: MonitoringResult) -> Iterator[Block]:
    """For a screen that is read from the top."""
    yield from _verdict(result)
    yield Line(f"Report: {result.report}")
    yield from _figures(result)


def alarm_lines(result: MonitoringResult) -> list[str]:
    standing = result.standing_alarms
    lines = [f"{'New' if a.new else 'Open'} alarm: {a.message}" for a in standing[:_MOST_ALARMS]]
    if more := standing[_MOST_ALARMS:]:
        names = (f"{alarm.subject}{' (new)' * alarm.new}" for alarm in more)
        lines.append(f"More alarms: {', '.join(names)}.")
    return lines


def row_counts(run: RunRecord, loans: int) -> list[str]:
    """The rows in, used and set aside. `loans` is the number whose outcomes are in the figures."""

    def account(what: str, counts: Mapping[str, int], used: str, words: dict[str, str]) -> str:
        aside = {why: counts[key] for key, why in words.items() if counts.get(key)}
        total, whys = sum(aside.values()), "; ".join(f"{n:,} {why}" for why, n in aside.items())
        rows = f"{counts[used] + total:,} rows in, {counts[used]:,} used, {total:,} set aside"
        return f"{what}: {rows} ({whys})." if aside else f"{what}: {rows}."

    lines = []
    if any(run.applications.values()):
        lines.append(
            account("Applications", run.applications, "monitored", _APPLICATIONS_SET_ASIDE)
        )
    if any(run.outcomes.values()):
        lines.append(account("Outcomes", run.outcomes, "used", _OUTCOMES_SET_ASIDE))
        if loans != run.outcomes["used"]:
            lines[-1] += f" The figures rest on the {loans:,} booked in mature, monitored cohorts."
    return lines


def _verdict(result: MonitoringResult) -> Iterator[Block]:
    yield from (Line(line, "warning") for line in alarm_lines(result))
    if result.held:
        yield Line(f"Held, and not in the figures: {', '.join(result.held)}.", "warning")
    if result.refused:
        yield Line(f"Refused, and not in the figures: {', '.join(result.refused)}.", "warning")
    if result.periods and not result.standing_alarms:
        yield Line("No alarm.", "heading")


def _figures(result: MonitoringResult) -> Iterator[Block]:
    if shown := result.periods[-_MOST_PERIODS:]:
        part = f" (the last {len(shown)} periods)" if len(shown) < len(result.periods) else ""
        yield Line(f"Version {result.version}, as of {result.as_of}{part}", "heading")
        yield Table(_HEADERS, [_cells(period) for period in shown], numeric=(1, 2, 3, 6, 7, 8, 9))
        if any(period["pooled_gini"] is not None for period in shown):
            yield Line(
                "Loans are the rows with an outcome. Pooled is the Gini of up to six periods."
            )
    yield from map(Line, row_counts(result, sum(period["loans"] or 0 for period in result.periods)))
    yield from (Line(notice) for notice in result.notices)


def _cells(period: Mapping[str, Any]) -> list[str]:
    def figure(name: str, form: str = ".3f") -> str:
        return "" if period[name] is None else format(period[name], form)

    def with_interval(name: str) -> str:
        return f"{figure(name)} ({figure(f'{name}_low', '.2f')} to {figure(f'{name}_high', '.2f')})"

    if period["auc"] is not None:
        ranking = [with_interval("auc"), with_interval("gini")]
    else:
        estimate = figure("estimated_gini")
        ranking = [period["status"], estimate and f"{estimate} (estimate)"]
    return [
        period["period"],
        figure("applicants", ","),
        figure("loans", ","),
        figure("psi"),
        *ranking,
        figure("pooled_gini"),
        figure("baseline_gini"),
        figure("bad_rate", ".1%"),
        figure("mean_pd", ".1%"),
    ]
