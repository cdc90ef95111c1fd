import shutil

import numpy as np
import pandas as pd
import pytest
from lender import Lender, portfolio

from oddsmith import load_version


@pytest.fixture(scope="module")
def retrained_once(trained_once, tmp_path_factory, oddsmith):
    """A year later the same attributes rank as before, but far more loans go bad."""
    root = shutil.copytree(trained_once[0].root, tmp_path_factory.mktemp("retrained") / "project")
    lender = Lender(root, oddsmith)
    later = portfolio(12_000, bad_rate=0.4, seed=1)[6000:]
    lender.send(later, "2016.csv")
    lender.run("score")
    ledger = lender.ledger()
    booked = later[later["loan_id"].isin(ledger.loc[ledger["decision"] == "approve", "loan_id"])]
    lender.send(booked[: len(booked) // 30][["loan_id", "bad"]], "early.csv", "outcomes")
    assert not lender.run("train")["trained"]
    lender.send(booked[["loan_id", "bad"]], "all.csv", "outcomes")
    return lender, lender.run("train"), booked


@pytest.fixture
def retrained(retrained_once, tmp_path, oddsmith):
    return Lender(shutil.copytree(retrained_once[0].root, tmp_path / "project"), oddsmith)


def test_a_challenger_learns_from_the_newest_cohorts_and_waits(retrained_once):
    lender, result, booked = retrained_once
    assert (result["version"], result["champion"]) == (2, 1)
    assert result["counts"]["mature"] == 3000 + len(booked)
    assert result["counts"]["no_outcome"] == 6000 - len(booked)
    champion, challenger = load_version(lender.root), load_version(lender.root, 2)
    reserved, learned = challenger.holdout(), challenger.trained_on()
    assert learned["date"].max() == reserved["_date"].max() == booked["applied_on"].max()
    assert not reserved["_id"].isin(pd.concat([learned, champion.trained_on()])["id"]).any()
    figures = result["holdout"]["scorecard"]
    assert figures["mean_pd"] == pytest.approx(figures["bad_rate"], abs=0.04)
    assert challenger.policy.cutoff_pd == champion.policy.cutoff_pd


def test_a_recalibration_moves_the_level_and_keeps_the_ranking(retrained_once):
    lender, result, booked = retrained_once
    old, new = load_version(lender.root), load_version(lender.root, result["recalibration"])
    assert new.manifest.recalibrates == 1
    assert new.manifest.gate.passed
    for kind in ("scorecard", "booster"):
        before, after = (version.models.of_kind(kind) for version in (old, new))
        assert np.ptp(after.points(booked) - before.points(booked)) < 1e-9
        mean_pd = after.predict_proba(booked)[:, 1].mean()
        assert mean_pd == pytest.approx(booked["bad"].mean(), abs=0.03)
    assert new.model.scale_ == old.model.scale_


def test_promotion_rescores_the_book_and_rollback_restores(retrained):
    assert retrained.run("promote", "3", "--reason", "risk is up")["champion"] == 3
    assert retrained.run("score")["scored"][0]["rescores"] == 6000
    assert not retrained.run("train")["trained"]
    log = (retrained.root / "store" / "registry.jsonl").read_text()
    assert retrained.run("rollback")["champion"] == 1
    assert (retrained.root / "store" / "registry.jsonl").read_text().startswith(log)
    assert retrained.run("score")["rows"] == 0
    assert "no earlier champion" in retrained.refusal("rollback")
    assert "no version 9" in retrained.refusal("promote", "9")


def test_a_setting_promotes_a_passing_version_but_never_one_rolled_back(trained):
    trained.set("retraining", promote_automatically=True)
    trained.set("booster", max_trees=21)
    assert trained.run("train")["champion"] == 2
    trained.run("rollback")
    assert trained.run("train")["champion"] == 1


def test_a_failing_challenger_needs_force_and_a_reason(trained):
    for name in ("bureau_score", "card_utilisation"):
        trained.set("columns", name, role="ignored")
    trained.set("retraining", promote_automatically=True)
    result = trained.run("train")
    assert (result["champion"], result["gate"]["passed"]) == (1, False)
    assert "ranks worse" in trained.refusal("promote", "2")
    assert "--reason" in trained.refusal("promote", "2", "--force")
    trained.run("promote", "2", "--force", "--reason", "bureau contract ended")
    last = trained.run("models")["changes"][-1]
    assert (last["action"], last["version"], last["reason"]) == (
        "force",
        2,
        "bureau contract ended",
    )


def test_a_verdict_that_is_reached_at_a_promotion_is_stored(retrained):
    retrained.run("promote", "3", "--reason", "risk is up")
    change = retrained.run("promote", "2", "--force", "--reason", "trial")["change"]
    assert (change["gate"]["against"], bool(change["gate"]["findings"])) == (3, True)
    retrained.run("rollback")
    assert (retrained.root / "store/verdicts/0002-against-0003.json").exists()
