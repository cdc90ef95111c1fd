"""SQL that reads an attribute as oddsmith reads it, and finds its points."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property

from sqlglot import exp

from oddsmith.common.attributes import NO_ANSWER_CODE
from oddsmith.common.cells.numbers import BLANK_WORDS
from oddsmith.common.cells.text import BLANK_TEXTS
from oddsmith.engine.checks import checks_of, constant_of
from oddsmith.exports.card import PADDING, PLAIN_NUMBER, Attribute
from oddsmith.exports.sql_dialects import (
    ON_SQLITE,
    PRINTING_EVERY_DIGIT,
    TRIMMING_SETS,
    WITHOUT_PATTERNS,
    as_exact_text,
)
from oddsmith.exports.sql_terms import (
    Sql,
    among,
    as_double,
    case,
    column,
    equal,
    exact,
    is_null,
    text,
)
from oddsmith.schemas.policy import Limits

# Oracle's NUMBER ends at 1e126, short of the engine's codes for words.
_WORD_SCALE = 1e200
_TOO_LARGE = 1e101
"""No number of this size gets a score. It also stands for text that is no number."""
_LARGEST_SINGLE = 1e38
_BLANK_NUMBERS = (*sorted(BLANK_WORDS), "-nan")
_WHOLE_NUMBER = re.compile(r"-?\d+")
_SIGMA, _FINAL_SIGMA = "\N{GREEK SMALL LETTER SIGMA}", "\N{GREEK SMALL LETTER FINAL SIGMA}"
# SQLite's parser runs out of stack at some thirty nested calls.
_MOST_NESTED = 12


@dataclass(frozen=True)
class Input(ABC):
    """Each step's expressions read the columns that the step before it wrote."""

    attribute: Attribute
    place: int
    dialect: str

    def name(self, step: str) -> str:
        """A column of the query's own, in which the attribute can be recognised."""
        hint = "_".join(re.findall(r"[a-z0-9]+", self.attribute.name.lower()))[:16]
        return f"{step}_{self.place}_{hint}".rstrip("_")

    @abstractmethod
    def read(self, source: Sql) -> dict[str, Sql]:
        """`text`, and whatever else `value` needs of the cell."""

    @abstractmethod
    def value(self) -> Sql:
        """A number or a category's key; NULL for a blank."""

    @abstractmethod
    def points(self) -> Sql:
        """NULL stands for No Information."""

    def folding_steps(self) -> list[Sql]:
        """LOWER knows only ASCII in SQLite and in some locales, so other capitals are replaced."""
        pairs = list(_replacements(set("".join(self._keys))).items())
        steps = []
        for start in range(0, len(pairs), _MOST_NESTED):
            folded = column(self.name("text"))
            for old, new in pairs[start : start + _MOST_NESTED]:
                folded = exp.Replace(this=folded, expression=text(old), replacement=text(new))
            steps.append(folded)
        return steps

    def faults(self) -> list[Sql]:
        """The engine's own checks, with constants as every database reads them."""

        def printed(node: exp.Expr) -> exp.Expr:
            if isinstance(node, exp.Column):
                return column(self.name("value"))
            if isinstance(node, exp.In) and node.expressions[0].is_string:
                return among(
                    column(self.name("value")), map(_folded, self.attribute.allowed() or ())
                )
            return _number(number) if isinstance(number := constant_of(node), float) else node

        checks = checks_of(self.attribute.column) if self.attribute.column else ()
        return [exp.Paren(this=check.fails.transform(printed)) for check in checks]

    @cached_property
    def _keys(self) -> list[str]:
        """Every text that a cell is compared with."""
        attribute = self.attribute
        return sorted({*attribute.spellings(), *(attribute.allowed() or ()), *attribute.bins.words})


