from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from oddsmith import AttributeSpec, BoostedClassifier, Scorecard
from oddsmith.common.errors import InputError
from oddsmith.explanation.lime import Lime
from oddsmith.scoring.model import CreditModel
from oddsmith.scoring.scale import ScoreScale


class Formula(CreditModel):
    """A model whose PD is a known function of the columns."""

    def __init__(self, names, pd_of):
        self.attribute_names_, self.pd_of = list(names), pd_of
        self.attributes, self.scale_ = None, ScoreScale(0, 1)

    def points(self, X):
        return self.scale_.score_of_pd(self.pd_of(X))

    def evaluate(self, X):
        raise NotImplementedError

    worst_score = evaluate


def normals(columns, rows=2000):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    return pd.DataFrame(values - values.mean(axis=0), columns=[f"x{n}" for n in range(columns)])


def linear(background, slopes):
    return Formula(background, lambda X: 0.5 + X.to_numpy()[:, : len(slopes)] @ slopes)


def ones(background):
    return dict.fromkeys(background, 1.0)


def weights(explained):
    return {weight.attribute: weight.weight for weight in explained.weights}


@pytest.mark.parametrize("width", [0.6, 1.0, 5.0])
def test_it_is_the_kernel_weighted_regression_on_every_possible_neighbour(width):
    background = normals(3, rows=20)
    model = Formula(background, lambda X: special.expit(X.x0 * X.x1 + X.x0 - 0.5 * X.x2))
    kept = np.repeat(list(product([0, 1], repeat=3)), len(background), axis=0)
    neighbours = pd.DataFrame(np.where(kept, 1, np.tile(background, (8, 1))), columns=[*background])
    pds = model.predict_proba(neighbours)[:, 1]
    closeness = np.exp(-(1 - kept).sum(axis=1) / (2 * width**2))
    ridge = Ridge(alpha=1e-6).fit(kept, pds, closeness)
    fitted, averaged = ridge.predict(kept), pds.reshape(8, -1).mean(axis=1).repeat(len(background))

    found = Lime(model, background).explain(ones(background), kernel_width=width, samples=200_000)

    assert weights(found) == pytest.approx(
        dict(zip(background, ridge.coef_, strict=True)), abs=4e-3
    )
    assert found.intercept == pytest.approx(ridge.intercept_, abs=4e-3)
    assert found.local_prediction == pytest.approx(ridge.predict([[1, 1, 1]])[0], abs=4e-3)
    assert found.model_prediction == pytest.approx(special.expit(1.5))
    for ours, target in ((found.raw_r_squared, pds), (found.r_squared, averaged)):
        assert ours == pytest.approx(r2_score(target, fitted, sample_weight=closeness), abs=0.02)


@pytest.mark.parametrize("width", [0.5, 1.0, None])
def test_four_attributes_that_matter_are_found_in_order_among_a_hundred(width):
    background = normals(100)
    model = linear(background, [0.05, -0.04, 0.03, 0.02])
    found = Lime(model, background).explain(ones(background), kernel_width=width)
    assert list(weights(found))[:4] == ["x0", "x1", "x2", "x3"]
    assert list(weights(found).values()) == pytest.approx(
        [0.05, -0.04, 0.03, 0.02, 0, 0, 0], abs=5e-3
    )
    assert (found.stability, found.warnings) == (1, [])


def test_a_hundred_equal_attributes_are_called_unstable_and_a_poor_fit():
    background = normals(100)
    model = linear(background, [0.004] * 100)
    found = Lime(model, background).explain(ones(background), samples=20_000)
    assert [warning.split(":")[0] for warning in found.warnings] == ["Unstable", "Poor fit"]


def test_an_unused_twin_of_an_attribute_takes_none_of_its_weight():
    background = normals(6)
    background["x3"], background["x4"] = background.x0, background.x1 + 0.05 * background.x4
    explainer = Lime(linear(background, [0.06, 0.03]), background)
    for seed in range(3):
        found = explainer.explain(ones(background), seed=seed)
        expected = dict.fromkeys(background, 0) | {"x0": 0.06, "x1": 0.03}
        assert weights(found) == pytest.approx(expected, abs=5e-3)
        assert found.warnings == []


