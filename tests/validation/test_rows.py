import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from oddsmith.common.database import open_database
from oddsmith.common.errors import InputError
from oddsmith.schemas.contract import Contract
from oddsmith.sources import blocks, limits
from oddsmith.store.book import history_reading, outcome_reading
from oddsmith.store.intake import copy_cells
from oddsmith.store.received import Batch
from oddsmith.validation.rows import refuse_if_too_many_fail, validate_batch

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


def validate(parent, frame, outcomes=False, **data):
    """The summary, and each failing row's reasons."""
    folder = Path(tempfile.mkdtemp(dir=parent))
    terms = {"file": "loans.csv", "bad": ["1"], "good": ["0"], **data}
    contract, path = Contract(data=terms, columns=COLUMNS), parent / "loans.csv"
    path.write_text(frame if isinstance(frame, str) else frame.to_csv(index=False))
    source = Batch(folder, copy_cells(path, contract, folder)).source()
    reading = outcome_reading(contract) if outcomes else history_reading(contract, contract)
    with open_database() as database:
        found = validate_batch(source, reading, content="", folder=folder, database=database)
    if found.failing is None:
        return found.summary, {}
    return found.summary, pd.read_parquet(found.failing).set_index("_row")["_reasons"].to_dict()


def test_ordinary_data_passes_and_leaves_no_quarantine(tmp_path):
    values = [("age", 18), ("age", 99), ("age", -9), ("age", "shy"), ("age", ""), ("income", 1e15)]
    values += [("job", " OFFICE"), ("job", "1.0"), ("job", ""), ("bad", "current")]
    changes = [(row, *change) for row, change in enumerate(values, start=2)]
    summary, reasons = validate(tmp_path, loans(changes=changes))
    assert (summary.rows_in, summary.rows_used, summary.failures, reasons) == (200, 200, [], {})
    assert "In 1 row(s), bad is neither" in summary.notes[0]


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
    summary, reasons = validate(tmp_path, loans(changes=changes).to_csv(index=False) + "cut,sh\n")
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
    monkeypatch.setattr(blocks, "ROWS_PER_GROUP", 100)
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


def test_repeats_pass_in_outcomes_and_where_keys_recur(tmp_path):
    frame = loans().assign(id="same")
    assert validate(tmp_path, frame, outcomes=True)[0].rows_quarantined == 0
    assert validate(tmp_path, frame, keys_recur=True)[0].rows_quarantined == 0
    assert validate(tmp_path, frame)[0].rows_quarantined == 199


@pytest.mark.parametrize(("rows", "tolerated"), [(200, 10), (8, 5)])
def test_a_batch_fails_whole_only_past_both_thresholds(tmp_path, rows, tolerated):
    changes = [(row, "age", 7654321) for row in range(3, 4 + tolerated)]
    summary, _ = validate(tmp_path, loans(rows, changes[:-1]))
    refuse_if_too_many_fail(summary, 0.05, tmp_path / "quarantine")
    assert summary.rows_quarantined == tolerated
    message = rf"(?s)loans.csv was refused: {tolerated + 1} of its {rows}.*age.*row 3.*quarantine"
    summary, _ = validate(tmp_path, loans(rows, changes))
    with pytest.raises(InputError, match=message) as refusal:
        refuse_if_too_many_fail(summary, 0.05, tmp_path / "quarantine")
    assert "7654321" not in str(refusal.value)
    assert "MARK" not in str(refusal.value)


def test_a_batch_with_no_rows_fails(tmp_path):
    with pytest.raises(InputError, match="has no rows"):
        validate(tmp_path, loans(0))


def test_too_many_categories_are_refused_in_training(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CATEGORIES", 2)
    with pytest.raises(InputError, match="column job, has more categories"):
        validate(tmp_path, loans(3).assign(job=list("abc")))