class NumberInput(Input):
    """Numbers pass through their text, which shows up NaN, blanks and declared words alike."""

    def read(self, source: Sql) -> dict[str, Sql]:
        spelling = exp.Lower(this=exp.Trim(this=as_exact_text(source.copy(), self.dialect)))
        return {self.name("raw"): source, self.name("text"): spelling}

    def value(self) -> Sql:
        """Only text that spells a number is cast: some databases would read `$90` as 0."""
        branches: list[tuple[Sql, Sql]] = [
            (equal(self._text(), _folded(word)), _number(number))
            for word, number in self.attribute.words.items()
        ]
        blank = exp.or_(is_null(self._text()), among(self._text(), map(text, _BLANK_NUMBERS)))
        branches.append((blank, exp.Null()))
        branches.append((self._is_no_number(), _number(_TOO_LARGE)))
        # By way of its digits, so that 0.7 in single precision does not fall below a cut at 0.7.
        branches += [(when, as_double(self._raw())) for when in self._digits_fall_short()]
        return case(branches, as_double(self._text()))

    def faults(self) -> list[Sql]:
        too_large = exp.GTE(this=exp.Abs(this=self._value()), expression=_number(_TOO_LARGE))
        return [too_large, *super().faults()]

    def points(self) -> Sql:
        bins, points = self.attribute.bins, self.attribute.points
        branches = [(is_null(self._value()), _blank_points(self.attribute))]
        for code, level in bins.codes.items():
            earned = exp.Null() if code in bins.lost else exact(points[level])
            branches.append((equal(self._value(), _number(code)), earned))
        for level, cut in enumerate(bins.cuts):
            below = exp.LT(this=self._value(), expression=_number(cut))
            branches.append((below, exact(points[level])))
        return case(branches, exact(points[len(bins.cuts)]))

    def is_far(self, limits: Limits) -> Sql:
        """1 or 0."""
        beyond = exp.or_(
            exp.LT(this=self._value(), expression=_number(limits.low)),
            exp.GT(this=self._value(), expression=_number(limits.high)),
        )
        codes = [
            (equal(self._value(), _number(code)), exact(0)) for code in self.attribute.bins.codes
        ]
        return case([*codes, (beyond, exact(1))], exact(0))

    def _is_no_number(self) -> Sql:
        if self.dialect not in WITHOUT_PATTERNS:
            return exp.not_(exp.RegexpLike(this=self._text(), expression=text(f"^{PLAIN_NUMBER}$")))

        def without(characters: str) -> Sql:
            return exp.Trim(this=self._text(), expression=text(characters))

        def like(value: Sql, *patterns: str) -> list[Sql]:
            return [exp.Like(this=value.copy(), expression=text(pattern)) for pattern in patterns]

        marked = self._text()
        for sign in "+-":
            marked = exp.Replace(this=marked, expression=text(f"e{sign}"), replacement=text("e"))
        return exp.or_(
            exp.NEQ(this=without("0123456789.e+-"), expression=text("")),
            equal(without(".+-"), text("")),
            *like(without(".+-"), "e%", "%e"),
            *like(self._text(), "%.%.%", "%e%e%", "%e%.%"),
            *like(marked, "_%+%", "_%-%"),
        )

    def _digits_fall_short(self) -> list[Sql]:
        """When the cell's text may have lost some of its number."""
        if self.dialect in ON_SQLITE:
            # SQLite alone has a type named "real", and it prints only fifteen digits of one.
            return [equal(exp.Anonymous(this="TYPEOF", expressions=[self._raw()]), text("real"))]
        if self.dialect in PRINTING_EVERY_DIGIT:
            return []
        size = exp.Abs(this=as_double(self._raw()))
        single = exp.Cast(this=self._text(), to=exp.DataType.build("float"))
        return [
            exp.GT(this=size, expression=exact(_LARGEST_SINGLE)),
            exp.NEQ(this=as_double(single), expression=as_double(self._raw())),
        ]

    def _raw(self) -> Sql:
        return column(self.name("raw"))

    def _text(self) -> Sql:
        return column(self.name("text"))

    def _value(self) -> Sql:
        return column(self.name("value"))


class CategoryInput(Input):
    def read(self, source: Sql) -> dict[str, Sql]:
        cell = as_exact_text(source, self.dialect)
        if self.dialect in TRIMMING_SETS:
            return {self.name("text"): exp.Trim(this=cell, expression=text(PADDING))}
        ends = text(f"^[{PADDING}]+|[{PADDING}]+$")
        trimmed = exp.RegexpReplace(this=cell, expression=ends, replacement=text(""))
        return {self.name("text"): trimmed}

    def value(self) -> Sql:
        """`category_key`, or NULL for a blank."""
        spelling = column(self.name("text"))
        branches: list[tuple[Sql, Sql]] = [(among(spelling, map(text, BLANK_TEXTS)), exp.Null())]
        if whole := [text(f"{key}.") for key in self._keys if _WHOLE_NUMBER.fullmatch(key)]:
            stem = exp.Trim(this=spelling.copy(), expression=text("0"), position="TRAILING")
            digits = exp.Replace(this=stem.copy(), expression=text("."), replacement=text(""))
            branches.append((among(stem, whole), digits))
        return case(branches, exp.Lower(this=spelling.copy()))

    def points(self) -> Sql:
        branches = [(is_null(column(self.name("value"))), _blank_points(self.attribute))]
        for level, keys in self.attribute.spellings_by_level().items():
            branches.append((self._is_one_of(keys), exact(self.attribute.points[level])))
        return case(branches)

    def _is_one_of(self, keys: list[str]) -> Sql:
        return among(column(self.name("value")), map(_folded, keys))


def _folded(key: str) -> Sql:
    """The two small sigmas share one capital, so they are taken as one letter."""
    return text(key.replace(_FINAL_SIGMA, _SIGMA))


def _blank_points(attribute: Attribute) -> Sql:
    bins = attribute.bins
    return exp.Null() if bins.blank_is_lost else exact(attribute.points[bins.blank])


def _number(value: float) -> Sql:
    """A constant to set against `value`, of a size that every database holds."""
    scaled = value / _WORD_SCALE if value <= NO_ANSWER_CODE else value
    return exact(min(max(scaled, -_TOO_LARGE), _TOO_LARGE))


def _replacements(letters: set[str]) -> dict[str, str]:
    """For each character beyond ASCII that reads as one of `letters`, what it reads as."""
    if _FINAL_SIGMA in letters:
        letters = letters | {_SIGMA}
    return {old: new for old, new in _readings().items() if new[0] in letters}


@cache
def _readings() -> dict[str, str]:
    lowered = {c: c.lower() for c in map(chr, range(0x80, 0x1F000)) if c.lower() != c}
    beyond_ascii = {capital: small for capital, small in lowered.items() if not small.isascii()}
    return beyond_ascii | {_FINAL_SIGMA: _SIGMA, "\N{NO-BREAK SPACE}": " "}
