import numpy as np
import pandas as pd
import pytest
from scipy import special

from oddsmith import AttributeSpec, BoostedClassifier

SPECS = {
    "debt": AttributeSpec(monotone="rising", no_answer=("refused",), no_information=(-1,)),
    "months": AttributeSpec(special_codes=(-7, -8, -9), monotone="falling"),
    "job": AttributeSpec(no_answer=("withheld",)),
}


def make_loans(rows, seed=0):
    """Risk with an interaction, a telling blank, and special codes at both ends of the scale."""
    rng = np.random.default_rng(seed)
    debt, income = rng.gamma(4, 5, rows).round(1), rng.lognormal(10, 0.5, rows).round()
    months = rng.choice([-7, -8, np.nan, *range(0, 60, 5)], rows)
    job = rng.choice(["office", "sales", "manual", "self"], rows)
    debt_blank = rng.random(rows) < 0.1
    log_odds = (
        -2.2
        + np.where(debt_blank, 1.5, 0.06 * (debt - 20) - 0.7 * np.sin(debt / 2))
        + np.select([months == -7, months == -8, np.isnan(months)], [1.5, -2, 0], -0.02 * months)
        + 2.0 * ((job == "self") & (income < 22_000))
        + 0.6 * (job == "sales")
    )
    X = pd.DataFrame(
        {
            "debt": np.where(debt_blank, np.nan, debt),
            "income": income,
            "months": months,
            "job": job,
            "branch": rng.integers(1, 4, rows).astype(str),
        }
    )
    return X, (rng.random(rows) < special.expit(log_odds)).astype(int)


@pytest.fixture(scope="session")
def loans():
    return make_loans(3000)


@pytest.fixture(scope="session")
def applicants():
    return make_loans(4500, seed=1)[0]


@pytest.fixture(scope="session")
def booster(loans):
    return BoostedClassifier(SPECS).fit(*loans)
