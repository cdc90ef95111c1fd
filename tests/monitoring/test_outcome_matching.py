import datetime as dt
from dataclasses import astuple

import numpy as np
import pandas as pd

from oddsmith.monitoring.outcomes import OutcomeCounts, hashed, match_outcomes
from oddsmith.store.maturity import MaturityRule

RULE = MaturityRule()
LOANS = hashed(
    pd.DataFrame(
        {
            "id": ["a", "b", "c", "c", "d"],
            "date": pd.to_datetime(["2020-01-10"] * 3 + ["2020-02-10", "2020-09-10"]),
        }
    )
)


def reports(*rows):
    frame = pd.DataFrame(rows, columns=["id", "date", "bad", "known_on"]).astype({"bad": float})
    dates = {name: pd.to_datetime(frame[name]) for name in ("date", "known_on")}
    return hashed(frame.assign(booked=np.nan, **dates))


def test_every_report_is_counted_once():
    given = reports(
        ("a", None, 0, None),
        ("a", None, 0, None),
        ("b", None, 0, None),
        ("b", None, 1, None),
        ("c", None, 1, None),
        ("c", "2020-02-10", 1, None),
        ("d", None, 0, None),
        ("z", None, 1, None),
        ("a", None, None, None),
    )
    found, counts = match_outcomes(LOANS, given, rule=RULE, as_of=dt.date(2021, 6, 1))
    assert found["bad"].fillna(-1).tolist() == [0, 1, -1, 1, -1]
    assert counts == OutcomeCounts(3, 1, 1, 1, 1, 1, 1)
    assert sum(astuple(counts)) == len(given)


def test_a_replay_does_not_see_a_later_correction():
    given = reports(("a", None, 0, None), ("a", None, 1, "2021-05-01"))
    days = [dt.date(2021, 1, 9), dt.date(2021, 1, 10), dt.date(2021, 5, 1)]
    seen = [
        match_outcomes(LOANS, given, rule=RULE, as_of=day)[0]["bad"].fillna(-1)[0] for day in days
    ]
    assert seen == [-1, 0, 1]


def test_a_report_with_no_known_on_corrects_those_that_came_before():
    given = reports(
        ("a", None, 0, "2021-05-01"),
        ("b", None, 0, "2021-05-01"),
        ("a", None, 1, None),
        ("b", None, 1, "2021-04-01"),
    )
    for loans in (LOANS, LOANS.drop(columns="date")):
        found, _ = match_outcomes(loans, given, rule=RULE, as_of=dt.date(2021, 6, 1))
        assert found["bad"][:2].tolist() == [1, 0]


def test_a_cohort_matures_when_its_window_closes_and_its_booked_loans_have_outcomes():
    dates = np.repeat(np.array(["2019-10-05", "2019-12-05", "2020-01-05"], "M8[ms]"), 30)
    place = np.tile(np.arange(30), 3)
    cohorts = RULE.judge_cohorts(
        RULE.cohort_of(dates),
        booked=place < 20,
        has_outcome=place < np.repeat([18, 19, 20], 30),
        as_of=dt.date(2021, 1, 30),
    )
    assert cohorts["mature"].tolist() == [False, True, False]
    assert cohorts["overdue"].tolist() == [True, False, False]
    assert cohorts["closes"].iloc[-1] == pd.Timestamp("2021-01-31")
