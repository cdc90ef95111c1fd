"""The same dirty rows, untidied, get the same result through every interface."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from exports.cards import REASONS, assert_same
from exports.databases import DATABASES, runner
from exports.evaluators import EVALUATORS
from lender import Lender, save

from oddsmith import load_version
from oddsmith.schemas.version import Manifest
from oddsmith.store.records import as_json, read_record

SOUND = {
    "income": "40000",
    "use": "30",
    "home": "Own",
    "verified": "True",
    "noise": "1",
    "sex": "F",
}
SCORED = [
    {},
    {"income": " 40000 "},
    {"income": "4e4"},
    {"income": "NA"},
    {"income": ""},
    {"income": "-7"},
    {"use": "11.2"},
    {"use": "11.19"},
    {"home": " RENT"},
    {"home": "Cafe\u0301"},
    {"home": "?"},
    {"home": "Boat"},
    {"verified": "1"},
    {"verified": "0.0"},
    {"verified": "FALSE"},
    {"sex": "X"},
    {"noise": "-1"},
    {"noise": "lots"},
    {"home": "Cafe"},
    {"home": "\u00d3wn"},
    {"use": "Refused"},
]
NOT_SCORED = [
    {"income": "-50000"},
    {"income": "inf"},
    {"use": "101"},
    {"verified": "maybe"},
    {"income": "lots"},
    {"income": "1.2.3"},
]
FORMATTED = [{"income": "$12,300"}, {"use": "83.7%"}, {"income": "40 000"}]
"""An export gives these no score. It never gives them a wrong one."""
ROWS = pd.DataFrame([SOUND | row for row in (*SCORED, *NOT_SCORED, *FORMATTED)], dtype=object)
ROWS.insert(0, "id", [f"N{n}" for n in range(len(ROWS))])
PLAIN = len(SCORED) + len(NOT_SCORED)


@pytest.fixture(scope="module")
def lender(oddsmith, tmp_path_factory):
    rng, rows = np.random.default_rng(0), 3000
    loans = pd.DataFrame(
        {
            "id": [f"L{n}" for n in range(rows)],
            "income": rng.integers(100, 900, rows) * 100,
            "use": rng.integers(0, 300, rows) / 10,
            "home": rng.choice(["Own", "Rent", "Caf\u00e9"], rows),
            "verified": rng.random(rows) < 0.5,
            "noise": 1,
            "sex": rng.choice(["F", "M"], rows),
        }
    )
    risk = (
        (loans["use"] >= 11.2)
        - loans["income"] / 4e4
        + (loans["home"] != "Own")
        - loans["verified"]
    )
    loans["bad"] = (rng.random(rows) < 1 / (1 + np.exp(-risk))).astype(int)
    lender = Lender(tmp_path_factory.mktemp("conformance"), oddsmith).start(loans, "--id", "id")
    lender.set("columns", "income", special_codes=[-7])
    lender.set("columns", "use", cuts=[11.2], max=100, no_answer=["refused"])
    lender.set("columns", "verified", type="category", values=["true", "false"])
    lender.set("columns", "noise", role="attribute", min=0)
    lender.set("columns", "sex", values=["F", "M"])
    lender.set("data", max_failed_share=0.5)
    lender.set("training", model="scorecard")
    lender.set("booster", max_trees=5)
    lender.run("train")
    assert set(load_version(lender.root).model.attribute_names_) == {
        "income",
        "use",
        "home",
        "verified",
    }
    return lender


@pytest.fixture(scope="module")
def by_command(lender):
    return lender.scores_of(ROWS)


@pytest.fixture(scope="module")
def serving_the_booster(lender, tmp_path_factory):
    """The same project with its other model in force, and the command's scores."""
    root = tmp_path_factory.mktemp("booster") / "project"
    shutil.copytree(lender.root, root)
    manifest = read_record(path := root / "store/versions/0001/manifest.json", Manifest)
    manifest.choice.served = "booster"
    path.write_text(as_json(manifest))
    other = Lender(root, lender.oddsmith)
    return other, other.scores_of(ROWS)


