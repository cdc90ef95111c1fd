"""Small SQLGlot expressions. Names are always quoted, and text is always a literal."""

from collections.abc import Iterable
from fractions import Fraction
from functools import reduce

from sqlglot import exp

Sql = exp.Expr

# SQLite rounds a literal twice. With at most four decimals, that cannot move it.
_SAFE_DENOMINATOR, _SAFE_SIZE = 10**4, 10**11
_EXACT_INTEGER, _BIG_DIVISOR = 2**53, 2**62


def text(value: str) -> Sql:
    return exp.Literal.string(value)


def column(name: str) -> Sql:
    """One of the query's own columns."""
    return exp.Column(this=exp.to_identifier(name))


def quoted(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def as_double(value: Sql) -> Sql:
    return exp.Cast(this=value, to=exp.DataType.build("double"))


def double_literal(value: float) -> str:
    """The exponent keeps it from being a decimal."""
    digits = repr(float(value))
    return digits if "e" in digits else f"{digits}e0"


def approximate(value: float) -> Sql:
    """A number whose last bit does not matter."""
    return exp.Literal(this=double_literal(value), is_string=False)


def exact(value: float) -> Sql:
    """A number that every database reads as this very double, if need be by dividing integers."""
    value = float(value)
    digits = repr(value).removesuffix(".0")
    decimal = Fraction(digits)
    if abs(value) >= _BIG_DIVISOR:
        return approximate(value)
    if value.is_integer():
        return _integer(int(value))
    if _SAFE_DENOMINATOR % decimal.denominator == 0 and abs(value) < _SAFE_SIZE:
        return exp.Literal(this=digits, is_string=False)
    short = max(abs(decimal.numerator), decimal.denominator) < _EXACT_INTEGER
    numerator, denominator = (decimal if short else value).as_integer_ratio()
    quotient = as_double(_integer(numerator))
    while denominator > 1:
        divisor = min(denominator, _BIG_DIVISOR)
        quotient, denominator = divide(quotient, _integer(divisor)), denominator // divisor
    return exp.Paren(this=quotient)


def divide(double: Sql, divisor: Sql) -> Sql:
    return exp.Div(this=double, expression=divisor, typed=True)


def total(terms: Iterable[Sql]) -> Sql:
    """Added from left to right, as the card adds them."""
    return reduce(lambda left, right: exp.Add(this=left, expression=right), terms)


def minus(left: Sql, right: Sql) -> Sql:
    return exp.Sub(this=left, expression=right)


def equal(left: Sql, right: Sql) -> Sql:
    return exp.EQ(this=left, expression=right)


def is_null(value: Sql) -> Sql:
    return exp.Is(this=value, expression=exp.Null())


def among(value: Sql, options: Iterable[Sql]) -> Sql:
    return exp.In(this=value, expressions=list(options))


def case(
    branches: Iterable[tuple[Sql, Sql]], default: Sql | None = None, *, of: Sql | None = None
) -> Sql:
    """The first branch that holds, or that equals `of`; otherwise `default`, or NULL."""
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    return exp.Case(this=of, ifs=ifs, default=default) if ifs else default or exp.Null()


def union_all(selects: Iterable[exp.Query]) -> exp.Query:
    return reduce(lambda one, other: exp.Union(this=one, expression=other, distinct=False), selects)


def _integer(value: int) -> Sql:
    return exp.Literal(this=str(value), is_string=False)
