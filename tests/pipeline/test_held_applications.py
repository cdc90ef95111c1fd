"""A broken file of applications never becomes a decision."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import duckdb
import numpy as np
import pandas as pd
import pytest
from lender import save

from oddsmith import load_version
from oddsmith.common.errors import InputError

BREAKS = {
    "zeros": (lambda r: r.assign(bureau_score=0), "bureau_score", "a default value"),
    "nines": (lambda r: r.assign(bureau_score=9999), "bureau_score", "a default value"),
    "blanks": (lambda r: r.assign(bureau_score=np.nan), "bureau_score", "no longer sent"),
    "fractions": (
        lambda r: r.assign(debt_to_income=r["debt_to_income"] / 100),
        "debt_to_income",
        "a change of units, to about 0.01",
    ),
    "a swap": (
        lambda r: r.assign(bureau_score=r["debt_to_income"], debt_to_income=r["bureau_score"]),
        "bureau_score",
        "a swap with debt_to_income",
    ),
    "new codes": (lambda r: r.assign(housing=r["housing"].str[:2] + "1"), "housing", "new codes"),
}


@pytest.mark.parametrize("kind", BREAKS)
def test_a_broken_file_is_held_and_the_others_go_on(trained, applications, kind):
    spoil, column, cause = BREAKS[kind]
    trained.send(spoil(applications[:2000]), "a.csv")
    trained.send(applications[2000:], "b.csv")
    outcome = trained.attempt("score", "--json")
    assert outcome.status == 2
    message = outcome.json["held"]["a.csv"]
    assert f"{column} is now" in message
    assert cause in message
    assert "of 2,000 decisions" in message
    assert set(trained.ledger()["source"]) == {"b.csv"}


def test_the_count_of_changed_decisions_is_near_the_truth(trained, applications):
    broken, version = applications.assign(bureau_score=0), load_version(trained.root)
    truth = (version.score(broken)["decision"] != version.score(applications)["decision"]).sum()
    said = trained.refusal("score", save(broken, trained.root / "x.csv"))
    assert "--accept" in said
    number = int(said.split("changes about ")[1].split()[0].replace(",", ""))
    assert number == pytest.approx(truth, rel=0.2)
    assert len(trained.scores_of(broken, "--accept")) == len(broken)


def test_an_accepted_pattern_holds_no_later_file(trained, applications):
    no_bureau = applications.assign(bureau_score=np.nan)
    trained.send(no_bureau[:1000], "a.csv")
    trained.refusal("score")
    assert "a.csv is held" in trained.refusal("score")
    assert "a.csv is held" in trained.run("status")["needs_a_person"][0]
    assert "needs --reason" in trained.refusal("accept", "a.csv", "--reason", " ")
    assert trained.run("accept", "a.csv", "--reason", "bureau contract ended")["was"] == "held"
    trained.send(no_bureau[1000:2000], "b.csv")
    assert trained.run("score")["rows"] == 2000
    assert trained.run("status")["actions"][0]["reason"] == "bureau contract ended"
    trained.send(applications[2000:].assign(bureau_score=0), "c.csv")
    assert "c.csv is held" in trained.refusal("score")


def test_the_corrected_file_replaces_the_held_one(trained, applications):
    trained.send(applications.assign(bureau_score=0), "today.csv")
    trained.refusal("score")
    trained.send(applications, "today.csv")
    assert trained.run("score")["rows"] == len(applications)
    assert not trained.ledger()["rescore"].any()
    states = [file["state"] for file in trained.run("status")["files"]]
    assert states == ["held, then replaced", "in use"]
    assert "2 received files" in trained.refusal("withdraw", "today.csv", "--reason", "zeros")


@pytest.mark.slow
def test_a_withdrawn_file_can_be_brought_back(trained, applications):
    trained.send(applications, "a.csv")
    trained.run("score")
    trained.run("withdraw", "a.csv", "--reason", "a slip")
    assert trained.run("accept", "a.csv", "--reason", "the wrong file")["was"] == "withdrawn"
    trained.run("score")
    assert trained.ledger()["rescore"].tolist() == [False] * len(applications)


@pytest.mark.slow
def test_training_learns_nothing_from_a_held_file(trained, applications):
    trained.send(applications.assign(bureau_score=0), "a.csv")
    trained.send(applications[["loan_id", "bad"]], "o.csv", "outcomes")
    outcome = trained.attempt("train", "--json")
    assert (outcome.status, outcome.json["trained"]) == (2, False)
    assert list(outcome.json["held"]) == ["a.csv"]


@pytest.mark.slow
def test_people_are_told_once(trained, applications):
    told = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            told.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        trained.set("serve", webhook=f"http://127.0.0.1:{server.server_port}/")
        trained.send(applications.assign(bureau_score=0), "a.csv")
        trained.refusal("score")
        trained.refusal("score")
        server.shutdown()
    assert len(told) == 1
    assert "bureau_score is now" in told[0]["text"]


def test_great_expectations_loads_the_suite_and_finds_the_break(trained, applications):
    import great_expectations as gx

    from oddsmith.validation.expectations import new_batch_definition

    stored = json.loads((trained.root / "store/versions/0001/suite.json").read_text())
    definition = new_batch_definition()

    def failing(rows):
        results = definition.get_batch({"dataframe": rows}).validate(gx.ExpectationSuite(**stored))
        return {r.expectation_config.kwargs["column"] for r in results.results if not r.success}

    assert failing(applications) == set()
    assert failing(applications.assign(bureau_score=0)) == {"bureau_score"}


def test_the_users_own_expectations_hold_a_file_of_any_size(trained, applications):
    own = {"column": "annual_income", "min_value": 0, "max_value": 5e6}
    suite = {"expectations": [{"type": "expect_column_values_to_be_between", "kwargs": own}]}
    (file := trained.root / "expectations.json").write_text(json.dumps(suite))
    trained.send(applications[:5], "a.csv")
    trained.send(applications[5:10].assign(annual_income=6e6), "b.csv")
    held = trained.attempt("score", "--json").json["held"]
    assert list(held) == ["b.csv"]
    assert "fails in 5 of 5 rows" in held["b.csv"]
    file.write_text(json.dumps(suite).replace("annual_income", "income"))
    assert "cannot be run" in trained.refusal("score")
    for text in ("{", "[]", '{"expectations": [{"type": "expect_miracles"}]}'):
        file.write_text(text)
        assert "expectations.json is not a suite" in trained.refusal("score")
    file.unlink()
    assert trained.run("score")["rows"] == 5


@pytest.mark.parametrize("role", ["protected", "ignored"])
@pytest.mark.slow
def test_a_column_that_is_no_longer_an_attribute_decides_nothing(trained, applications, role):
    trained.set("columns", "housing", role=role)
    trained.send(applications, "a.csv")
    assert "decides on housing" in trained.refusal("score")
    assert "decides on housing" in trained.refusal(
        "export", "--format", "sql", "--out", trained.root / "m.sql"
    )
    with pytest.raises(InputError, match="decides on housing"):
        load_version(trained.root).score(applications)
    trained.run("promote", trained.run("train")["version"], "--force", "--reason", "counsel")
    trained.run("score")
    assert (
        not pd.Series(trained.ledger().filter(like="reason").values.ravel())
        .str.contains("housing")
        .any()
    )


@pytest.mark.parametrize("served", ["scorecard", "booster"])
@pytest.mark.slow
def test_an_approval_that_hangs_on_a_far_value_is_referred(trained, applications, served):
    if served == "booster":
        trained.set("training", model="booster")
        trained.run("promote", trained.run("train")["version"], "--force", "--reason", "a trial")
    version, rows = load_version(trained.root), applications[:90].drop(columns="bad")
    best, worst = (version.score(rows.assign(bureau_score=v))["decision"] for v in (900, 400))
    far = rows.assign(bureau_score=9999)
    scores = trained.scores_of(far)
    assert set(scores["flags"]) == {"Far from any value seen: bureau_score"}
    expected = np.where((best == "approve") & (worst != "approve"), "refer", best)
    assert "refer" in expected
    assert list(scores["decision"]) == list(expected)
    assert version.score(far.iloc[0].to_dict())["decision"][0] == expected[0]

    trained.run("export", "--format", "sql", "--dialect", "duckdb", "--out", trained.root / "m.sql")
    with duckdb.connect() as database:
        database.register("applicants", far)
        in_sql = database.sql((trained.root / "m.sql").read_text()).df().set_index("loan_id")
    assert list(in_sql["decision"][far["loan_id"]]) == list(expected)

    richer = version.score(rows.assign(annual_income=applications["annual_income"].max() * 1.5))
    assert not richer["flags"].astype(str).str.contains("Far").any()
