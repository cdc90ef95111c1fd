import datetime as dt
import json
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from oddsmith import read_table
from oddsmith.common.attributes import NO_ANSWER_CODE
from oddsmith.common.errors import InputError
from oddsmith.engine.reader import Reading
from oddsmith.sources import blocks as source
from oddsmith.store.book import outcome_reading
from oddsmith.store.intake import copy_cells

HEADER = "id;date;amount;job;bad\n"


def one_row(date="2024-01-31", amount="5"):
    return f"{HEADER}1;{date};{amount};a;0\n"


def test_what_a_file_cannot_settle_is_refused_or_decided_by_the_contract(saved, staged, contract):
    path = saved(one_row(amount="1,234"))
    with pytest.raises(InputError, match=r"column amount.*decimal = "):
        staged(path)
    assert staged(path, contract(decimal="."))["amount"] == [1234]
    assert staged(path, contract(decimal=","))["amount"] == [1.234]
    path = saved(one_row(date="03/04/2024"))
    with pytest.raises(InputError, match=r"column date.*date_order = "):
        staged(path)
    assert staged(path, contract(date_order="day-first"))["date"] == [dt.datetime(2024, 4, 3)]
    assert staged(path, contract(date_order="month-first"))["date"] == [dt.datetime(2024, 3, 4)]


def test_a_late_row_settles_early_ones_against_the_contract(saved, staged, contract, monkeypatch):
    monkeypatch.setattr(source, "ROWS_PER_GROUP", 10)
    rows = "1;03/04/2024;1,234;a;0\n" * 15 + "1;03/04/2024;2;a;0\n" * 40 + "2;04/13/2024;0,5;a;0\n"
    columns = staged(saved(HEADER + rows), contract(decimal="."))
    assert (columns["amount"][0], columns["date"][0]) == (1.234, dt.datetime(2024, 3, 4))


def test_dates_in_the_other_order_than_the_stated_one_are_refused(saved, staged, contract):
    path = saved(one_row(date="03/04/2024") + "2;13/03/2024;5;a;0\n")
    with pytest.raises(InputError, match=r"column date.*only be day-first"):
        staged(path, contract(date_order="month-first"))


def test_one_date_in_the_other_order_fails_only_its_row(saved, staged, contract):
    days = [f"{month}/{day}/2024" for month in (3, 4) for day in range(13, 29)] + ["13/03/2024"]
    path = saved(HEADER + "".join(f"1;{day};5;a;0\n" for day in days))
    assert staged(path, contract(date_order="month-first"))["date"].count(None) == 1


@pytest.mark.parametrize("copies", [1, 300])
def test_each_column_settles_its_own_notation(saved, copies):
    rows = "1.250.000,00;0.6674;13/03/2024;03/13/2024\n980,50;0.25;14/03/2024;03/14/2024\n"
    frame = read_table(saved("a;b;c;d\n" + (rows + "1.250;1.250;01/02/2024;01/02/2024\n") * copies))
    assert frame[["a", "b"]][:3].to_numpy().tolist() == [
        [1.25e6, 0.6674],
        [980.5, 0.25],
        [1250, 1.25],
    ]
    assert frame.loc[2, ["c", "d"]].tolist() == [dt.datetime(2024, 2, 1), dt.datetime(2024, 1, 2)]


def test_a_column_in_doubt_takes_no_side_in_a_file_with_both_marks(saved):
    with pytest.raises(InputError, match="column c: nothing shows"):
        read_table(saved("a;b;c\n1,5;0.5;1.250\n2,5;0.7;2.125\n"))


def test_a_slip_does_not_set_its_column_against_the_file(saved):
    rows = "1,234;0.5\n" * 10 + "1,23;0.5\n"
    with pytest.warns(UserWarning, match="column a: 1 cell"):
        assert read_table(saved("a;b\n" + rows))["a"][0] == 1234


def test_one_slip_does_not_turn_thousands_into_decimals(saved, staged, contract):
    rows = "".join(f"1;2024-01-31;{amount};a;0\n" for amount in ["1,234"] * 50 + ["1,23"])
    assert staged(saved(HEADER + rows), contract(decimal="."))["amount"][-2:] == [1234, None]


def test_padded_groups_beside_bare_numbers_are_thousands(saved, staged):
    rows = "".join(f"1;2024-01-31;{amount};a;0\n" for amount in ["951", *["1.230"] * 5])
    assert staged(saved(HEADER + rows))["amount"][:2] == [951, 1230]


def test_a_stray_word_is_recorded_and_a_declared_word_is_coded(saved, staged, contract):
    terms = contract({"amount": {"type": "number", "no_answer": ["Refused"]}})
    rows = "".join(f"1;2024-01-31;{amount};a;0\n" for amount in ("5", "lots", "REFUSED"))
    columns = staged(saved(HEADER + rows), terms)
    assert columns["amount"] == [5, None, NO_ANSWER_CODE]
    assert [why and json.loads(why) for why in columns["_unreadable"]] == [
        None,
        {"amount": "lots"},
        None,
    ]


