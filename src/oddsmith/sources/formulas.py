"""Find an .xlsx sheet's formulas that were never calculated, which read as blanks or zeros."""

import re
import zipfile
from functools import reduce
from pathlib import Path
from xml.etree import ElementTree

_FORMULA = re.compile(
    rb'<c r="(?P<column>[A-Z]+)(?P<row>\d+)"(?P<kind>[^>]*)>\s*<f\b[^>]*?(?:/>|>[^<]*</f>)\s*'
    rb"(?:<v>(?P<value>[^<]*)</v>)?"
)
_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


def uncalculated_cells(path: Path, sheet: int) -> dict[int, list[int]]:
    """Their row numbers, for each column that has some. The first sheet, and column A, are 0."""
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        if _BOOK not in archive.namelist():
            return {}
        book = archive.read(_BOOK)
        xml = archive.read(_part_of(sheet, book, archive.read(_LINKS)))
    formulas = list(_FORMULA.finditer(xml)) if b"</f>" in xml else []
    # XlsxWriter, which pandas uses, saves 0 for every formula and asks Excel to calculate them.
    all_zero = b'fullCalcOnLoad="1"' in book and all(f["value"] == b"0" for f in formulas)
    cells: dict[int, list[int]] = {}
    for formula in formulas:
        if all_zero or not (formula["value"] or b't="str"' in formula["kind"]):
            column = reduce(lambda total, letter: 26 * total + letter - 64, formula["column"], 0)
            cells.setdefault(column - 1, []).append(int(formula["row"]))
    return cells


def _part_of(sheet: int, book: bytes, links: bytes) -> str:
    stated = ElementTree.fromstring(book).findall("{*}sheets/{*}sheet")[sheet].attrib
    link = next(value for key, value in stated.items() if key.endswith("}id"))
    target = next(e.attrib["Target"] for e in ElementTree.fromstring(links) if e.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"
