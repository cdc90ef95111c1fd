"""An outcome file that cannot be true never becomes a figure or a model."""

import shutil

import numpy as np
import pandas as pd
import pytest
from lender import Lender, portfolio


@pytest.fixture(scope="module")
def scored_once(trained_once, applications, tmp_path_factory, oddsmith):
    root = shutil.copytree(trained_once[0].root, tmp_path_factory.mktemp("scored") / "project")
    lender = Lender(root, oddsmith)
    lender.send(applications, "a.csv")
    lender.run("score")
    decided = applications.merge(lender.ledger()[["loan_id", "decision"]])
    return root, decided[["loan_id", "bad", "decision"]]


@pytest.fixture
def scored(scored_once, tmp_path, oddsmith):
    return Lender(shutil.copytree(scored_once[0], tmp_path / "project"), oddsmith)


@pytest.fixture
def everyone(scored_once):
    return scored_once[1]


@pytest.fixture
def booked(everyone):
    return everyone[everyone["decision"] == "approve"][["loan_id", "bad"]]


def some_bads(rows, share):
    return (rows["bad"] == 1) & (np.random.default_rng(0).random(len(rows)) < share)


def written_off(rows):
    return rows.assign(bad=rows["bad"].astype(str).mask(some_bads(rows, 0.4), "written off"))


