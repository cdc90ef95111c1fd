"""The card as one SELECT over a table of applicants."""

import re
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from sqlglot import exp
from sqlglot.dialects import DIALECT_MODULE_NAMES

from oddsmith.common.attributes import REASON_COLUMNS
from oddsmith.common.errors import InputError
from oddsmith.exports.card import ExportedCard
from oddsmith.exports.sql_inputs import PORTABLE, TESTED_DIALECTS, CategoryInput, NumberInput
from oddsmith.exports.sql_reasons import reason_keys, reason_number, worded
from oddsmith.exports.sql_terms import (
    Sql,
    approximate,
    as_double,
    case,
    column,
    divide,
    equal,
    exact,
    is_null,
    minus,
    text,
    total,
)
from oddsmith.schemas.policy import APPROVE, DECLINE, REFER
from oddsmith.schemas.scores import MODEL_VERSION, RESERVED_NAMES

DEFAULT_TABLE = "applicants"
DIALECTS = (PORTABLE, *sorted(set(DIALECT_MODULE_NAMES) - {"dax", "prql", "solr", "tableau"}))

_SCORE, _WORST, _FAULT = "total_points", "worst_points", "fault"
# Each reason in a heat is compared with every other, so heats are kept small.
_HEAT = 16

Inputs = Sequence[NumberInput | CategoryInput]


def card_as_sql(card: ExportedCard, *, dialect: str = PORTABLE, table: str = DEFAULT_TABLE) -> str:
    """A query for the id, score, PD, grade, decision and reasons of each row of `table`."""
    if dialect not in DIALECTS:
        raise InputError(f"{dialect} is not a dialect. The choices are: {', '.join(DIALECTS)}.")
    card.check_writable(re.compile("\0"), "SQL")
    inputs = [
        (NumberInput if attribute.bins.kind == "number" else CategoryInput)(attribute, n, dialect)
        for n, attribute in enumerate(card.attributes, 1)
    ]
    steps = _Steps(_table(table), materialized=dialect in TESTED_DIALECTS)
    shown = {name: f"shown_{place}" for place, name in enumerate(_shown(card), 1)}
    _find_points(steps, card, inputs, shown)
    keys = _add_up(steps, card, inputs)
    results = _results(card, _rank(steps, keys))
    query = steps.select({name: column(own) for name, own in shown.items()} | results)
    if dialect in ("tsql", "fabric"):
        _mark_as_unicode(query)
    written = query.sql(None if dialect == PORTABLE else dialect, pretty=True, copy=False)
    return f"/* The card of oddsmith version {card.version:d} */\n{written}\n"


class _Steps:
    """A chain of common table expressions, each of which reads the one before."""

    def __init__(self, source: Sql, *, materialized: bool) -> None:
        self._source, self._materialized = source, materialized
        self._tables: dict[str, exp.Select] = {}
        self.carried: list[str] = []
        """Columns that every later step passes on."""

    def add(self, name: str, columns: Mapping[str, Sql], keep: Sequence[str] = ()) -> None:
        kept = [column(old) for old in (*self.carried, *keep) if old not in columns]
        named = [exp.Alias(this=sql, alias=exp.to_identifier(new)) for new, sql in columns.items()]
        alias = f"card_{len(self._tables) + 1}_{name}"
        self._tables[alias] = self._from_last([*kept, *named])
        self._source = exp.Table(this=exp.to_identifier(alias))

    def select(self, columns: Mapping[str, Sql]) -> exp.Select:
        named = [exp.Alias(this=sql, alias=_quoted(name)) for name, sql in columns.items()]
        query = self._from_last(named)
        for alias, table in self._tables.items():
            # Left to inline the steps, a planner would copy each one for every use of it.
            query.with_(alias, table, materialized=self._materialized or None, copy=False)
        return query

    def _from_last(self, columns: Sequence[Sql]) -> exp.Select:
        return exp.Select(expressions=list(columns)).from_(self._source, copy=False)


def _shown(card: ExportedCard) -> list[str]:
    """The id, or else the attributes: a database returns rows in any order."""
    if card.id_column is None:
        return [one.name for one in card.attributes if one.name.lower() not in RESERVED_NAMES]
    if card.id_column.lower() in RESERVED_NAMES:
        raise InputError(
            f"The id column {card.id_column} has the name of a column in the scores. Rename it in"
            " the data and in oddsmith.toml."
        )
    return [card.id_column]


def _find_points(
    steps: _Steps, card: ExportedCard, inputs: Inputs, shown: Mapping[str, str]
) -> None:
    read: dict[str, Sql] = {}
    for one in inputs:
        read |= one.read(_source(one.attribute.name))
    steps.add("cells", {own: _source(name) for name, own in shown.items()} | read)
    steps.carried += shown.values()
    texts = [one.name("text") for one in inputs]
    for folds in zip_longest(*(one.folding_steps() for one in inputs)):
        changed = {name: fold for name, fold in zip(texts, folds, strict=True) if fold}
        steps.add("letters", changed, keep=list(read))
    numbers = [one.name("text") for one in inputs if isinstance(one, NumberInput)]
    steps.add("values", {one.name("value"): one.value() for one in inputs}, keep=numbers)
    fault = case([(fault, exact(1)) for one in inputs for fault in one.faults()], exact(0))
    points = {one.name("points"): one.points() for one in inputs}
    reasons = {one.name("reason"): reason_number(card, one) for one in inputs}
    steps.add("points", points | reasons | {_FAULT: fault})


