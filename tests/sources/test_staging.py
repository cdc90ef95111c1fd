import datetime as dt
import json

import pandas as pd
import pytest

from oddsmith.common.attributes import NO_ANSWER_CODE
from oddsmith.common.errors import InputError
from oddsmith.sources import source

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
    columns = staged(saved(HEADER + rows), contract(decimal=".", date_order="day-first"))
    assert (columns["amount"][0], columns["date"][0]) == (1.234, dt.datetime(2024, 3, 4))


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
    pd.read_csv(path, sep=";").assign(amount=[0.837, 0.5]).to_excel(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="column amount, seems to hold Excel percentages"):
        staged(tmp_path / "book.xlsx", points)


def test_each_purpose_takes_its_own_columns(saved, staged, contract):
    terms = contract({"sex": {"role": "protected", "type": "category"}})
    path = saved(one_row())
    scoring = ["_row", "id", "date", "amount", "job", "_unreadable", "_booked", "notes"]
    assert list(staged(path, terms, "scoring")) == scoring
    outcomes = ["_row", "id", "date", "bad", "_unreadable", "_booked", "_known_on", "notes"]
    assert list(staged(path, terms, "outcomes")) == outcomes
    with pytest.raises(InputError, match="missing these columns: sex"):
        staged(path, terms)
    path = saved(one_row().replace("job", "other"))
    assert not {"job", "sex"} & set(staged(path, terms, optional=["job", "sex"]))


def test_outcomes_carry_booking_and_count_unknown_values(saved, staged, contract):
    path = saved(
        "ID,Bad,booked,known_on\n1,1.0,yes,2024-05-31\n2,Declined,,\n3,current,no,\n4,,maybe,\n"
    )
    columns = staged(path, contract(not_booked=["declined"]), "outcomes")
    assert columns["bad"] == [1, None, None, None]
    assert columns["_booked"] == [True, False, False, None]
    assert columns["_known_on"] == [dt.datetime(2024, 5, 31), None, None, None]
    assert json.loads(columns["_unreadable"][3]) == {"booked": "maybe"}
    assert "In 1 row(s), bad is neither" in columns["notes"]
    assert "In 1 row(s), bad is blank" in columns["notes"]


def test_outcomes_need_an_id(saved, staged, contract):
    with pytest.raises(InputError, match="--id"):
        staged(saved(one_row()), contract({"id": None}), "outcomes")


def test_a_headerless_file_may_lack_only_the_target(saved, staged, contract):
    columns = dict.fromkeys(["id", "date", "amount", "job", "bad"])
    columns["x1"] = {"role": "target", "type": "category"}
    terms = contract(columns | {"x2": {"type": "number"}, "x3": {"type": "number"}})
    for line in ("1,20,30\n", "20,30\n"):
        read = staged(saved(line), terms, "scoring")
        assert (read["x2"], read["x3"]) == ([20], [30])
    with pytest.raises(InputError, match="no header and 4 columns"):
        staged(saved("9,1,20,30\n"), terms, "scoring")


@pytest.mark.parametrize(
    ("columns", "data", "message"),
    [
        ({"job": {"type": "category", "cuts": [1]}}, {}, 'cuts needs type = "number"'),
        ({"amount": {"type": "number", "groups": [["a"]]}}, {}, 'groups needs type = "category"'),
        ({"amount": {"type": "number", "cuts": [2, 1]}}, {}, "cuts must rise"),
        ({"amount": {"type": "number", "min": 2, "max": 1}}, {}, "min is above max"),
        ({"amount": {"type": "number", "special_codes": [9], "no_answer": [9]}}, {}, "share"),
        ({"job": {"type": "category", "groups": [["a"], ["A "]]}}, {}, "in two groups"),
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
