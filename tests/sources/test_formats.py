import datetime as dt
import gzip
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from oddsmith import read_table
from oddsmith.common.errors import InputError
from oddsmith.sources import blocks as source
from oddsmith.sources import delimited, limits

CLEAN = """id,date,amount,job,bad
007,2024-01-31,1234.5,Café,1
008,2024-03-04,25000,NA,0
009,2024-12-01,,Office,0
"""
EXPECTED = {
    "id": ["007", "008", "009"],
    "date": [dt.datetime(2024, 1, 31), dt.datetime(2024, 3, 4), dt.datetime(2024, 12, 1)],
    "amount": [1234.5, 25000, None],
    "job": ["Café", "NA", "Office"],
    "bad": [1, 0, 0],
    "_unreadable": [None] * 3,
}
EUROPEAN = """BAD ; Job;Amount;Date;ID;extra
TRUE; Café ;1.234,50 €;31.01.2024;007;a
0,0;NA;25.000 €;04.03.2024;008;b
false;Office;;01.12.2024;009;c
"""
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",?,").replace(",", "   "),
    "quotes after spaces": CLEAN.replace(",Office", ',"Office"').replace(",", ", "),
    "european": EUROPEAN,
    "european in windows-1252": EUROPEAN.encode("cp1252"),
    "american": CLEAN.replace("1234.5", '"$1,234.50"')
    .replace("2024-01-31", "1/31/2024")
    .replace("2024-03-04", "3/4/2024"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "titles": "Loan book\nExported,2024-12-31\n\n" + CLEAN,
    "two headers": "X1,X2,X3,X4,Y\n" + CLEAN,
    "empty rows": CLEAN.replace("\n008", "\n\n,,,,\n  \n008") + "\n\n",
    "totals": CLEAN + "Total,,26234.5,,1\n\nSource: the warehouse\n",
    "index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "trailing separator": CLEAN.replace("\n", ",\n").replace("bad,", "bad"),
}


def loans():
    return pd.DataFrame(EXPECTED).drop(columns="_unreadable")


def assert_clean(columns):
    assert {name: columns[name] for name in EXPECTED} == EXPECTED


@pytest.mark.parametrize("way", SAVED)
def test_text_reads_the_same_however_it_is_saved(way, saved, staged):
    assert_clean(staged(saved(SAVED[way])))


@pytest.mark.parametrize("way", ["clean", "spaces", "titles", "two headers", "totals", "index"])
def test_the_table_is_found_without_a_contract(way, saved):
    frame = read_table(saved(SAVED[way]))
    assert list(frame.columns)[-5:] == ["id", "date", "amount", "job", "bad"]
    assert frame["id"].tolist() == EXPECTED["id"]
    assert frame["date"].tolist() == EXPECTED["date"]
    assert frame["job"].dtype == "category"
    np.testing.assert_array_equal(frame["amount"], [1234.5, 25000, np.nan])


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "dta"])
def test_every_format_reads_the_same(suffix, tmp_path, staged):
    path = tmp_path / f"loans.{suffix}"
    {"parquet": loans().to_parquet, "xlsx": loans().to_excel, "dta": loans().to_stata}[suffix](path)
    assert_clean(staged(path))


def test_an_old_workbook_reads_the_same(staged):
    # Nothing that is installed can write .xls. The table is under a title, and above a total.
    columns = staged(Path(__file__).with_name("loans.xls"))
    assert_clean(columns)
    assert columns["_row"] == [4, 5, 6]


def test_a_parquet_folder_is_read_in_order_with_its_partitions(tmp_path, staged):
    for part, row in ((2, 0), (10, 1), (11, 2)):
        folder = tmp_path / "loans" / f"part={part}" / f"job={EXPECTED['job'][row]}"
        folder.mkdir(parents=True)
        loans().iloc[[row]].drop(columns="job").to_parquet(folder / "0.parquet", index=False)
    (tmp_path / "loans" / "_SUCCESS").touch()
    assert_clean(staged(tmp_path / "loans"))


def test_the_sheet_is_the_named_one_or_else_the_one_with_the_columns(tmp_path, staged, contract):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"about": ["loans"]}).to_excel(book, sheet_name="Cover")
        loans().to_excel(book, sheet_name="All", startrow=3, startcol=2, index=False)
        loans()[:1].to_excel(book, sheet_name="First", index=False)
    columns = staged(path)
    assert_clean(columns)
    assert columns["_row"] == [5, 6, 7]
    assert "sheet All" in columns["notes"]
    assert staged(path, contract(sheet="First"))["id"] == ["007"]
    with pytest.raises(InputError, match="no sheet named Other"):
        read_table(path, sheet="Other")


def test_excel_errors_and_rounded_ids_are_unreadable(tmp_path, staged):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "date", "amount", "job", "bad"])
        sheet.write_row(1, 0, [123456789012345, 45322, 1.234, "a", True])
        sheet.write_row(2, 0, [1234567890123456789, 45322, None, "a", False])
        sheet.write_formula(2, 2, "=1/0", None, "#DIV/0!")
    columns = staged(tmp_path / "book.xlsx")
    assert columns["id"] == ["123456789012345", None]
    assert columns["date"] == [dt.datetime(2024, 1, 31)] * 2
    assert (columns["amount"], columns["bad"]) == ([1.234, None], [1, 0])
    assert set(json.loads(columns["_unreadable"][1])) == {"id", "amount"}


