import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier
from statsmodels.discrete.discrete_model import Probit

from oddsmith import AttributeSpec
from oddsmith.common.errors import InputError
from oddsmith.development.comparison.learners import GRIDS, LEARNERS, Problem, settings_of
from oddsmith.development.comparison.nested import predict_each, predict_nested
from oddsmith.development.comparison.preparation import Preparation
from oddsmith.development.comparison.sampling import NEVER_TESTED, Sample, deal_folds, draw_rows

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


def loans(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"signal": rng.normal(size=rows), "noise": rng.normal(size=rows)})
    return Sample(
        X, rng.random(rows) < special.expit(2 * X["signal"].to_numpy() - 1), np.ones(rows)
    )


def problem(rows):
    sample = loans(rows)
    return Problem(sample.X.to_numpy(), sample.bad, sample.weight, sample.X.to_numpy()[:50], 0)


def test_codes_and_blanks_are_marked_and_never_read_as_quantities():
    train = pd.DataFrame(
        {"late": [1, 1, 3, 3, -7, np.nan], "home": ["Own"] * 3 + ["rent"] * 2 + [None]}
    )
    prepared = Preparation(train, {"late": AttributeSpec(special_codes=(-7, -8))})
    test = pd.DataFrame({"late": [1e9, -7, -8, np.nan], "home": [" own", "boat", "RENT", None]})
    assert prepared.attribute_of == ["late"] * 3 + ["home"] * 3
    assert prepared.matrix(test).tolist() == [
        [1, 0, 0, 1, 0, 0],
        [0, 1, 0, 0, 0, 0],
        [0, 0, 0, 0, 1, 0],
        [0, 0, 1, 0, 0, 1],
    ]


@pytest.mark.parametrize("split", [False, True])
def test_one_id_is_never_in_two_folds_and_folds_have_like_bad_rates(split):
    borrower = np.random.default_rng(0).permutation(np.arange(3000) // 3)
    bad = borrower < 200
    fold = deal_folds(pd.Series(borrower).astype("str"), bad, split=split, seed=0)
    assert pd.Series(fold).groupby(borrower).nunique().max() == 1
    assert pd.Series(bad).groupby(fold).mean().tolist() == pytest.approx(
        [0.2] * (2 if split else 10)
    )
    assert np.mean(fold != NEVER_TESTED) == pytest.approx(0.3 if split else 1)


def test_many_bad_loans_of_a_few_ids_are_too_few():
    ids = pd.Series(np.arange(300) // 10).astype("str")
    with pytest.raises(InputError, match="3 ids have a bad loan"):
        deal_folds(ids, np.arange(300) < 30, split=False, seed=0)


def test_a_sample_keeps_the_rare_class_and_the_weighted_bad_rate():
    rng = np.random.default_rng(0)
    bad, weight = np.arange(5000) < 60, np.where(np.arange(5000) < 10, 0, rng.random(5000))
    rows, drawn = draw_rows(bad, weight, 400, rng)
    assert (len(rows), bad[rows].sum()) == (400, 50)
    assert np.average(bad[rows], weights=drawn) == pytest.approx(np.average(bad, weights=weight))


def test_each_stage_of_adaboost_equals_a_fit_of_that_many_trees():
    given, settings = problem(200), settings_of({"least_node_share": (0.4,), "trees": (3, 8)})
    for setting, trial in zip(settings, LEARNERS["adaboost"](given, settings), strict=True):
        tree = DecisionTreeClassifier(min_samples_split=80)
        alone = AdaBoostClassifier(tree, n_estimators=setting["trees"], random_state=0)
        assert trial.risk == pytest.approx(
            alone.fit(given.train, given.bad).decision_function(given.test)
        )


def test_importance_is_the_fall_in_impurity_times_the_nodes_size():
    # The root splits on a: Gini 15/32 falls by 9/32. One half then splits on b: 3/8 falls by 1/8.
    X = pd.DataFrame({"a": [0, 0, 0, 0, 1, 1, 1, 1], "b": [0, 0, 1, 1, 0, 0, 1, 1]})
    train = Sample(X, np.array([0, 0, 0, 0, 0, 1, 1, 1], dtype=bool), np.ones(8))
    one_tree = [{"least_node_share": 0.25, "trees": 1}]
    (found,) = predict_each("adaboost", one_tree, train, X, specs={}, seed=0)
    assert found.importance == pytest.approx({"a": 9 / 11, "b": 2 / 11})


def test_the_probit_is_statsmodels_own_but_for_a_slight_penalty():
    given = problem(5000)
    (trial,) = LEARNERS["probit"](given, [{}])
    beta = Probit(given.bad, np.column_stack([np.ones(5000), given.train])).fit(disp=0).params
    assert trial.risk == pytest.approx(beta[0] + given.test @ beta[1:], abs=0.01)


@pytest.mark.parametrize("family", LEARNERS)
def test_each_family_follows_the_weights(family):
    sample, test = loans(300), loans(300, seed=1)
    # Most rows say the opposite of the truth, but weigh next to nothing.
    misleading = np.arange(300) < 190
    train = Sample(sample.X, sample.bad ^ misleading, np.where(misleading, 1e-3, 1))
    last = settings_of(GRIDS.get(family, {}))[-1:]
    (found,) = predict_each(family, last, train, test.X, specs={}, seed=0)
    assert roc_auc_score(test.bad, found.risk) > 0.7


def test_tuning_picks_the_better_setting_and_gives_log_odds():
    train, test = loans(400), loans(1000, seed=1)
    grid = {"sigma": (0.001, 2), "cost": (1,)}
    found = predict_nested("svm", train, test.X, specs={}, seed=0, grid=grid)
    assert found.setting == {"sigma": 2, "cost": 1}
    assert special.expit(found.risk).mean() == pytest.approx(test.bad.mean(), abs=0.05)


def test_a_test_loans_risk_owes_nothing_to_the_other_test_loans():
    train, test = loans(150), loans(40, seed=1).X
    alone, among = (
        predict_nested("svm", train, rows, specs={}, seed=0).risk[0]
        for rows in (test[:1], pd.concat([test[:1], 100 * test]))
    )
    assert alone == pytest.approx(among)
