import json

import numpy as np
import pandas as pd
import pytest
from lender import portfolio, save
from sklearn.metrics import roc_auc_score

from oddsmith import load_version
from oddsmith.development.fitting import leaks_among
from oddsmith.development.samples import LoanTable
from oddsmith.store.project import Project


def test_the_first_version_is_champion_and_its_holdout_figures_are_true(trained_once):
    lender, result = trained_once
    version = load_version(lender.root)
    holdout = version.holdout()
    assert (result["version"], result["champion"], result["rows"]) == (1, 1, 3000)
    assert result["split"]["development"]["last_date"] < result["split"]["holdout"]["first_date"]
    for kind in ("scorecard", "booster"):
        pds = version.models.of_kind(kind).predict_proba(holdout)[:, 1]
        auc = roc_auc_score(holdout["_bad"], pds)
        assert result["holdout"][kind]["auc"] == pytest.approx(auc)
        assert result["holdout"][kind]["gini"] == pytest.approx(2 * auc - 1)
    assert "sex" in holdout
    assert "sex" not in version.manifest.attributes
    assert {"lightgbm", "pandas"} <= set(version.manifest.libraries)


def test_the_holdout_shapes_nothing(trained_once, trained, loans):
    held = loans[:3000]["loan_id"].isin(load_version(trained.root).holdout()["_id"])
    changed = loans[:3000].copy()
    changed.loc[held, "bad"] = 1 - changed["bad"]
    changed.loc[held, "annual_income"] *= 3
    (trained.root / "store").rename(trained.root / "old")
    save(changed, trained.root / "loans.csv")

    assert trained.run("train")["holdout"]["scorecard"]["auc"] < 0.5
    first, second = (load_version(one.root).models.folder for one in (trained_once[0], trained))
    for name in ("bins.json", "card.json", "booster.json", "booster.txt"):
        assert (first / name).read_bytes() == (second / name).read_bytes()


def test_training_again_on_the_same_loans_does_nothing(trained):
    outcome = trained.attempt("train")
    assert "no new mature data" in outcome.stdout
    assert [version["version"] for version in trained.run("models")["versions"]] == [1]


def test_every_row_is_accounted_for_and_a_leak_is_held_out(fresh):
    loans = portfolio(1500).drop(columns="applied_on")
    loans["recoveries"] = np.where(loans["bad"] == 1, 100 + np.arange(1500), 0)
    loans["bad"] = loans["bad"].astype("Int8").mask(loans.index >= 1460)
    fresh.start(loans)
    loans["annual_income"] = loans["annual_income"].astype(object).mask(loans.index < 3, "plenty")
    save(loans, fresh.root / "loans.csv")
    fresh.set("booster", max_trees=20)

    result = fresh.run("train")
    counts, split = result["counts"], result["split"]
    assert (counts["rows_in"], counts["quarantined"], counts["no_outcome"]) == (1500, 3, 40)
    assert split["development"]["rows"] + split["holdout"]["rows"] == 1457
    assert list(result["leaks"]) == ["recoveries"]
    assert "neither was fitted on" in result["choice"]["why"]
    [quarantine] = (fresh.root / "store" / "quarantine").iterdir()
    assert pd.read_parquet(quarantine)["_row"].tolist() == [2, 3, 4]
    assert fresh.scores_of(loans[5:9].drop(columns="recoveries"))["score"].notna().all()

    fresh.send(loans[["loan_id", "bad"]], "outcomes.csv", "outcomes")
    assert "--id" in fresh.refusal("train")


def test_a_model_too_good_to_be_true_waits_for_a_person(fresh):
    loans = portfolio(800).drop(columns="applied_on")
    fresh.start(loans.assign(written_off=loans["bad"] * 7.5 + np.arange(800) % 5))
    fresh.set("columns", "written_off", force="in")
    fresh.set("training", model="scorecard")
    fresh.set("booster", max_trees=10)
    assert fresh.run("train")["champion"] is None
    assert "too good to be true" in fresh.refusal("promote", "1")
    assert fresh.run("promote", "1", "--force", "--reason", "checked")["champion"] == 1


