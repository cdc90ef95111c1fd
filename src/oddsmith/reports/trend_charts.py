"""Monitoring's charts over time. Former champions are drawn in grey beside the watched version."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from oddsmith.reports import charts
from oddsmith.reports.charts import BLUE, GREEN, GREY, ORANGE, RED
from oddsmith.store.history import History

_MOST_TICKS = 8


def gini_chart(history: History) -> Markup:
    """Each period's Gini, the baseline's band, and the spells of Gini alarms."""
    places = _places(history)

    def draw(axes: Axes) -> None:
        for name, colour, rows, x in _versions(history, places):
            # As steps, so that the band of a lone period has a width.
            edges = np.column_stack([rows["first_cohort"].map(places) - 0.5, x + 0.5]).ravel()
            low, high = (rows[f"baseline_gini_{end}"].repeat(2) for end in ("low", "high"))
            band = "Baseline, 95% band" if low.notna().any() else None
            axes.fill_between(edges, low, high, color=GREEN, alpha=0.16, linewidth=0, label=band)
            _with_intervals(axes, x, rows, "gini", colour, name)
            if rows["estimated_gini"].notna().any():
                label = "Estimate, with no outcomes"
                axes.plot(x, rows["estimated_gini"], "o:", color=colour, mfc="white", label=label)
        axes.set_ylabel("Gini")
        _finish(axes, history, places, "gini")

    return charts.chart(draw, width=charts.FULL_WIDTH, height=3.3, left=0.7, top=0.35)


def bad_rate_chart(history: History) -> Markup:
    """Each mature period's bad rate beside its mean PD, and the spells of calibration alarms."""
    places = _places(history)

    def draw(axes: Axes) -> None:
        for name, colour, rows, x in _versions(history, places):
            _with_intervals(axes, x, rows, "bad_rate", colour, f"{name}: bad rate")
            axes.plot(x, rows["mean_pd"], "s--", color=ORANGE, markersize=3.5, label="Mean PD")
        axes.set_ylim(bottom=0)
        charts.in_percent(axes.yaxis)
        _finish(axes, history, places, "calibration")

    return charts.chart(draw, width=charts.FULL_WIDTH, height=3, left=0.7, top=0.35)


def whole_book(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["segment"].isna()]


def _places(history: History) -> dict[str, int]:
    """Each cohort's place on the time axis. Without dates, the rows are already in order."""
    periods = whole_book(history.periods)
    ends = [
        pd.DataFrame({"cohort": periods[cohort], "day": pd.to_datetime(periods[day])})
        for cohort, day in (("first_cohort", "start"), ("last_cohort", "end"))
    ]
    cohorts = pd.concat(ends).sort_index(kind="stable").sort_values("day", kind="stable")
    return {cohort: place for place, cohort in enumerate(cohorts["cohort"].unique())}


def _versions(
    history: History, places: dict[str, int]
) -> Iterator[tuple[str, str, pd.DataFrame, Any]]:
    for number, rows in whole_book(history.periods).groupby("version", sort=False):
        watched = number == history.run.version
        name, colour = (f"Version {number}", BLUE) if watched else ("Former champions", GREY)
        yield name, colour, rows, rows["last_cohort"].map(places).to_numpy()


def _with_intervals(
    axes: Axes, x: Any, rows: pd.DataFrame, figure: str, colour: str, label: str
) -> None:
    if (known := rows[figure].notna().to_numpy()).any():
        x, rows = x[known], rows[known]
        axes.vlines(x, rows[f"{figure}_low"], rows[f"{figure}_high"], colour, linewidth=1)
        axes.plot(x, rows[figure], "o-", color=colour, label=label)


def _finish(axes: Axes, history: History, places: dict[str, int], kind: str) -> None:
    """Add the alarms of this kind, the cohorts' names and the legend."""
    for alarm in history.alarms[history.alarms["kind"] == kind].to_dict("records"):
        since, raised, until = (places[alarm[when]] for when in ("since", "raised_in", "until"))
        axes.axvspan(since - 0.5, until + 0.5, color=RED, alpha=0.09, linewidth=0, label="Alarm")
        on_top = axes.get_xaxis_transform()
        axes.plot([raised], [0.97], "v", color=RED, markersize=8, transform=on_top, label="Raised")
    named = list(places)[:: -(len(places) // (_MOST_TICKS + 1) + 1)]
    axes.set_xticks([places[name] for name in named], [charts.shortened(n, 14) for n in named])
    axes.set_xlim(-0.5, max(len(places), 1) - 0.5)
    axes.grid(visible=False, axis="x")
    handles, labels = axes.get_legend_handles_labels()
    if once := dict(zip(labels, handles, strict=True)):
        axes.legend(once.values(), once, loc=(0, 1.02), ncols=len(once), columnspacing=1.4)
