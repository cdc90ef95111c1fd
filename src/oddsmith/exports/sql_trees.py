"""SQL that takes a booster's levels through its trees.

The sums are the engine's, in the engine's order, so a score on a cut-off falls on the same side.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from sqlglot import exp

from oddsmith.boosting.coder import NO_ANSWER, NO_INFORMATION
from oddsmith.boosting.kernels import FIRST_LEAF_SLOT, Codes
from oddsmith.boosting.layout import Layout
from oddsmith.common.arrays import Floats
from oddsmith.exports.booster import ExportedBooster
from oddsmith.exports.sql_dialects import MATERIALIZING
from oddsmith.exports.sql_inputs import Input
from oddsmith.exports.sql_steps import FAULT, SCORE, WORST, Steps
from oddsmith.exports.sql_terms import (
    Sql,
    as_double,
    case,
    column,
    double_literal,
    equal,
    exact,
    is_null,
    minus,
    total,
    union_all,
)

ROW = "row_in_table"
_OF_ROW, _STAND_IN, _LOST, _LOG_ODDS = "of_row", "stand_in", "has_lost", "log_odds"
# Databases refuse an expression some hundreds deep.
_TERMS_IN_A_STEP = 100


def add_up_trees(
    steps: Steps, booster: ExportedBooster, inputs: Sequence[Input], far: list[str]
) -> None:
    """Turns `points`, which hold the levels, into `SCORE` and `WORST`. `far` names flag columns."""
    shown, scorer = list(steps.carried), booster.model.scorer
    rows = _number_rows(steps, inputs, far)
    _fill_in_levels(steps, inputs, far)
    features = [
        (one, codes)
        for one, coder in zip(inputs, booster.model.coders, strict=True)
        for codes in coder.codes
    ]
    columns = {
        _feature(place, shift): _code(one, codes + np.uint8(shift))
        for place, (one, codes) in enumerate(features)
        for shift in (0, 1)
    }
    steps.add("features", columns | {_LOG_ODDS: as_double(exact(scorer.intercept))})
    curves = [
        _curve(place, table, np.unique(codes))
        for place, (table, (_, codes)) in enumerate(zip(scorer.tables, features, strict=True))
    ]
    terms = [*curves, *_trees(scorer.layout)]
    for start in range(0, len(terms), _TERMS_IN_A_STEP):
        # As text, since a syntax tree of some 100,000 splits is slow to print and long to read.
        added = "\n+ ".join([_LOG_ODDS, *terms[start : start + _TERMS_IN_A_STEP]])
        steps.add("trees", {_LOG_ODDS: exp.var(added)}, keep=list(columns))

    def score(*conditions: Sql) -> Sql:
        counted = exp.and_(equal(column(FAULT), exact(0)), *conditions)
        riskiest, scale = exp.Max(this=case([(counted, column(_LOG_ODDS))])), booster.model.scale_
        return minus(exact(scale.offset), exp.Mul(this=riskiest, expression=exact(scale.factor)))

    as_it_is = equal(column(_STAND_IN), exact(NO_INFORMATION))
    steps.carried = []
    totals = steps.add("totals", {_OF_ROW: column(ROW), SCORE: score(as_it_is), WORST: score()})
    totals.group_by(ROW, copy=False)
    # SQLite refuses to number rows beneath so many steps, so the join names them first.
    scores, steps.source, steps.carried = steps.source, rows, [*shown, ROW, SCORE, WORST]
    steps.add("scores", {}).join(scores, on=equal(column(ROW), column(_OF_ROW)), copy=False)


def _number_rows(steps: Steps, inputs: Sequence[Input], far: list[str]) -> Sql:
    """Returns the step that gives each row its number."""
    levels = [one.name("points") for one in inputs]
    # A step that is not materialised may run twice, and must number its rows alike each time.
    order = [exp.Ordered(this=column(name)) for name in (*steps.carried, FAULT, *levels, *far)]
    number = exp.Window(
        this=exp.RowNumber(),
        order=None if steps.dialect in MATERIALIZING else exp.Order(expressions=order),
    )
    doubts = [*(is_null(column(n)) for n in levels), *(equal(column(n), exact(1)) for n in far)]
    lost = case([(doubt, exact(1)) for doubt in doubts], exact(0))
    steps.add("rows", {ROW: number, _LOST: lost}, keep=[FAULT, *levels, *far])
    return steps.source.copy()


def _fill_in_levels(steps: Steps, inputs: Sequence[Input], far: list[str]) -> None:
    """A row with a flagged value goes on twice: as it is, and with the riskiest levels instead."""
    steps.carried = [ROW, FAULT, _STAND_IN]

    def level(one: Input) -> Sql:
        known = exp.Coalesce(this=column(one.name("points")), expressions=[column(_STAND_IN)])
        if one.name("far") not in far:
            return known
        at_worst = equal(column(_STAND_IN), exact(NO_ANSWER))
        doubted = exp.and_(at_worst, equal(column(one.name("far")), exact(1)))
        return case([(doubted, exact(NO_ANSWER))], known)

    filled = {one.name("level"): level(one) for one in inputs}
    stand_ins = union_all(
        exp.select(exp.alias_(exact(level), _STAND_IN)) for level in (NO_INFORMATION, NO_ANSWER)
    )
    wanted = exp.or_(
        equal(column(_STAND_IN), exact(NO_INFORMATION)), equal(column(_LOST), exact(1))
    )
    step = steps.add("levels", filled)
    step.join(stand_ins.subquery("stand_ins"), join_type="cross", copy=False)
    step.where(wanted, copy=False)


def _feature(place: int, shift: int) -> str:
    """A blank is the greatest value of x, and the least of y."""
    return f"{'xy'[shift]}{place + 1}"


def _code(one: Input, codes: Codes) -> Sql:
    """An ordinary level's code either rises with the level, or is the same for all."""
    bins, level = one.attribute.bins, column(one.name("level"))
    first, rises = int(codes[0]), int(codes[0] != codes[bins.ordinary - 1])
    used = {*range(bins.ordinary), *bins.codes.values(), bins.blank, NO_ANSWER, NO_INFORMATION}
    others = [
        (exact(at), exact(codes[at])) for at in sorted(used) if codes[at] != first + rises * at
    ]
    return case(others, total([level.copy(), exact(first)]) if rises else exact(first), of=level)


