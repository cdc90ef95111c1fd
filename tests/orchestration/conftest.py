import datetime as dt
import os

import pytest
from orchestration.support import receiving

from oddsmith.simulation import DATE, ID, TARGET, simulate_portfolio
from oddsmith.store.project import Project

ATTRIBUTES = ["bureau_score", "debt_to_income", "card_utilisation", "late_payments_2y", "housing"]


@pytest.fixture(scope="session")
def trained(tmp_path_factory, oddsmith):
    """A project to copy: a champion, and an inbox of later loans whose risk has shifted."""
    project = Project(tmp_path_factory.mktemp("trained"))
    loans = simulate_portfolio(
        18_000, months=36, start=dt.date(2018, 1, 1), bad_rate=0.15, shift_month=12
    )[[ID, DATE, *ATTRIBUTES, TARGET]]
    past, later = loans[loans[DATE] < "2019"], loans[loans[DATE] >= "2020"]
    past.to_csv(project.root / "past.csv", index=False)
    roles = ("--target", TARGET, "--bad", 1, "--id", ID, "--date", DATE)
    for command in (("init", project.root / "past.csv", *roles), ("train",)):
        outcome = oddsmith(*command, "--project", project.root)
        assert outcome.status == 0, outcome.stderr
    for kind, columns in (("applications", [ID, DATE, *ATTRIBUTES]), ("outcomes", [ID, TARGET])):
        path = project.inbox(kind) / "2020.csv"
        later[columns].to_csv(path, index=False)
        # The inbox waits for a file that has only just been written.
        os.utime(path, (1e9, 1e9))
    return project


@pytest.fixture(scope="module")
def team():
    """Where the team's notifications arrive."""
    with receiving() as receiver:
        yield receiver
