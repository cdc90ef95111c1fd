"""A short account of a monitoring run, for the terminal and the Prefect UI."""

from collections.abc import Iterator, Mapping
from typing import Any

from oddsmith.reports.blocks import Block, Line, Table
from oddsmith.schemas.monitoring import MonitoringResult

_HEADERS = ("Period", "Rows", "PSI", "AUC (95%)", "Gini (95%)", "Baseline", "Bad", "PD")
_MOST_PERIODS, _MOST_ALARMS = 36, 12


def monitoring_summary(result: MonitoringResult) -> Iterator[Block]:
    if shown := result.periods[-_MOST_PERIODS:]:
        part = f" (the last {len(shown)} periods)" if len(shown) < len(result.periods) else ""
        yield Line(f"Version {result.version}, as of {result.as_of}{part}", "heading")
        yield Table(_HEADERS, [_cells(period) for period in shown], numeric=(1, 2, 5, 6, 7))
    if result.refused:
        yield Line(f"Refused: {', '.join(result.refused)}.", "warning")
    yield from (Line(notice) for notice in result.notices)
    standing = result.new_alarms + [a for a in result.alarms if a.open and not a.new]
    for alarm in standing[:_MOST_ALARMS]:
        yield Line(f"{'New' if alarm.new else 'Open'} alarm: {alarm.message}", "warning")
    if more := standing[_MOST_ALARMS:]:
        yield Line(f"More alarms: {', '.join(alarm.subject for alarm in more)}.", "warning")
    if shown and not standing:
        yield Line("No alarm.", "heading")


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
        figure("psi"),
        *ranking,
        figure("baseline_gini"),
        figure("bad_rate", ".1%"),
        figure("mean_pd", ".1%"),
    ]
