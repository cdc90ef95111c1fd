"""Histories that would flatter a model, from `init` to the version."""

import numpy as np
import pandas as pd
import pytest
from lender import ATTRIBUTES, KEY, Lender, portfolio, save

from oddsmith import load_version

pytestmark = pytest.mark.slow


@pytest.fixture
def lender(oddsmith, tmp_path):
    return Lender(tmp_path, oddsmith)


def test_each_loan_twice_stays_on_one_side_and_narrows_no_interval(lender, oddsmith, tmp_path):
    loans = portfolio(2000, seed=1).drop(columns=KEY)
    lender.start(pd.concat([loans, loans])).run("train")
    twice = load_version(lender.root).manifest
    single = Lender(tmp_path / "single", oddsmith)
    single.start(loans).run("train")
    once = load_version(single.root).manifest

    assert twice.choice.served == "scorecard"
    for kind, figures in twice.holdout.items():
        assert figures.auc_interval == pytest.approx(once.holdout[kind].auc_interval, abs=0.01)
    compared = lender.run("compare", "--families", "scorecard,booster", "--split")["families"]
    assert compared["booster"]["auc"] < compared["scorecard"]["auc"] + 0.02
    assert np.ptp(compared["scorecard"]["auc_interval"]) > 0.085


def test_dominant_attributes_are_named_and_dead_fields_left_out(lender):
    loans, rng = portfolio(4000, months=36, seed=2), np.random.default_rng(0)
    loans["contact_count"] = rng.binomial(2, np.where(loans["bad"] == 1, 0.65, 0.08))
    collected = pd.to_datetime(loans["applied_on"]) < "2017-01-01"
    loans["savings"] = collected * rng.lognormal(8 - loans["bad"]).round()
    lender.start(loans, "--id", "loan_id", "--date", "applied_on")
    said = " ".join(lender.attempt("train").stdout.split())
    manifest = load_version(lender.root).manifest
    assert list(manifest.dominant) == ["contact_count"]
    assert "contact_count dominates" in said
    assert "savings" not in manifest.attributes
    assert "Left out savings: no longer collected: 0 or blank since 2017-01" in said


def test_booked_loans_in_the_file_of_declined_count_once(lender):
    everyone = portfolio(2000, seed=3).drop(columns=KEY)
    is_booked = everyone["debt_to_income"] < everyone["debt_to_income"].quantile(0.7)
    everyone["deposit"] = np.where(is_booked, np.arange(len(everyone)) % 50, np.nan)
    save(everyone[[*ATTRIBUTES, "deposit"]], lender.root / "applicants.csv")
    lender.start(everyone[is_booked]).set("rejects", file="applicants.csv", compare=[])
    lender.run("train")
    rejects = load_version(lender.root).manifest.rejects
    assert (rejects.also_booked, rejects.declined) == (is_booked.sum(), (~is_booked).sum())
    assert rejects.not_collected == ["deposit"]
