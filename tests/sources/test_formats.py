import bz2
import datetime as dt
import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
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


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


JSON_LINES = """{"id": "007", "date": "2024-01-31", "job": "Café", "amount": 1234.5, "bad": true}
{"id": "008", "date": "2024-03-04", "job": "NA", "amount": "25000", "bad": 0}

{"bad": 0, "id": "009", "date": "2024-12-01", "job": "Office", "late": [1]}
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
    "bzip2": bz2.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped({"export/loans.csv": CLEAN, "__MACOSX/._loans.csv": "x"}),
    "zip of spaces": zipped({"loans.txt": CLEAN.replace(",,", ",?,").replace(",", " ")}),
    "json lines": JSON_LINES,
    "json lines in gzip": gzip.compress(JSON_LINES.encode("utf-8-sig")),
    "json lines in zip": zipped({"loans.jsonl": JSON_LINES}),
    "no last line end": CLEAN.strip(),
    "utf-16 with no last line end": CLEAN.strip().encode("utf-16"),
    "a remark with no line end": CLEAN + "Source: the warehouse",
    "padded with nul": CLEAN.replace("Office", "Office\0\0\0"),
    "joined exports": CLEAN.replace("009", "\ufeffid,date,amount,job,bad\n009"),
    "titles": "Loan book\nExported,2024-12-31\n\n" + CLEAN,
    "a rule under the header": CLEAN.replace("bad\n", "bad\n---,----,-,,-\n"),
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


WRITERS = {
    "parquet": pd.DataFrame.to_parquet,
    "feather": pd.DataFrame.to_feather,
    "xlsx": pd.DataFrame.to_excel,
    "dta": pd.DataFrame.to_stata,
    "sav": pyreadstat.write_sav,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_reads_the_same(suffix, tmp_path, staged):
    WRITERS[suffix](loans(), path := tmp_path / f"loans.{suffix}")
    assert_clean(staged(path))


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_codes_may_share_a_label_or_have_none(suffix, tmp_path):
    write = pyreadstat.write_sav if suffix == "sav" else pyreadstat.write_dta
    labels = {"job": {1: "Other", 2: "Office", 3: "Other"}}
    path = tmp_path / f"loans.{suffix}"
    write(pd.DataFrame({"job": [1, 2, 3, 4, None]}), path, variable_value_labels=labels)
    assert read_table(path)["job"].tolist() == ["Other", "Office", "Other", "4", np.nan]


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


def test_partition_values_keep_their_zeros_and_blanks(tmp_path):
    table = pa.table({"zip code": ["01234", None, "a/b"], "amount": [1.5, 2.5, 3.5]})
    pq.write_to_dataset(table, tmp_path / "loans", ["zip code"])
    assert read_table(tmp_path / "loans").sort_values("amount")["zip code"].tolist() == [
        "01234",
        np.nan,
        "a/b",
    ]
    (tmp_path / "loans" / "_delta_log").mkdir()
    with pytest.raises(InputError, match="is a Delta table"):
        read_table(tmp_path / "loans")


def test_a_summary_sheet_is_passed_over_and_a_rival_is_refused(tmp_path):
    def workbook(first_rows):
        with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
            pivot = pd.DataFrame({"job": "a", "loans": range(first_rows), "rate": 0.1})
            pivot.to_excel(book, sheet_name="Pivot", index=False)
            pd.concat([loans()] * 70).to_excel(book, sheet_name="Data", index=False)
        return path

    assert len(read_table(workbook(15))) == 210
    with pytest.raises(InputError, match=r"Pivot \(101 rows\), Data \(211 rows\)"):
        read_table(workbook(100))


@pytest.mark.parametrize("saved_value", ["", 0])
def test_a_formula_that_was_never_calculated_is_refused(saved_value, tmp_path):
    def workbook(value):
        with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
            book.add_worksheet("Cover")
            sheet = book.add_worksheet("Loans")
            for row, cells in enumerate([["job", "a", "b"], ["x", 1, 2], ["y", 3], ["Total"]]):
                sheet.write_row(row + 1, 2, cells)
            sheet.write_formula("E4", "=2*D4", None, value)
            sheet.write_formula("E5", "=E3+E4", None, saved_value)
        return path

    assert read_table(workbook(6))["b"].tolist() == [2, 6]
    with pytest.raises(InputError, match=r"row 4, column b, is a formula .* Recalculate"):
        read_table(workbook(saved_value))


SCORES = "id,job,score\n" + "".join(f"{row},a,{600 + row}\n" for row in range(30))


@pytest.mark.parametrize("ending", ["30,a,62", "30,a,", "30,a", '30,a,"625'])
def test_a_file_that_stops_inside_a_row_is_refused(ending, saved):
    for encoding in ("utf-8", "utf-16"):
        with pytest.raises(InputError, match="stops inside row 32"):
            read_table(saved((SCORES + ending).encode(encoding)))


@pytest.mark.filterwarnings("error")
def test_a_last_cell_that_may_be_cut_is_flagged(saved):
    for whole in ("30,a,62\n", '30,a,"62"', "30,a,625"):
        assert len(read_table(saved(SCORES + whole))) == 31
    with pytest.warns(UserWarning, match="Row 33, the last, has no line end"):
        read_table(saved(SCORES + "30,a,9\n31,a,62"))


@pytest.mark.parametrize("lost", [slice(150, None), slice(103, 115), slice(-30, None)])
def test_nul_bytes_in_place_of_rows_are_refused(lost, saved):
    content = bytearray(SCORES.encode())
    content[lost] = bytes(len(content[lost]))
    with pytest.raises(InputError, match="has NUL bytes in place of text"):
        read_table(saved(bytes(content)))


def test_values_that_are_spelt_like_their_columns_are_no_header(saved):
    frame = read_table(saved("n,car,house,boat\n5,,,boat\n6,car,,\n7,car,house,boat\n"))
    assert frame["n"].tolist() == [5, 6, 7]


@pytest.mark.parametrize("name", ["PAR1", "FEA1", "ORC", "ARROW1"])
def test_a_header_that_starts_like_another_format_is_a_header(name, saved):
    assert list(read_table(saved(f"{name}\tn\n1\t2\n"))) == [name, "n"]


def test_a_database_is_named_for_what_it_is(tmp_path):
    with closing(sqlite3.connect(tmp_path / "loans.db")) as database:
        loans().to_sql("loans", database)
    with pytest.raises(InputError, match="is a SQLite database"):
        read_table(tmp_path / "loans.db")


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
        ("a.csv", CLEAN + "id,date,job,amount,bad\n1,2024-01-31,4,5,0\n", "row 5, is a second"),
        ("a.csv", CLEAN + "AMOUNT,ID,DATE,JOB,BAD,MORE\n", "row 5, is a second header"),
        ("a.csv", b"%PDF-1.7\n1 0 obj\n", "is a PDF document"),
        ("a.xls", "<html><table><tr><td>id", "is an HTML or XML document"),
        ("a.json", '[{"id": 1}]', "is a JSON document"),
        ("a.jsonl", "# exported\n" + JSON_LINES, "row 1, is not one whole JSON object"),
        ("a.jsonl", JSON_LINES[:-9], "row 4, is not one whole JSON object"),
        ("a.zip", zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "holds 2 files, such as a.csv, b.csv"),
        ("a.zip", zipped({"a.csv": CLEAN})[:-30], "cut short"),
        ("a.docx", zipped({"[Content_Types].xml": "", "word/a.xml": ""}), "is a Word"),
        ("a.feather", damaged(loans().to_feather), "cut short"),
        ("a.sav", "$FL2 and no more", "cut short"),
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
        ("PACKED_FREE_BYTES", "a.csv.gz", "unpacks to more"),
    ],
)
def test_a_file_past_a_limit_is_refused(limit, name, message, tmp_path, staged, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    frame = pd.concat([loans()] * (5_000 if name == "a.csv.gz" else 1))
    writers = {"a.parquet": frame.to_parquet, "a.xlsx": frame.to_excel, "a.csv.gz": frame.to_csv}
    writers[name](tmp_path / name, index=False)
    with pytest.raises(InputError, match=message):
        staged(tmp_path / name)
