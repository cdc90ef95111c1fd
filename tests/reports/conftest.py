import numpy as np
import pytest
from lender import Lender, portfolio
from reports.page_text import CATEGORY, COLUMN, LONG_NAME


@pytest.fixture(scope="session")
def awkward_loans():
    """Two years with awkward names, a proxy for sex, and a shift in the last half year."""
    loans = portfolio(8000, shift_month=18)
    rng = np.random.default_rng(0)
    low = loans["bureau_score"] < 670
    loans["sex"] = np.where(rng.random(len(loans)) < np.where(low, 0.9, 0.2), "女", CATEGORY)
    loans["housing"] = loans["housing"].astype(str).replace("rent", CATEGORY)
    loans.loc[loans["applied_on"] >= "2016-07", "annual_income"] /= 3
    loans["loan_id"] = "MARKER" + loans["loan_id"]
    names = {"housing": COLUMN, "debt_to_income": LONG_NAME, "card_utilisation": "信用卡负债"}
    return loans.rename(columns=names)


@pytest.fixture(scope="session")
def lender(tmp_path_factory, oddsmith, awkward_loans):
    """Trained on the first year."""
    lender = Lender(tmp_path_factory.mktemp("reports"), oddsmith)
    lender.start(awkward_loans[:4000], "--id", "loan_id", "--date", "applied_on")
    lender.set("training", model="scorecard")
    lender.set("booster", max_trees=10)
    lender.run("train")
    return lender
