"""The card or the booster as one SELECT over a table of applicants."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from sqlglot import exp

from oddsmith.common.attributes import REASON_COLUMNS
from oddsmith.common.errors import InputError
from oddsmith.exports.booster import ExportedBooster
from oddsmith.exports.card import ExportedCard, ExportedModel
from oddsmith.exports.sql_dialects import DIALECTS, MATERIALIZING, PORTABLE, print_query
from oddsmith.exports.sql_inputs import CategoryInput, NumberInput
from oddsmith.exports.sql_reasons import reason_keys, reason_number, worded
from oddsmith.exports.sql_steps import FAULT, SCORE, WORST, Steps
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
    quoted,
    text,
    total,
)
from oddsmith.exports.sql_trees import ROW, add_up_trees
from oddsmith.schemas.policy import APPROVE, DECLINE, REFER
from oddsmith.schemas.scores import MODEL_VERSION, RESERVED_NAMES

DEFAULT_TABLE = "applicants"
APPLICANT = "applicant"
"""The alias of the table that is scored."""

# Each reason in a heat is compared with every other, so heats are kept small.
_HEAT = 16

Exported = ExportedCard | ExportedBooster
Inputs = Sequence[NumberInput | CategoryInput]


def as_sql(exported: Exported, *, dialect: str = PORTABLE, table: str = DEFAULT_TABLE) -> str:
    """A query for the id and the `result_columns` of each row of `table`."""
    if dialect not in DIALECTS:
        raise InputError(f"{dialect} is not a dialect. The choices are: {', '.join(DIALECTS)}.")
    exported.check_writable(re.compile("\0"), "SQL")
    shown = _shown(exported)
    steps, results = scoring_steps(exported, dialect, [_table(table)], shown)
    columns = {name: own_column(shown, name) for name in shown} | results
    query = steps.select(columns | {MODEL_VERSION: exact(exported.version)})
    if ROW in steps.carried and dialect in MATERIALIZING:
        query.order_by(ROW, copy=False)
    title = f"The {exported.kind} of oddsmith version {exported.version:d}"
    return f"/* {title} */\n{print_query(query, dialect)}\n"


def result_columns(exported: ExportedModel) -> list[str]:
    """A booster's reasons need Shapley values, which are beyond a query."""
    reasons = REASON_COLUMNS if isinstance(exported, ExportedCard) else ()
    return ["score", "pd", "grade", "decision", *reasons]


def scoring_steps(
    exported: Exported, dialect: str, sources: Sequence[Sql], shown: Sequence[str]
) -> tuple[Steps, dict[str, Sql]]:
    """Steps that score the rows of all `sources`, and the results in terms of the last step."""
    inputs = [
        (NumberInput if attribute.bins.kind == "number" else CategoryInput)(attribute, n, dialect)
        for n, attribute in enumerate(exported.attributes, 1)
    ]
    steps = Steps(dialect)
    steps.unite([_read_values(steps, source, inputs, shown) for source in sources])
    fault = case([(fault, exact(1)) for one in inputs for fault in one.faults()], exact(0))
    points = {one.name("points"): one.points() for one in inputs} | {FAULT: fault}
    far = {
        one.name("far"): one.is_far(limits)
        for one in inputs
        if isinstance(one, NumberInput)
        and (limits := exported.policy.limits.get(one.attribute.name))
    }
    points |= far
    if isinstance(exported, ExportedBooster):
        steps.add("points", points)
        add_up_trees(steps, exported, inputs, list(far))
        return steps, _decisions(exported)
    reasons = {one.name("reason"): reason_number(exported, one) for one in inputs}
    steps.add("points", points | reasons)
    ranked = _rank(steps, _add_up(steps, exported, inputs, list(far)))
    return steps, _decisions(exported) | _reasons(exported, ranked)


def own_column(shown: Sequence[str], name: str) -> Sql:
    """Where the steps carry one of the columns that are shown."""
    return column(f"shown_{shown.index(name) + 1}")


def _shown(card: ExportedModel) -> list[str]:
    """The id, or else the attributes: a database returns rows in any order."""
    if card.id_column is None:
        return [one.name for one in card.attributes if one.name.lower() not in RESERVED_NAMES]
    if card.id_column.lower() in RESERVED_NAMES:
        raise InputError(
            f"The id column {card.id_column} has the name of a column in the scores. Rename it in"
            " the data and in oddsmith.toml."
        )
    return [card.id_column]


