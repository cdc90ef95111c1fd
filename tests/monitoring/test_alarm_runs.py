"""Alarms through the commands, on a lender whose loans all had one term."""

import numpy as np
import pandas as pd
import pytest
from lender import Lender, portfolio

from oddsmith.store.history import read_history
from oddsmith.store.project import Project

pytestmark = pytest.mark.slow


def worsened(loans, share):
    """This share of the good loans goes bad."""
    return loans.assign(bad=loans["bad"] | (np.random.default_rng(0).random(len(loans)) < share))


def alarms_of(lender):
    outcome = lender.attempt("monitor", "--json")
    return outcome.status, {alarm["subject"]: alarm for alarm in outcome.json["alarms"]}


def test_alarms_escalate_once_name_a_new_term_and_outlive_no_champion(oddsmith, tmp_path):
    from prefect.artifacts import Artifact

    loans = portfolio(18_000).assign(term="36 months")
    past, later = loans[loans["applied_on"] < "2016"], loans[loans["applied_on"] >= "2016"].copy()
    lender = Lender(tmp_path, oddsmith).start(past, "--id", "loan_id", "--date", "applied_on")
    lender.set("booster", max_trees=10)
    lender.run("train")
    late = later["applied_on"] >= "2016-07"
    later.loc[late & (later.index % 3 == 0), "term"] = "60 months"
    first, second = worsened(later[~late], 0.1), worsened(later[late], 0.35)
    lender.send(later, "all.csv")
    lender.run("score", "--out", tmp_path / "scores.parquet")

    lender.send(first[["loan_id", "bad"]].astype({"bad": int}), "first.csv", "outcomes")
    status, alarms = alarms_of(lender)
    assert (status, alarms["PD too low"]["escalated_in"]) == (3, None)
    assert "33% of applicants had another value" in alarms["term"]["message"]
    assert "went bad" not in alarms["term"]["message"]

    lender.send(second[["loan_id", "bad"]].astype({"bad": int}), "second.csv", "outcomes")
    status, alarms = alarms_of(lender)
    assert (status, alarms["PD too low"]["new"], alarms["term"]["new"]) == (3, True, False)
    assert alarms["PD too low"]["message"].startswith(f"{second['bad'].mean():.1%} of loans")
    longer = second[second["term"] == "60 months"].merge(
        pd.read_parquet(tmp_path / "scores.parquet")[["loan_id", "pd"]]
    )
    figures = f"{longer['bad'].mean():.1%} went bad, against {longer['pd'].mean():.1%} predicted"
    assert figures in alarms["term"]["message"]
    assert alarms_of(lender)[0] == 0
    artifact = Artifact.get(key="monitoring").data
    assert artifact.lstrip('"').startswith("**Open alarm")
    assert f"{len(later):,} rows in, {len(later):,} used" in artifact

    page = tmp_path / "store/reports/monitoring.html"
    assert "no longer the champion" not in page.read_text()
    lender.run("train")
    lender.run("promote", 2, "--force", "--reason", "A test")
    assert "Version 1 is no longer the champion" in page.read_text()
    lender.run("rollback")
    assert "no longer the champion" not in page.read_text()
    assert read_history(Project.open(tmp_path)).alarms["escalated_in"].notna().any()
