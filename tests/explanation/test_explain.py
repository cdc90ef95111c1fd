import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tomlkit
from scipy import special

ODD_ID = "../<img src=x onerror=alert(1)>[red]"


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    debt, home = rng.normal(30, 10, rows).round(1), rng.choice(["own", "rent"], rows)
    bad = rng.random(rows) < special.expit(0.1 * (debt - 40) + 1.2 * (home == "rent") - 0.5)
    return pd.DataFrame({"debt": debt, "home": home, "bad": bad.astype(int)})


def new_project(oddsmith, folder, past, *options):
    past.to_csv(folder / "past.csv", index=False)
    init = ("init", folder / "past.csv", "--target", "bad", "--bad", "1", *options)
    assert oddsmith(*init, "--project", folder).status == 0


def deliver(oddsmith, folder, **files):
    for name, rows in files.items():
        rows.to_csv(folder / "inbox" / "applications" / f"{name}.csv", index=False)
    assert oddsmith("score", "--project", folder).status == 0


def set_in(folder, table, key, value):
    path = folder / "oddsmith.toml"
    settings = tomlkit.parse(path.read_text())
    settings.setdefault(table, {})[key] = value
    path.write_text(tomlkit.dumps(settings))


@pytest.fixture(scope="module")
def keyed(oddsmith, tmp_path_factory):
    """A card, ids and dates. 007 applies twice, and is then rescored under a looser cut-off."""
    folder = tmp_path_factory.mktemp("keyed")
    days = pd.date_range("2018-01-01", periods=600).strftime("%Y-%m-%d")
    past = loans(600, 0).assign(id=[f"P{n}" for n in range(600)], day=days)
    new_project(oddsmith, folder, past, "--id", "id", "--date", "day")
    set_in(folder, "training", "model", "scorecard")
    assert oddsmith("train", "--project", folder).status == 0
    applications = pd.DataFrame(
        [
            ("007", "2024-01-05", "12", "own"),
            ("007", "2024-03-05", "55", "rent"),
            (ODD_ID, "2024-03-05", "50", "<b>boat</b>"),
            ("broken", "2024-03-05", "plenty", "own"),
        ],
        columns=["id", "day", "debt", "home"],
    )
    deliver(oddsmith, folder, first=applications)
    set_in(folder, "decisions", "cutoff_pd", 0.99)
    deliver(oddsmith, folder, again=applications.iloc[[1]])
    return folder


@pytest.fixture(scope="module")
def unkeyed(oddsmith, tmp_path_factory):
    """A booster, and two files with no ids."""
    folder = tmp_path_factory.mktemp("unkeyed")
    new_project(oddsmith, folder, loans(400, 1))
    set_in(folder, "training", "model", "booster")
    assert oddsmith("train", "--project", folder).status == 0
    deliver(
        oddsmith, folder, short=loans(2, 2)[["debt", "home"]], long=loans(5, 3)[["debt", "home"]]
    )
    return folder


def explained(oddsmith, folder, *arguments):
    outcome = oddsmith("explain", *arguments, "--project", folder, "--json")
    assert outcome.status == 0, outcome.stderr
    return outcome.json


def test_the_latest_decision_of_record_is_shown_under_its_own_policy(oddsmith, keyed):
    shown = explained(oddsmith, keyed, "007")
    assert (shown["date"][:10], shown["decision"]) == ("2024-03-05", "decline")
    assert shown["policy"]["cutoff_pd"] < shown["pd"] < 0.99
    assert [entry["standing"] for entry in shown["entries"]][1:] == [
        "decision of record",
        "rescore",
    ]
    assert set(shown["reasons"]) == {"debt", "home"}


def test_options_pick_another_entry(oddsmith, keyed):
    assert explained(oddsmith, keyed, "007", "--date", "2024-01-05")["entry"] == 1
    rescore = explained(oddsmith, keyed, "007", "--entry", "3", "--model", "1")
    assert (rescore["source"], rescore["decision"]) == ("again.csv", "approve")
    assert oddsmith("explain", "007", "--model", "2", "--project", keyed).status == 2


