"""A lender who declined the riskier half of its applicants."""

import pytest
from lender import save

from oddsmith import load_version


@pytest.fixture
def sides(loans):
    everyone = loans.drop(columns="applied_on")
    leaning = everyone["bureau_score"].fillna(0) + 40 * (everyone.index % 3)
    return everyone, leaning > leaning.median()


def approved(lender, everyone, version=None):
    return (load_version(lender.root, version).score(everyone)["decision"] != "decline").mean()


@pytest.mark.slow
def test_an_approval_rate_counts_the_rows_that_were_not_booked(fresh, sides):
    everyone, booked = sides
    fresh.start(everyone.assign(bad=everyone["bad"].astype(str).where(booked, "no")), "--good", "0")
    fresh.set("data", not_booked=["no"])
    fresh.set("booster", max_trees=20)
    fresh.set("decisions", approval_rate=0.5)
    assert "an approval rate of all applicants" in fresh.attempt("train").stdout
    assert approved(fresh, everyone) == pytest.approx(0.5, abs=0.025)


@pytest.mark.slow
def test_adding_reject_inference_is_judged_on_what_was_meant(fresh, sides):
    everyone, booked = sides
    fresh.start(everyone[booked], "--id", "loan_id").set("booster", max_trees=20)
    fresh.set("decisions", approval_rate=0.5)
    assert fresh.run("train")["approval_rate_of"] == "booked loans"
    assert approved(fresh, everyone) < 0.42

    save(everyone[~booked].drop(columns="bad"), fresh.root / "declined.csv")
    fresh.set("rejects", file="declined.csv", compare=[2.0])
    result = fresh.run("train")
    holdout = result["holdout"][result["choice"]["served"]]
    assert holdout["mean_pd"] > 1.2 * holdout["bad_rate"]
    assert result["gate"]["passed"], result["gate"]["findings"]
    assert result["approval_rate_of"] == "applicants"
    assert approved(fresh, everyone, 2) == pytest.approx(0.5, abs=0.025)
