"""A seeded, simulated portfolio of personal loans, for the demo and the benchmarks."""

import datetime as dt
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, special

from oddsmith.common.arrays import Floats

ID, DATE, PROTECTED, TARGET = "loan_id", "applied_on", "sex", "bad"
NEVER_LATE = -7.0

_PURPOSE_RISK = {
    "car": -0.25,
    "credit card": -0.1,
    "debt consolidation": 0.05,
    "education": 0.15,
    "home improvement": -0.15,
    "medical": 0.2,
    "small business": 0.6,
}
_HOUSING_RISK = {"mortgage": -0.15, "own": -0.25, "rent": 0.15, "with family": 0.3}
_EMPLOYMENT_RISK = {"salaried": -0.1, "self-employed": 0.25, "contract": 0.3, "retired": -0.2}
_CHANNEL_RISK = {"branch": -0.1, "online": 0.0, "broker": 0.2}


def simulate_portfolio(
    rows: int,
    *,
    months: int = 24,
    start: dt.date = dt.date(2022, 1, 1),
    bad_rate: float = 0.08,
    shift_month: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Applications in date order, with 24 numeric and 6 categorical attributes.

    The other columns are `loan_id`, `applied_on`, `sex` (which has no bearing on risk) and `bad`.
    From month `shift_month` (counted from 0), brokers bring more of the business, bureau history
    says less, and debt says more.
    """
    rng = np.random.default_rng(seed)
    month = np.arange(rows) * months // rows
    shifted = month >= (months if shift_month is None else shift_month)
    attributes, log_odds, shift = _draw_applicants(rng, shifted)
    sample = log_odds[:100_000]
    level = optimize.brentq(lambda x: special.expit(sample + x).mean() - bad_rate, -30, 30)
    first_days = (np.datetime64(start, "M") + month).astype("datetime64[D]")
    return pd.DataFrame(
        {
            ID: "L" + pd.Series(np.arange(1, rows + 1) + 10**8).astype("str").str[1:],
            DATE: np.sort(first_days + rng.integers(0, 28, rows)).astype("datetime64[s]"),
            **attributes,
            PROTECTED: pd.Categorical.from_codes(rng.integers(0, 2, rows), pd.Index(["F", "M"])),
            TARGET: (rng.random(rows) < special.expit(log_odds + level + shift)).astype(np.int8),
        },
        copy=False,
    )


def _draw_applicants(
    rng: np.random.Generator, shifted: NDArray[np.bool_]
) -> tuple[dict[str, Any], Floats, Floats]:
    """The attributes, the log-odds of bad before the shift, and what the shift adds to them."""
    rows = len(shifted)
    # Three unseen traits make the attributes correlated, as real ones are.
    care, means, maturity = rng.standard_normal((3, rows))

    def noise(scale: float = 1.0) -> Floats:
        return rng.normal(0, scale, rows)

    def count(log_mean: Floats) -> Floats:
        return rng.poisson(np.exp(log_mean)).astype(np.float64)

    def blank(values: Floats, chance: float | Floats) -> Floats:
        return np.where(rng.random(rows) < chance, np.nan, values)

    def choose(risks: dict[str, float], tilt: Floats) -> "tuple[pd.Categorical[str], Floats]":
        codes = (special.ndtr(tilt + noise()) * len(risks)).astype(int).clip(0, len(risks) - 1)
        categories = pd.Categorical.from_codes(codes, pd.Index(list(risks)))
        return categories, np.array(list(risks.values()))[codes]

    age = np.round(19 + np.exp(2.9 + 0.45 * maturity + noise(0.15))).clip(max=85)
    income = np.round(np.exp(10.8 + 0.4 * means + 0.1 * maturity + noise(0.2)), -2)
    amount = np.round(np.exp(9.1 + 0.25 * means + noise(0.55)), -2).clip(500)
    term = rng.choice([24.0, 36.0, 48.0, 60.0], rows, p=[0.15, 0.45, 0.15, 0.25])
    bureau = np.round(690 + 42 * care + 10 * maturity + noise(28)).clip(300, 850)
    utilisation = np.round(100 * special.expit(-0.3 - 0.7 * care + noise(0.9)), 1)
    debt = np.round(np.exp(3.05 - 0.15 * means + 0.1 * shifted + noise(0.38)), 1)
    late, enquiries = count(-1.3 - 0.8 * care), count(0.1 - 0.3 * care)
    employed = np.round((age - 18) * rng.beta(1.2, 4, rows), 1)
    savings = np.round(np.exp(7.8 + 0.7 * means + 0.4 * care + noise(1.1)))
    limit = np.round(np.exp(9.2 + 0.5 * means + 0.3 * care + noise(0.5)), -2)
    accounts = count(1.9 + 0.2 * maturity + 0.1 * means)
    stated_debt = blank(debt, special.expit(-3 - 0.5 * care))
    zero = np.zeros(rows)
    purpose, purpose_risk = choose(_PURPOSE_RISK, zero)
    housing, housing_risk = choose(_HOUSING_RISK, -0.5 * maturity)
    employment, employment_risk = choose(_EMPLOYMENT_RISK, 0.3 * maturity - 0.6)
    channel, channel_risk = choose(_CHANNEL_RISK, 1.1 * shifted - 0.3)
    region, region_risk = choose({f"R{i:02}": 0.15 * np.sin(i * 2.0) for i in range(1, 21)}, zero)
    verified, verified_risk = choose({"yes": -0.08, "no": 0.08}, zero)

    attributes = {
        "age": age,
        "annual_income": income,
        "loan_amount": amount,
        "term_months": term,
        "instalment": np.round(amount * 0.01 / (1 - 1.01**-term), 2),
        "bureau_score": blank(bureau, 0.02),
        "card_utilisation": utilisation,
        "debt_to_income": stated_debt,
        "late_payments_2y": late,
        "months_since_late": np.where(late > 0, rng.integers(1, 25, rows), NEVER_LATE),
        "enquiries_6m": enquiries,
        "years_employed": blank(employed, 0.04),
        "years_at_address": np.round((age - 18) * rng.beta(1.1, 3, rows), 1),
        "savings": savings,
        "card_limit": limit,
        "card_balance": np.round(limit * utilisation / 100),
        "open_accounts": accounts,
        "total_accounts": accounts + count(1.6 + 0.4 * maturity),
        "oldest_account_months": np.round((age - 18) * 12 * rng.beta(4, 3, rows)),
        "new_accounts_1y": count(-0.2 - 0.2 * care),
        "public_records": count(-3.2 - 0.7 * care),
        "dependants": count(zero - 0.2),
        "housing_cost": np.round(income / 12 * rng.beta(5, 14, rows)),
        "overdraft_days": count(0.2 - 0.5 * care - 0.3 * means + noise(0.6)),
        "purpose": purpose,
        "housing": housing,
        "employment": employment,
        "channel": channel,
        "region": region,
        "income_verified": verified,
    }
    history = -0.3 * care - 0.006 * (bureau - 690) + 0.18 * np.minimum(late, 3)
    burden = 0.55 * np.log(debt / 21) + 0.3 * np.log(amount / income * 5)
    log_odds = (
        history
        + burden
        + 0.8 * (utilisation / 100) ** 3
        + 0.12 * np.minimum(enquiries, 5)
        + 0.012 * (term - 36)
        + 0.5 * np.exp(-employed / 1.5)
        + 0.0006 * (np.minimum(age, 70) - 48) ** 2
        - 0.08 * np.log1p(savings)
        + 0.4 * np.isnan(stated_debt)
        + 0.7 * ((debt > 28) & (savings < 1500))
        + 0.5 * ((enquiries > 1) & (utilisation > 70))
        + (purpose_risk + housing_risk + employment_risk)
        + (channel_risk + region_risk + verified_risk)
    )
    return attributes, log_odds, shifted * (0.3 - 1.2 * history + 1.2 * np.log(debt / 21))
