"""One way to write a p-value, for every message and page."""

_SMALLEST = 0.001


def print_p(p_value: float) -> str:
    """As in "p = 0.022" and "p < 0.001"."""
    return f"p < {_SMALLEST}" if p_value < _SMALLEST else f"p = {p_value:.3f}"