def test_the_cards_points_add_up_to_the_score_in_the_ledger(oddsmith, keyed):
    shown = explained(oddsmith, keyed, "007")
    ledger = pd.read_parquet(keyed / "store" / "scores").query("id == '007' and rescore")
    assert sum(part["points"] for part in shown["attributes"]) == ledger["score"].item()
    assert {part["attribute"]: part["value"] for part in shown["attributes"]} == {
        "debt": 55,
        "home": "rent",
    }


def test_the_boosters_effects_add_up_and_lime_agrees_on_the_leader(oddsmith, unkeyed):
    shown = explained(oddsmith, unkeyed, "long.csv:2", "--lime")
    effects = {part["attribute"]: part["effect"] for part in shown["attributes"]}
    assert shown["base_score"] + sum(effects.values()) == pytest.approx(shown["score"])
    assert shown["lime"]["model_prediction"] == pytest.approx(shown["pd"])
    leader = shown["lime"]["weights"][0]
    assert leader["attribute"] == max(effects, key=lambda name: abs(effects[name]))
    assert leader["weight"] * effects[leader["attribute"]] < 0


def test_a_bare_position_serves_only_where_one_file_has_it(oddsmith, unkeyed):
    shown = explained(oddsmith, unkeyed, "4")
    values = {part["attribute"]: part["value"] for part in shown["attributes"]}
    assert (shown["id"], values["debt"]) == ("long.csv:4", loans(5, 3)["debt"][3])
    ambiguous = oddsmith("explain", "2", "--project", unkeyed)
    assert ambiguous.status == 2
    assert "2 files have a row" in ambiguous.stderr


def test_a_quarantined_row_says_why(oddsmith, keyed):
    outcome = oddsmith("explain", "broken", "--lime", "--project", keyed)
    assert outcome.status == 0
    assert "not scored" in outcome.stdout
    assert "Quarantined: debt" in outcome.stdout


@pytest.mark.parametrize("unknown", ["7", "P1", ""])
def test_an_id_that_the_inbox_never_held_is_refused(oddsmith, keyed, unknown):
    outcome = oddsmith("explain", unknown, "--project", keyed)
    assert outcome.status == 2
    assert "Only inbox scores are stored" in outcome.stderr


def test_a_score_that_cannot_be_reproduced_is_not_explained(oddsmith, keyed, tmp_path):
    copy = Path(shutil.copytree(keyed, tmp_path / "copy"))
    for path in (copy / "store" / "scores").rglob("part-*.parquet"):
        rows = pq.ParquetFile(path).read()
        raised = pc.add(rows["score"], pa.scalar(1.0))
        pq.write_table(rows.set_column(rows.column_names.index("score"), "score", raised), path)
    outcome = oddsmith("explain", "007", "--project", copy, "--json")
    assert outcome.status == 2
    assert "does not reproduce the stored score" in json.loads(outcome.stdout)["error"]


def test_the_page_stays_in_the_reports_and_shows_odd_text_as_text(oddsmith, keyed, page):
    outcome = oddsmith("explain", ODD_ID, "--lime", "--project", keyed, "--json")
    path = Path(outcome.json["report"])
    assert path.resolve().parent == keyed.resolve() / "store" / "reports" / "decisions"
    assert ODD_ID in outcome.stderr
    assert "\N{FULL BLOCK}" * 12 in outcome.stderr
    page.goto(path.as_uri())
    assert page.inner_text("h1") == f"Applicant {ODD_ID}"
    assert "<b>boat</b>" in page.inner_text("table >> nth=0")
    assert page.locator(".bar.bad").first.bounding_box()["width"] > 50
    assert (page.console_errors, page.outside_requests) == ([], [])
