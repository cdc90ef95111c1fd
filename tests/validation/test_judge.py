import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from oddsmith.common.errors import InputError
from oddsmith.schemas.contract import Contract
from oddsmith.schemas.expectations import Between
from oddsmith.sources import source
from oddsmith.sources.staging import stage_file
from oddsmith.validation import judge, repeats, suite

COLUMNS = {
    "id": {"role": "id", "type": "text"},
    "date": {"role": "date", "type": "date"},
    "weight": {"role": "weight", "type": "number"},
    "age": {"type": "number", "min": 18, "max": 99, "special_codes": [-9], "no_answer": ["shy"]},
    "years": {"type": "number", "min": 18, "max": 99},
    "income": {"type": "number"},
    "job": {"type": "category", "values": ["Office", 1]},
    "bad": {"role": "target", "type": "category"},
}


def loans(rows=200, changes=()):
    frame = pd.DataFrame({"id": [f"MARK{number}" for number in range(rows)]})
    frame = frame.assign(date="2024-01-31", weight=1, age=30, years=30, income=5, job="Office")
    frame = frame.assign(bad=0).astype(object)
    for row, column, value in changes:
        frame.loc[row - 2, column] = value
    return frame


def validate(folder, frame, purpose="training", **data):
    """The summary, and each quarantined row's reasons."""
    folder.mkdir(exist_ok=True)
    terms = {"file": "loans.csv", "bad": ["1"], "good": ["0"], "max_failed_share": 1, **data}
    contract = Contract(data=terms, columns=COLUMNS)
    path, staged, quarantine = (folder / name for name in ("loans.csv", "staged", "quarantine"))
    path.write_text(frame if isinstance(frame, str) else frame.to_csv(index=False))
    stage_file(path, staged, contract, purpose=purpose)
    summary = judge.validate_staged(staged, quarantine, contract, purpose=purpose, source=path.name)
    if not quarantine.exists():
        return summary, {}
    return summary, pd.read_parquet(quarantine).set_index("_row")["_reasons"].to_dict()


def test_ordinary_data_passes_and_leaves_no_quarantine(tmp_path):
    validate(tmp_path, loans(changes=[(2, "age", 5)]))
    values = [("age", 18), ("age", 99), ("age", -9), ("age", "shy"), ("age", ""), ("income", 1e15)]
    values += [("job", " OFFICE"), ("job", "1.0"), ("job", ""), ("bad", "current")]
    changes = [(row, *change) for row, change in enumerate(values, start=2)]
    summary, reasons = validate(tmp_path, loans(changes=changes))
    assert (summary.rows_in, summary.rows_used, summary.failures, reasons) == (200, 200, [], {})


def test_each_failing_row_is_quarantined_with_all_its_reasons(tmp_path):
    changes = [
        (3, "age", 17),
        (3, "job", "Pirate"),
        (4, "income", "lots"),
        (5, "income", "inf"),
        (6, "id", ""),
        (7, "id", ""),
        (8, "date", "soon"),
        (9, "weight", 0),
        (10, "weight", ""),
        (11, "id", "MARK0"),
        (12, "years", -9),
        (13, "age", -9),
        (14, "id", "MARK0"),
        (14, "date", "2024-02-29"),
    ]
    summary, reasons = validate(tmp_path, loans(changes=changes).to_csv(index=False) + "cut,sh")
    assert reasons.pop(202).startswith("(whole row) has more or fewer cells than the header")
    assert reasons == {
        3: "age is outside the range 18 to 99; job is not an allowed value",
        4: "income cannot be read",
        5: "income is infinite",
        6: "id is blank",
        7: "id is blank",
        8: "date cannot be read",
        9: "weight is not above zero",
        10: "weight is blank",
        11: "id repeats the key of row 2",
        12: "years is outside the range 18 to 99",
    }
    assert (summary.rows_in, summary.rows_quarantined, summary.rows_used) == (201, 11, 190)
    blank_ids = next(failure for failure in summary.failures if failure.column == "id")
    assert (blank_ids.check, blank_ids.rows, blank_ids.first_row) == ("is blank", 2, 6)