def test_a_file_with_no_header_is_numbered_and_keeps_its_first_row(saved):
    frame = read_table(saved("A11 6 1169 1\nA12 48 5951 2\nA11 12 2096 1\n"))
    assert list(frame.columns) == ["x1", "x2", "x3", "x4"]
    assert frame["x2"].tolist() == [6, 48, 12]


def test_a_stray_word_in_the_first_row_does_not_make_it_the_header(saved):
    rows = "".join(f"{n},{2 * n},{3 * n},a\n" for n in range(30))
    with pytest.warns(UserWarning, match="column x1: 1 cell.*row 2"):
        frame = read_table(saved(f"x1,x2,x3,x4\noops,1,2,b\n{rows}"))
    assert (len(frame), frame["x1"].dtype) == (31, "float64")


def test_a_last_applicant_is_not_taken_for_a_footer(saved):
    frame = read_table(saved("employer,job,age\nAcme,clerk,30\nTotal Energies,driver,41\n"))
    assert frame["age"].tolist() == [30, 41]


def test_the_stated_encoding_does_not_garble_utf8(saved):
    for encoding in ("cp1250", "utf-8"):
        path = saved("city,n\nŁódź,1\n".encode(encoding))
        assert read_table(path, encoding="cp1250")["city"].tolist() == ["Łódź"]


def test_plain_text_is_read_whatever_encoding_the_training_file_had(saved, staged, contract):
    path = saved(CLEAN.replace("Café", "Cafe"))
    assert staged(path, contract(encoding="utf-16"))["id"] == EXPECTED["id"]


def test_the_stated_encoding_reads_accents_past_the_sample(saved, monkeypatch):
    monkeypatch.setattr(delimited, "_SAMPLE_BYTES", 64)
    path = saved(("city,n\n" + "Radom,1\n" * 20 + "Łódź,2\n").encode("cp1250"))
    assert read_table(path, encoding="cp1250")["city"].iloc[-1] == "Łódź"


def test_symbols_are_not_mistaken_for_another_encoding(saved):
    for encoding in ("cp1252", "utf-8"):
        assert read_table(saved("a,b\n€,½\n".encode(encoding)))["a"].tolist() == ["€"]


def test_rows_keep_their_numbers_and_order_across_blocks(saved, staged, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_READ_BYTES", 4096)
    monkeypatch.setattr(source, "ROWS_PER_GROUP", 500)
    lines = {row: f"{row},2024-01-31,{row}.5,a,0" for row in range(2, 2000)}
    ragged = {2, 3, 170, 171, 900, 1999}
    lines |= {row: f"{row},2024-01-31,1,234.5,a,0" for row in ragged} | {50: "", 1200: " "}
    columns = staged(saved("\n".join(["id,date,amount,job,bad", *lines.values()])))
    kept = [row for row, line in lines.items() if line.strip()]
    assert columns["_row"] == kept == [int(text) for text in columns["id"]]
    assert {row for row, why in zip(kept, columns["_unreadable"], strict=True) if why} == ragged
    parts = sorted(tmp_path.glob("*/cells-*"))
    assert [pq.read_metadata(part).num_rows for part in parts] == [500, 500, 500, 496]


def damaged(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()[:-200]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\n \n", "is empty"),
        ("a.csv", CLEAN.replace("job", "Amount "), "duplicate header: columns 3 and 4"),
        ("a.csv", CLEAN.replace("amount", "sum"), "missing these columns: amount"),
        ("a.csv", CLEAN.replace("Café", '"Café'), "row 2, opens a quotation mark"),
        ("a.csv", CLEAN.replace("Café", '"Café').replace("Office", 'Office"'), "row 2, opens"),
        ("a.csv", ("年龄,教育\n" + "41,未完成高中\n" * 30).encode("gbk"), "name its encoding"),
        ("a.csv", CLEAN.replace("Office", "x" * 100_001), "row 4, column job, has a cell longer"),
        ("a.csv", CLEAN.replace("Office", "x" * 3_000_000), "has a cell longer"),
        ("a.csv", "a," * 10_000 + "a\n", "the limit is 10,000"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-20], "cut short"),
        ("a.parquet", damaged(loans().to_parquet), "cut short"),
        ("a.xlsx", damaged(loans().to_excel), "damaged"),
        ("a.xls", Path(__file__).with_name("loans.xls").read_bytes()[:2000], "damaged"),
        ("a.dta", damaged(loans().to_stata), "cut short"),
        ("a.sas7bdat", "not SAS", "not a SAS file"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_an_unusable_file_is_refused_with_the_cause(name, content, message, saved, staged):
    path = saved(content, name)
    with pytest.raises(InputError, match=message) as refusal:
        staged(path)
    assert "Café" not in str(refusal.value)


@pytest.mark.parametrize(
    ("limit", "name", "message"),
    [
        ("BLOCK_TEXT_BYTES", "a.parquet", "unpacks to more"),
        ("WORKBOOK_BYTES", "a.xlsx", "unpacks to more"),
        ("GZIP_FREE_BYTES", "a.csv.gz", "unpacks to more"),
    ],
)
def test_a_file_past_a_limit_is_refused(limit, name, message, tmp_path, staged, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    frame = pd.concat([loans()] * (5_000 if name == "a.csv.gz" else 1))
    writers = {"a.parquet": frame.to_parquet, "a.xlsx": frame.to_excel, "a.csv.gz": frame.to_csv}
    writers[name](tmp_path / name, index=False)
    with pytest.raises(InputError, match=message):
        staged(tmp_path / name)
