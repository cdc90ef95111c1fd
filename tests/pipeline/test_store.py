"""Nothing depends on a file's name or on its staying in the inbox, and data can be taken back."""

import datetime as dt
import threading

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from lender import snapshot

from oddsmith import load_version
from oddsmith.development import fitting


def of_record(lender):
    return lender.ledger().query("not rescore").set_index("loan_id")


def all_text(folder):
    """Every stored byte, with each Parquet file also unpacked."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    tables = (
        pq.read_table(p).to_pandas().to_csv().encode() for p in paths if p.suffix == ".parquet"
    )
    return b"".join([*(str(path).encode() + path.read_bytes() for path in paths), *tables])


def test_a_new_champion_rescores_and_monitors_the_book_after_the_inbox_is_cleared(
    trained, applications
):
    trained.send(applications[:600], "a.csv")
    trained.send(applications[500:1000], "b.csv")
    trained.run("score", "--out", out := trained.root / "all.csv")
    trained.clear_inbox()
    trained.set("training", seed=1)
    trained.run("promote", trained.run("train")["version"], "--force", "--reason", "trial")
    assert trained.run("score", "--out", out)["rows"] == 1100
    written = pd.read_csv(out)
    assert set(written["model_version"]) == {2}
    assert written.groupby("source")["rescore"].sum().to_dict() == {"a.csv": 600, "b.csv": 500}
    trained.send(
        applications[:1000][["loan_id"]].assign(bad=np.arange(1000) % 2), "o.csv", "outcomes"
    )
    outcome = trained.attempt("monitor", "--json")
    assert (outcome.status, outcome.json["applications"]["monitored"]) == (3, 1000)


def test_with_no_id_a_reused_name_holds_new_applicants(fresh, loans):
    fresh.start(loans[:1000].drop(columns=["loan_id", "applied_on"]))
    fresh.set("training", model="scorecard")
    fresh.set("booster", max_trees=3)
    fresh.run("train")
    for rows in (loans[1000:1200], loans[1200:1400]):
        fresh.send(rows, "today.csv")
        assert fresh.run("score")["scored"][0]["changed_decisions"] == []
    assert not fresh.ledger()["rescore"].any()
    periods = fresh.run("monitor")["periods"]
    assert [(p["period"], p["applicants"]) for p in periods] == [
        ("today.csv", 200),
        ("today.csv (2)", 200),
    ]
    assert "2 files have a row" in fresh.refusal("explain", "today.csv:3")
    second = fresh.run("status")["files"][1]["batch"]
    assert fresh.run("explain", f"{second}:3")["score"] == fresh.ledger()["score"][202]
    assert fresh.run("erase", f"{second}:3", "--reason", "asked")["rows"] == 1
    assert len(fresh.ledger()) == 399


@pytest.mark.slow
def test_the_values_at_the_decision_train_and_a_changed_contract_reads_them_afresh(fresh, loans):
    words = np.where(loans["bad"] == 1, "bad", np.where(loans.index % 5 == 0, "late", "good"))
    told = loans.assign(bad=words, term=np.where(loans.index < 3000, 36, 36 + 24 * loans["bad"]))
    path = fresh.save_history(told[:3000])
    key = ("--id", "loan_id", "--date", "applied_on")
    fresh.run(
        "init", path, "--target", "bad", "--bad", "bad", "--good", "good", "--good", "late", *key
    )
    fresh.set("training", model="scorecard")
    fresh.set("booster", max_trees=3)
    fresh.run("train")
    later = told[3000:]
    fresh.send(later, "then.csv")
    fresh.run("score")
    fresh.send(later.assign(bureau_score=later["bureau_score"] - 20 * loans["bad"]), "today.csv")
    fresh.send(later[["loan_id", "bad"]], "outcomes.csv", "outcomes")
    fresh.run("score")
    fresh.attempt("monitor")
    fresh.clear_inbox()

    fresh.set("data", bad=["bad", "late"], good=["good"])
    fresh.set("columns", "term", role="attribute")
    result = fresh.run("train")
    assert result["counts"]["bads"] == (words != "good").sum()
    assert (result["counts"]["superseded"], result["left_out"]) == (3000, {})
    holdout = load_version(fresh.root, result["version"]).holdout().set_index("_id")
    decided_on = told.set_index("loan_id").loc[holdout.index]
    for name in ("bureau_score", "term"):
        np.testing.assert_array_equal(holdout[name], decided_on[name])


def test_a_row_that_a_changed_contract_lets_in_gets_its_first_decision(trained, applications):
    trained.send(applications[:50].assign(bureau_score=[-1, *[700] * 49]), "a.csv")
    trained.run("score")
    trained.clear_inbox()
    trained.set("columns", "sex", values=["F"])
    assert trained.run("score")["rows"] == 0
    trained.set("columns", "bureau_score", special_codes=[-1])
    assert trained.run("score")["scored"][0]["rescores"] == 49
    assert of_record(trained)["score"].notna().sum() == 50
    assert trained.run("explain", applications["loan_id"][0])["standing"] == "decision of record"


def test_a_corrected_file_becomes_the_record_once_the_first_is_withdrawn(trained, applications):
    rows = applications[:200]
    wrong = trained.send(rows.assign(bureau_score=rows["bureau_score"] - 15), "a.csv")
    trained.run("score")
    kept = wrong.read_bytes()
    trained.send(applications[50:250], "a.csv")
    trained.run("score")
    first = trained.run("status")["files"][0]["batch"]
    assert first in trained.refusal("withdraw", "a.csv", "--reason", "wrong")
    assert "--reason" in trained.refusal("withdraw", first, "--reason", " ")
    result = trained.run("withdraw", first, "--reason", "the bureau was down")
    assert (result["scores"], result["now_of_record"]) == (200, 150)
    wanted = load_version(trained.root).score(applications[50:250])["score"]
    assert (
        of_record(trained)["score"].tolist()
        == trained.ledger()["score"].tolist()
        == wanted.tolist()
    )

    wrong.with_name("again.csv").write_bytes(kept)
    assert trained.run("score")["rows"] == 0
    assert trained.run("withdraw", first, "--reason", "twice")["withdrawn_before"]
    assert trained.run("monitor")["applications"]["monitored"] == 200
    assert trained.run("explain", rows["loan_id"][0])["standing"] == "withdrawn"
    assert trained.run("explain", rows["loan_id"][60])["standing"] == "decision of record"
    [action] = trained.run("status")["actions"]
    assert (action["file"], action["reason"]) == ("applications/a.csv", "the bureau was down")


@pytest.mark.slow
def test_outcomes_can_be_withdrawn_or_put_back(trained, applications):
    ended = applications[:250][["loan_id", "bad"]]
    trained.send(applications[:250], "a.csv")
    trained.run("score")

    def bads():
        return trained.attempt("monitor", "--json").json["periods"][0]["bads"]

    mistaken = ended.assign(bad=ended["bad"].mask(ended.index < 4, 1))
    for rows in (ended, mistaken, ended):
        trained.send(rows, "o.csv", "outcomes")
        assert bads() == rows["bad"].sum()
    trained.send(mistaken[:-1], "p.csv", "outcomes")
    assert bads() == mistaken["bad"].sum() > ended["bad"].sum()
    trained.run("withdraw", "p.csv", "--reason", "a test file")
    assert bads() == ended["bad"].sum()


def test_erasing_reaches_every_copy_and_the_erased_do_not_come_back(
    trained, applications, prefect_server
):
    version, store = load_version(trained.root), trained.root / "store"
    rows = applications[:300].astype({"bureau_score": object})
    rows.loc[0, "annual_income"], rows.loc[1, "bureau_score"] = 7319731.5, "ZQXMARKER"
    ids = [*rows["loan_id"][:2], version.holdout()["_id"][0], version.sample()["_id"][0]]
    trained.send(rows, "a.csv")
    trained.send(rows[:100], "b.csv")
    trained.send(rows[["loan_id", "bad"]], "o.csv", "outcomes")
    trained.run("score")
    trained.run("withdraw", "b.csv", "--reason", "a copy")
    trained.run("score", trained.root / "inbox/applications/a.csv")
    trained.run("explain", ids[0])
    trained.run("monitor")
    secrets, before = [*ids, "7319731.5", "ZQXMARKER"], version.score(applications[:50])
    assert all(secret.encode() in all_text(store) for secret in secrets)

    result = trained.run("erase", *ids, "--reason", f"{ids[0]} asked")
    assert (result["erased"], result["rows"], result["versions"]) == (ids, 8, [1])
    assert trained.run("erase", ids[0], "--reason", "again")["erased_before"] == ids[:1]
    assert "nothing under these ids: nobody" in trained.refusal("erase", "nobody", "--reason", "x")
    assert "not in the ledger" in trained.refusal("explain", ids[0])
    pd.testing.assert_frame_equal(load_version(trained.root).score(applications[:50]), before)
    assert trained.run("explain", rows["loan_id"][2])["position"] == 3
    assert (store / "reports/version-1.html").exists()

    trained.send(rows[:20], "again.csv")
    assert trained.run("score")["rows"] == 18
    assert trained.run("monitor")["applications"]["monitored"] == 298
    assert trained.run("train")["counts"]["rows_in"] == 2998 + 298 + 18
    kept = all_text(store) + all_text(prefect_server.database.parent)
    assert not [secret for secret in secrets if secret.encode() in kept]

    tomorrow = pd.Timestamp(dt.date.today()) + pd.Timedelta(days=1)
    trained.send(applications[:1].assign(applied_on=tomorrow), "new.csv")
    assert trained.run("score")["rows"] == 1


def test_values_are_kept_only_as_long_as_the_setting_says(trained, applications):
    month = pd.Timestamp(dt.date.today()) - pd.DateOffset(months=1)
    rows = applications[:400].assign(
        applied_on=[applications["applied_on"][0]] * 100 + [month] * 300
    )
    trained.send(rows, "a.csv")
    trained.set("decisions", approval_rate=0.7)
    trained.run("score")
    before, old = trained.run("monitor")["periods"][-1], load_version(trained.root)
    incomes, policy = old.holdout()["annual_income"], old.policy
    trained.set("store", keep_months=24)
    after = trained.run("monitor")["periods"]
    assert [p["applicants"] for p in after] == [300]
    assert after[0]["baseline_gini"] == before["baseline_gini"]
    assert len(trained.ledger()) == 300
    version, kept = load_version(trained.root), all_text(trained.root / "store")
    assert b"L00000001" not in kept
    assert rows["loan_id"][0].encode() not in kept
    assert version.holdout()["annual_income"].nunique() <= 10 < incomes.nunique()
    assert version.policy == policy
    holdout = version.holdout()
    np.testing.assert_array_equal(version.score(holdout)["pd"], holdout["_pd_scorecard"])


def test_a_rollback_and_a_scoring_do_not_wait_for_a_training(trained, applications, monkeypatch):
    trained.set("training", seed=1)
    trained.run("promote", trained.run("train")["version"], "--force", "--reason", "trial")
    trained.set("training", seed=2)
    trained.send(applications[:50], "a.csv")
    new_card, done = fitting.new_card, []

    def meanwhile(*arguments):
        other = threading.Thread(
            target=lambda: done.extend([trained.run("rollback"), trained.run("score")])
        )
        other.start()
        other.join(60)
        assert len(done) == 2
        return new_card(*arguments)

    monkeypatch.setattr(fitting, "new_card", meanwhile)
    result = trained.run("train")
    assert (result["version"], result["champion"], done[1]["model_version"]) == (3, 1, 1)


def test_status_says_what_needs_a_person(trained, applications):
    assert "Nothing needs a person" in trained.attempt("status").stdout
    trained.send(applications[:50].drop(columns="bureau_score"), "short.csv")
    trained.refusal("score")
    before, status = snapshot(trained.root), trained.run("status")
    assert (status["champion"], status["waiting"]) == (1, ["applications/short.csv"])
    assert "missing these columns: bureau_score" in status["needs_a_person"][0]
    assert snapshot(trained.root) == before
    trained.clear_inbox()
    assert trained.run("status")["needs_a_person"] == []


def test_a_row_that_a_new_contract_quarantines_keeps_its_one_decision(trained, applications):
    trained.send(applications[:300], "a.csv")
    trained.run("score")
    trained.set(
        "columns", "annual_income", max=applications["annual_income"][:300].nlargest(3).min()
    )
    assert trained.run("score")["quarantined"] == 2
    record = trained.ledger().query("not rescore")
    assert (len(record), record["decision"].count()) == (300, 300)
