"""The view of loans, on files that are received with no model and no Prefect."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from lender import save

from oddsmith.schemas.loans import OutcomeCounts
from oddsmith.store.application_gate import receive_applications
from oddsmith.store.book import application_reading, open_book
from oddsmith.store.commits import prepare
from oddsmith.store.outcome_gate import receive_outcomes
from oddsmith.store.project import Project

SETTINGS = """
[data]
file = "none.csv"
bad = ["1"]
good = ["0"]
[columns]
id = {role = "id", type = "text"}
x = {type = "number"}
bad = {role = "target", type = "category"}
"""
LOANS = pd.DataFrame(
    {"id": list("abccd"), "date": ["2020-01-10"] * 3 + ["2020-02-10", "2020-09-10"], "x": 1}
)


@pytest.fixture
def view(tmp_path):
    def read(outcomes, days, loans=LOANS, dated=True):
        """For each day: every loan's outcome (-1 for none), the counts and the cohorts."""
        date = 'date = {role = "date", type = "date"}' if dated else ""
        (tmp_path / "oddsmith.toml").write_text(SETTINGS + date)
        prepare(project := Project.open(tmp_path))
        save(loans, project.inbox("applications") / "loans.csv")
        columns = ["id", "date", "bad", "known_on"]
        save(pd.DataFrame(outcomes, columns=columns), project.inbox("outcomes") / "outcomes.csv")
        reading, found = application_reading(project.settings, ("x",)), []
        with open_book(project) as book:
            assert not receive_applications(book, None, reading).refused
            assert not receive_outcomes(book, None, reading, None).refused
            for day in days:
                with book.loans(reading, dt.date.fromisoformat(day)) as seen:
                    (bad,) = seen.one("SELECT list(coalesce(bad, -1) ORDER BY position) FROM loans")
                    found.append((bad, seen.outcome_counts, seen.cohort_maturity("true")))
        return found

    return read


def test_every_outcome_record_is_counted_once(view):
    given = [
        ("a", "2020-01-10", 0, None),
        ("a", "2020-01-10", 0, None),
        ("b", "2020-01-10", 0, None),
        ("b", "2020-01-10", 1, None),
        ("c", "2020-02-10", 1, None),
        ("d", "2020-09-10", 0, None),
        ("z", "2020-01-10", 1, None),
        ("a", "2020-01-11", 1, None),
        ("a", "2020-01-10", None, None),
        ("a", "soon", 1, None),
    ]
    [(bad, counts, _)] = view(given, ["2021-06-01"])
    assert bad == [0, 1, -1, 1, -1]
    assert counts == OutcomeCounts(
        used=3,
        duplicates=1,
        corrections=1,
        unknown_ids=2,
        not_yet_known=1,
        no_outcome=1,
        quarantined=1,
    )


def test_an_outcome_with_no_date_needs_an_id_with_one_loan(view, tmp_path):
    save(pd.DataFrame({"id": ["a", "c"], "bad": 1}), tmp_path / "inbox/outcomes/undated.csv")
    [(bad, counts, _)] = view([("b", "2020-01-10", 0, None)], ["2021-06-01"])
    assert (bad, counts) == ([1, 0, -1, -1, -1], OutcomeCounts(used=2, ambiguous=1))


def test_a_replay_does_not_see_a_later_correction(view):
    given = [("a", "2020-01-10", 0, None), ("a", "2020-01-10", 1, "2021-05-01")]
    seen = view(given, ["2021-01-09", "2021-01-10", "2021-05-01"])
    assert [bad[0] for bad, _, _ in seen] == [-1, 0, 1]


@pytest.mark.parametrize("dated", [True, False])
def test_an_outcome_with_no_known_on_corrects_those_that_came_before(view, dated):
    given = [
        ("a", "2020-01-10", 0, "2021-05-01"),
        ("b", "2020-01-10", 0, "2021-05-01"),
        ("a", "2020-01-10", 1, None),
        ("b", "2020-01-10", 1, "2021-04-01"),
    ]
    [(bad, _, _)] = view(given, ["2021-06-01"], dated=dated)
    assert bad[:2] == [1, 0]


def test_a_cohort_matures_when_its_window_closes_and_its_booked_loans_have_outcomes(view):
    place = np.tile(np.arange(30), 3)
    dates = np.repeat(["2019-10-05", "2019-12-05", "2020-01-05"], 30)
    loans = pd.DataFrame({"id": range(90), "date": dates, "x": 1, "booked": place < 20})
    ended = loans[place < np.repeat([18, 19, 20], 30)].assign(bad=0, known_on=None)
    [(_, _, cohorts)] = view(ended, ["2021-01-30"], loans)
    assert cohorts["mature"].tolist() == [False, True, False]
    assert cohorts["overdue"].tolist() == [True, False, False]
    assert cohorts["closes"].iloc[-1] == pd.Timestamp("2021-01-31")
