import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from lender import Lender, portfolio
from reports.page_text import (
    CATEGORY,
    COLUMN,
    LONG_NAME,
    cut_off_tables,
    rows_of,
    show,
    table_after,
)
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from oddsmith import load_version
from oddsmith.engine.decisions import grade_of
from oddsmith.reports import holdout
from oddsmith.reports.attribute_profiles import profile_attributes
from oddsmith.reports.diagnostics import point_margins
from oddsmith.reports.version import write_version_report
from oddsmith.schemas.loans import BAD, LOAN_DATE, WEIGHT
from oddsmith.schemas.rejects import RejectInference, Sensitivity
from oddsmith.schemas.version import Gate

REGIONS = ["Blank", "Cork, City", *(f"R{number}" for number in range(34))]

# Train before the browser starts: inside its event loop, Prefect cannot flush its records.
pytestmark = pytest.mark.usefixtures("weighted", "noise")


@pytest.fixture(scope="module")
def version(lender):
    return load_version(lender.root)


@pytest.fixture(scope="module")
def report(version):
    return version.project.version_report(1)


@pytest.fixture(scope="session")
def weighted(tmp_path_factory, oddsmith):
    loans = portfolio(2000).drop(columns=["loan_id", "applied_on", "sex"])
    loans["weight"] = np.where(loans["bad"] == 1, 1, 4)
    rng = np.random.default_rng(0)
    loans["region"] = np.array(REGIONS)[rng.integers(0, 30, len(loans)) + 6 * loans["bad"]]
    lender = Lender(tmp_path_factory.mktemp("weighted"), oddsmith).start(
        loans, "--weight", "weight"
    )
    lender.set("training", model="scorecard")
    lender.set("booster", max_trees=5)
    lender.set("scale", swap_points=True)
    lender.set("scorecard", scaling="max_points")
    lender.set("decisions", cost_ratio=8)
    lender.set("columns", "bureau_score", cuts=[650, 700], blank_like=660)
    lender.set("columns", "bureau_score", special_codes=[9999], no_answer=[999, "refused"])
    lender.set("columns", "region", no_answer=["withheld"], no_information=["lost"], force="in")
    lender.set("columns", "region", groups=[REGIONS[:12]], blank_like="R20")
    lender.run("train")
    return load_version(lender.root, 1)


@pytest.fixture(scope="session")
def noise(tmp_path_factory, oddsmith):
    rng = np.random.default_rng(3)
    loans = pd.DataFrame({"a": rng.random(400), "b": rng.random(400), "bad": np.arange(400) % 2})
    lender = Lender(tmp_path_factory.mktemp("noise"), oddsmith).start(loans)
    lender.set("training", model="scorecard")
    lender.set("booster", max_trees=5)
    lender.run("train")
    return load_version(lender.root, 1)


def test_the_first_screen_gives_the_verdict(page, version, report):
    show(page, report)
    figures = version.manifest.holdout["scorecard"]
    verdict, attention = page.inner_text("#verdict"), page.inner_text("#attention")
    assert page.inner_text("main").startswith("Not fit for use as it stands. By sex")
    assert "points scorecard" in verdict
    assert all(f"{auc:.0%}" in verdict for auc in (figures.auc, *figures.auc_interval))
    assert re.search(r"Serious\s+By sex, “女” is approved 0\.[0-7]\d times as often", attention)
    assert "May stand in for sex: bureau_score" in attention
    assert page.locator("#attention").evaluate("box => box.getBoundingClientRect().bottom") < 900
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    assert page.locator("figure svg").count() == 6


def test_names_stay_text_and_no_id_is_shown(page, report):
    text = show(page, report)
    assert all(name in text for name in (COLUMN, CATEGORY, LONG_NAME, "信用卡负债"))
    assert page.locator("#reasons tbody tr").count() == 5
    assert "MARKER" not in report.read_text(encoding="utf-8")


def test_nothing_is_cut_off_on_paper(page, report):
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, less its margins
    show(page, report)


def test_the_key_figures_stay_on_a_phones_screen(page, weighted):
    page.set_viewport_size({"width": 390, "height": 800})
    show(page, weighted.project.version_report(1))
    assert cut_off_tables(page) == []


def points_by_hand(rows, value):
    """What a clerk would read from one attribute's rows."""
    points = {label.removesuffix(" †").removesuffix(" (No Answer)"): int(p) for label, p in rows}
    if pd.isna(value):
        return points["Blank"]
    if isinstance(value, str):
        for label, earned in points.items():
            listed = [name.strip("“”").lower() for name in re.findall(r"“.*?”|[^, ][^,]*", label)]
            if label != "Blank" and value.strip().lower() in listed:
                return earned
        return points["Any other category"]
    for label, earned in sorted(points.items(), key=lambda row: not row[0].startswith("Code")):
        match label.split():
            case ["Code", code] if value == float(code):
                return earned
            case ["<", high] if value < float(high):
                return earned
            case [low, "to", "<", high] if float(low) <= value < float(high):
                return earned
            case ["≥", low] if value >= float(low):
                return earned
    raise AssertionError(f"The card has no row for {value}")


