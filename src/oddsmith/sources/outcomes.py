"""What a target value means, and whether an application became a loan."""

import pyarrow as pa
import pyarrow.compute as pc

from oddsmith.common.cells.numbers import BLANK_WORDS
from oddsmith.common.cells.text import Parsed, by_distinct, parse_categories
from oddsmith.schemas.contract import DataSettings, outcome_key
from oddsmith.schemas.staged import TARGET_TYPE

BOOKED_COLUMN, KNOWN_ON_COLUMN = "booked", "known_on"

_BOOKED = {
    **dict.fromkeys(("1", "yes", "y", "t", "booked"), True),
    **dict.fromkeys(("0", "no", "n", "f", "not booked"), False),
}


class Meanings:
    def __init__(self, data: DataSettings) -> None:
        self._outcomes = {outcome_key(value): 1 for value in data.bad}
        self._outcomes |= {outcome_key(value): 0 for value in data.good}
        self._not_booked = set(map(outcome_key, data.not_booked))

    def read(self, labels: pa.DictionaryArray) -> tuple[pa.Array, pa.Array, int]:
        """Each row's outcome, whether it was not booked, and how many labels mean neither."""
        keys = [outcome_key(label) for label in labels.dictionary.to_pylist()]
        outcomes = pa.array([self._outcomes.get(key) for key in keys], TARGET_TYPE)
        not_booked = pa.array([key in self._not_booked for key in keys], pa.bool_())
        outcomes, not_booked = outcomes.take(labels.indices), not_booked.take(labels.indices)
        unrecognised = outcomes.null_count - labels.null_count - not_booked.true_count
        return outcomes, pc.fill_null(not_booked, False), unrecognised


def parse_booked(cells: pa.Array) -> Parsed:
    def parse(labels: pa.Array) -> Parsed:
        keys = [outcome_key(label) for label in labels.to_pylist()]
        stray = [key not in _BOOKED and key not in BLANK_WORDS for key in keys]
        return Parsed(pa.array(map(_BOOKED.get, keys), pa.bool_()), pa.array(stray, pa.bool_()))

    return by_distinct(parse_categories(cells).values, parse)