def test_the_command_scores_just_the_rows_that_it_should(by_command):
    scored = [True] * len(SCORED) + [False] * len(NOT_SCORED) + [True] * len(FORMATTED)
    assert by_command["score"].notna().tolist() == scored
    score = by_command["score"]
    assert score[0] == score[1] == score[2] == score[6] == score[12] == score[15] == score[17]
    assert score[7] > score[6] > score[13] == score[14]


def assert_same_flags(found, wanted):
    assert_same(found, wanted, ("grade", "decision", *REASONS, "flags"))


def test_the_inbox(lender, by_command):
    lender.send(ROWS, "rows.parquet")
    lender.run("score")
    assert_same_flags(lender.ledger(), by_command)


def test_python_on_a_table_and_on_each_applicant(lender, by_command):
    version = load_version(lender.root)
    assert_same_flags(version.score(ROWS), by_command)
    alone = [version.score(row) for row in ROWS.to_dict("records")]
    assert_same_flags(pd.concat(alone, ignore_index=True), by_command)


def test_python_on_mixed_values_and_a_repeated_key(lender):
    rows = ROWS[:6].assign(id=list("abcdea"), income=[40000, "$12,300", np.inf, None, -5e4, 1.5])
    assert_same_flags(load_version(lender.root).score(rows), lender.scores_of(rows))


def test_single_precision_and_truth_values_reach_the_same_level(lender, by_command):
    typed = pd.DataFrame(
        {"id": ["a", "b"], "income": 40000, "home": "Own", "verified": 1, "noise": 1}
    )
    typed["use"], version = np.float32([11.2, 11.19]), load_version(lender.root)
    wanted, out = by_command["score"][[6, 7]].tolist(), lender.root / "typed-scores.parquet"
    lender.run("score", save(typed, lender.root / "typed.parquet"), "--out", out)
    assert pd.read_parquet(out)["score"].tolist() == wanted
    assert version.score(typed)["score"].tolist() == version.model.points(typed).tolist() == wanted
    assert version.model.points(typed[:1]).tolist() == wanted[:1]
    booster = version.models.booster
    assert booster.points(typed)[0] == booster.points(SOUND | {"use": 11.2})[0]


def test_the_estimator_reads_a_cell_as_the_engine_does(lender, by_command):
    scored = by_command["score"].notna()
    points = load_version(lender.root).model.points(ROWS[scored])
    assert points.tolist() == by_command["score"][scored].tolist()


@pytest.mark.parametrize("model", ["card", "booster"])
@pytest.mark.parametrize("database", DATABASES)
def test_sql(request, lender, by_command, database, model):
    words = ["grade", "decision", *REASONS]
    if model == "booster":
        (lender, by_command), words = request.getfixturevalue("serving_the_booster"), words[:2]
    dialect = () if database in ("duckdb", "sqlite") else ("--dialect", database)
    done = lender.run("export", "--format", "sql", "--out", lender.root / "model.sql", *dialect)
    run = runner(request, database)
    found = run(Path(done["out"]).read_text(), pa.Table.from_pandas(ROWS))
    assert list(found) == ["id", "score", "pd", *words, "model_version"]
    found = found.set_index("id").loc[ROWS["id"]]
    assert_same(found[:PLAIN], by_command[:PLAIN], words)
    assert found["score"][PLAIN:].isna().all()
    assert run(Path(done["self_check"]).read_text()).empty


@pytest.mark.parametrize("run", EVALUATORS)
def test_pmml(lender, by_command, run):
    lender.run("export", "--format", "pmml", "--out", path := lender.root / "card.pmml")
    found = run(path.read_text(), pa.Table.from_pandas(ROWS))
    assert_same(found[:PLAIN], by_command[:PLAIN], REASONS)
    assert found["score"][PLAIN:].isna().all()
