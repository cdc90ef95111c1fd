"""What a target value means, and whether an application became a loan."""

import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common.cells.numbers import BLANK_WORDS
from oddsmith.common.cells.text import Parsed, by_distinct, parse_categories
from oddsmith.schemas.contract import DataSettings, outcome_key
from oddsmith.schemas.rows import TARGET_TYPE

BOOKED_COLUMN, KNOWN_ON_COLUMN = "booked", "known_on"

_BOOKED = {
    **dict.fromkeys(("1", "yes", "y", "t", "booked"), True),
    **dict.fromkeys(("0", "no", "n", "f", "not booked"), False),
}


def read_outcomes(cells: pa.Array, data: DataSettings) -> tuple[pa.Array, pa.Array, pa.Array]:
    """Each row's outcome, whether it was not booked, and whether its word means neither."""
    meanings = {outcome_key(value): 1 for value in data.bad}
    meanings |= {outcome_key(value): 0 for value in data.good}
    labels = parse_categories(cells).values
    keys = [outcome_key(label) for label in labels.dictionary.to_pylist()]
    unbooked = set(map(outcome_key, data.not_booked))
    outcomes = pa.array([meanings.get(key) for key in keys], TARGET_TYPE)
    not_booked = pa.array([key in unbooked for key in keys], pa.bool_())
    unknown = pc.and_not(pc.is_null(outcomes), not_booked)
    return (
        outcomes.take(labels.indices),
        not_booked.take(labels.indices).fill_null(False),
        unknown.take(labels.indices).fill_null(False),
    )


def parse_booked(cells: pa.Array) -> Parsed:
    def parse(labels: pa.Array) -> Parsed:
        keys = [outcome_key(label) for label in labels.to_pylist()]
        stray = [key not in _BOOKED and key not in BLANK_WORDS for key in keys]
        return Parsed(pa.array(map(_BOOKED.get, keys), pa.bool_()), pa.array(stray, pa.bool_()))

    return by_distinct(parse_categories(cells).values, parse)