def test_close_weights_get_more_samples_and_seeds_then_agree():
    background = normals(5)
    apart = Lime(linear(background, [0.05, 0.04, 0.03, 0.02, 0.01]), background)
    close = Lime(linear(background, [0.05, 0.04, 0.03, 0.02, 0.018]), background)
    runs = [close.explain(ones(background), seed=seed) for seed in range(3)]
    assert {tuple(weights(run)) for run in runs} == {tuple(background)}
    assert min(run.samples for run in runs) > apart.explain(ones(background)).samples


def test_the_intervals_hold_the_true_weight_about_95_times_in_100():
    background, slopes = normals(4), [0.05, 0.04, -0.03, 0.0]
    explainer, truth = Lime(linear(background, slopes), background), dict(enumerate(slopes))
    held = [
        one.interval[0] <= truth[int(one.attribute[1])] <= one.interval[1]
        for seed in range(100)
        for one in explainer.explain(ones(background), samples=2000, seed=seed).weights
    ]
    assert 0.91 < np.mean(held) < 0.99


def test_a_local_prediction_above_one_is_pointed_out():
    background = normals(3)
    model = Formula(background, lambda X: special.expit(2 * X.sum(axis=1)))
    found = Lime(model, background).explain(dict.fromkeys(background, 4.0), samples=5000)
    assert found.local_prediction > 1 > found.model_prediction
    assert "outside 0 to 1" in found.warnings[-1]


def test_a_kernel_too_narrow_to_change_anything_is_called_unstable():
    background = normals(3)
    explainer = Lime(linear(background, [0.05]), background)
    found = explainer.explain(ones(background), kernel_width=0.1, samples=1000)
    assert "hardly differ" in found.warnings[0]


def test_past_loans_are_drawn_by_their_weights():
    background = pd.DataFrame({"x0": [0.0, 1.0, -5.0]})
    explainer = Lime(linear(background, [0.08]), background, sample_weight=[1, 3, 0])
    assert weights(explainer.explain({"x0": 1}))["x0"] == pytest.approx(0.08 * 0.25, abs=2e-3)


@pytest.mark.parametrize("kind", [Scorecard, BoostedClassifier])
def test_blanks_codes_words_and_categories_weigh_as_the_model_scores_them(kind):
    rng, rows = np.random.default_rng(1), 1500
    X = pd.DataFrame(
        {
            "debt": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
            "late": np.where(rng.random(rows) < 0.2, -7, rng.integers(0, 9, rows)),
            "home": rng.choice(["Own", "Rent", None], rows),
        }
    )
    risk = 1.5 * X.debt.isna() + 1.2 * (X.late == -7) + 0.1 * X.late.clip(0) + (X.home == "Rent")
    specs = {"late": AttributeSpec(special_codes=(-7,), no_answer=("refused",))}
    model = kind(specs).fit(X, rng.random(rows) < special.expit(risk - 2.2))
    explainer = Lime(model, X)

    risky = explainer.explain({"home": " rent", "late": -7, "debt": None}, samples=4000)
    assert min(weights(risky).values()) > 0.05
    for applicant in (X.iloc[[5]], pd.DataFrame([{"debt": 0, "late": "refused", "home": "Boat"}])):
        found = explainer.explain(applicant, samples=1000)
        assert found.model_prediction == model.predict_proba(applicant)[0, 1]
        assert found == explainer.explain(applicant.iloc[0], samples=1000)


def test_bad_arguments_are_refused():
    background = normals(2)
    explainer = Lime(linear(background, [0.05]), background)
    with pytest.raises(InputError, match="one applicant"):
        explainer.explain(background)
    with pytest.raises(InputError, match="missing: x1"):
        explainer.explain({"x0": 1})
    with pytest.raises(InputError, match="kernel_width above 0"):
        explainer.explain(ones(background), kernel_width=0)
    with pytest.raises(InputError, match="fitted model"):
        Lime(Scorecard(), background)