def test_the_printed_card_alone_gives_the_engines_score_and_decision(page, weighted):
    page.emulate_media(media="print")
    show(page, weighted.project.version_report(1))
    card = {
        table.locator("th").first.text_content(): rows_of(table)
        for table in page.locator(".card table").all()
    }
    applicants, rng = weighted.holdout()[list(card)].astype(object), np.random.default_rng(0)
    odd = {
        "bureau_score": [None, 9999, 999, "refused", 649, 650, 700],
        "region": [None, "withheld", "lost", "never seen", " r7 ", *REGIONS],
    }
    for name, values in odd.items():
        applicants[name] = rng.choice(np.array(values, dtype=object), len(applicants))
    by_hand = sum(applicants[name].map(partial(points_by_hand, card[name])) for name in card)
    decided = weighted.score(applicants)
    assert by_hand.tolist() == decided["score"].tolist()

    # This is the part that a browser repeats on each sheet.
    head = page.inner_text(".sheets > thead")
    assert "version 1" in head
    assert f"each of its {len(card)} attributes" in head
    cutoff = int(re.search(r"A score above (\d+) is declined", head)[1])
    assert (by_hand > cutoff).equals(decided["decision"] == "decline")


def test_pds_that_are_far_off_make_a_version_unfit(page, weighted, tmp_path, monkeypatch):
    show(page, weighted.project.version_report(1))
    assert page.inner_text("main").startswith("Fit for use")
    loans = holdout.Holdout.of(weighted).loans
    monkeypatch.setattr(holdout.Holdout, "loans", replace(loans, pd=loans.pd / 2))
    write_version_report(weighted, tmp_path / "report.html")
    assert show(page, tmp_path / "report.html").startswith(
        "Not fit for use as it stands. PDs are too low"
    )


def test_the_validators_figures_match_plain_computations(page, version, report):
    show(page, report)
    card, late, early = version.models.card, version.holdout(), version.sample()
    parts = card.contributions(late)
    whole = roc_auc_score(late[BAD], parts.sum(axis=1).round(9))
    woe = pd.DataFrame(
        {
            name: card.figures_[name].woe[bins.locate(early[name])]
            for name, bins in card.bins_.items()
        }
    )
    rows = rows_of(page.locator(".marginal"))
    assert len(rows) == len(card.bins_)
    for label, gini, _, correlation, nearest in rows:
        name = label.split("\xa0")[1]
        without = roc_auc_score(late[BAD], parts.drop(columns=name).sum(axis=1).round(9))
        assert float(gini.split()[0]) == pytest.approx(2 * (whole - without), abs=6e-4)
        assert nearest == woe.corr()[name].drop(name).abs().idxmax()
        assert float(correlation) == pytest.approx(woe[name].corr(woe[nearest]), abs=6e-3)
    shares = version.score(late)["grade"].value_counts(normalize=True)
    assert f"index of the grades is {shares @ shares:.3f}" in page.inner_text("#concentration")


@pytest.mark.slow
def test_the_margins_of_points_match_the_scatter_of_refitted_regressions(version):
    card, loans, rng = version.models.card, version.sample(), np.random.default_rng(0)
    levels = pd.DataFrame({name: bins.locate(loans[name]) for name, bins in card.bins_.items()})
    design, pds = pd.get_dummies(levels.astype("category")), card.predict_proba(loans)[:, 1]
    own = design.columns.str.startswith("bureau_score_")
    regression, fitted = LogisticRegression(C=1e3, solver="newton-cholesky"), []
    for _ in range(60):
        log_odds = regression.fit(design, rng.random(len(pds)) < pds).coef_[0, own]
        fitted.append(log_odds - design.loc[:, own].mean().to_numpy() @ log_odds)
    scatter = 1.96 * card.scale_.factor * np.std(fitted, axis=0)
    ordinary = card.bins_["bureau_score"].ordinary
    margins = point_margins(holdout.Holdout.of(version))["bureau_score"][:ordinary]
    assert np.median(margins / scatter[:ordinary]) == pytest.approx(1, abs=0.12)


def assert_cutoff_matches_decisions(page, version, cost_ratio):
    loans = version.holdout()
    decided = version.score(loans)
    passed, bad, weight = decided["decision"] != "decline", loans[BAD] == 1, loans[WEIGHT]
    (row,) = (row for row in rows_of(page.locator(".cutoffs")) if "In force" in row[-1])
    assert row[2:7] == [
        f"{np.average(passed, weights=weight):.1%}",
        f"{np.average(bad[passed], weights=weight[passed]):.2%}",
        f"{np.average(passed[bad], weights=weight[bad]):.1%}",
        f"{np.average(~passed[~bad], weights=weight[~bad]):.1%}",
        f"{np.average(cost_ratio * (passed & bad) + (~passed & ~bad), weights=weight):.3f}",
    ]
    side, score = re.search(r"a score (below|above) (\S+), is", page.inner_text("main")).groups()
    beyond = decided["score"] < float(score) if side == "below" else decided["score"] > float(score)
    assert beyond.equals(~passed)


