"""The data contract: what each column is, and what it may hold."""

import datetime as dt
import math
import unicodedata
from collections import Counter
from itertools import combinations, pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from oddsmith.common.attributes import (
    AttributeSpec,
    DateFormat,
    DateOrder,
    DecimalMark,
    Direction,
    Trend,
    Value,
    category_key,
    name_key,
    with_truth_spellings,
)
from oddsmith.schemas.section import Section

Role = Literal["id", "date", "target", "weight", "attribute", "protected", "ignored"]
ColumnType = Literal["number", "category", "date", "text"]

RESERVED_NAMES = (
    *("_row", "_position", "_ragged", "_unreadable"),
    *("_booked", "_known_on", "_outcome", "_reasons"),
)
"""The columns of `schemas.rows`."""

_TYPES_OF_ROLE = {
    "id": ("text",),
    "date": ("date",),
    "target": ("category", "number"),
    "weight": ("number",),
    "attribute": ("number", "category"),
    "protected": ("number", "category"),
}
_KEYS_OF_TYPE = {
    "number": ("min", "max", "percent", "decimal", "unit", "special_codes", "cuts", "monotone"),
    "date": ("date_format",),
    "category": ("values", "groups"),
}
_FOR_READING = {"role", "type", "min", "max", "values", "percent", "decimal", "unit", "date_format"}


def outcome_key(value: object) -> str:
    """The form in which target values are compared: `1`, `1.0`, `1,0` and `TRUE` are one."""
    key = category_key(unicodedata.normalize("NFKC", str(value)).replace(",", "."))
    return {"true": "1", "false": "0"}.get(key, key)


class Column(Section):
    role: Role = "attribute"
    type: ColumnType
    min: float | None = None
    max: float | None = None
    values: tuple[Value, ...] | None = Field(default=None, min_length=1)
    """The only categories allowed. Without it, a new category is scored as No Information."""
    percent: Literal["points", "fraction"] | None = None
    """Whether 12% is held as 12, which is the default, or as 0.12."""
    decimal: DecimalMark | None = None
    """The decimal mark of a column that is written unlike the rest of its file."""
    unit: Literal["months"] | None = None
    """Reads a length of time, such as 1yrs 11mon, in this unit."""
    date_format: DateFormat | None = None
    """What a date that is a short whole number means."""
    special_codes: tuple[Annotated[Value, Field(union_mode="left_to_right")], ...] = ()
    no_answer: tuple[Value, ...] = ()
    no_information: tuple[Value, ...] = ()
    cuts: tuple[float, ...] | None = None
    groups: tuple[tuple[Value, ...], ...] | None = None
    trend: Trend = "auto"
    blank_like: Value | None = None
    force: Literal["in", "out"] | None = None
    monotone: Direction | None = None
    reason: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.role == "ignored":
            return self
        if self.type not in (types := _TYPES_OF_ROLE[self.role]):
            choices = " or ".join(f'"{name}"' for name in types)
            raise ValueError(f'role = "{self.role}" needs type = {choices}')
        for needed, keys in _KEYS_OF_TYPE.items():
            for key in keys:
                if self.type != needed and getattr(self, key) not in (None, ()):
                    raise ValueError(f'{key} needs type = "{needed}"')
        if self.type != "number" and self.trend not in ("auto", "free"):
            raise ValueError('trend needs type = "number"')
        numbers = (self.min or 0, self.max or 0, *self.spec().special_numbers, *(self.cuts or ()))
        if not all(map(math.isfinite, numbers)):
            raise ValueError("min, max, special_codes and cuts must be finite numbers")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        if any(low >= high for low, high in pairwise(self.cuts or ())):
            raise ValueError("cuts must rise")
        meanings = (self.special_codes, self.no_answer, self.no_information)
        if _overlap(*({category_key(value) for value in values} for values in meanings)):
            raise ValueError("special_codes, no_answer and no_information must not share a value")
        if _overlap(*({category_key(value) for value in group} for group in self.groups or ())):
            raise ValueError("a category is in two groups")
        return self

    @property
    def allowed_keys(self) -> list[str]:
        """The `category_key` of each of `values`, and of each word for a missing answer."""
        allowed = (*(self.values or ()), *self.no_answer, *self.no_information)
        return sorted(with_truth_spellings(dict.fromkeys(map(category_key, allowed))))

    @property
    def has_words(self) -> bool:
        declared = (*self.special_codes, *self.no_answer, *self.no_information)
        return any(isinstance(value, str) for value in declared)

    def spec(self) -> AttributeSpec:
        stated = self.model_dump(exclude=_FOR_READING)
        return AttributeSpec(kind="number" if self.type == "number" else "category", **stated)


