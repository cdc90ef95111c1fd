"""Figures as pages print them. Each is also a template filter, and gives a dash for a blank."""

import math
import re

from markupsafe import Markup, escape

from oddsmith.metrics.significance import print_p

BLANK = "\N{EN DASH}"

_LETTER = r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_RIGHT_TO_LEFT = re.compile(rf"{_LETTER}(?:[\d _\u200c-]*{_LETTER})*(?:_?\d+)?")


def fixed(value: float | None, places: int = 3) -> str:
    return _figure(value, f"z,.{places}f")


def signed(value: float | None, places: int = 1) -> str:
    return _figure(value, f"+z,.{places}f")


def count(value: float | None) -> str:
    return fixed(value, 0)


def percent(value: float | None, places: int = 1) -> str:
    return _figure(value, f"z.{places}%")


def estimate(value: float, interval: tuple[float, float]) -> str:
    return f"{fixed(value)} ({fixed(interval[0])} to {fixed(interval[1])})"


def p_value(value: float | None) -> str:
    """For a column that is headed p."""
    return BLANK if value is None else print_p(value).removeprefix("p ").removeprefix("= ")


def score(value: float) -> str:
    return _figure(value, "z.2f").removesuffix(".00")


def isolated(value: object) -> object:
    """Text that runs right to left is set apart, or it would reverse the figures beside it."""
    if isinstance(value, str) and not isinstance(value, Markup) and _RIGHT_TO_LEFT.search(value):
        return _isolate(escape(value))
    return value


def prose(words: str) -> Markup:
    """A message written for the terminal, with its `oddsmith` commands set as code."""
    return Markup(re.sub(r"`(oddsmith [^`]*)`", r"<code>\1</code>", str(_isolate(escape(words)))))


def _isolate(escaped: Markup) -> Markup:
    return Markup(_RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", str(escaped)))


def _figure(value: float | None, form: str) -> str:
    return BLANK if value is None or not math.isfinite(value) else format(value, form)
