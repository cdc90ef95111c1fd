"""The card and its level tables as an Excel workbook."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from xlsxwriter import Workbook

from oddsmith.common.errors import InputError
from oddsmith.exports.card import ExportedCard
from oddsmith.exports.scores import WORKBOOK_ROWS
from oddsmith.exports.workbook import open_workbook

_LEVEL_HEADERS = {
    "attribute": "Attribute",
    "level": "Level",
    "count": "Loans",
    "bads": "Bads",
    "bad_rate": "Bad rate",
    "being_good": "BeingGood",
    "woe": "WoE",
    "iv": "IV",
    "points": "Points",
    "pure": "Pure",
    "hand_edited": "Edited by hand",
}
_FORMATS = {
    **dict.fromkeys(("Loans", "Bads"), "#,##0"),
    **dict.fromkeys(("Bad rate", "Highest PD"), "0.00%"),
    **dict.fromkeys(("BeingGood", "WoE", "IV"), "0.000"),
}
_NARROWEST, _WIDEST = 12, 60


def write_card_workbook(
    card: ExportedCard, out: Path, *, notes: Sequence[str] = (), left_out: Mapping[str, str]
) -> None:
    """`left_out` gives the reason for each attribute that the card was never offered."""
    levels = card.model.table().filter(list(_LEVEL_HEADERS)).rename(columns=_LEVEL_HEADERS)
    points = [
        (attribute.name, label, earned, reason)
        for attribute in card.attributes
        for label, earned, reason in zip(
            attribute.bins.labels, attribute.points, attribute.reasons, strict=False
        )
    ]
    if not card.attributes:
        points = [("Everyone", "", card.model.base_points_, "")]
    categories = [
        (attribute.name, key, attribute.bins.labels[level], attribute.points[level])
        for attribute in card.attributes
        for key, level in attribute.bins.categories.items()
    ]
    if len(categories) > WORKBOOK_ROWS:
        raise InputError(
            f"{out}: a sheet holds {WORKBOOK_ROWS:,} rows and the card has {len(categories):,}"
            " categories. Export it as sql or pmml."
        )
    grades = [
        (grade, pd, card.riskiest_score(pd) if pd < 1 else None)
        for grade, pd in card.policy.grades.items()
    ]
    dropped = {**left_out, **card.model.dropped_}
    with open_workbook(out) as book:
        _add_sheet(book, "Card", ("Attribute", "Level", "Points", "Reason"), points)
        _add_sheet(book, "Levels", list(levels.columns), _cells(levels))
        _add_sheet(book, "Categories", ("Attribute", "Category", "Level", "Points"), categories)
        _add_sheet(book, "Grades", ("Grade", "Highest PD", "Riskiest score"), grades)
        _add_sheet(book, "Left out", ("Attribute", "Why"), list(dropped.items()))
        _add_sheet(book, "About", ("Item", "Value"), [*(("Note", n) for n in notes), *_about(card)])


def _about(card: ExportedCard) -> Iterable[tuple[str, str | float]]:
    scale, policy = card.model.scale_, card.policy
    yield "Version", card.version
    yield "Score", "The sum of one level's points for each attribute."
    yield "Higher scores are", "safer" if card.higher_is_safer else "riskier"
    yield "PD", "1 / (1 + exp((score - offset) / factor))"
    yield "Offset", scale.offset
    yield "Factor", scale.factor
    yield "Highest PD that is not declined", policy.cutoff_pd
    yield "Riskiest score that is not declined", card.riskiest_score(policy.cutoff_pd)
    if policy.refer_pd is not None:
        yield "Highest PD that is not referred", policy.refer_pd
    yield "Numbers", "A number equal to a cut falls in the level above it."
    yield "Categories", "Letter case and spaces at either end are ignored, and 1.0 is 1."
    for attribute in card.attributes:
        bins = attribute.bins
        yield f"A blank {bins.name} scores as", bins.labels[bins.blank]
        if bins.kind == "category":
            yield f"An unlisted {bins.name} scores as", bins.labels[bins.unknown]
        written = {code: word for word, code in bins.words.items()}
        values = [*bins.words.items(), *((f"{c:.15g}", c) for c in bins.codes if c not in written)]
        for value, code in values:
            yield f"{bins.name} = {value} scores as", bins.labels[bins.codes[code]]


def _cells(table: pd.DataFrame) -> list[list[Any]]:
    rows = table.astype(object).to_numpy().tolist()
    return [[None if pd.isna(cell) else cell for cell in row] for row in rows]


def _add_sheet(
    book: Workbook, name: str, headers: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    sheet = book.add_worksheet(name)
    for place, header in enumerate(headers):
        texts = [header, *(row[place] for row in rows if isinstance(row[place], str))]
        width = min(max(_NARROWEST, *(len(text) + 2 for text in texts)), _WIDEST)
        style = {"num_format": _FORMATS.get(header, "General"), "text_wrap": True, "valign": "top"}
        sheet.set_column(place, place, width, book.add_format(style))
    sheet.write_row(0, 0, headers, book.add_format({"bold": True, "bottom": 1}))
    for number, row in enumerate(rows, 1):
        sheet.write_row(number, 0, row)
    sheet.freeze_panes(1, 0)
    sheet.repeat_rows(0)
    sheet.fit_to_pages(1, 0)