class ReadingSettings(Section):
    """What to assume where a file does not settle it."""

    sheet: str | None = None
    """The sheet to read in a workbook."""
    encoding: str | None = None
    """The encoding of text that is neither UTF-8 nor UTF-16; Windows-1252 unless set."""
    decimal: DecimalMark | None = None
    """The decimal mark, which tells what 1,234 is."""
    date_order: DateOrder | None = None
    """Tells what 03/04/2024 is. A file that shows the other order is refused."""

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"{name} is not an encoding; cp1250 and gbk are examples") from None
        return name


class DataSettings(ReadingSettings):
    file: str
    """The file of past loans; a relative path starts at the project folder."""
    bad: tuple[str, ...] = Field(min_length=1)
    good: tuple[str, ...] = Field(min_length=1)
    not_booked: tuple[str, ...] = ()
    """Target values that mark an application which never became a loan."""
    extract_date: dt.date | None = None
    """The day on which the file's outcomes were read."""
    outcomes_final: bool = False
    """Every outcome in the file is final, even where its window is still open."""
    keys_recur: bool = False
    """Several rows may have the same id and date."""
    max_failed_share: float = Field(default=0.05, ge=0, le=1)
    """A batch fails whole when more than this share of its rows, and more than five, fail."""

    @field_validator("bad", "good", "not_booked", mode="before")
    @classmethod
    def _as_texts(cls, stated: object) -> tuple[str, ...]:
        values = stated if isinstance(stated, list | tuple) else [stated]
        return tuple(str(value) for value in values)

    @model_validator(mode="after")
    def _check_outcomes(self) -> Self:
        meanings = (self.bad, self.good, self.not_booked)
        if _overlap(*({outcome_key(value) for value in values} for values in meanings)):
            raise ValueError("bad, good and not_booked must not share a value")
        return self


class Contract(Section):
    data: DataSettings
    columns: dict[str, Column]

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        if len(self.names("target")) != 1:
            raise ValueError('exactly one column needs role = "target"')
        for role in ("id", "date", "weight"):
            if len(names := self.names(role)) > 1:
                raise ValueError(f'{" and ".join(names)} have role = "{role}"; only one may')
        spellings = Counter(map(name_key, self.columns))
        if same := [name for name in self.columns if spellings[name_key(name)] > 1]:
            raise ValueError(f"{' and '.join(same)} name the same column; keep one")
        for name in RESERVED_NAMES:
            if name in self.columns and self.columns[name].role != "ignored":
                raise ValueError(f"the name {name} is reserved; rename or ignore that column")
        return self

    def names(self, *roles: Role) -> list[str]:
        return [name for name, column in self.columns.items() if column.role in roles]

    def only(self, role: Literal["id", "date", "weight"]) -> str | None:
        return next(iter(self.names(role)), None)

    @property
    def key(self) -> tuple[str, ...]:
        """The id and the date, of those that there are."""
        return (*self.names("id"), *self.names("date"))

    @property
    def target(self) -> str:
        return self.names("target")[0]

    def for_model(self, needed: dict[str, Column], *, keep_types: bool) -> "Contract":
        """The contract alone, with each column that a model needs put back as the model knew it."""
        restored = {
            name: known
            for name, known in needed.items()
            if (now := self.columns.get(name)) is None
            or now.role == "ignored"
            or (keep_types and now.type != known.type)
        }
        return Contract(data=self.data, columns=self.columns | restored)


def _overlap(*sets: set[str]) -> bool:
    return any(first & second for first, second in combinations(sets, 2))
