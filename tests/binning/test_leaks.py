import numpy as np
import pandas as pd
import pytest

from oddsmith import AttributeSpec, Scorecard
from oddsmith.binning.leaks import find_leaks, too_good_to_be_true

rng = np.random.default_rng(0)
ROWS = 3000
BAD = rng.random(ROWS) < 0.15
LENT = rng.lognormal(9, 1, ROWS).round()
HONEST = pd.DataFrame(
    {
        "lent": LENT,
        "bureau_score": rng.normal(size=ROWS) - 1.5 * BAD,
        "branch": rng.integers(0, 120, ROWS).astype(str),
        "reference": np.arange(ROWS).astype(str),
    }
)
LEAKS = {
    "recoveries": np.where(BAD & (rng.random(ROWS) < 0.6), rng.lognormal(6, 1, ROWS), 0),
    "latest_score": rng.normal(size=ROWS) - 3 * BAD,
    "settled": np.where(BAD & (rng.random(ROWS) < 0.1), "yes", None),
    "closing_fee": np.where(BAD, np.nan, rng.normal(size=ROWS)),
    "status": np.where(BAD, rng.choice(["late", "lost"], ROWS), rng.choice(["paid", "open"], ROWS)),
    "repaid": np.where(BAD, LENT * rng.random(ROWS), LENT),
    "last_payment": np.where(BAD | (rng.random(ROWS) < 0.4), 1, 100) + rng.random(ROWS),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_named_and_honest_attributes_are_not(name):
    assert list(find_leaks(HONEST.assign(**{name: LEAKS[name]}), BAD)) == [name]


def test_forcing_an_attribute_in_lets_it_pass_but_hand_cuts_do_not_hide_it():
    X = HONEST.assign(recoveries=LEAKS["recoveries"])
    assert not find_leaks(X, BAD, attributes={"recoveries": AttributeSpec(force="in")})
    assert find_leaks(X, BAD, attributes={"recoveries": AttributeSpec(cuts=(-1,))})


def test_a_near_perfect_model_is_too_good_to_be_true():
    assert too_good_to_be_true(0.995)
    assert not too_good_to_be_true(0.975)


def test_lending_clubs_later_columns_are_held_out(public_data):
    loans = pd.read_csv(public_data / "as-saved" / "lending_club_wide.csv", low_memory=False)
    loans = loans[loans.loan_status.isin(["Charged Off", "Fully Paid"])]
    leaks = find_leaks(loans.drop(columns="loan_status"), loans.loan_status == "Charged Off")
    assert {"recoveries", "total_pymnt", "last_fico_range_high", "settlement_status"} <= set(leaks)
    assert "its name" in leaks["total_rec_late_fee"]
    assert not {"loan_amnt", "funded_amnt", "int_rate", "sub_grade", "fico_range_low"} & set(leaks)


@pytest.mark.parametrize("name", ["australian", "hmeq", "heloc", "gmsc"])
def test_strong_honest_attributes_are_spared(public_data, name):
    loans = pd.read_parquet(public_data / "clean" / f"{name}.parquet")
    assert find_leaks(loans.drop(columns="bad"), loans.bad) == {}


def losses(*names):
    return {name: LEAKS["recoveries"] * (place + 1) for place, name in enumerate(names)}


def test_a_weak_leak_is_held_out_with_its_family():
    fees = (np.random.default_rng(1).random(ROWS) < np.where(BAD, 0.3, 0.05)) * 25.0
    family = losses("LP_GrossLoss", "LP_NetLoss", "LP_Recoveries") | {"LP_CollectionFees": fees}
    assert list(find_leaks(HONEST.assign(**family), BAD)) == list(family)
    assert find_leaks(HONEST.assign(LP_CollectionFees=fees), BAD) == {}


@pytest.mark.parametrize(
    "names", [("total_lost", "total_recovered", "total_accounts"), ("var_1", "var_2", "var_3")]
)
def test_a_general_word_or_a_numbering_makes_no_family(names):
    X = HONEST.assign(**losses(*names[:2]), **{names[2]: np.arange(ROWS) % 7})
    assert tuple(find_leaks(X, BAD)) == names[:2]


def test_an_attribute_that_towers_over_the_rest_is_named_and_kept():
    contacts = np.random.default_rng(2).poisson(np.where(BAD, 2.6, 0.5))
    X = HONEST.assign(contact_count=contacts, bureau_score=HONEST["bureau_score"] + 0.7 * BAD)
    card = Scorecard().fit(X, BAD)
    assert list(card.dominant_) == ["contact_count"]
    assert "contact_count" in card.attribute_names_
    assert Scorecard().fit(X.drop(columns="contact_count"), BAD).dominant_ == {}
