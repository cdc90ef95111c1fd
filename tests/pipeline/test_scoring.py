import os
import threading
import time

import duckdb
import numpy as np
import pandas as pd
import pytest
from lender import KEY, save, snapshot

from oddsmith import load_version
from oddsmith.engine import engine
from oddsmith.sources import blocks, inbox

REASONS = [f"reason_{rank}" for rank in range(1, 5)]


def test_scores_keep_the_inputs_order_and_agree_with_python(trained, applications):
    rows = applications.sample(400, random_state=0).reset_index(drop=True)
    scores = trained.scores_of(rows)
    columns = ["loan_id", "score", "pd", "grade", "decision", *REASONS, "flags", "model_version"]
    assert list(scores) == columns
    assert scores["loan_id"].tolist() == rows["loan_id"].tolist()
    assert np.allclose(scores["pd"], 1 / (1 + 50 * 2 ** ((scores["score"] - 600) / 20)))
    assert scores["score"].tolist() == load_version(trained.root).score(rows)["score"].tolist()
    assert scores.loc[scores["decision"] == "decline", "reason_1"].notna().all()
    assert not (trained.root / "store" / "scores").exists()


def test_a_quarantined_row_keeps_its_place_and_says_why(trained, applications):
    rows = applications[:50].astype({"annual_income": object, "housing": object})
    rows.loc[[3, 4], "annual_income"] = "lots", 10**9
    rows.loc[5, "housing"] = "houseboat"
    scores = trained.scores_of(rows)
    assert scores.index[scores["score"].isna()].tolist() == [3]
    assert scores["flags"][3].startswith("Quarantined: annual_income")
    assert scores["flags"][5] == "No Information: housing"
    assert trained.scores_of(rows[3:4])["decision"].isna().all()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_an_id_that_looks_like_a_formula_stays_text(trained, applications, suffix):
    ids = ["=1+1", "{=1+1}", "@x", "+cmd|x", "-12", "007"]
    source = save(applications[:6].assign(loan_id=ids), trained.root / "new.csv")
    out = trained.root / f"scores{suffix}"
    trained.run("score", source, "--out", out)
    if suffix == ".csv":
        written = ["'=1+1", "{=1+1}", "'@x", "'+cmd|x", "-12", "007"]
        assert pd.read_csv(out, dtype=str)["loan_id"].tolist() == written
    else:
        assert pd.read_excel(out, dtype=str, engine="calamine")["loan_id"].tolist() == ids


def test_scores_never_overwrite_their_input(trained, applications):
    source = save(applications[:5], trained.root / "new.csv")
    assert "would change" in trained.refusal("score", source, "--out", source)
    assert ".parquet" in trained.refusal("score", source, "--out", trained.root / "scores.txt")
    trained.set("rejects", file="declined.csv")
    assert "would change" in trained.refusal(
        "score", source, "--out", trained.root / "declined.csv"
    )


def test_the_inbox_is_scored_once_and_duckdb_reads_the_ledger(trained, applications):
    trained.send(applications[:300], "a.csv")
    trained.send(applications[300:500], "b.parquet")
    assert trained.run("score")["rows"] == 500
    before = snapshot(trained.root)
    assert trained.run("score")["already_scored"] == 2
    assert snapshot(trained.root) == before
    counted = duckdb.execute(
        "SELECT source, model_version, count(*) FROM read_parquet(?) GROUP BY ALL ORDER BY 1",
        [f"{trained.root}/store/scores/**/*.parquet"],
    )
    assert counted.fetchall() == [("a.csv", 1, 300), ("b.parquet", 1, 200)]


def test_a_corrected_file_is_rescored_and_the_first_result_kept(trained, applications):
    trained.send(applications[:200], "a.csv")
    trained.run("score")
    trained.send(
        applications[250:500].assign(**{k: applications[k][:250].array for k in KEY}), "a.csv"
    )
    [summary] = trained.run("score")["scored"]

    ledger = trained.ledger()
    record = ledger[~ledger["rescore"]].set_index("loan_id")
    rescores = ledger[ledger["rescore"]].set_index("loan_id")
    assert (len(record), len(rescores), summary["rescores"]) == (250, 200, 200)
    assert record.index.is_unique
    for column, moves in (("grade", "grade_migration"), ("decision", "changed_decisions")):
        pairs = pd.DataFrame({"a": record[column], "b": rescores[column]}).dropna()
        pairs = pairs if column == "grade" else pairs[pairs["a"] != pairs["b"]]
        reported = {(move["before"], move["after"]): move["rows"] for move in summary[moves]}
        assert reported == pairs.value_counts().to_dict() != {}