def test_hand_edits_and_a_population_bad_rate_reach_the_models(trained):
    trained.set("columns", "bureau_score", cuts=[640, 700], reason="Bureau score too low")
    trained.set("training", population_bad_rate=0.05)
    trained.set("booster", trends_from_card=True, tuning_seconds=1)
    trained.set("columns", "housing", groups=[["Own", "morgage"]])
    version = load_version(trained.root, trained.run("train")["version"])
    assert "no development loan has: morgage." in version.manifest.lineage.notices[0]
    assert version.models.card.bins_["bureau_score"].cuts == (640, 700)
    assert version.models.booster.attributes["bureau_score"].monotone == "falling"
    sample = version.sample()
    for column in ("_pd_scorecard", "_pd_booster"):
        assert np.average(sample[column], weights=sample["_weight"]) == pytest.approx(0.05, rel=0.1)
    assert "Bureau score too low" in set(version.score(sample)["reason_1"])


def test_immature_cohorts_are_left_out_and_counted(trained):
    result = trained.run("train", "--as-of", "2016-06-30")
    assert result["split"]["holdout"]["last_date"] == "2015-06-28"
    assert (result["counts"]["not_mature"], result["counts"]["cohorts_left_out"]) == (1500, 6)
    assert "outcomes_final" in trained.refusal("train", "--as-of", "2015-12-31")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda lender, loans: (lender.root / "loans.csv").unlink(), "loans.csv does not exist"),
        (lambda lender, loans: (lender.root / "loans.csv").write_text(""), "empty"),
        (lambda lender, loans: save(loans.assign(bad=0), lender.root / "loans.csv"), "0 bad"),
        (
            lambda lender, loans: save(loans.drop(columns="housing"), lender.root / "loans.csv"),
            "housing",
        ),
        (lambda lender, loans: lender.set("training", holdot_share=0.2), "holdout_share?"),
        (lambda lender, loans: lender.set("columns", "housing", rol="id"), "mean role?"),
    ],
)
def test_bad_input_is_named_and_leaves_no_version(trained, loans, spoil, cause):
    spoil(trained, loans[:500])
    assert cause in trained.refusal("train")
    assert [path.name for path in (trained.root / "store" / "versions").iterdir()] == ["0001"]


def test_an_error_is_json_too(fresh):
    outcome = fresh.attempt("train", "--json")
    assert outcome.status == 2
    assert "oddsmith init" in json.loads(outcome.stdout)["error"]


@pytest.mark.slow
def test_hmeq_reaches_the_expected_accuracy(fresh, public_data):
    fresh.run("init", public_data / "as-saved" / "hmeq.csv", "--target", "BAD", "--bad", "1")
    result = fresh.run("train")
    assert result["holdout"]["scorecard"]["auc"] >= 0.89
    assert result["holdout"]["booster"]["auc"] >= 0.94
    assert result["choice"]["served"] == "booster"


def test_a_borrowers_repeated_values_are_no_leak(trained_once):
    rng = np.random.default_rng(0)
    borrowers = pd.DataFrame(rng.random((60, 2)), columns=["bureau_score", "annual_income"])
    borrowers = borrowers.assign(_id=borrowers.index.astype("str"), _bad=np.arange(60) % 2)
    panel = pd.concat([borrowers] * 5).assign(_weight=1.0)
    settings = Project(trained_once[0].root).settings
    assert leaks_among(LoanTable.of(panel, ["bureau_score", "annual_income"]), settings).leaks == {}


def test_a_population_bad_rate_of_one_half_is_obeyed(trained):
    trained.set("training", population_bad_rate=0.5)
    models = load_version(trained.root, trained.run("train")["version"]).models
    assert (models.card.bad_rate_, models.booster.bad_rate_) == (0.5, 0.5)
