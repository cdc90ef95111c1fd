"""The charts of a version's report."""

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from oddsmith.reports import charts
from oddsmith.reports.charts import BLUE, GREEN, GREY, ORANGE, RED
from oddsmith.scoring.scale import ScoreScale

_CUTOFFS_DRAWN = 150


def draw_charts(
    curves: dict[str, pd.DataFrame],
    served: str,
    bands: pd.DataFrame,
    cutoffs: pd.DataFrame,
    cutoff_pd: float,
    scale: ScoreScale,
) -> dict[str, Markup]:
    """From the tables of a `Holdout`. All but the first two charts are of the served model."""
    named = {kind.capitalize(): curve for kind, curve in curves.items()}
    rates, cost = _cutoff_charts(cutoffs, cutoff_pd, scale)
    return {
        "roc": charts.roc_chart(named),
        "lorenz": charts.lorenz_chart(named),
        "ks": _ks_chart(curves[served], scale),
        "calibration": _calibration_chart(bands),
        "rates": rates,
        "cost": cost,
    }


def _ks_chart(curve: pd.DataFrame, scale: ScoreScale) -> Markup:
    """`curve` is a table of `cumulative_shares` by PD. Risk falls from left to right."""
    curve = curve.iloc[1:]
    score = scale.score_of_pd(curve["risk"])
    bads, goods = curve["bads"].to_numpy(), curve["goods"].to_numpy()
    widest = np.abs(bads - goods).argmax()

    def draw(axes: Axes) -> None:
        axes.plot(score, bads, color=RED, label="Bad loans", drawstyle="steps-post")
        axes.plot(score, goods, color=GREEN, label="Good loans", drawstyle="steps-post")
        gap = [goods[widest], bads[widest]]
        axes.plot([score[widest]] * 2, gap, color=GREY, linestyle="--", label="Widest gap")
        axes.set(xlabel="Score", ylabel="Share at this score or riskier", ylim=(0, 1.01))
        axes.xaxis.set_inverted(scale.factor < 0)
        charts.in_percent(axes.yaxis)
        axes.legend(loc="lower right")

    return charts.chart(draw)


def _calibration_chart(bands: pd.DataFrame) -> Markup:
    top = 1.05 * max(bands["bad_rate_high"].max(), bands["mean_pd"].max())

    def draw(axes: Axes) -> None:
        axes.plot([0, top], [0, top], color=GREY, linewidth=0.8, linestyle="--")
        axes.vlines(bands["mean_pd"], bands["bad_rate_low"], bands["bad_rate_high"], BLUE, lw=1)
        axes.plot(bands["mean_pd"], bands["bad_rate"], "o", color=BLUE)
        axes.set(xlim=(0, top), ylim=(0, top), xlabel="Mean PD", ylabel="Bad rate")
        charts.in_percent(axes.xaxis, axes.yaxis)

    return charts.chart(draw)


def _cutoff_charts(
    table: pd.DataFrame, in_force: float, scale: ScoreScale
) -> tuple[Markup, Markup]:
    """The rates, and the expected cost, against the cut-off score. `in_force` is a PD."""
    places = np.searchsorted(table["approval_rate"], np.linspace(0.005, 0.995, _CUTOFFS_DRAWN))
    table = table.iloc[np.unique(places)]

    def lines(axes: Axes, *series: tuple[str, str, str]) -> None:
        marker = "o" if len(table) == 1 else ""
        for column, label, colour in series:
            axes.plot(table["score"], table[column], color=colour, label=label, marker=marker)
        axes.axvline(float(scale.score_of_pd(in_force)), color=GREY, linestyle="--", linewidth=1.2)
        axes.set(xlabel="Cut-off score", ylim=(0, None))
        axes.xaxis.set_inverted(scale.factor < 0)

    def draw_rates(axes: Axes) -> None:
        lines(
            axes,
            ("approval_rate", "Approved", BLUE),
            ("bad_rate", "Bad rate", RED),
            ("type_1_error", "Type I", ORANGE),
            ("type_2_error", "Type II", GREEN),
        )
        axes.set_ylim(0, 1.01)
        charts.in_percent(axes.yaxis)
        axes.legend(loc=(0, 1.02), ncols=4, handlelength=1, columnspacing=1, handletextpad=0.4)

    def draw_cost(axes: Axes) -> None:
        lines(axes, ("expected_cost", "", BLUE))
        axes.set_ylabel("Cost for each applicant")

    return charts.chart(draw_rates, top=0.35), charts.chart(draw_cost, top=0.35)
