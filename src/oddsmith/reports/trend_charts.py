"""Monitoring's charts over time. Former champions are drawn in grey beside the monitored one."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from oddsmith.reports import charts
from oddsmith.reports.charts import BLUE, GREEN, GREY, ORANGE, RED
from oddsmith.store.history import History

_MOST_TICKS, _MOST_NARROW_TICKS, _LONGEST_TICK = 8, 3, 14
_NARROW_WIDTH, _INK = 4.0, charts.PALETTE[-1]


def gini_chart(history: History, *, narrow: bool = False) -> Markup:
    """Each period's Gini, the pooled Gini, the baseline's band and the Gini alarms' episodes."""
    places = _places(history)

    def draw(axes: Axes) -> None:
        for name, colour, rows, x in _versions(history, places):
            # As steps, so that the band of a lone period has a width.
            edges = np.column_stack([rows["first_cohort"].map(places) - 0.5, x + 0.5]).ravel()
            low, high = (rows[f"baseline_gini_{end}"].repeat(2) for end in ("low", "high"))
            band = "Baseline, 95% band" if low.notna().any() else None
            axes.fill_between(edges, low, high, color=GREEN, alpha=0.16, linewidth=0, label=band)
            _with_intervals(axes, x, rows, "gini", colour, name)
            if len(pooled := rows["pooled_gini"].dropna()) > 1:
                at = x[rows["pooled_gini"].notna()]
                axes.plot(at, pooled, color=_INK, linewidth=2.4, zorder=3, label="Pooled")
            if rows["estimated_gini"].notna().any():
                label = "Estimate, no outcomes"
                axes.plot(x, rows["estimated_gini"], "o:", color=colour, mfc="white", label=label)
        axes.set_ylabel("Gini")
        _finish(axes, history, places, "gini", narrow)

    return _chart(draw, 3.3, narrow)


def bad_rate_chart(history: History, *, narrow: bool = False) -> Markup:
    """Each mature period's bad rate beside its mean PD, and the calibration alarms' episodes."""
    places = _places(history)

    def draw(axes: Axes) -> None:
        for name, colour, rows, x in _versions(history, places):
            _with_intervals(axes, x, rows, "bad_rate", colour, f"{name}: bad rate")
            axes.plot(x, rows["mean_pd"], "s--", color=ORANGE, markersize=3.5, label="Mean PD")
        axes.set_ylim(bottom=0)
        charts.in_percent(axes.yaxis)
        _finish(axes, history, places, "calibration", narrow)

    return _chart(draw, 3, narrow)


def whole_book(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["segment"].isna()]


def _chart(draw: Callable[[Axes], None], height: float, narrow: bool) -> Markup:
    """A narrow chart is for a phone, where the full one's text would be too small."""
    if narrow:
        return charts.chart(draw, width=_NARROW_WIDTH, height=height + 0.4, left=0.7, top=0.95)
    return charts.chart(draw, width=charts.FULL_WIDTH, height=height, left=0.7, top=0.35)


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
        monitored = number == history.run.version
        name, colour = (f"Version {number}", BLUE) if monitored else ("Former champions", GREY)
        yield name, colour, rows, rows["last_cohort"].map(places).to_numpy()


def _with_intervals(
    axes: Axes, x: Any, rows: pd.DataFrame, figure: str, colour: str, label: str
) -> None:
    if (known := rows[figure].notna().to_numpy()).any():
        x, rows = x[known], rows[known]
        axes.vlines(x, rows[f"{figure}_low"], rows[f"{figure}_high"], colour, linewidth=1)
        axes.plot(x, rows[figure], "o-", color=colour, linewidth=1, label=label)


def _finish(axes: Axes, history: History, places: dict[str, int], kind: str, narrow: bool) -> None:
    """Add the alarms of this kind, the cohorts' names and the legend."""
    for alarm in history.alarms[history.alarms["kind"] == kind].to_dict("records"):
        since, until = places[alarm["since"]], places[alarm["until"]]
        axes.axvspan(since - 0.5, until + 0.5, color=RED, alpha=0.09, linewidth=0, label="Alarm")
        raised = [places[alarm[at]] for at in ("raised_in", "escalated_in") if pd.notna(alarm[at])]
        top, on_top = [0.97] * len(raised), axes.get_xaxis_transform()
        axes.plot(raised, top, "v", color=RED, markersize=8, transform=on_top, label="Raised")
    most = _MOST_NARROW_TICKS if narrow else _MOST_TICKS
    named = list(places)[:: -max(1, -(-len(places) // most))]
    axes.set_xticks([places[name] for name in named], _tick_labels(named))
    axes.set_xlim(-0.5, max(len(places), 1) - 0.5)
    axes.grid(visible=False, axis="x")
    handles, labels = axes.get_legend_handles_labels()
    if once := dict(zip(labels, handles, strict=True)):
        columns = 2 if narrow else len(once)
        place = (-0.17 if narrow else -0.03, 1.02)
        axes.legend(
            once.values(), once, loc=place, ncols=columns, columnspacing=1, handlelength=1.5
        )


def _tick_labels(names: list[str]) -> list[str]:
    """Files' names often differ only near the end, so long ones lose what they all start with."""
    if len(names) > 1 and (longest := max(map(len, names))) > _LONGEST_TICK:
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
        cut = min(len(list(shared)), longest - _LONGEST_TICK + 1)
        names = [f"…{name[cut:]}" if cut else name for name in names]
    return [charts.shortened(name, _LONGEST_TICK) for name in names]
