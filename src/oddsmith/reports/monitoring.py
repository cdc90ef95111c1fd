"""The monitoring report: how the champion has done since it was built."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from oddsmith.monitoring.performance import MEASURED
from oddsmith.monitoring.population import SCORE
from oddsmith.reports.monitoring_summary import row_counts
from oddsmith.reports.pages import records, write_page
from oddsmith.reports.trend_charts import bad_rate_chart, gini_chart, whole_book
from oddsmith.store import registry
from oddsmith.store.history import History
from oddsmith.store.project import Project

_MOST_COLUMNS = 24


@dataclass(frozen=True)
class HeatMap:
    columns: list[str]
    rows: dict[str, list[tuple[float, bool]]]
    """Each cell's value, which is NaN where there is none, and whether it is marked."""


def write_monitoring_report(project: Project, history: History, out: Path) -> None:
    """`history` is what `store.history.read_history` gives, for the present or for a replay."""
    number = history.run.version
    every_segment, grades, stability, migration = (
        table[table["version"] == number]
        for table in (history.periods, history.grades, history.stability, history.migration)
    )
    periods, grades, stability = map(whole_book, (every_segment, grades, stability))
    measured = periods[periods["status"] == MEASURED]
    alarms = sorted(records(history.alarms), key=lambda alarm: alarm["version"] != number)
    has_bad_rates = periods["bad_rate"].notna().any()
    write_page(
        "monitoring.html",
        out,
        run=history.run,
        periods=records(periods),
        latest=next(iter(records(measured.tail(1))), None),
        alarms=alarms,
        open_alarms=[alarm for alarm in alarms if alarm["open"] and alarm["version"] == number],
        row_counts=row_counts(history.run, int(periods["loans"].sum())),
        champion=registry.champion(project),
        gini_charts=_both_widths(gini_chart, history) if len(history.periods) else None,
        bad_rate_charts=_both_widths(bad_rate_chart, history) if has_bad_rates else None,
        latest_grades=records(grades[grades["period"].isin(measured["period"].tail(1))]),
        drift=_drift(stability),
        shifts=_latest_shifts(stability),
        material_psi=project.settings.monitoring.material_psi,
        grade_mix=_heat_map(grades.assign(marked=False), "grade", "share"),
        migration=_migration(whole_book(migration), list(grades["grade"].unique())),
        segments=_segments(every_segment),
        reigns=_reigns(project, history),
    )


def _both_widths(chart: Callable[..., Markup], history: History) -> tuple[Markup, Markup]:
    return chart(history), chart(history, narrow=True)


def _heat_map(cells: pd.DataFrame, row: str, value: str) -> HeatMap:
    """The newest periods, with the largest value of each row in each."""
    shown = list(cells["period"].unique()[-_MOST_COLUMNS:])
    names = list(cells[row].unique())
    values, marks = (
        cells.groupby([row, "period"])[name].max().astype(float).unstack()
        for name in (value, "marked")
    )
    grids = (table.reindex(index=names, columns=shown).to_numpy() for table in (values, marks))
    rows = [
        list(zip(*pair, strict=True)) for pair in zip(next(grids), next(grids) > 0, strict=True)
    ]
    return HeatMap(shown, dict(zip(names, rows, strict=True)))


def _drift(stability: pd.DataFrame) -> HeatMap:
    """The score first, then the attributes from the one that has moved most."""
    drift = _heat_map(stability.assign(marked=stability["alarming"]), "attribute", "psi")
    worst = stability[stability["period"].isin(drift.columns)].groupby("attribute")["psi"].max()
    order = sorted(worst.sort_values(ascending=False).index, key=lambda name: name != SCORE)
    return HeatMap(drift.columns, {name: drift.rows[name] for name in order})


def _latest_shifts(stability: pd.DataFrame) -> list[dict[str, Any]]:
    latest = stability[stability["period"].isin(stability["period"].tail(1))]
    return records(latest.sort_values("psi", ascending=False).drop_duplicates("attribute").head(5))


def _migration(moves: pd.DataFrame, grades: list[str]) -> HeatMap | None:
    """Where each grade's borrowers stood a period later, over all periods."""
    if moves.empty:
        return None
    counts = moves.groupby(["before", "after"])["borrowers"].sum().unstack()
    counts = counts.reindex(columns=grades).fillna(0)
    rows = {}
    for grade in (grade for grade in grades if grade in counts.index):
        ends = counts.loc[grade].to_numpy()
        shares = zip(ends / ends.sum(), grades, strict=True)
        rows[f"{grade} ({ends.sum():,.0f})"] = [(share, end == grade) for share, end in shares]
    return HeatMap(grades, rows)


def _segments(periods: pd.DataFrame) -> list[dict[str, Any]]:
    """Each segment's newest measured period, or else its newest."""
    rows = periods[periods["segment"].notna()]
    rows = rows.assign(measured=rows["status"] == MEASURED).sort_values("measured", kind="stable")
    newest = rows.drop_duplicates(["segment", "segment_value"], keep="last")
    return records(newest.sort_values(["segment", "segment_value"]))


def _reigns(project: Project, history: History) -> list[dict[str, Any]]:
    """Each change of champion. A replay shows only the versions that it knew."""
    periods, reigns = whole_book(history.periods), []
    for change in registry.changes(project):
        own = periods[periods["version"] == change.version]
        if history.run.replay and own.empty and change.version != history.run.version:
            continue
        cohorts = dict.fromkeys([*own["first_cohort"].head(1), *own["last_cohort"].tail(1)])
        manifest = registry.read_manifest(project, change.version)
        reigns.append({"change": change, "manifest": manifest, "cohorts": " to ".join(cohorts)})
    return reigns
