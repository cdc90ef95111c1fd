"""Charts as SVG, for pages and Prefect artifacts. Text stays text, for the browser to draw."""

import io
import re
import threading
import unicodedata
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import matplotlib as mpl
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

BLUE, ORANGE, GREEN, RED, GREY = "#1f5a96", "#d9822b", "#2e7d5b", "#b3362d", "#7b8794"
PALETTE = (BLUE, ORANGE, GREEN, "#8559a5", RED, "#3aa6b9", "#8c6d31", "#d271a6", GREY, "#1c2733")

HALF_WIDTH, FULL_WIDTH = 4.8, 10.0
"""Inches. Text is the same size in a chart of either width, in half or all of the page."""

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "oddsmith",
    "text.parse_math": False,
    "text.usetex": False,
    "font.family": "DejaVu Sans",
    "font.size": 9.5,
    "text.color": "#1c2733",
    "axes.labelcolor": "#52606d",
    "axes.edgecolor": "#b8c2cc",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "grid.color": "#e8ecf0",
    "lines.linewidth": 1.8,
    "lines.markersize": 4.5,
    "legend.edgecolor": "none",
    "legend.fontsize": 9,
    "xtick.labelcolor": "#52606d",
    "ytick.labelcolor": "#52606d",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
_FONTS = "'Segoe UI', 'Helvetica Neue', 'Liberation Sans', sans-serif"
_LONGEST_LABEL = 40

# matplotlib's settings and Python's warning filters belong to the whole process.
_DRAWING = threading.Lock()


def chart(
    draw: Callable[[Axes], object],
    *,
    width: float = HALF_WIDTH,
    height: float = 3.5,
    left: float = 0.65,
    bottom: float = 0.5,
    top: float = 0.12,
) -> Markup:
    """The SVG of what `draw` puts on one pair of axes.

    Sizes are in inches. The margins are fixed, since measuring labels would double the time.
    """
    svg = io.StringIO()
    with _DRAWING, mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(figsize=(width, height))
        box = (
            left / width,
            bottom / height,
            1 - (left + 0.25) / width,
            1 - (bottom + top) / height,
        )
        axes = figure.add_axes(box)
        # A title with no set place is moved clear of the labels, which measures them all.
        axes.set_title("", y=1)
        axes.xaxis.set_label_coords(0.5, -(bottom - 0.2) / (height * box[3]))
        axes.yaxis.set_label_coords(-(left - 0.17) / (width * box[2]), 0.5)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        draw(axes)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        FigureCanvasSVG(figure).print_svg(svg, metadata=metadata)  # type: ignore[no-untyped-call]
    return Markup(_inline(svg.getvalue()))


def in_percent(*axes: Axis) -> None:
    """Label these x or y axes, whose values are shares, in per cent."""
    for axis in axes:
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")


def roc_chart(curves: Mapping[str, pd.DataFrame]) -> Markup:
    """A line for each named table of `metrics.curves.cumulative_shares`."""
    return _bads_against("goods", "Good loans declined", curves)


def lorenz_chart(curves: Mapping[str, pd.DataFrame]) -> Markup:
    """A line for each named table of `metrics.curves.cumulative_shares`."""
    return _bads_against("loans", "All loans declined, riskiest first", curves)


def shortened(label: str, columns: int = _LONGEST_LABEL) -> str:
    """On one line, and cut to this many columns, of which a Chinese character takes two.

    The middle goes, since long names that begin alike differ at the end.
    """
    label = " ".join("".join(c if c.isprintable() else " " for c in label).split())
    if _columns(label) <= columns:
        return label
    start, end = label[:columns], label[-columns:]
    while _columns(start + end) >= columns:
        start, end = (start[:-1], end) if len(start) > len(end) else (start, end[1:])
    return f"{start}…{end}"


def _columns(label: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in label)


def _bads_against(share: str, axis_label: str, curves: Mapping[str, pd.DataFrame]) -> Markup:
    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--")
        lines = [axes.plot(curve[share], curve["bads"])[0] for curve in curves.values()]
        axes.set(xlim=(0, 1), ylim=(0, 1.01), xlabel=axis_label, ylabel="Bad loans declined")
        in_percent(axes.xaxis, axes.yaxis)
        axes.legend(lines, map(shortened, curves), loc="lower right")

    return chart(draw)


def _inline(svg: str) -> str:
    """Without the XML prologue, or the group ids that would repeat from chart to chart."""
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return re.sub(r"(style=\"[^\"<]*)'DejaVu Sans'", rf"\1{_FONTS}", svg)