FAULTS = {
    "a new word": (written_off, '"written off" in'),
    "another coding": (lambda r: r.assign(bad=r["bad"].map({0: "N", 1: "Y"})), '"Y" in'),
    "quarantined bads": (
        lambda r: r.assign(known_on=np.where(some_bads(r, 0.25), "charged off", "")),
        "fail the contract, and 100% of them are bad",
    ),
    "new ids for bads": (
        lambda r: r.assign(loan_id=r["loan_id"].mask(some_bads(r, 0.25), "R" + r["loan_id"])),
        "match no loan, and 100% of them are bad",
    ),
    "bads left out": (lambda r: r[~some_bads(r, 0.3)], "Likely cause: bad loans have left"),
    "a reversed flag": (lambda r: r.assign(bad=1 - r["bad"]), "the flag is reversed"),
    "one month reversed": (
        lambda r: r.assign(bad=r["bad"].where(r.index >= 240, 1 - r["bad"])),
        "In one cohort of",
    ),
    "no flag": (lambda r: r.assign(bad=0), "the flag was never set"),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_a_faulty_file_is_held_and_stays_out_of_the_figures(scored, booked, kind):
    spoil, words = FAULTS[kind]
    scored.send(spoil(booked), "o.csv", "outcomes")
    outcome = scored.attempt("monitor", "--json")
    assert words in outcome.json["held"].get("o.csv", "")
    assert outcome.status == 2
    assert outcome.json["outcomes"]["used"] == 0
    assert "o.csv is held" in (scored.root / "store/reports/monitoring.html").read_text()


def test_the_declined_reported_as_good_train_nothing(scored, everyone):
    wrong = everyone.assign(bad=everyone["bad"].where(everyone["decision"] == "approve", 0))
    scored.send(wrong[["loan_id", "bad"]], "o.csv", "outcomes")
    outcome = scored.attempt("train", "--json")
    assert (outcome.status, outcome.json["trained"]) == (2, False)
    assert "applicants who were declined" in outcome.stderr


@pytest.mark.slow
def test_a_reversed_flag_is_held_though_the_loans_were_never_scored(trained, applications):
    trained.send(applications, "a.csv")
    trained.send(applications[["loan_id"]].assign(bad=1 - applications["bad"]), "o.csv", "outcomes")
    assert "the flag is reversed" in trained.refusal("train")


@pytest.mark.slow
def test_outcomes_that_come_before_their_loans_are_judged_once_those_arrive(trained, applications):
    trained.send(applications[["loan_id"]].assign(bad=1 - applications["bad"]), "o.csv", "outcomes")
    assert trained.run("monitor")["held"] == {}
    trained.send(applications, "a.csv")
    trained.run("score")
    assert "the flag is reversed" in trained.refusal("monitor")


@pytest.mark.parametrize("rate", [0.5, 0.85])
def test_bad_news_is_an_alarm(scored, booked, rate):
    worse = np.random.default_rng(1).random(len(booked)) < rate
    scored.send(booked.assign(bad=worse.astype(int)), "o.csv", "outcomes")
    outcome = scored.attempt("monitor", "--json")
    assert (outcome.status, outcome.json["held"]) == (3, {})


@pytest.mark.slow
def test_sound_files_pass_however_they_are_cut(scored, everyone, booked):
    declined = everyone[everyone["decision"] != "approve"][["loan_id", "bad"]]
    parts = booked[booked["bad"] == 1], booked[booked["bad"] == 0], declined, booked[:500]
    for number, part in enumerate(parts):
        scored.send(part, f"{number}.csv", "outcomes")
    result = scored.run("monitor")
    assert (result["held"], result["outcomes"]["used"]) == ({}, len(everyone))


@pytest.mark.slow
def test_a_word_is_let_in_by_the_contract(scored, booked):
    scored.send(written_off(booked), "o.csv", "outcomes")
    scored.refusal("monitor")
    scored.set("data", bad=["1", "written off"])
    assert scored.run("monitor")["outcomes"]["used"] == len(booked)


@pytest.mark.slow
def test_an_accepted_word_holds_no_later_file(scored, booked):
    open_loans = booked.assign(bad=booked["bad"].astype(str).mask(booked.index % 30 == 0, "open"))
    scored.send(open_loans[:1200], "1.csv", "outcomes")
    assert '"open"' in scored.refusal("monitor")
    scored.run("accept", "1.csv", "--reason", "still running")
    scored.send(open_loans[1200:], "2.csv", "outcomes")
    assert scored.attempt("monitor", "--json").json["held"] == {}


@pytest.mark.parametrize(("was", "words"), [(1, "turns 100 known bad"), (0, "and 100 known good")])
@pytest.mark.slow
def test_many_reversals_are_held(scored, booked, was, words):
    scored.send(booked, "1.csv", "outcomes")
    scored.send(booked[booked["bad"] == was][:100].assign(bad=1 - was), "2.csv", "outcomes")
    said = scored.refusal("monitor")
    assert words in said
    assert "has cured stays bad" in said


@pytest.mark.slow
def test_defaults_dated_inside_the_window_are_news(scored, booked, applications):
    dated = booked.merge(applications[["loan_id", "applied_on"]])
    day = pd.to_datetime(dated.pop("applied_on"))
    scored.send(dated.assign(known_on=day + pd.DateOffset(months=3)), "1.csv", "outcomes")
    later = dated.assign(known_on=day + pd.DateOffset(months=9))
    scored.send(later[later["bad"] == 0][:300].assign(bad=1), "2.csv", "outcomes")
    assert scored.attempt("monitor", "--json").json["held"] == {}


@pytest.mark.slow
def test_with_no_dates_a_file_whose_bads_alone_are_listed_is_not_mature(fresh, loans):
    loans = loans.drop(columns="applied_on")
    fresh.start(loans[:3000], "--id", "loan_id").set("booster", max_trees=20)
    fresh.run("train")
    fresh.send(loans[3000:], "a.csv")
    fresh.send(loans[3000:].query("bad == 1")[["loan_id", "bad"]], "o.csv", "outcomes")
    result = fresh.run("train")
    assert (result["trained"], result["counts"]["not_mature"]) == (False, 3000)


@pytest.mark.slow
def test_an_old_extracts_last_cohorts_are_not_mature(fresh):
    loans = portfolio(4000)
    young = loans["applied_on"] >= "2016-10"
    fresh.start(loans.assign(bad=loans["bad"].mask(young, 0)), "--date", "applied_on")
    fresh.set("booster", max_trees=20)
    result = fresh.run("train")
    assert result["counts"]["not_mature"] == young.sum()
    assert "from 2016-10 have far too few bad loans" in result["notices"][0]


def test_a_challenger_that_moves_decisions_far_needs_a_reason(scored, everyone):
    """Half the bads are flagged good, which no rule can tell from good news."""
    mild = everyone.assign(bad=everyone["bad"].mask(some_bads(everyone, 0.5), 0))
    scored.send(mild[["loan_id", "bad"]], "o.csv", "outcomes")
    scored.set("retraining", promote_automatically=True)
    result = scored.run("train")
    assert (result["champion"], result["gate"]["passed"]) == (1, True)
    assert "needs a stated reason" in scored.refusal("promote", 2)
    assert scored.run("promote", 2, "--reason", "collections improved")["champion"] == 2


@pytest.mark.slow
def test_a_version_built_with_a_withdrawn_file_is_not_promoted(scored, everyone):
    scored.send(everyone[["loan_id", "bad"]], "o.csv", "outcomes")
    scored.run("train")
    scored.run("withdraw", "o.csv", "--reason", "a test extract")
    assert "built with o.csv, which is withdrawn" in scored.refusal("promote", 2, "--reason", "x")


@pytest.mark.parametrize("command", ["train", "monitor", "compare"])
def test_a_day_in_the_future_is_refused(trained, command):
    assert "is in the future" in trained.refusal(command, "--as-of", "2999-01-01")


@pytest.mark.slow
def test_reversals_that_come_a_few_at_a_time_add_up(scored, booked):
    bads, each = (
        booked[booked["bad"] == 1].sample(frac=1, random_state=0),
        booked["bad"].sum() // 14,
    )
    scored.send(booked, "1.csv", "outcomes")
    scored.send(bads[:each].assign(bad=0), "2.csv", "outcomes")
    assert scored.attempt("monitor", "--json").json["held"] == {}
    scored.send(bads[each : 2 * each].assign(bad=0), "3.csv", "outcomes")
    assert f"Recent files have reversed {each} more" in scored.refusal("monitor")