def _add_up(steps: _Steps, card: ExportedCard, inputs: Inputs) -> list[str]:
    """Returns the columns by which the reasons rank."""
    riskiest = min if card.higher_is_safer else max

    def earned(one: NumberInput | CategoryInput, *, at_worst: bool = False) -> Sql:
        points = one.attribute.points
        fallback = riskiest(points) if at_worst else points[one.attribute.bins.unknown]
        return exp.Coalesce(this=column(one.name("points")), expressions=[exact(fallback)])

    def score(*, at_worst: bool) -> Sql:
        base = as_double(exact(card.model.base_points_))
        points = total([base, *(earned(one, at_worst=at_worst) for one in inputs)])
        return case([(equal(column(_FAULT), exact(0)), points)])

    keys = reason_keys(card, inputs, earned)
    steps.add("totals", {_SCORE: score(at_worst=False), _WORST: score(at_worst=True)} | keys)
    steps.carried += [_SCORE, _WORST]
    return list(keys)


def _rank(steps: _Steps, keys: list[str]) -> list[str]:
    """The columns that hold the greatest keys, in order.

    DuckDB and SQLite have no GREATEST in common. Keys therefore meet in heats, where each one's
    lead is the number that it beats less the number that beat it, and the best four go through.
    """
    while len(keys) > 1:
        count = -(-len(keys) // _HEAT)
        heats = [keys[start::count] for start in range(count)]
        leads = {
            f"lead_{key}": total(
                exp.Sign(this=minus(column(key), column(rival))) for rival in heat if rival != key
            )
            for heat in heats
            for key in heat
        }
        steps.add("leads", leads, keep=keys)
        winners = [
            case(
                [(column(f"lead_{key}"), column(key)) for key in heat],
                of=exact(len(heat) - 1 - 2 * rank),
            )
            for heat in heats
            for rank in range(min(len(heat), len(REASON_COLUMNS)))
        ]
        keys = [f"best_{len(winners)}_{place}" for place in range(1, len(winners) + 1)]
        steps.add("best", dict(zip(keys, winners, strict=True)))
        if count == 1:
            break
    return keys


def _results(card: ExportedCard, ranked: list[str]) -> dict[str, Sql]:
    policy, scale = card.policy, card.model.scale_

    def passes(score: str, highest_pd: float) -> Sql:
        no_riskier = exp.GTE if card.higher_is_safer else exp.LTE
        return no_riskier(this=column(score), expression=exact(card.riskiest_score(highest_pd)))

    def if_scored(branches: list[tuple[Sql, Sql]], default: Sql | None = None) -> Sql:
        return case([(is_null(column(_SCORE)), exp.Null()), *branches], default)

    def reason(name: str, key: str | None) -> Sql:
        if key is None:
            return exp.Cast(this=exp.Null(), to=exp.DataType.build("text"))
        declined = exp.Not(this=exp.Paren(this=passes(_SCORE, policy.cutoff_pd)))
        return if_scored(
            [worded(card, column(key), declined if name == REASON_COLUMNS[0] else None)]
        )

    above_even = exp.Paren(this=minus(column(_SCORE), approximate(scale.offset)))
    odds = exp.Exp(this=divide(above_even, approximate(scale.factor)))
    *grades, (last_grade, _) = policy.grades.items()
    approved = passes(_WORST, policy.highest_approved_pd)
    return {
        "score": column(_SCORE),
        "pd": divide(approximate(1), exp.Paren(this=total([exact(1), odds]))),
        "grade": if_scored([(passes(_SCORE, pd), text(g)) for g, pd in grades], text(last_grade)),
        "decision": if_scored(
            [(approved, text(APPROVE)), (passes(_SCORE, policy.cutoff_pd), text(REFER))],
            text(DECLINE),
        ),
        **{name: reason(name, key) for name, key in zip_longest(REASON_COLUMNS, ranked)},
        MODEL_VERSION: exact(card.version),
    }


def _quoted(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def _source(name: str) -> Sql:
    """Qualified, since SQLite would take a missing column's bare quoted name for a text."""
    return exp.Column(this=_quoted(name), table=exp.to_identifier("applicant"))


def _table(name: str) -> Sql:
    parts = name.split(".")
    if len(parts) > 3 or not all(parts):
        raise InputError(f'"{name}" is not a table. Write NAME or SCHEMA.NAME, without quotes.')
    named = dict(zip(("this", "db", "catalog"), map(_quoted, reversed(parts)), strict=False))
    return exp.Table(**named, alias=exp.TableAlias(this=exp.to_identifier("applicant")))


def _mark_as_unicode(query: exp.Select) -> None:
    """SQL Server narrows other text to the database's code page."""
    for literal in list(query.find_all(exp.Literal)):
        if literal.is_string and not literal.this.isascii():
            literal.replace(exp.National(this=literal.this))
    for kind in query.find_all(exp.DataType):
        if kind.is_type("text"):
            kind.replace(exp.DataType.build("nvarchar(4000)", dialect="tsql"))
