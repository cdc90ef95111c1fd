"""The command, on a simulated portfolio whose outcomes stop following the score in 2023-04."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from oddsmith.common.errors import OddsmithError
from oddsmith.simulation import DATE, ID, TARGET, simulate_portfolio
from oddsmith.store.history import read_history
from oddsmith.store.project import Project

SOUND, BROKEN = "2024-03-31", "2024-06-30"
"""The days on which the last sound cohort, and the last of all, mature."""

ATTRIBUTES = ["bureau_score", "card_utilisation", "debt_to_income", "channel"]
LOANS = simulate_portfolio(18_000, months=18, bad_rate=0.15)[[ID, DATE, *ATTRIBUTES, TARGET]]
_late = LOANS[DATE] >= "2023-04"
LOANS.loc[_late, TARGET] = np.random.default_rng(0).permutation(LOANS.loc[_late, TARGET])
PAST, LATER = LOANS[LOANS[DATE] < "2023"], LOANS[LOANS[DATE] >= "2023"]


def deliver(project, kind, name, rows):
    path = project / "inbox" / kind / name
    rows.to_csv(path, index=False)
    os.utime(path, (1e9, 1e9))  # long since finished


def trained(oddsmith, folder, loans, *roles):
    loans.to_parquet(folder / "past.parquet", index=False)
    target = ("--target", TARGET, "--bad", 1)
    assert not oddsmith(
        "init", folder / "past.parquet", *target, *roles, "--project", folder
    ).status
    assert not oddsmith("train", "--project", folder).status
    return folder


def monitor(oddsmith, project, *options):
    return oddsmith("monitor", "--json", "--project", project, *options)


@pytest.fixture(scope="module")
def original(oddsmith, tmp_path_factory):
    folder = trained(oddsmith, tmp_path_factory.mktemp("lender"), PAST, "--id", ID, "--date", DATE)
    deliver(folder, "applications", "all.csv", LOANS[9_000:].drop(columns=TARGET))
    deliver(folder, "outcomes", "all.csv", LOANS[9_000:][[ID, TARGET]])
    assert not oddsmith("score", "--out", folder / "scores.parquet", "--project", folder).status
    assert not monitor(oddsmith, folder, "--as-of", SOUND).status
    return folder


@pytest.fixture
def project(original, tmp_path):
    return shutil.copytree(original, tmp_path / "lender")


@pytest.fixture
def told(monkeypatch):
    """The messages of each announcement, which still goes to the real server."""
    from oddsmith.tasks import monitoring

    announce, calls = monitoring.announce_alarms, []

    def noting(project, messages):
        announce(project, messages)
        calls.extend([messages] if messages else [])

    monkeypatch.setattr(monitoring, "announce_alarms", noting)
    return calls


def test_an_alarm_fires_once_and_a_replay_leaves_the_present_alone(oddsmith, project, told):
    first = oddsmith("monitor", "--project", project)
    assert first.status == 3
    assert "New alarm: Gini has fallen" in first.stdout
    assert "Gini has fallen" in (project / "store/reports/monitoring.html").read_text()
    present = read_history(Project.open(project))

    replay = monitor(oddsmith, project, "--as-of", BROKEN)
    assert replay.status == 0
    assert [(a["kind"], a["since"], a["new"]) for a in replay.json["alarms"]] == [
        ("gini", "2023-04", False)
    ]
    assert len(told) == 1
    assert read_history(Project.open(project)).run == present.run

    scores = pd.read_parquet(project / "scores.parquet")[[ID, "pd"]].merge(LATER)
    march = scores[scores[DATE].dt.month == 3]
    auc = present.periods.set_index("period")["auc"]
    assert auc["2023-03"] == pytest.approx(roc_auc_score(march[TARGET], march["pd"]))


def test_a_replay_uses_no_outcome_and_no_model_from_its_future(oddsmith, project):
    replayed = read_history(Project.open(project), pd.Timestamp(SOUND).date()).periods
    assert replayed["status"].tolist()[-4:] == ["measured"] + ["not mature"] * 3
    assert read_history(Project.open(project)) is None
    early = monitor(oddsmith, project, "--as-of", "2023-02-01")
    assert (early.status, early.json["version"], early.json["periods"]) == (0, None, [])


def test_an_alarm_that_could_not_be_told_is_raised_by_the_next_run(oddsmith, project, monkeypatch):
    def die(*_):
        raise OddsmithError("cut off")

    with monkeypatch.context() as patched:
        patched.setattr("oddsmith.tasks.monitoring.announce_alarms", die)
        assert monitor(oddsmith, project).status == 2
    assert monitor(oddsmith, project).status == 3


def test_odd_outcomes_are_counted_and_a_bad_file_stops_nothing_else(oddsmith, project):
    rows = LATER[:3][[ID, TARGET]]
    odd = pd.concat([rows[:2], rows[2:].assign(bad=1 - rows[TARGET]), rows[:1].assign(loan_id="X")])
    deliver(project, "outcomes", "more.csv", odd)
    deliver(project, "outcomes", "wrong.csv", LATER[:3][ATTRIBUTES])
    outcome = monitor(oddsmith, project, "--as-of", SOUND)
    counts = outcome.json["outcomes"]
    assert (counts["duplicates"], counts["corrections"], counts["unknown_ids"]) == (2, 1, 1)
    assert (outcome.status, list(outcome.json["refused"])) == (2, ["wrong.csv"])
    assert outcome.json["periods"][0]["auc"] > 0.6


def test_a_new_file_whose_column_has_gone_blank_raises_an_alarm(oddsmith, project):
    july = LATER[:600].drop(columns=TARGET).assign(applied_on="2023-07-03")
    july = july.assign(loan_id="N" + july[ID], bureau_score=july["bureau_score"][::2])
    deliver(project, "applications", "july.csv", july)
    assert oddsmith("score", "--project", project).status == 2
    assert not oddsmith("accept", "july.csv", "--reason", "thin files", "--project", project).status
    assert not oddsmith("score", "--project", project).status
    outcome = monitor(oddsmith, project, "--as-of", SOUND)
    assert outcome.status == 3
    assert "bureau_score" in [alarm["subject"] for alarm in outcome.json["alarms"]]


@pytest.mark.slow
def test_segments_add_up_to_the_whole_book(oddsmith, project):
    settings = project / "oddsmith.toml"
    text = settings.read_text().replace("\n[monitoring]\n", "\n")
    settings.write_text(f'{text}\n[monitoring]\nsegments = ["channel", "bureau_score"]\n')
    monitor(oddsmith, project)
    history = read_history(Project.open(project))
    totals = history.periods.groupby("segment", dropna=False)[["applicants", "bads"]].sum()
    assert (len(totals), len(totals.drop_duplicates())) == (3, 1)
    by_channel = history.stability.query("segment == 'channel' and attribute == 'channel'")
    assert set(by_channel["segment_value"]) == {"branch", "broker", "online"}
    assert by_channel["psi"].max() == 0

    settings.write_text(f'{text}\n[monitoring]\nsegments = ["chanel"]\n')
    refused = monitor(oddsmith, project)
    assert refused.status == 2
    assert "chanel" in refused.stderr


@pytest.mark.slow
def test_with_no_id_and_no_date_each_file_is_a_period(oddsmith, tmp_path):
    project = trained(oddsmith, tmp_path, PAST[:3_000][[*ATTRIBUTES, TARGET]])
    empty = monitor(oddsmith, project)
    assert empty.status == 0
    assert "run `oddsmith score`" in empty.json["notices"][0]

    deliver(project, "applications", "a.csv", LATER[:500][ATTRIBUTES])
    deliver(project, "applications", "b.csv", LATER[500:1_000][ATTRIBUTES])
    assert not oddsmith("score", "--project", project).status
    outcome = monitor(oddsmith, project)
    assert outcome.status == 0
    periods = [(p["period"], p["auc"], p["psi"] < 0.1) for p in outcome.json["periods"]]
    assert periods == [("a.csv", None, True), ("b.csv", None, True)]
