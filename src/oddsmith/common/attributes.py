"""What a lender can say about an attribute, and how values are compared."""

import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

Kind = Literal["number", "category"]
Trend = Literal["auto", "rising", "falling", "peak", "valley", "free"]
Direction = Literal["rising", "falling"]
Value = float | str
DecimalMark = Literal[".", ","]
DateOrder = Literal["day-first", "month-first"]
DateFormat = Literal["yymmdd", "ddmmyy", "mmddyy", "sas-days", "excel-days"]
Meaning = TypeVar("Meaning")

# A numeric column cannot hold a word such as "refused", so the word is read as one of these.
NO_ANSWER_CODE = -1e300
NO_INFORMATION_CODE = -2e300

REASON_COLUMNS = ("reason_1", "reason_2", "reason_3", "reason_4")
FORCED_OUT = "forced out by hand"

_TRUTH_SPELLINGS = {"true": "1", "false": "0", "1": "true", "0": "false"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0*")


@dataclass(frozen=True)
class AttributeSpec:
    """The contract's statements about one attribute. Trends describe the bad rate."""

    kind: Kind | None = None
    """None takes the kind from the column's dtype."""
    special_codes: tuple[Value, ...] = ()
    """Numbers, or words in a numeric column, that each get a level of their own."""
    no_answer: tuple[Value, ...] = ()
    no_information: tuple[Value, ...] = ()
    cuts: tuple[float, ...] | None = None
    """Levels are closed on the left: a value equal to a cut falls in the level above it."""
    groups: tuple[tuple[Value, ...], ...] | None = None
    trend: Trend = "auto"
    blank_like: Value | None = None
    """Merges blanks into the level that holds this value."""
    force: Literal["in", "out"] | None = None
    monotone: Direction | None = None
    """The booster's constraint."""
    reason: str | None = None
    """The wording of a reason. Attributes with the same wording are ranked as one."""

    @property
    def special_words(self) -> dict[float, str]:
        """The words among `special_codes`, by the number that each is read as."""
        return {_code_of(word): word for word in self.special_codes if isinstance(word, str)}

    @property
    def special_numbers(self) -> tuple[float, ...]:
        """`special_codes` as they are read in a numeric column."""
        return tuple(_code_of(v) if isinstance(v, str) else float(v) for v in self.special_codes)

    @property
    def no_answer_codes(self) -> tuple[float, ...]:
        """The numbers that mean No Answer in a numeric column."""
        return _codes(self.no_answer, NO_ANSWER_CODE)

    @property
    def no_information_codes(self) -> tuple[float, ...]:
        """The numbers that mean No Information in a numeric column."""
        return _codes(self.no_information, NO_INFORMATION_CODE)

    @property
    def word_codes(self) -> dict[str, float]:
        """The number to read for each declared word in a numeric column, by `category_key`."""
        meanings = ((self.no_answer, NO_ANSWER_CODE), (self.no_information, NO_INFORMATION_CODE))
        own = {category_key(word): code for code, word in self.special_words.items()}
        return own | {
            category_key(value): code
            for values, code in meanings
            for value in values
            if isinstance(value, str)
        }


def _code_of(word: str) -> float:
    """It hangs on the word alone, so that a model reads it alike under an edited contract."""
    return float(f"-3.{zlib.crc32(category_key(word).encode()):010}e300")


def _codes(values: tuple[Value, ...], for_words: float) -> tuple[float, ...]:
    return tuple(dict.fromkeys(for_words if isinstance(v, str) else float(v) for v in values))


def dropped_as_leaks(leaks: Mapping[str, str]) -> dict[str, str]:
    """Why each was dropped, for a list that has other causes too, such as `FORCED_OUT`."""
    return {name: f"likely leak: {why}" for name, why in leaks.items()}


def category_key(value: object) -> str:
    """The form in which categories are compared: `Office ` is `office`, and `1.0` is `1`."""
    text = str(value).strip().lower()
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole.group(1) if whole else text


def category_spellings(values: Iterable[object]) -> dict[str, str]:
    """How each key is written: its first spelling in sorted order, whatever the rows' order."""
    texts = sorted((str(value).strip() for value in values), reverse=True)
    return {text.lower(): text for text in texts}


def with_truth_spellings(by_key: Mapping[str, Meaning]) -> dict[str, Meaning]:
    """Lets True stand for 1 and False for 0, and the reverse, where only one of them is listed."""
    others = {_TRUTH_SPELLINGS[key]: by_key[key] for key in _TRUTH_SPELLINGS if key in by_key}
    return others | dict(by_key)


def name_key(name: object) -> str:
    """The form in which column names are compared, ignoring letter case and stray spaces."""
    return " ".join(str(name).split()).casefold()