def _read_values(steps: Steps, source: Sql, inputs: Inputs, shown: Sequence[str]) -> Sql:
    """Returns the step that holds each attribute's value."""
    read: dict[str, Sql] = {}
    for one in inputs:
        read |= one.read(_source(one.attribute.name))
    carried = {own_column(shown, name).name: _source(name) for name in shown}
    steps.source, steps.carried = source, list(carried)
    steps.add("cells", carried | read)
    texts = [one.name("text") for one in inputs]
    for folds in zip_longest(*(one.folding_steps() for one in inputs)):
        changed = {name: fold for name, fold in zip(texts, folds, strict=True) if fold}
        steps.add("letters", changed, keep=list(read))
    steps.add("values", {one.name("value"): one.value() for one in inputs})
    return steps.source


def _add_up(steps: Steps, card: ExportedCard, inputs: Inputs, far: list[str]) -> list[str]:
    """Returns the columns by which the reasons rank."""
    riskiest = min if card.higher_is_safer else max

    def earned(one: NumberInput | CategoryInput, *, at_worst: bool = False) -> Sql:
        points = one.attribute.points
        fallback = riskiest(points) if at_worst else points[one.attribute.bins.unknown]
        known = exp.Coalesce(this=column(one.name("points")), expressions=[exact(fallback)])
        if at_worst and one.name("far") in far:
            return case([(equal(column(one.name("far")), exact(1)), exact(fallback))], known)
        return known

    def score(*, at_worst: bool) -> Sql:
        base = as_double(exact(card.model.base_points_))
        points = total([base, *(earned(one, at_worst=at_worst) for one in inputs)])
        return case([(equal(column(FAULT), exact(0)), points)])

    keys = reason_keys(card, inputs, earned)
    steps.add("totals", {SCORE: score(at_worst=False), WORST: score(at_worst=True)} | keys)
    steps.carried += [SCORE, WORST]
    return list(keys)


def _rank(steps: Steps, keys: list[str]) -> list[str]:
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


def _reasons(card: ExportedCard, ranked: list[str]) -> dict[str, Sql]:
    def reason(name: str, key: str | None) -> Sql:
        if key is None:
            return exp.Cast(this=exp.Null(), to=exp.DataType.build("text"))
        declined = exp.Not(this=exp.Paren(this=_passes(card, SCORE, card.policy.cutoff_pd)))
        return _if_scored(
            [worded(card, column(key), declined if name == REASON_COLUMNS[0] else None)]
        )

    return {name: reason(name, key) for name, key in zip_longest(REASON_COLUMNS, ranked)}


def _decisions(card: ExportedModel) -> dict[str, Sql]:
    policy, scale = card.policy, card.model.scale_
    above_even = exp.Paren(this=minus(column(SCORE), approximate(scale.offset)))
    odds = exp.Exp(this=divide(above_even, approximate(scale.factor)))
    *grades, (last_grade, _) = policy.grades.items()
    approved = _passes(card, WORST, policy.highest_approved_pd)
    return {
        "score": column(SCORE),
        "pd": divide(approximate(1), exp.Paren(this=total([exact(1), odds]))),
        "grade": _if_scored(
            [(_passes(card, SCORE, pd), text(g)) for g, pd in grades], text(last_grade)
        ),
        "decision": _if_scored(
            [(approved, text(APPROVE)), (_passes(card, SCORE, policy.cutoff_pd), text(REFER))],
            text(DECLINE),
        ),
    }


def _passes(card: ExportedModel, score: str, highest_pd: float) -> Sql:
    no_riskier = exp.GTE if card.higher_is_safer else exp.LTE
    return no_riskier(this=column(score), expression=exact(card.riskiest_score(highest_pd)))


def _if_scored(branches: list[tuple[Sql, Sql]], default: Sql | None = None) -> Sql:
    return case([(is_null(column(SCORE)), exp.Null()), *branches], default)


def _source(name: str) -> Sql:
    """Qualified, since SQLite would take a missing column's bare quoted name for a text."""
    return exp.Column(this=quoted(name), table=exp.to_identifier(APPLICANT))


def _table(name: str) -> Sql:
    parts = name.split(".")
    if len(parts) > 3 or not all(parts):
        raise InputError(f'"{name}" is not a table. Write NAME or SCHEMA.NAME, without quotes.')
    named = dict(zip(("this", "db", "catalog"), map(quoted, reversed(parts)), strict=False))
    return exp.Table(**named, alias=exp.TableAlias(this=exp.to_identifier(APPLICANT)))
