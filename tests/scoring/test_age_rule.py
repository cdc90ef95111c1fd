from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special

from oddsmith import AttributeSpec, BoostedClassifier, Scorecard
from oddsmith.binning.age import find_age

rng = np.random.default_rng(0)
YEARS = rng.triangular(18, 30, 86, 4000).astype(int)
DEBT = rng.normal(size=len(YEARS))
BAD = rng.random(len(YEARS)) < special.expit(((YEARS - 48) / 20) ** 2 + DEBT * YEARS / 50 - 2.5)
AGES = np.arange(18, 100)
booster = partial(BoostedClassifier, max_trees=30)


def in_bands(years):
    return np.array(["under 30", "30-44", "45-61", "62-74", "75+"])[
        np.searchsorted([30, 45, 62, 75], years, side="right")
    ]


def worst_shortfall(model, name="age", write=np.asarray, rows=slice(None)):
    """The most points by which a senior falls below a younger applicant who is otherwise alike."""
    model.fit(pd.DataFrame({name: write(YEARS), "debt": DEBT})[rows], BAD[rows])
    grid = pd.DataFrame({name: np.tile(write(AGES), 9), "debt": np.arange(-4, 5).repeat(len(AGES))})
    points = model.points(grid).reshape(9, -1)
    return (points[:, AGES < 62].max(axis=1) - points[:, AGES >= 62].min(axis=1)).max()


@pytest.mark.parametrize("model", [Scorecard, booster], ids=["card", "booster"])
class TestBothModels:
    def test_seniors_lose_nothing_and_the_young_still_differ(self, model):
        fitted = model()
        assert worst_shortfall(fitted) <= 1e-9
        at_20, at_45 = fitted.points(pd.DataFrame({"age": [20, 45], "debt": 0}))
        assert at_45 > at_20 + 10

    def test_one_setting_lifts_the_rule(self, model):
        assert worst_shortfall(model(age_rule=False)) > 10

    def test_it_holds_where_training_saw_no_senior(self, model):
        assert worst_shortfall(model(), rows=YEARS < 62) <= 1e-9

    def test_it_holds_for_bands_and_for_days_since_birth(self, model):
        assert worst_shortfall(model(), "AgeGroup", in_bands) <= 1e-9
        assert worst_shortfall(model(), "DAYS_BIRTH", lambda years: -years * 365.25) <= 1e-9

    def test_it_outranks_hand_edits(self, model):
        spec = AttributeSpec(cuts=(30, 50, 70), monotone="rising")
        assert worst_shortfall(model({"age": spec})) <= 1e-9


@pytest.mark.parametrize("form", ["levels", "woe", "means"])
def test_the_card_keeps_to_its_number_of_levels(form):
    card = Scorecard(contribution=form, max_levels=3)
    assert worst_shortfall(card) <= 0
    assert card.bins_["age"].ordinary <= 3


def test_a_persons_age_is_told_from_that_of_a_thing():
    def found(name, values=YEARS):
        return find_age(name, pd.Series(values), AttributeSpec()) is not None

    people = "age|AGE|Age (years)|age_in_years|person_age|CustAge|applicantage|Age of Applicant"
    people += "|borrower's age|age_at_application|co_applicant_age|Edad|Alter|Âge|年龄|나이"
    assert [name for name in people.split("|") if not found(name)] == []
    things = "account_age|AgeOfCar|OWN_CAR_AGE|CLAGE|age_oldest_tr|loan_age|vehicle age|mortgage"
    things += "|average|wage|business_age|credit_age_months|age_of_youngest_child|usage|stage"
    assert [name for name in things.split("|") if found(name)] == []
    assert not found("age", YEARS % 15)
