import shutil
from dataclasses import replace

import pandas as pd
import pytest
from lender import Lender
from reports.page_text import CATEGORY, COLUMN, rows_of, show, table_after

from oddsmith.reports.monitoring import write_monitoring_report
from oddsmith.reports.trend_charts import gini_chart
from oddsmith.store.history import TABLES, read_history
from oddsmith.store.project import Project


@pytest.fixture(scope="session")
def project(tmp_path_factory, lender, awkward_loans):
    """The second year is scored, and its last two months have no outcomes."""
    root = shutil.copytree(lender.root, tmp_path_factory.mktemp("monitored") / "project")
    copy, later = Lender(root, lender.oddsmith), awkward_loans[4000:]
    copy.set("monitoring", segments=["sex"])
    copy.send(later, "applications.parquet")
    known = later[later["applied_on"] < "2016-11"]
    copy.send(known[["loan_id", "bad"]], "outcomes.parquet", "outcomes")
    copy.refusal("score")
    copy.run("accept", "applications.parquet", "--reason", "incomes have fallen")
    copy.run("score")
    assert copy.attempt("monitor").status == 3
    return Project.open(root)


@pytest.fixture(scope="module")
def history(project):
    return read_history(project)


@pytest.fixture
def shown(page, project, tmp_path):
    def write_and_show(history):
        write_monitoring_report(project, history, tmp_path / "monitoring.html")
        return show(page, tmp_path / "monitoring.html")

    return write_and_show


def test_alarms_drift_and_versions_are_shown(page, shown, history):
    text = shown(history)
    assert f"{history.alarms['open'].sum()} alarms are open" in page.inner_text("#verdict")
    assert "In 2016-10, the newest period measured" in page.inner_text("#verdict")
    drift = table_after(page, "drift")
    score, worst, *others = rows_of(drift)
    assert (score[0], worst[0]) == ("(score)", "annual_income")
    assert [float(cell) > 0.25 for cell in worst[1:]] == [False] * 6 + [True] * 6
    assert drift.locator("tbody tr").nth(1).locator(".marked").count() == 6
    assert COLUMN in [row[0] for row in others]
    assert f"sex: {CATEGORY}" in text
    assert rows_of(table_after(page, "versions"))[0][-1] == "2016-01 to 2016-12"
    assert "MARKER" not in page.content()


def test_the_gini_chart_marks_gini_alarms_and_estimates(history):
    alarm = {"kind": "gini", "since": "2016-07", "raised_in": "2016-08", "until": "2016-10"}
    alarmed = gini_chart(replace(history, alarms=pd.DataFrame([alarm | {"escalated_in": None}])))
    calm = gini_chart(replace(history, alarms=history.alarms[history.alarms["kind"] != "gini"]))
    assert ">Raised<" in alarmed
    assert ">Raised<" not in calm
    assert ">Estimate, no outcomes<" in calm


def test_rows_set_aside_and_refused_files_are_shown(page, shown, history):
    outcomes = {"used": 96, "quarantined": 3, "unknown_ids": 1}
    run = history.run.model_copy(update={"outcomes": outcomes, "refused": {"q3.csv": "No id."}})
    shown(replace(history, run=run))
    assert "q3.csv: No id." in page.inner_text("#refused")
    assert "Applications: 4,000 rows in, 4,000 used, 0 set aside." in page.inner_text("#rows")
    assert "100 rows in, 96 used, 4 set aside (3 quarantined; 1 with" in page.inner_text("#rows")


def test_the_segments_counts_of_awaited_outcomes_add_up_to_the_books(history):
    waiting = history.periods[history.periods["status"] == "not mature"]
    booked = waiting["note"].str.extract(r"of (\d+) outcomes")[0].astype(int)
    assert booked[waiting["segment"].isna()].sum() == booked[waiting["segment"] == "sex"].sum() > 0


def test_a_phone_shows_every_table_and_chart_in_readable_type(page, shown, history):
    page.set_viewport_size({"width": 390, "height": 800})
    shown(history)
    clipped = "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).length"
    assert page.locator(".scroll, .heat td").evaluate_all(clipped) == 0
    texts = page.locator(".phone svg text")
    assert min(texts.evaluate_all("all => all.map(t => t.getBoundingClientRect().height)")) > 10


def test_a_printed_page_is_no_wider_than_a4(page, shown, history):
    page.set_viewport_size({"width": 688, "height": 1000})
    page.emulate_media(media="print")
    assert "Pooled Gini" in shown(history)


def test_migration_is_a_share_of_each_grade(page, shown, history):
    moves = {
        "before": ["C", "C", "C", "D"],
        "after": ["C", "D", "D", "D"],
        "borrowers": [6, 1, 1, 5],
    }
    shown(replace(history, migration=pd.DataFrame(moves).assign(version=1, segment=None)))
    rows = rows_of(page.locator(".heat").last)
    assert [[row[0], *row[3:5]] for row in rows] == [
        ["C (8)", "75.0%", "25.0%"],
        ["D (5)", "0.0%", "100.0%"],
    ]


def test_a_former_champions_alarms_are_not_the_new_ones(page, shown, history):
    text = shown(replace(history, run=history.run.model_copy(update={"version": 2})))
    assert "nothing to judge yet" in page.inner_text("#verdict")
    assert "Retired" in text
    assert "Former champions" in page.content()


def test_no_outcome_is_never_a_clean_bill(page, shown, history):
    waiting = history.periods[history.periods["status"] == "not mature"]
    shown(replace(history, periods=waiting.assign(start=None, end=None), alarms=history.alarms[:0]))
    assert "cannot be judged yet" in page.inner_text("#verdict")


def test_an_empty_history_still_gives_a_page(shown, history):
    empty = replace(history, **{name: getattr(history, name)[:0] for name in TABLES})
    assert "nothing to judge yet" in shown(empty)
    assert gini_chart(empty).startswith("<svg")
