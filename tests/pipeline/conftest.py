import shutil

import pytest
from lender import Lender, portfolio


@pytest.fixture(scope="session")
def loans():
    """Two years: the first is the history, and the second arrives in the inbox."""
    return portfolio(6000)


@pytest.fixture(scope="session")
def applications(loans):
    return loans[3000:].reset_index(drop=True)


@pytest.fixture(scope="session")
def trained_once(tmp_path_factory, oddsmith, loans):
    lender = Lender(tmp_path_factory.mktemp("trained"), oddsmith)
    lender.start(loans[:3000], "--id", "loan_id", "--date", "applied_on")
    lender.set("training", model="scorecard")
    lender.set("booster", max_trees=20)
    return lender, lender.run("train")


@pytest.fixture
def trained(trained_once, tmp_path, oddsmith):
    """A copy of a trained project, at a path with a space and an accent."""
    return Lender(shutil.copytree(trained_once[0].root, tmp_path / "crédit copy"), oddsmith)


@pytest.fixture
def fresh(tmp_path, oddsmith):
    return Lender(tmp_path / "project", oddsmith)
