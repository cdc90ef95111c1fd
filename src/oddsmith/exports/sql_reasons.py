"""SQL that finds the reason for each value, adds up its shortfall and words it.

A reason travels as a key: its shortfall in whole steps, followed by digits that hold its number.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlglot import exp

from oddsmith.exports.card import ExportedCard
from oddsmith.exports.sql_inputs import CategoryInput, NumberInput
from oddsmith.exports.sql_terms import (
    Sql,
    approximate,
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
from oddsmith.scoring.reasons import LEAST_POINTS, TIE_BREAK

_STEP = TIE_BREAK / 10

Input = NumberInput | CategoryInput


def reason_number(card: ExportedCard, one: Input) -> Sql:
    """The place of the value's reason among the card's. It reads `value`."""
    attribute, number = one.attribute, card.model.reason_table_.wordings.index
    # Reasons go by level as points do, so the same branches find them.
    numbered = replace(attribute, points=[number(words) for words in attribute.reasons])
    lost = exact(number(attribute.lost_reason))
    by_level = exp.Coalesce(this=replace(one, attribute=numbered).points(), expressions=[lost])
    blank = is_null(column(one.name("value"))), exact(number(attribute.blank_reason))
    return case([blank], by_level)


def reason_keys(
    card: ExportedCard, inputs: Sequence[Input], earned: Callable[[Input], Sql]
) -> dict[str, Sql]:
    """A key for each attribute. Of those that give one reason, the first takes their total."""
    count, givers = len(card.model.reason_table_.wordings), defaultdict(set)
    for one in inputs:
        for words in one.attribute.reasons:
            givers[words].add(one.place)

    def shortfall(one: Input) -> Sql:
        return exp.Paren(this=minus(approximate(one.attribute.baseline), earned(one)))

    def same_reason(one: Input, other: Input) -> Sql:
        return equal(column(one.name("reason")), column(other.name("reason")))

    keys = {}
    for one in inputs:
        sharing = {place for words in one.attribute.reasons for place in givers[words]}
        earlier = [other for other in inputs if other.place in sharing and other.place < one.place]
        later = [other for other in inputs if other.place in sharing and other.place > one.place]
        added = (case([(same_reason(one, other), shortfall(other))], exact(0)) for other in later)
        summed = exp.Paren(this=total([shortfall(one), *added]))
        steps = divide(summed, approximate(_STEP * card.model.scale_.factor))
        whole = exp.Cast(this=exp.Floor(this=steps), to=exp.DataType.build("bigint"))
        key = total([exp.Mul(this=whole, expression=exact(count)), column(one.name("reason"))])
        # Keys must differ to be ranked, even those that are out of the running.
        taken = [(same_reason(one, other), exact(-one.place)) for other in earlier]
        keys[f"key_{one.place}"] = case(taken, key)
    return keys


def worded(card: ExportedCard, key: Sql, however_small: Sql | None) -> tuple[Sql, Sql]:
    """When the key is a reason, and its words. `however_small` says when any shortfall will do."""
    wordings = card.model.reason_table_.wordings
    least = exact(len(wordings) * round(LEAST_POINTS / abs(_STEP * card.model.scale_.factor)))
    least = case([(however_small, exact(0))] if however_small else [], least)
    named = [(exact(number), text(words)) for number, words in enumerate(wordings)]
    number = exp.Mod(this=key.copy(), expression=exact(len(wordings)))
    return exp.GTE(this=key, expression=least), case(named, of=number)
