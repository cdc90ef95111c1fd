"""Choose the model that a version serves, without a look at the holdout."""

from pathlib import Path

import numpy as np
from sklearn.base import clone

from oddsmith.development.fitting import Development
from oddsmith.development.samples import LoanTable, borrower_ids
from oddsmith.development.splitting import split_stratified
from oddsmith.metrics.auc import DelongResult, delong_test
from oddsmith.metrics.significance import print_p
from oddsmith.schemas.loans import BAD
from oddsmith.schemas.version import Choice, Manifest
from oddsmith.scoring.model import CreditModel
from oddsmith.store import tables
from oddsmith.store.models import Models
from oddsmith.store.project import Project

LEAST_GINI_GAIN = 0.02
_SIGNIFICANCE = 0.05
_TRIAL_SHARE = 0.3
_LEAST_OF_EACH_CLASS = 10


def choose_model(
    project: Project,
    development: Development,
    reserve: Path | None,
    draft: Path,
    champion: Manifest | None,
) -> Choice:
    training = project.settings.training
    if training.model != "auto":
        return Choice(served=training.model, why="training.model says so")
    if champion is not None:
        why = f"retraining keeps the kind of the champion, version {champion.version}"
        return Choice(served=champion.choice.served, why=why)

    models = Models(draft)
    rivals: tuple[CreditModel, CreditModel] = models.card, models.booster
    if reserve is not None:
        test = LoanTable.read(reserve, development.attributes)
    else:
        # With no loans to spare, copies of both models are fitted on part of the development data.
        frame = tables.read_frame(development.path)
        bad = frame[BAD].to_numpy() == 1
        trial = split_stratified(bad, borrower_ids(frame), share=_TRIAL_SHARE, seed=training.seed)
        fewest = min(np.bincount(2 * trial.holdout + bad, minlength=4))
        if fewest < _LEAST_OF_EACH_CLASS:
            return Choice(
                served="scorecard", why="there are too few loans to show the booster better"
            )
        fit = LoanTable.of(frame[trial.development], development.attributes)
        test = LoanTable.of(frame[trial.holdout], development.attributes)
        rivals = (
            clone(models.card).fit(fit.X, fit.bad, fit.weight, fit.groups),
            clone(models.booster).fit(fit.X, fit.bad, fit.weight, fit.groups),
        )
    pds = (model.predict_proba(test.X)[:, 1] for model in rivals)
    wins, why = booster_wins(
        delong_test(test.bad, *pds, sample_weight=test.weight, groups=test.groups)
    )
    return Choice(served="booster" if wins else "scorecard", why=why)


def booster_wins(card_against_booster: DelongResult) -> tuple[bool, str]:
    """The verdict and its reason. The card is easier to check and deploy, so it wins a draw."""
    test = card_against_booster
    gain = 2 * (test.auc_b - test.auc_a)
    wins = gain >= LEAST_GINI_GAIN and test.p_value < _SIGNIFICANCE
    why = (
        f"on development loans that neither was fitted on, the booster"
        f" {'gains' if gain >= 0 else 'loses'} {abs(gain) * 100:.1f} Gini points"
        f" (DeLong {print_p(test.p_value)})"
    )
    if not wins:
        why += f", and it needs a significant gain of {LEAST_GINI_GAIN * 100:.0f}"
    return wins, why