@pytest.mark.parametrize("seed", range(3))
def test_failing_rows_match_a_check_of_every_cell(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(source, "ROWS_PER_GROUP", 100)
    monkeypatch.setattr(judge, "_MOST_EVIDENCE", 40)
    rng = np.random.default_rng(seed)
    frame = loans(450).assign(
        id=rng.integers(0, 3_000, 450),
        date=rng.choice(["2024-01-31", "2024-02-29"], 450),
        age=np.where(rng.random(450) < 0.1, -9, rng.normal(55, 20, 450).round()),
        years=rng.normal(55, 18, 450),
        job=rng.choice(["office", "Pirate"], 450, p=[0.99, 0.01]),
    )
    fails = (
        frame.duplicated(["id", "date"])
        | ~(frame["age"].between(18, 99) | (frame["age"] == -9))
        | ~frame["years"].between(18, 99)
        | (frame["job"] == "Pirate")
    )
    assert list(validate(tmp_path, frame)[1]) == list(frame.index[fails] + 2)


def test_keys_that_only_share_a_hash_both_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(
        repeats, "hash_ids_with_dates", lambda ids, _: np.zeros(len(ids), np.uint64)
    )
    assert list(validate(tmp_path, loans(changes=[(9, "id", "MARK1")]))[1]) == [9]


def test_repeats_pass_in_outcomes_and_where_keys_recur(tmp_path):
    frame = loans().assign(id="same")
    assert validate(tmp_path, frame, "outcomes")[0].rows_quarantined == 0
    assert validate(tmp_path, frame, keys_recur=True)[0].rows_quarantined == 0
    assert validate(tmp_path, frame, "scoring")[0].rows_quarantined == 199


@pytest.mark.parametrize(("rows", "tolerated"), [(200, 10), (8, 5)])
def test_a_batch_fails_whole_only_past_both_thresholds(tmp_path, rows, tolerated):
    changes = [(row, "age", 7654321) for row in range(3, 4 + tolerated)]
    summary, _ = validate(tmp_path, loans(rows, changes[:-1]), max_failed_share=0.05)
    assert summary.rows_quarantined == tolerated
    message = rf"(?s)loans.csv was refused: {tolerated + 1} of its {rows}.*age.*row 3.*quarantine"
    with pytest.raises(InputError, match=message) as refusal:
        validate(tmp_path, loans(rows, changes), max_failed_share=0.05)
    assert "7654321" not in str(refusal.value)
    assert "MARK" not in str(refusal.value)
    assert len(pd.read_parquet(tmp_path / "quarantine")) == tolerated + 1


def test_a_batch_with_no_rows_fails(tmp_path):
    with pytest.raises(InputError, match="has no rows"):
        validate(tmp_path, loans(0))


def test_great_expectations_has_the_last_word(tmp_path, monkeypatch):
    real = suite.expectation

    def stricter(rule, column):
        return real(Between(31, 99) if rule == Between(18, 99) else rule, column)

    monkeypatch.setattr(suite, "expectation", stricter)
    assert validate(tmp_path, loans())[0].rows_quarantined == 200


def test_a_rule_that_great_expectations_cannot_run_does_not_pass(tmp_path, monkeypatch):
    real = suite.expectation
    monkeypatch.setattr(suite, "expectation", lambda rule, _: real(rule, "no such column"))
    with pytest.raises(RuntimeError, match="could not run"):
        validate(tmp_path, loans())


def test_threads_get_their_own_verdicts_and_nothing_is_sent(tmp_path, monkeypatch):
    lookups = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: lookups.append(address) or [])

    def failing_rows(row):
        return list(validate(tmp_path / str(row), loans(changes=[(row, "age", row)]))[1])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(failing_rows, range(2, 6))) == [[2], [3], [4], [5]]
    assert not lookups
