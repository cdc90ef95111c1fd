import inspect

import numpy as np
import pandas as pd
import pytest
from scipy import special

from oddsmith import AttributeBinner, AttributeSpec, BoostedClassifier, Scorecard
from oddsmith.binning.cuts import candidate_cuts
from oddsmith.boosting.tuning import tune
from oddsmith.common.columns import kind_of
from oddsmith.common.errors import InputError

rng = np.random.default_rng(0)
X = pd.DataFrame({"ratio": rng.uniform(0, 100, 2000).round(2)})
BAD = rng.random(len(X)) < special.expit(X["ratio"].to_numpy() / 30 - 3)
MODELS = [Scorecard(), BoostedClassifier(max_trees=5)]


@pytest.mark.parametrize("estimator", [AttributeBinner(), *MODELS])
@pytest.mark.parametrize("labels", [("bad", "good"), ("Charged Off", "Paid"), ("Yes", "no")])
def test_text_outcomes_are_refused_with_a_question(estimator, labels):
    with pytest.raises(InputError, match="Which is the bad loan"):
        estimator.fit(X, np.where(BAD, *labels))


@pytest.mark.parametrize("labels", [("1", "0"), ("Yes", "No"), ("True", "False")])
def test_words_for_one_and_zero_are_read_as_those(labels):
    card = Scorecard().fit(X, np.where(BAD, *labels))
    assert (card.points(X) == Scorecard().fit(X, BAD).points(X)).all()


@pytest.mark.parametrize("model", MODELS)
def test_numbers_as_text_or_beside_a_space_are_numbers(model):
    blanked, spaced = X.copy(), X.astype(object)
    blanked.iloc[3], spaced.iloc[3] = np.nan, " "
    expected = model.fit(blanked, BAD).points(blanked)
    assert np.ptp(expected) > 50
    for written in spaced, spaced.astype(str):
        assert (model.fit(written, BAD).points(written) == expected).all()


def test_a_stray_word_among_numbers_is_named_by_its_row():
    written = X.astype(str)
    written.iloc[3] = "ask"
    with pytest.raises(InputError, match="ratio is numeric, but row 4"):
        Scorecard().fit(written, BAD)


@pytest.mark.parametrize("values", [["02139", "10001"], ["1", "2", "3+"], [True, False]])
def test_codes_and_labels_stay_categories(values):
    assert kind_of(pd.Series(values * 50), AttributeSpec()) == "category"


@pytest.mark.parametrize("form", ["levels", "woe"])
def test_an_empty_interval_scores_as_its_neighbour(form):
    spec = AttributeSpec(cuts=(-5, 20, 40, 60, 100))
    card = Scorecard({"ratio": spec}, contribution=form).fit(X, BAD)
    below, low, high, above = card.points(pd.DataFrame({"ratio": [-9, 1, 99, 500]}))
    assert below == low > high == above


def test_cuts_beside_a_common_value_are_short():
    shares = np.repeat([0.5, 0.7499999, 0.75, 0.85, 0.8500001, 0.9], [300, 2, 300, 300, 2, 300])
    assert candidate_cuts(shares) == [0.6, 0.75, 0.8, 0.851]


@pytest.mark.parametrize("owner", [AttributeBinner, Scorecard, BoostedClassifier])
def test_public_methods_document_their_parameters(owner):
    methods = [
        method
        for name, method in inspect.getmembers(owner, inspect.isroutine)
        if not name.startswith("_") and method.__module__.startswith("oddsmith")
    ]
    for public in owner, tune, *methods:
        lines = inspect.getdoc(public).splitlines()
        documented = {name for line in lines for name in line.split(", ")}
        assert set(inspect.signature(public).parameters) - {"self"} <= documented, public
