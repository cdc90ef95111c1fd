from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lender import Lender
from reports.page_text import cut_off_tables
from scipy import special

from oddsmith.engine.decisions import decide
from oddsmith.store import entries

ODD_ID = "../<img src=x onerror=alert(1)>[red]"


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    debt, home = rng.normal(30, 10, rows).round(1), rng.choice(["own", "rent"], rows)
    bad = rng.random(rows) < special.expit(0.1 * (debt - 40) + 1.2 * (home == "rent") - 0.5)
    return pd.DataFrame({"debt": debt, "home": home, "bad": bad.astype(int)})


@pytest.fixture(scope="module")
def keyed(oddsmith, tmp_path_factory):
    """A card, ids and dates. 007 applies twice, and is then rescored under a looser cut-off."""
    days = pd.date_range("2018-01-01", periods=600).strftime("%Y-%m-%d")
    past = loans(600, 0).assign(id=[f"P{n}" for n in range(600)], day=days)
    lender = Lender(tmp_path_factory.mktemp("keyed"), oddsmith)
    lender.start(past, "--id", "id", "--date", "day")
    lender.set("training", model="scorecard")
    lender.set("booster", max_trees=10)
    lender.run("train")
    applications = pd.DataFrame(
        [
            ("007", "2024-01-05", "12", "own"),
            ("007", "2024-03-05", "55", "rent"),
            (ODD_ID, "2024-03-05", "50", "<b>boat</b>"),
            ("broken", "2024-03-05", "plenty", "own"),
        ],
        columns=["id", "day", "debt", "home"],
    )
    lender.send(applications, "first.csv")
    lender.run("score")
    lender.set("decisions", cutoff_pd=0.99)
    lender.send(applications.iloc[[1]], "again.csv")
    lender.run("score")
    return lender


@pytest.fixture(scope="module")
def unkeyed(oddsmith, tmp_path_factory):
    """A booster, and two files with no ids."""
    lender = Lender(tmp_path_factory.mktemp("unkeyed"), oddsmith).start(loans(400, 1))
    lender.set("training", model="booster")
    lender.run("train")
    lender.send(loans(2, 2), "short.csv")
    lender.send(loans(5, 3), "long.csv")
    lender.run("score")
    return lender


def test_the_latest_decision_of_record_is_shown_under_its_own_policy(keyed):
    shown = keyed.run("explain", "007")
    assert (shown["date"][:10], shown["decision"]) == ("2024-03-05", "decline")
    assert shown["policy"]["cutoff_pd"] < shown["pd"] < 0.99
    assert [entry["standing"] for entry in shown["entries"]][1:] == [
        "decision of record",
        "rescore",
    ]
    assert set(shown["reasons"]) == {"debt is too high", "home is rent"}


def test_options_pick_another_entry(keyed):
    assert keyed.run("explain", "007", "--date", "2024-01-05")["entry"] == 1
    rescore = keyed.run("explain", "007", "--entry", "3", "--model", "1")
    assert (rescore["source"], rescore["decision"]) == ("again.csv", "approve")
    assert keyed.attempt("explain", "007", "--model", "2").status == 2


def test_the_cards_points_add_up_to_the_score_in_the_ledger(keyed):
    shown = keyed.run("explain", "007")
    ledger = keyed.ledger().query("id == '007' and rescore")
    assert sum(part["points"] for part in shown["attributes"]) == ledger["score"].item()
    assert {part["attribute"]: part["value"] for part in shown["attributes"]} == {
        "debt": 55,
        "home": "rent",
    }


def test_the_boosters_effects_add_up_and_lime_agrees_on_the_leader(unkeyed):
    shown = unkeyed.run("explain", "long.csv:2", "--lime")
    effects = {part["attribute"]: part["effect"] for part in shown["attributes"]}
    assert shown["base_score"] + sum(effects.values()) == pytest.approx(shown["score"])
    assert shown["lime"]["model_prediction"] == pytest.approx(shown["pd"])
    leader = shown["lime"]["weights"][0]
    risks = {part["attribute"]: part["contribution"] for part in shown["attributes"]}
    assert leader["attribute"] == max(risks, key=lambda name: abs(risks[name]))
    assert leader["weight"] * risks[leader["attribute"]] > 0


def test_a_bare_position_serves_only_where_one_file_has_it(unkeyed):
    shown = unkeyed.run("explain", "4")
    values = {part["attribute"]: part["value"] for part in shown["attributes"]}
    assert (shown["id"], values["debt"]) == ("long.csv:4", loans(5, 3)["debt"][3])
    assert "2 files have a row" in unkeyed.refusal("explain", "2")


def test_a_quarantined_row_says_why(keyed):
    outcome = keyed.attempt("explain", "broken", "--lime")
    assert outcome.status == 0
    assert "not scored" in outcome.stdout
    assert "Quarantined: debt" in outcome.stdout


@pytest.mark.parametrize("unknown", ["7", "P1", ""])
def test_an_id_that_the_inbox_never_held_is_refused(keyed, unknown):
    assert "Only inbox scores are stored" in keyed.refusal("explain", unknown)


def test_a_score_that_cannot_be_reproduced_is_not_explained(keyed, monkeypatch):
    def another_release(*arguments):
        return decide(*arguments).assign(score=1.0, reason_1="other words")

    monkeypatch.setattr(entries, "decide", another_release)
    outcome = keyed.attempt("explain", "007", "--json")
    assert outcome.status == 2
    assert "does not reproduce the stored score, reason_1" in outcome.json["error"]


def test_the_page_stays_in_the_reports_and_shows_odd_text_as_text(keyed, page):
    outcome = keyed.attempt("explain", ODD_ID, "--lime", "--json")
    path = Path(outcome.json["report"])
    assert path.resolve().parent == keyed.root.resolve() / "store" / "reports" / "decisions"
    assert ODD_ID in outcome.stderr
    assert "\N{FULL BLOCK}" * 12 in outcome.stderr
    page.goto(path.as_uri())
    assert page.inner_text("h1") == f"Applicant {ODD_ID}"
    assert "<b>boat</b>" in page.inner_text("table >> nth=0")
    assert page.locator(".bar.bad").first.bounding_box()["width"] > 50
    assert page.inner_text("ol li").startswith("debt is too high (debt: 50; ")
    assert page.locator("tr", has_text="debt").first.locator(".bar.bad").count() == 1
    page.set_viewport_size({"width": 390, "height": 800})
    assert cut_off_tables(page) == []
    assert (page.console_errors, page.outside_requests) == ([], [])
