"""Stores that earlier releases wrote, from simulated loans. They are never regenerated."""

import json
import shutil

import duckdb
import pandas as pd
import pytest
from lender import GOLDEN, Lender

from oddsmith import load_version, read_table


@pytest.fixture
def copy(tmp_path, oddsmith):
    return lambda name: Lender(shutil.copytree(GOLDEN / name, tmp_path / name), oddsmith)


@pytest.fixture(params=sorted(folder.name for folder in GOLDEN.iterdir()))
def released(request, copy):
    return copy(request.param)


def test_a_released_store_scores_as_it_did(released):
    applicants = read_table(released.root / "applicants.csv")
    expected = pd.read_csv(released.root / "expected.csv")
    scores = released.scores_of(applicants)
    for column in ("score", "grade", "decision"):
        assert scores[column].fillna("").tolist() == expected[column].fillna("").tolist()
    # Format 1 gave the attribute's name alone, and gave it for under half a point too.
    given = scores["reason_1"].notna()
    assert given[scores["decision"] == "decline"].all()
    named = scores["reason_1"].str.split().str[0]
    assert named[given].tolist() == expected["reason_1"].str.split().str[0][given].tolist()
    booster = load_version(released.root).models.booster
    assert booster.points(applicants) == pytest.approx(expected["booster_score"], abs=1e-9)


def test_the_documented_queries_give_the_same_rows_and_every_decision_is_explained(released):
    def queried():
        query = f"SELECT * FROM '{released.root}/store/scores/**/*.parquet' WHERE NOT rescore"
        return released.ledger().to_csv(), duckdb.sql(f"{query} ORDER BY ALL").df().to_csv()

    before = queried()
    assert released.run("score")["rows"] == 0
    assert json.loads((released.root / "store/store.json").read_text())["format"] == 2
    assert queried() == before
    for _, row in released.ledger().groupby("batch", observed=True).head(1).iterrows():
        shown = released.run("explain", row["loan_id"], "--model", row["model_version"])
        assert shown["score"] == row["score"]
        assert shown["reasons"] == row.filter(like="reason_").dropna().tolist()


def test_the_first_stores_history_still_serves(copy):
    released = copy("format-1")
    assert released.run("monitor")["outcomes"]["used"] == 300
    assert released.run("train")["counts"]["mature"] == 900


def test_a_store_with_corrections_and_a_changed_contract_gives_its_old_figures(copy):
    released = copy("format-1-eventful")
    expected = json.loads((released.root / "expected.json").read_text())
    found = released.attempt("monitor", "--json").json
    assert expected["outcomes"].items() <= found["outcomes"].items()
    for period, old in zip(found["periods"], expected["periods"], strict=True):
        assert {name: period[name] for name in old} == pytest.approx(old)
    assert released.run("train")["counts"] == expected["counts"]


def test_what_format_1_never_stored_is_named_until_the_file_comes_again(copy):
    released = copy("format-1-eventful")
    released.set("columns", "term", role="attribute")
    assert "format 1 never kept it from a.csv" in released.run("train")["left_out"]["term"]
    files = {file["name"]: file["not_stored"] for file in released.run("status")["files"]}
    assert (files["a.csv"], files["b.parquet"]) == (["ignored columns"], [])