def test_a_key_in_two_files_of_one_run_has_one_decision_of_record(trained, applications):
    trained.send(applications[:100], "a.csv")
    later = applications[:10].assign(applied_on=pd.Timestamp("2017-05-01"))
    trained.send(pd.concat([applications[60:150], later]), "b.csv")
    first, second = trained.run("score")["scored"]
    assert (first["rescores"], second["rescores"]) == (0, 40)
    assert sum(move["rows"] for move in second["grade_migration"]) == 50


def test_each_file_of_a_run_is_set_against_its_ids_latest_grades(trained, applications):
    rng = np.random.default_rng(0)
    for name in "abcd":
        keys = applications[KEY][:150].sample(80, random_state=rng).reset_index(drop=True)
        trained.send(
            applications.sample(80, random_state=rng, ignore_index=True).assign(**keys),
            f"{name}.csv",
        )
        if name == "a":
            trained.run("score")
    summaries, ledger = trained.run("score")["scored"], trained.ledger()
    for summary in summaries:
        source = summary["validation"]["source"]
        now = ledger[ledger["source"] == source].set_index("loan_id")["grade"]
        before = ledger[ledger["source"] < source].sort_values("source").groupby("loan_id")["grade"]
        moves = pd.DataFrame({"a": before.last(), "b": now}).dropna().value_counts()
        assert {(m["before"], m["after"]): m["rows"] for m in summary["grade_migration"]} == dict(
            moves
        )
        assert summary["rescores"] == moves.sum() > 0


def test_one_bad_file_blocks_no_other_and_fails_the_run(trained, applications):
    trained.send(applications[:100].drop(columns="bureau_score"), "a.csv")
    whole = trained.send(applications[100:200], "b.parquet")
    whole.write_bytes(whole.read_bytes()[:-100])
    os.utime(whole, (0, 0))
    trained.send(applications[200:300], "c.csv")
    message = trained.refusal("score")
    assert all(word in message for word in ("a.csv", "bureau_score", "b.parquet"))
    assert set(trained.ledger()["source"]) == {"c.csv"}


def test_a_file_that_is_still_arriving_waits(trained, applications, monkeypatch):
    monkeypatch.setattr(inbox, "QUIET_SECONDS", 1.5)
    held = trained.send(applications[:100], "held_open.csv")
    growing = trained.send(applications[100:200], "growing.csv")
    lines = applications[200:].drop(columns="bad").to_csv(index=False, header=False).splitlines()
    done = threading.Event()

    def grow():
        while not done.wait(0.05):
            with growing.open("a") as file:
                print(lines.pop(), file=file)

    copier = threading.Thread(target=grow)
    copier.start()
    time.sleep(0.2)
    with held.open("a"):
        result = trained.run("score")
    done.set()
    copier.join()
    assert (result["rows"], result["arriving"]) == (0, ["growing.csv", "held_open.csv"])
    assert trained.run("score")["rows"] == 3000 - len(lines)


def test_an_interrupted_run_resumes_with_no_row_lost_or_doubled(trained, applications, monkeypatch):
    monkeypatch.setattr(blocks, "ROWS_PER_GROUP", 500)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    trained.send(applications, "a.parquet")
    decide, calls = engine.decide, []

    def fail_on_the_third_part(*arguments):
        calls.append(None)
        if len(calls) == 3:
            raise OSError(28, "No space left on device")
        return decide(*arguments)

    monkeypatch.setattr(engine, "decide", fail_on_the_third_part)
    assert "No space left" in trained.refusal("score")
    assert not (trained.root / "store" / "scores").exists()
    trained.run("score")
    assert len(calls) == 6 + 1
    assert trained.ledger()["loan_id"].tolist() == applications["loan_id"].tolist()


def test_cutoffs_follow_the_settings(trained):
    sample = load_version(trained.root).sample()

    def decided(**settings):
        file = trained.root / "oddsmith.toml"
        before = file.read_text()
        trained.set("decisions", **settings)
        scores = load_version(trained.root).score(sample)
        file.write_text(before)
        return scores[scores["decision"] != "decline"]

    assert decided(cutoff_score=530)["score"].min() == 530
    assert len(decided(approval_rate=0.6)) / len(sample) == pytest.approx(0.6, abs=0.02)
    assert decided(bad_rate=0.1)["pd"].mean() == pytest.approx(0.1, abs=0.003)
    assert decided(cost_ratio=4)["pd"].max() == pytest.approx(0.2, abs=0.006)
    referred = decided(cutoff_pd=0.3, refer_pd=0.2).query("decision == 'refer'")
    assert referred["pd"].between(0.2, 0.3).all()
    assert len(referred) > 100
