"""The data contract: what each column is, and what it may hold."""

import datetime as dt
from typing import Literal, Self

from pydantic import Field, model_validator

from oddsmith.attributes import AttributeSpec, Direction, Trend, Value
from oddsmith.schemas.section import Section

Role = Literal["id", "date", "target", "weight", "attribute", "protected", "ignored"]
ColumnType = Literal["number", "category", "date", "text"]
Purpose = Literal["training", "scoring", "outcomes"]


class Column(Section):
    role: Role = "attribute"
    type: ColumnType
    min: float | None = None
    max: float | None = None
    values: tuple[Value, ...] | None = None
    """The only categories allowed. Without it, a new category is scored as No Information."""
    special_codes: tuple[float, ...] = ()
    no_answer: tuple[Value, ...] = ()
    no_information: tuple[Value, ...] = ()
    cuts: tuple[float, ...] | None = None
    groups: tuple[tuple[Value, ...], ...] | None = None
    trend: Trend = "auto"
    blank_like: Value | None = None
    force: Literal["in", "out"] | None = None
    monotone: Direction | None = None
    reason: str | None = None

    def spec(self) -> AttributeSpec:
        stated = self.model_dump(exclude={"role", "type", "min", "max", "values"})
        return AttributeSpec(kind="number" if self.type == "number" else "category", **stated)


class DataSettings(Section):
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


class Contract(Section):
    data: DataSettings
    columns: dict[str, Column]

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        if len(self.names("target")) != 1:
            raise ValueError('exactly one column needs role = "target"')
        return self

    def names(self, *roles: Role) -> list[str]:
        return [name for name, column in self.columns.items() if column.role in roles]

    def only(self, role: Literal["id", "date", "weight"]) -> str | None:
        return next(iter(self.names(role)), None)

    @property
    def target(self) -> str:
        return self.names("target")[0]

    def specs(self) -> dict[str, AttributeSpec]:
        return {name: self.columns[name].spec() for name in self.names("attribute")}
