"""Stores that earlier releases wrote, from simulated loans. They are never regenerated."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from lender import Lender

from oddsmith import load_version, read_table

GOLDEN = sorted(Path(__file__).with_name("golden").iterdir())


@pytest.fixture(params=GOLDEN, ids=lambda folder: folder.name)
def released(request, tmp_path, oddsmith):
    return Lender(shutil.copytree(request.param, tmp_path / "project"), oddsmith)


def test_a_released_store_scores_as_it_did(released):
    applicants = read_table(released.root / "applicants.csv")
    expected = pd.read_csv(released.root / "expected.csv")
    scores = released.scores_of(applicants)
    for column in ("score", "grade", "decision", "reason_1"):
        assert scores[column].fillna("").tolist() == expected[column].fillna("").tolist()
    booster = load_version(released.root).models.booster
    assert booster.points(applicants) == pytest.approx(expected["booster_score"], abs=1e-9)


def test_its_ledger_and_history_still_serve(released):
    first = released.ledger().iloc[0]
    assert f"{first['score']:.0f}" in released.attempt("explain", first["loan_id"]).stdout
    assert released.run("monitor")["outcomes"]["used"] == 300
    assert released.run("train")["counts"]["mature"] == 900