def test_a_percentage_is_read_on_the_scale_of_the_contract(saved, staged, contract, tmp_path):
    path = saved(one_row(amount="83.7%") + "2;2024-01-31;0.5;a;0\n")
    points, fraction = (
        contract({"amount": {"type": "number", "percent": scale}})
        for scale in ("points", "fraction")
    )
    assert staged(path, points)["amount"] == [83.7, 0.5]
    assert staged(path, fraction)["amount"] == [0.837, 0.5]
    assert "amount has percent signs and no percent setting" in staged(path)["notes"]
    pd.read_csv(path, sep=";").assign(amount=[0.837, 0.5]).to_excel(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="column amount, seems to hold Excel percentages"):
        staged(tmp_path / "book.xlsx", points)


def test_only_unused_free_text_and_identifiers_go_unstored(saved, contract, tmp_path):
    ignored = {"term": "number", "memo": "text"}
    terms = contract({name: {"role": "ignored", "type": kind} for name, kind in ignored.items()})
    header = "id,date,amount,job,bad,term,memo,customer_name,ssn,years_at_address,channel"
    path = saved(f"{header}\n1,2024-01-31,5,a,0,36,hello,Ann Lee,078051120,4,web\n")
    (folder := tmp_path / "cells").mkdir()
    stored = copy_cells(path, terms, folder).columns
    assert stored == ["id", "date", "amount", "job", "bad", "term", "years_at_address", "channel"]


def test_the_history_must_have_its_protected_columns(saved, staged, contract):
    with pytest.raises(InputError, match="missing these columns: sex"):
        staged(saved(one_row()), contract({"sex": {"role": "protected", "type": "category"}}))


def test_a_decimal_zero_is_zero(staged, tmp_path):
    numbers = pa.array([Decimal(0), Decimal(1), Decimal("10.50")], pa.decimal128(38, 10))
    others = {"date": ["2024-01-31"] * 3, "job": ["a"] * 3}
    table = pa.table({"id": numbers, "amount": numbers, "bad": numbers, **others})
    pq.write_table(table, tmp_path / "loans.parquet")
    read = staged(tmp_path / "loans.parquet")
    assert (read["id"], read["bad"]) == (["0", "1", "10.5"], [0, 1, None])
    assert read["amount"] == [0, 1, 10.5]


def test_outcomes_carry_booking(saved, staged, contract):
    path = saved(
        "ID,Bad,booked,known_on\n1,1.0,yes,2024-05-31\n2,Declined,,\n3,current,no,\n4,,maybe,\n"
    )
    terms = contract(not_booked=["declined"])
    columns = staged(path, terms, outcome_reading(terms))
    assert columns["bad"] == [1, None, None, None]
    assert columns["_booked"] == [True, False, False, None]
    assert columns["_known_on"] == [dt.datetime(2024, 5, 31), None, None, None]
    assert json.loads(columns["_unreadable"][3]) == {"booked": "maybe"}


def test_a_headerless_file_may_lack_only_the_target(saved, staged, contract):
    columns = dict.fromkeys(["id", "date", "amount", "job", "bad"])
    columns["x1"] = {"role": "target", "type": "category"}
    terms = contract(columns | {"x2": {"type": "number"}, "x3": {"type": "number"}})
    for line in ("1,20,30\n", "20,30\n"):
        read = staged(saved(line), terms, Reading(terms, ("x2", "x3")))
        assert (read["x2"], read["x3"]) == ([20], [30])
    with pytest.raises(InputError, match="no header and 4 columns"):
        staged(saved("9,1,20,30\n"), terms, Reading(terms, ("x2", "x3")))


@pytest.mark.parametrize(
    ("columns", "data", "message"),
    [
        ({"job": {"type": "category", "cuts": [1]}}, {}, 'cuts needs type = "number"'),
        ({"amount": {"type": "number", "groups": [["a"]]}}, {}, 'groups needs type = "category"'),
        ({"amount": {"type": "number", "cuts": [2, 1]}}, {}, "cuts must rise"),
        ({"amount": {"type": "number", "min": 2, "max": 1}}, {}, "min is above max"),
        ({"amount": {"type": "number", "special_codes": [9], "no_answer": [9]}}, {}, "share"),
        ({"job": {"type": "category", "groups": [["a"], ["A "]]}}, {}, "in two groups"),
        ({"amount": {"type": "number", "special_codes": ["S"], "no_answer": ["s"]}}, {}, "share"),
        ({"amount": {"type": "number", "date_format": "yymmdd"}}, {}, 'needs type = "date"'),
        ({"job": {"type": "text"}}, {}, 'needs type = "number" or "category"'),
        ({"job": {"role": "id", "type": "text"}}, {}, "id and job have role"),
        ({"JOB": {"type": "category"}}, {}, "name the same column"),
        ({"_row": {"type": "number"}}, {}, "reserved"),
        ({}, {"good": [True]}, "must not share a value"),
        ({}, {"encoding": "klingon"}, "not an encoding"),
        ({}, {"encoding": "hex"}, "not an encoding"),
    ],
)
def test_a_contract_that_contradicts_itself_is_refused(columns, data, message, contract):
    with pytest.raises(ValueError, match=message):
        contract(columns, **data)
