import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lender import Lender
from reports.page_text import cut_off_tables
from scipy import special
from sklearn.metrics import roc_auc_score

from oddsmith.schemas.comparison import FAMILIES

ODD_NAME = "<i>debt</i> $x$"


@pytest.fixture(scope="module")
def lender(oddsmith, tmp_path_factory):
    rng, rows = np.random.default_rng(0), 420
    debt = rng.normal(size=rows).round(2)
    bad = (rng.random(rows) < special.expit(1.3 * debt - 1)).astype(int)
    past = pd.DataFrame(
        {
            ODD_NAME: debt,
            "home": rng.choice(["own", "rent", None], rows),
            "recoveries": bad * rng.integers(1, 900, rows),
            "bad": pd.Series(bad, dtype="Int64").mask(np.arange(rows) < 20),
        }
    )
    return Lender(tmp_path_factory.mktemp("compared"), oddsmith).start(past)


@pytest.fixture(scope="module")
def every_family(lender):
    found = lender.run("compare", "--split")
    # The next comparison in this project writes over the page.
    return found | {"report": shutil.copy(found["report"], lender.root)}


def test_every_family_is_tested_on_three_tenths_of_the_loans_with_an_outcome(every_family):
    assert (every_family["loans"], every_family["tested"]) == (400, 120)
    assert set(every_family["families"]) == set(FAMILIES)
    aucs = [found["auc"] for found in every_family["families"].values()]
    assert aucs == sorted(aucs, reverse=True)
    assert len(every_family["pairs"]) == 28
    for family in ("booster", "adaboost"):
        assert next(iter(every_family["families"][family]["importance"])) == ODD_NAME


def test_a_leak_is_held_out_and_no_version_is_made(lender, every_family):
    assert list(every_family["leaks"]) == ["recoveries"]
    assert all(0.65 < found["auc"] < 0.9 for found in every_family["families"].values())
    assert not list((lender.root / "store").glob("versions/*"))


def test_the_run_leaves_an_artifact_in_prefect(every_family):
    from prefect.artifacts import Artifact

    assert "| probit |" in Artifact.get("comparison").data


def test_a_sample_is_stated(lender):
    options = ("--split", "--families", "linear", "--max-loans", "200")
    outcome = lender.attempt("compare", *options)
    assert "a sample of 200 of the 400 mature loans" in outcome.stdout


def test_an_unknown_family_is_refused(lender):
    assert "forest is not a family" in lender.refusal("compare", "--families", "svm,forest")


def test_ten_folds_merge_into_the_weighted_auc(oddsmith, tmp_path):
    rng, rows = np.random.default_rng(1), 600
    debt, heavy = rng.normal(size=rows).round(3), np.arange(rows) % 2 == 0
    bad = (rng.random(rows) < special.expit(np.where(heavy, 2.5, 0) * debt)).astype(int)
    past = pd.DataFrame({"debt": debt, "w": np.where(heavy, 20, 1), "bad": bad})
    lender = Lender(tmp_path, oddsmith).start(past, "--weight", "w")
    found = lender.run("compare", "--families", "logistic")
    assert (found["folds"], found["tested"]) == (10, rows)
    weighted = roc_auc_score(bad, debt, sample_weight=past["w"])
    assert weighted > roc_auc_score(bad, debt) + 0.1
    assert found["families"]["logistic"]["auc"] == pytest.approx(weighted, abs=0.01)


def test_a_borrower_who_recurs_cannot_be_recognised_across_folds(oddsmith, tmp_path):
    rng = np.random.default_rng(2)
    borrowers = pd.DataFrame(rng.integers(0, 2, size=(60, 30))).add_prefix("noise_")
    borrowers = borrowers.assign(id=[f"B{n}" for n in range(60)], bad=np.arange(60) % 2)
    past = pd.concat(borrowers.assign(day=f"2019-0{month}-01") for month in range(1, 6))
    lender = Lender(tmp_path, oddsmith).start(past, "--id", "id", "--date", "day")
    found = lender.run("compare", "--families", "logistic")
    low, high = found["families"]["logistic"]["auc_interval"]
    assert found["tested"] == 300
    assert low < 0.5 < high


# Last, since Prefect's calls turn asynchronous while the browser's event loop runs.
def test_the_page_draws_the_curves_and_shows_odd_names_as_text(every_family, page):
    page.goto(Path(every_family["report"]).as_uri())
    assert page.locator("figure svg").count() == 2
    assert ODD_NAME in page.inner_text(".importance")
    page.set_viewport_size({"width": 390, "height": 800})
    assert cut_off_tables(page) == []
    assert (page.console_errors, page.outside_requests) == ([], [])
