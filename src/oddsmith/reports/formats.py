"""Figures as pages print them. Each is also a template filter, and gives a dash for a blank."""

import math
import re

from markupsafe import Markup, escape

BLANK = "\N{EN DASH}"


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
    return "< 0.001" if value is not None and value < 0.001 else fixed(value)


def prose(words: str) -> Markup:
    """A message written for the terminal, with its `oddsmith` commands set as code."""
    return Markup(re.sub(r"`(oddsmith [^`]*)`", r"<code>\1</code>", str(escape(words))))


def _figure(value: float | None, form: str) -> str:
    return BLANK if value is None or not math.isfinite(value) else format(value, form)
