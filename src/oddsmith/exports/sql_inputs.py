"""SQL that reads an attribute as oddsmith reads it, and finds its points."""

import re
from dataclasses import dataclass
from functools import cache, cached_property

from sqlglot import exp

from oddsmith.common.cells.numbers import BLANK_WORDS
from oddsmith.common.cells.text import BLANK_TEXTS
from oddsmith.engine.checks import checks_of, constant_of
from oddsmith.exports.card import PADDING, Attribute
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

PORTABLE = "portable"
"""The dialect that runs unchanged in DuckDB and in SQLite."""
TESTED_DIALECTS = (PORTABLE, "duckdb", "sqlite", "postgres")

_ON_SQLITE = (PORTABLE, "sqlite")
_NUMBER_CHARACTERS = "0123456789.e+-"
_BLANK_NUMBERS = (*sorted(BLANK_WORDS), "-nan")
_INFINITIES = ("inf", "-inf", "infinity", "-infinity")
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_WHOLE_NUMBER = re.compile(r"-?\d+")
_SIGMA, _FINAL_SIGMA = "\N{GREEK SMALL LETTER SIGMA}", "\N{GREEK SMALL LETTER FINAL SIGMA}"
# SQLite's parser runs out of stack at some thirty nested calls.
_MOST_NESTED = 12


@dataclass(frozen=True)
class Input:
    """Each step's expressions read the columns that the step before it wrote."""

    attribute: Attribute
    place: int
    dialect: str

    def name(self, step: str) -> str:
        """A column of the query's own, in which the attribute can be recognised."""
        hint = "_".join(re.findall(r"[a-z0-9]+", self.attribute.name.lower()))[:16]
        return f"{step}_{self.place}_{hint}".rstrip("_")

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

    def _failed_checks(self) -> list[Sql]:
        """The engine's own checks, with constants as every database reads them."""

        def printed(node: exp.Expr) -> exp.Expr:
            if isinstance(node, exp.Column):
                return column(self.name("value"))
            if isinstance(node, exp.In) and node.expressions[0].is_string:
                return among(
                    column(self.name("value")), map(_folded, self.attribute.allowed() or ())
                )
            return exact(number) if isinstance(number := constant_of(node), float) else node

        checks = checks_of(self.attribute.column) if self.attribute.column else ()
        return [exp.Paren(this=check.fails.transform(printed)) for check in checks]

    @cached_property
    def _keys(self) -> list[str]:
        """Every text that a cell is compared with."""
        attribute = self.attribute
        return sorted({*attribute.spellings(), *(attribute.allowed() or ()), *attribute.bins.words})

    def _as_text(self, source: Sql) -> Sql:
        kind = "varchar(4000)" if self.dialect == "oracle" else "text"
        return exp.Cast(this=source, to=exp.DataType.build(kind))


class NumberInput(Input):
    """Numbers pass through their text, which shows up NaN, blanks and declared words alike."""

    def read(self, source: Sql) -> dict[str, Sql]:
        spelling = exp.Lower(this=exp.Trim(this=self._as_text(source.copy())))
        return {self.name("raw"): source, self.name("text"): spelling}

    def value(self) -> Sql:
        branches: list[tuple[Sql, Sql]] = [
            (equal(self._text(), _folded(word)), exact(number))
            for word, number in self._words.items()
        ]
        branches.append((among(self._text(), map(text, _BLANK_NUMBERS)), exp.Null()))
        # By way of its digits, so that 0.7 in single precision does not fall below a cut at 0.7.
        number = as_double(self._text() if self.dialect in TESTED_DIALECTS else self._raw())
        if self.dialect in _ON_SQLITE:
            # SQLite alone has a type named "real", and it prints only fifteen digits of one.
            is_real = equal(exp.Anonymous(this="TYPEOF", expressions=[self._raw()]), text("real"))
            branches.append((is_real, as_double(self._raw())))
            branches.append((self._has_other_characters(), exp.Null()))
        return case(branches, number)

    def faults(self) -> list[Sql]:
        """What would have the row quarantined. It reads `text` and `value`."""
        words = among(self._text(), map(_folded, [*_BLANK_NUMBERS, *self._words]))
        faults = [among(self._text(), map(text, _INFINITIES))]
        if self.dialect in _ON_SQLITE:
            # SQLite would cast such text to 0, where other databases stop.
            faults = [_both(self._has_other_characters(), _negated(words))]
        return [*faults, *self._failed_checks()]

    def points(self) -> Sql:
        """NULL stands for No Information."""
        bins, points = self.attribute.bins, self.attribute.points
        branches = [(is_null(self._value()), _blank_points(self.attribute))]
        for code, level in bins.codes.items():
            earned = exp.Null() if code in bins.lost else exact(points[level])
            branches.append((equal(self._value(), exact(code)), earned))
        for level, cut in enumerate(bins.cuts):
            below = exp.LT(this=self._value(), expression=exact(cut))
            branches.append((below, exact(points[level])))
        return case(branches, exact(points[len(bins.cuts)]))

    @property
    def _words(self) -> dict[str, float]:
        return {**_TRUTH_VALUES, **self.attribute.bins.words}

    def _has_other_characters(self) -> Sql:
        rest = exp.Trim(this=self._text(), expression=text(_NUMBER_CHARACTERS))
        return exp.NEQ(this=rest, expression=text(""))

    def _raw(self) -> Sql:
        return column(self.name("raw"))

    def _text(self) -> Sql:
        return column(self.name("text"))

    def _value(self) -> Sql:
        return column(self.name("value"))


class CategoryInput(Input):
    def read(self, source: Sql) -> dict[str, Sql]:
        # Elsewhere, TRIM may take its characters as one string and not as a set.
        padding = text(PADDING) if self.dialect in TESTED_DIALECTS else None
        return {self.name("text"): exp.Trim(this=self._as_text(source), expression=padding)}

    def value(self) -> Sql:
        """`category_key`, or NULL for a blank."""
        spelling = column(self.name("text"))
        branches: list[tuple[Sql, Sql]] = [(among(spelling, map(text, BLANK_TEXTS)), exp.Null())]
        if whole := [text(f"{key}.") for key in self._keys if _WHOLE_NUMBER.fullmatch(key)]:
            stem = exp.Trim(this=spelling.copy(), expression=text("0"), position="TRAILING")
            digits = exp.Replace(this=stem.copy(), expression=text("."), replacement=text(""))
            branches.append((among(stem, whole), digits))
        return case(branches, exp.Lower(this=spelling.copy()))

    def faults(self) -> list[Sql]:
        return self._failed_checks()

    def points(self) -> Sql:
        """NULL stands for No Information."""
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


def _both(left: Sql, right: Sql) -> Sql:
    return exp.And(this=left, expression=right)


def _negated(condition: Sql) -> Sql:
    return exp.Not(this=exp.Paren(this=condition))


def _replacements(letters: set[str]) -> dict[str, str]:
    """For each character beyond ASCII that reads as one of `letters`, what it reads as."""
    if _FINAL_SIGMA in letters:
        letters = letters | {_SIGMA}
    return {old: new for old, new in _readings().items() if letters.issuperset(new)}


@cache
def _readings() -> dict[str, str]:
    lowered = {c: c.lower() for c in map(chr, range(0x80, 0x1F000)) if c.lower() != c}
    beyond_ascii = {capital: small for capital, small in lowered.items() if not small.isascii()}
    return beyond_ascii | {_FINAL_SIGMA: _SIGMA, "\N{NO-BREAK SPACE}": " "}