def _curve(place: int, table: Floats, codes: Codes) -> str:
    """The trees that split on this feature alone, as one table."""
    branches = (f"WHEN {code} THEN {double_literal(table[code])}" for code in codes)
    return f"CASE {_feature(place, 0)} {' '.join(branches)} END"


def _trees(layout: Layout) -> Iterator[str]:
    for first_split, first_leaf, _ in layout.trees.tolist():
        yield _nested(_branches(layout, first_split, first_leaf, 0))


def _branches(layout: Layout, first_split: int, first_leaf: int, slot: int) -> str:
    """What lies between CASE and END. The shorter side is nested, which keeps the depth low."""
    if slot >= FIRST_LEAF_SLOT:
        return f"ELSE {double_literal(layout.leaf_value[first_leaf + slot - FIRST_LEAF_SLOT])}"
    splits, at = layout.splits, first_split + slot
    left, right = (
        _branches(layout, first_split, first_leaf, int(child[at]))
        for child in (splits.left, splits.right)
    )
    side, inner, rest = ("<=", left, right) if len(left) <= len(right) else (">", right, left)
    feature = _feature(splits.feature[at], splits.shift[at])
    return f"WHEN {feature} {side} {splits.limit[at]} THEN {_nested(inner)} {rest}"


def _nested(branches: str) -> str:
    return branches.removeprefix("ELSE ") if branches.startswith("ELSE") else f"CASE {branches} END"
