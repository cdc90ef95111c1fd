"""Scores and contributions against LightGBM, and the ways in which they must not vary."""

import json
import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest

from oddsmith import BoostedClassifier
from oddsmith.boosting import ensemble, tabulation
from oddsmith.boosting.forest import BLANK_CODE, Forest, as_lightgbm_input
from oddsmith.boosting.scorer import Scorer
from oddsmith.common.errors import StoreError


def assert_matches_lightgbm(model, X):
    peer, matrix = lightgbm.Booster(model_str=model.model_text()), model.lightgbm_input(X)
    expected = peer.predict(matrix, pred_contrib=True, num_threads=1)
    by_feature = pd.DataFrame(expected[:, :-1].T, index=model.feature_attributes())
    by_attribute = by_feature.groupby(level=0, sort=False).sum().T
    np.testing.assert_allclose(model.contributions(X), by_attribute, rtol=0, atol=1e-10)
    assert model.base_log_odds_ == pytest.approx(expected[0, -1], abs=1e-10)
    risk = peer.predict(matrix, num_threads=1)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], risk, rtol=0, atol=1e-12)


def test_pds_and_contributions_match_lightgbm(booster, applicants):
    assert_matches_lightgbm(booster, applicants[:150])


@pytest.mark.parametrize("depth", [1, 3, 12])
def test_contributions_match_lightgbm_at_a_depth_set_by_hand(booster, loans, applicants, depth):
    model = BoostedClassifier(booster.attributes, max_depth=depth, min_leaf_rows=2, max_trees=10)
    assert_matches_lightgbm(model.fit(*loans), applicants[:60])


@pytest.mark.parametrize(("leaves", "most_tables"), [(12, 10_000), (12, 40), (256, 10_000)])
def test_the_kernels_match_lightgbm_on_its_own_model(monkeypatch, leaves, most_tables):
    monkeypatch.setattr(tabulation, "_MOST_TABLES", most_tables)
    rng = np.random.default_rng(0)
    codes = rng.integers(0, BLANK_CODE, (14, 2000), dtype=np.uint8)
    codes[:4][rng.random((4, 2000)) < 0.2] = BLANK_CODE
    settings = {"objective": "binary", "num_leaves": leaves, "min_data_in_leaf": 1}
    data = lightgbm.Dataset(as_lightgbm_input(codes), rng.random(2000) < codes[0] / 300)
    peer = lightgbm.train(settings | {"verbosity": -1, "num_threads": 1}, data, 6)
    scorer = Scorer(Forest.from_text(peer.model_to_string()), len(codes))

    new = rng.integers(0, BLANK_CODE, (14, 300), dtype=np.uint8)
    new[rng.random(new.shape) < 0.1] = BLANK_CODE
    expected = peer.predict(as_lightgbm_input(new), pred_contrib=True, num_threads=1)
    np.testing.assert_allclose(scorer.shapley_values(new).T, expected[:, :-1], rtol=0, atol=1e-10)
    np.testing.assert_allclose(scorer.log_odds(new), expected.sum(axis=1), rtol=0, atol=1e-10)


def test_contributions_add_up_to_the_score(booster, applicants):
    log_odds = booster.base_log_odds_ + booster.contributions(applicants).sum(axis=1)
    score = booster.scale_.score_of_log_odds(log_odds)
    np.testing.assert_allclose(score, booster.points(applicants), rtol=0, atol=1e-9)


def test_one_applicant_alone_equals_the_batch_bit_for_bit(booster, applicants):
    applicants = applicants.assign(job=applicants["job"].mask(applicants.index % 3 == 0))
    batch = booster.evaluate(applicants)
    np.testing.assert_array_equal(batch.score, booster.points(applicants))
    for row in range(0, len(applicants), 151):
        for one in applicants.iloc[[row]], applicants.iloc[row].to_dict():
            for name, values in vars(booster.evaluate(one)).items():
                np.testing.assert_array_equal(values[0], getattr(batch, name)[row])


@pytest.mark.parametrize("one_model", [False, True])
def test_the_thread_count_changes_no_score(monkeypatch, loans, applicants, one_model):
    if one_model:
        monkeypatch.setattr("oddsmith.boosting.recipe._ENSEMBLE_CELLS", 0)
        monkeypatch.setattr(ensemble, "_CELLS_WORTH_THREADS", 0)
    scores = []
    for threads in 1, 2:
        for module in "oddsmith.common.parallel", "oddsmith.boosting.ensemble":
            monkeypatch.setattr(f"{module}.core_count", lambda threads=threads: threads)
        scores.append(BoostedClassifier(max_trees=10).fit(*loans).points(applicants))
    np.testing.assert_array_equal(*scores)


def test_a_saved_model_gives_identical_scores_and_reasons(booster, applicants):
    stored = json.loads(json.dumps(booster.to_dict(), allow_nan=False))
    loaded = BoostedClassifier.from_dict(stored, booster.model_text())
    np.testing.assert_array_equal(loaded.points(applicants), booster.points(applicants))
    pd.testing.assert_frame_equal(loaded.reasons(applicants), booster.reasons(applicants))
    pd.testing.assert_series_equal(loaded.importance(), booster.importance())
    assert loaded.get_params() == booster.get_params()


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: text.replace("split_feature=0", "split_feature=99", 1),
        lambda text: text.replace("left_child=1 ", "left_child=0 ", 1),
        lambda text: text.replace("right_child=", "right_child=-300 ", 2),
        lambda text: text.replace("\nthreshold=", "\nthreshold=x"),
        lambda text: text.replace("\nleaf_count=", "\ncount="),
    ],
)
def test_damaged_trees_are_refused(booster, damage):
    with pytest.raises(StoreError, match="damaged"):
        BoostedClassifier.from_dict(booster.to_dict(), damage(booster.model_text()))


def test_loading_and_scoring_do_not_import_lightgbm(booster, applicants):
    script = (
        "import json, sys; from oddsmith import BoostedClassifier;"
        "stored, text, applicant = json.load(sys.stdin);"
        "print(BoostedClassifier.from_dict(stored, text).points(applicant)[0]);"
        "sys.exit('lightgbm' in sys.modules)"
    )
    given = json.dumps([booster.to_dict(), booster.model_text(), applicants.to_dict("records")[0]])
    done = subprocess.run(
        [sys.executable, "-c", script], input=given, capture_output=True, text=True, check=True
    )
    assert float(done.stdout) == booster.points(applicants[:1])[0]
