"""The card as a PMML 4.4 Scorecard with reason codes."""

import re
from collections.abc import Iterable, Iterator
from importlib import metadata
from itertools import pairwise
from math import inf
from xml.etree.ElementTree import Element, indent, tostring

from oddsmith.binning.cuts import print_number
from oddsmith.common.attributes import REASON_COLUMNS
from oddsmith.common.cells.numbers import BLANK_WORDS
from oddsmith.common.cells.text import BLANK_TEXTS
from oddsmith.exports.card import PADDING, PLAIN_NUMBER, Attribute, ExportedCard
from oddsmith.scoring.reasons import LEAST_POINTS

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_CONSTANT = re.compile('(<Constant dataType="[a-z]+">)([^<]*)')
_BLANK = "?"
"""The one of `BLANK_TEXTS` that stands for them all."""
_TOO_SMALL = "(the rest are too small to be reasons)"
# Evaluators disagree on escapes and spaces inside an Array, so such categories stand alone.
_PLAIN = re.compile(r'[^\s"\\]+( [^\s"\\]+)*')


def card_as_pmml(card: ExportedCard) -> str:
    """Its outputs are `score`, `pd` and the four reasons."""
    card.check_writable(_NOT_IN_XML, "PMML")
    target = _own_name(card, "total_points")
    # Every input is text, since PMML4S takes a word in a numeric field for a blank.
    fields = [_typed("DataField", one.name, "string") for one in card.attributes]
    fields.append(_typed("DataField", target, "double"))
    derived = [field for one in card.attributes for field in _derived_fields(card, one)]
    scorecard = _element(
        "Scorecard",
        _element(
            "MiningSchema",
            *map(_mining_field, card.attributes),
            _element("MiningField", name=target, usageType="target"),
        ),
        _element("Output", *_outputs(card)),
        _element("LocalTransformations", *derived),
        _element("Characteristics", *_characteristics(card)),
        modelName=f"oddsmith version {card.version}",
        functionName="regression",
        initialScore=card.model.base_points_,
        useReasonCodes="true",
        reasonCodeAlgorithm="pointsBelow" if card.higher_is_safer else "pointsAbove",
        baselineMethod="other",
    )
    application = _element("Application", name="oddsmith", version=metadata.version("oddsmith"))
    document = _element(
        "PMML",
        _element("Header", application, modelVersion=card.version),
        _element("DataDictionary", *fields, numberOfFields=len(fields)),
        scorecard,
        xmlns="http://www.dmg.org/PMML-4_4",
        version="4.4",
    )
    indent(document)
    # Java's parser may hand plain text over in pieces, of which PMML4S keeps only the last.
    written = _CONSTANT.sub(r"\1<![CDATA[\2]]>", tostring(document, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{written}\n'


def _mining_field(attribute: Attribute) -> Element:
    return _element("MiningField", name=attribute.name, missingValueReplacement=_BLANK)


def _derived_fields(card: ExportedCard, attribute: Attribute) -> Iterator[Element]:
    """`category_key`, with `_BLANK` for a blank; and for a number, what that text stands for."""
    padding = "".join(map(_escaped, PADDING))
    key = _replace(_field(attribute.name), rf"(?s)\A[{padding}]*(.*?)[{padding}]*\z", "$1")
    key = _replace(key, _escaped("\N{NO-BREAK SPACE}"), " ")
    key = _apply("lowercase", _replace(key, _any_of(BLANK_TEXTS), _BLANK))
    if attribute.bins.kind == "category":
        key = _replace(key, r"\A(-?\d+)\.0*\z", "$1")
        yield _typed("DerivedField", _compared(card, attribute), "string", key)
        return
    key = _replace(key, _any_of(sorted(BLANK_WORDS - attribute.words.keys())), _BLANK)
    for word, number in attribute.words.items():
        key = _replace(key, _any_of([word]), print_number(number))
    digits = _digits(card, attribute)
    yield _typed("DerivedField", digits, "string", key)
    is_number = _apply("matches", _field(digits), _constant(rf"\A{PLAIN_NUMBER}\z"))
    value = _apply("if", is_number, _field(digits))
    yield _typed("DerivedField", _compared(card, attribute), "double", value)


def _characteristics(card: ExportedCard) -> Iterator[Element]:
    for attribute in card.attributes:
        routes = _number_routes if attribute.bins.kind == "number" else _category_routes
        points = [attribute.points[level] for level in attribute.bins.level_of_route]
        yield _element(
            "Characteristic",
            *(
                _element(
                    "Attribute", test, partialScore=points[at], reasonCode=attribute.reasons[at]
                )
                for test, at in routes(card, attribute)
            ),
            _no_score(),
            name=attribute.name,
            baselineScore=attribute.baseline,
        )
    # PMML has no least shortfall. This adds no points, and ranks where the reasons end.
    yield _element(
        "Characteristic",
        _element("Attribute", _element("True"), partialScore=0),
        name=_own_name(card, "least reason"),
        reasonCode=_TOO_SMALL,
        baselineScore=LEAST_POINTS if card.higher_is_safer else -LEAST_POINTS,
    )


def _no_score() -> Element:
    """For a value at no level. Without it, PMML4S would stop the whole batch."""
    missing = _element("Constant", dataType="double", missing="true")
    return _element(
        "Attribute",
        _element("True"),
        _element("ComplexPartialScore", missing),
        reasonCode=_TOO_SMALL,
    )


def _number_routes(card: ExportedCard, attribute: Attribute) -> Iterator[tuple[Element, int]]:
    """The first test that holds decides. None holds of a value that the engine would refuse."""
    bins, field = attribute.bins, _compared(card, attribute)
    yield _test(_digits(card, attribute), "equal", _BLANK), len(bins.labels)
    for code in bins.codes:
        yield _test(field, "equal", code), bins.route_value(code)
    least, greatest = attribute.limits()
    for level, (low, high) in enumerate(pairwise([-inf, *bins.cuts, inf])):
        above = _test(field, "greaterOrEqual", max(low, least))
        below = ("lessThan", high) if high <= greatest else ("lessOrEqual", greatest)
        both = _element("CompoundPredicate", above, _test(field, *below), booleanOperator="and")
        yield both, level


def _category_routes(card: ExportedCard, attribute: Attribute) -> Iterator[tuple[Element, int]]:
    field = _compared(card, attribute)
    yield _test(field, "equal", _BLANK), len(attribute.bins.labels)
    for level, keys in attribute.spellings_by_level().items():
        if plain := [f'"{key}"' for key in keys if _PLAIN.fullmatch(key)]:
            array = _element("Array", n=len(plain), type="string")
            array.text = " ".join(plain)
            yield _element("SimpleSetPredicate", array, field=field, booleanOperator="isIn"), level
        yield from ((_test(field, "equal", k), level) for k in keys if not _PLAIN.fullmatch(k))
    others = [_test(field, "equal", key) for key in attribute.allowed() or ()] or [_element("True")]
    yield from ((test, len(attribute.reasons) - 1) for test in others)


def _outputs(card: ExportedCard) -> Iterator[Element]:
    scale, score = card.model.scale_, _own_name(card, "score")
    yield _typed("OutputField", score, "double", feature="predictedValue")
    above_even = _apply("-", _field(score), _constant(scale.offset))
    odds = _apply("exp", _apply("/", above_even, _constant(scale.factor)))
    pd = _apply("/", _constant(1.0), _apply("+", _constant(1.0), odds))
    yield _typed("OutputField", _own_name(card, "pd"), "double", pd, feature="transformedValue")

    yield from _reason_outputs(card, score)


def _reason_outputs(card: ExportedCard, score: str) -> Iterator[Element]:
    """The codes that rank before `_TOO_SMALL`; for a decline with none, the one after it."""
    codes = [_own_name(card, f"reason_code_{rank}") for rank in range(1, len(REASON_COLUMNS) + 1)]
    for rank, code in enumerate(codes, 1):
        yield _typed(
            "OutputField", code, "string", feature="reasonCode", rank=rank, isFinalResult="false"
        )

    def if_reason(code: str, then: Element, *otherwise: Element) -> Element:
        # Past the last code, some evaluators repeat it and others give a missing value.
        is_reason = _apply("notEqual", _field(code), _constant(_TOO_SMALL))
        return _apply(
            "if", _apply("isNotMissing", _field(code)), _apply("if", is_reason, then, *otherwise)
        )

    riskier = "lessThan" if card.higher_is_safer else "greaterThan"
    declined = _apply(riskier, _field(score), _constant(card.riskiest_score(card.policy.cutoff_pd)))
    last_resort = _apply("if", declined, if_reason(codes[1], _field(codes[1])))
    for rank, name in enumerate(REASON_COLUMNS):
        reason = _field(codes[rank])
        for code in codes[rank::-1]:
            reason = if_reason(code, reason, *([] if rank else [last_resort]))
        # PMML4S ranks reasons even for a row with no score.
        reason = _apply("if", _apply("isNotMissing", _field(score)), reason)
        yield _typed(
            "OutputField", _own_name(card, name), "string", reason, feature="transformedValue"
        )


def _compared(card: ExportedCard, attribute: Attribute) -> str:
    """The field that the attribute's levels test."""
    return _own_name(card, f"value of {attribute.name}")


def _digits(card: ExportedCard, attribute: Attribute) -> str:
    return _own_name(card, f"digits of {attribute.name}")


def _own_name(card: ExportedCard, name: str) -> str:
    """Inputs and outputs share one set of names, and a lender may have a column named `score`."""
    while name in card.model.attribute_names_:
        name = f"card_{name}"
    return name


def _element(tag: str, /, *children: Element, **properties: str | float) -> Element:
    written = {k: v if isinstance(v, str) else print_number(v) for k, v in properties.items()}
    element = Element(tag, written)
    element.extend(children)
    return element


def _typed(tag: str, name: str, kind: str, *children: Element, **more: str | float) -> Element:
    optype = "categorical" if kind == "string" else "continuous"
    return _element(tag, *children, name=name, optype=optype, dataType=kind, **more)


def _test(field: str, operator: str, value: str | float) -> Element:
    return _element("SimplePredicate", field=field, operator=operator, value=value)


def _field(name: str) -> Element:
    return _element("FieldRef", field=name)


def _constant(value: str | float) -> Element:
    constant = _element("Constant", dataType="string" if isinstance(value, str) else "double")
    constant.text = value if isinstance(value, str) else print_number(value)
    return constant


def _apply(function: str, *arguments: Element) -> Element:
    return _element("Apply", *arguments, function=function)


def _replace(text: Element, pattern: str, replacement: str) -> Element:
    return _apply("replace", text, _constant(pattern), _constant(replacement))


def _any_of(texts: Iterable[str]) -> str:
    return rf"\A({'|'.join(''.join(map(_escaped, text)) for text in texts)})\z"


def _escaped(character: str) -> str:
    is_plain = character.isascii() and character.isalnum()
    return character if is_plain else rf"\x{{{ord(character):X}}}"