def test_the_cutoff_and_the_grades_match_the_decisions(page, version, report):
    show(page, report)
    assert_cutoff_matches_decisions(page, version, 1 / version.policy.cutoff_pd - 1)
    decided = version.score(version.holdout())
    grades = rows_of(table_after(page, "scale"))
    assert {row[0]: int(row[3]) for row in grades} == decided["grade"].value_counts().to_dict()
    for grade, _, lowest, *_ in grades[:-1]:
        edge = version.model.scale_.pd_of_score([int(lowest), int(lowest) - 1])
        assert [one == grade for one in grade_of(edge, version.policy)] == [True, False]


def test_an_attributes_stability_matches_a_plain_computation(version):
    periods, profiles = profile_attributes(holdout.Holdout.of(version))
    profile = next(one for one in profiles if one.name == "bureau_score")
    bins, late = version.bins()["bureau_score"], version.holdout()
    late = late[late[LOAN_DATE] >= periods[-1].first_day]
    old, new = (pd.Series(bins.locate(f["bureau_score"])) for f in (version.sample(), late))
    woe = np.array([row["woe"] for row in profile.levels])
    assert profile.gini[-1] == pytest.approx(2 * roc_auc_score(late[BAD], -woe[new]) - 1)
    before, now = old.value_counts(normalize=True), new.value_counts(normalize=True)
    assert profile.csi[-1] == pytest.approx(((now - before) * np.log(now / before)).sum())


def test_a_large_holdout_is_sampled_and_the_page_says_so(page, version, tmp_path, monkeypatch):
    monkeypatch.setattr(holdout, "MOST_LOANS", 300)
    write_version_report(version, tmp_path / "report.html")
    assert "use a random 300 of them" in show(page, tmp_path / "report.html")
    assert holdout.Holdout.of(version).loans.bad.mean() == pytest.approx(
        version.holdout()[BAD].mean(), abs=0.005
    )


def test_a_recalibration_that_fails_the_gate_says_both(page, version, tmp_path):
    gate = Gate(against=1, passed=False, findings=["The champion cannot be compared."])
    manifest = version.manifest.model_copy(update={"version": 2, "recalibrates": 1, "gate": gate})
    write_version_report(replace(version, manifest=manifest), tmp_path / "report.html")
    assert gate.findings[0] in show(page, tmp_path / "report.html")
    assert "This is version 1's scorecard" in page.inner_text("#verdict")
    assert "fails the gate against version 1" in page.inner_text("#attention")


def test_reject_inference_shows_its_assumption_and_its_sensitivity(page, version, tmp_path):
    moved = {"booked_shift": -3, "declined_shift": -20, "swapped": 0.04, "most_moved_points": 2}
    rejects = RejectInference(
        **{"source": "declined.csv", "method": "fuzzy", "odds_factor": 2, "declined": 900},
        **{"also_booked": 0, "other_period": 7, "declined_share": 0.3, "booked_bad_rate": 0.2},
        not_collected=["term"],
        sensitivity=[Sensitivity(odds_factor=2, declined_bad_rate=0.5, most_moved="age", **moved)],
    )
    manifest = version.manifest.model_copy(update={"rejects": rejects})
    write_version_report(replace(version, manifest=manifest), tmp_path / "report.html")
    assert "left out of both models: term" in show(page, tmp_path / "report.html")
    assert "2 times the odds of bad" in page.inner_text("#attention")
    assert rows_of(table_after(page, "rejects")) == [
        ["2", "50.0%", "-3.0", "-20.0", "4.0%", "age (2.0 points)"]
    ]


def test_weights_hand_edits_and_swapped_max_points(page, weighted):
    text = show(page, weighted.project.version_report(1))
    assert_cutoff_matches_decisions(page, weighted, 8)
    for words in ("Higher is riskier", "cuts = [650.0, 700.0]", "have no date", "was not measured"):
        assert words in text
    assert "Edited by hand: region, bureau_score" in page.inner_text("#attention")


def test_a_version_built_on_noise_says_that_it_is_no_use(page, noise, tmp_path):
    assert "The card has no attribute" in show(page, noise.project.version_report(1))
    assert "every applicant gets the same score" in page.inner_text("#attention")
    assert "better than chance" in page.inner_text("#attention")

    choice = noise.manifest.choice.model_copy(update={"served": "booster"})
    boosted = replace(noise, manifest=noise.manifest.model_copy(update={"choice": choice}))
    write_version_report(boosted, tmp_path / "booster.html")
    assert "serves the booster, and not this card" in show(page, tmp_path / "booster.html")
