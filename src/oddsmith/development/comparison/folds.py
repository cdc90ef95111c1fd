"""Deal the mature loans into folds, test each family on each fold, and merge the results."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from oddsmith.common.errors import InputError
from oddsmith.common.memory import refuse_if_too_large
from oddsmith.development.assembly import gather_loans, loan_weights, usable_attributes
from oddsmith.development.comparison.families import (
    most_compared,
    most_for_fitting,
    most_for_tuning,
)
from oddsmith.development.comparison.nested import Prediction, predict_nested
from oddsmith.development.comparison.sampling import NEVER_TESTED, Sample, deal_folds, draw_rows
from oddsmith.development.estimators import new_booster, new_card, specs_of
from oddsmith.development.fitting import leaks_among
from oddsmith.development.samples import LoanTable
from oddsmith.development.selection import Selection
from oddsmith.metrics.auc import delong_test, estimate_auc
from oddsmith.metrics.curves import cumulative_shares
from oddsmith.schemas.comparison import (
    ComparisonResult,
    Curve,
    Family,
    FamilyResult,
    PairResult,
    Setting,
)
from oddsmith.schemas.loans import BAD
from oddsmith.schemas.settings.project import Settings
from oddsmith.schemas.version import Lineage
from oddsmith.store import tables
from oddsmith.store.project import Project

_FOLD, _RISK = "fold", "risk"
_CURVE_POINTS = 201


@dataclass(frozen=True)
class FoldedLoans:
    path: Path
    folds_path: Path
    folds: int
    sampled: bool
    attributes: list[str]
    leaks: dict[str, str]
    left_out: dict[str, str]

    def read(self, attributes: list[str]) -> tuple[Sample, "pd.Series[int]"]:
        """The loans, and the fold that tests each."""
        loans = LoanTable.read(self.path, attributes)
        sample = Sample(loans.X, loans.bad == 1, loans.weight, loans.groups)
        return sample, tables.read_frame(self.folds_path)[_FOLD]


@dataclass(frozen=True)
class FoldResult:
    family: Family
    fold: int
    risks: Path
    setting: Setting
    importance: dict[str, float]


def fold_loans(
    project: Project, selection: Selection, split: bool, max_loans: int | None
) -> FoldedLoans:
    settings, loans = project.settings, tables.read_frame(selection.loans)
    attributes, _ = usable_attributes(project, selection, loans)
    scratch = selection.loans.parent
    everyone = np.ones(len(loans), dtype=bool)
    weight = loan_weights(project, loans, everyone)
    most = max_loans or most_compared(len(attributes))
    rng = np.random.default_rng(settings.training.seed)
    rows, drawn_weight = draw_rows(loans["bad"].to_numpy() == 1, weight, most, rng)
    refuse_if_too_large(rows=len(rows), attributes=len(attributes))
    loans = loans.iloc[rows].reset_index(drop=True)
    gathered = gather_loans(project, selection, loans)
    attributes, left_out = gathered.attributes, gathered.left_out
    path, folds_path = scratch / "compared.parquet", scratch / "folds.parquet"
    gathered.write(drawn_weight, np.zeros(len(loans), dtype=np.int64), [path])

    written = tables.read_frame(path)
    bad = written[BAD].to_numpy() == 1
    fold = deal_folds(gathered.borrower_ids, bad, split=split, seed=settings.training.seed)
    tables.write_frame(pd.DataFrame({_FOLD: fold}), folds_path)
    leaks = leaks_among(LoanTable.of(written, attributes), settings).leaks
    kept = [name for name in attributes if name not in leaks]
    if not any(written[name].nunique(dropna=False) > 1 for name in kept):
        held = f" Held out as likely leaks: {', '.join(leaks)}." if leaks else ""
        raise InputError(
            f"No attribute that varies is left to compare models on.{held} Check the columns'"
            f" roles in {project.settings_file}."
        )
    sampled = len(rows) < np.count_nonzero(weight)
    return FoldedLoans(path, folds_path, int(fold.max()) + 1, bool(sampled), kept, leaks, left_out)


def run_fold(project: Project, loans: FoldedLoans, family: Family, fold: int) -> FoldResult:
    sample, folds = loans.read(loans.attributes)
    tested = (folds == fold).to_numpy()
    with threadpool_limits(1, "blas"):
        predicted = _predict(project.settings, family, sample.take(~tested), sample.X[tested])
    path = loans.path.with_name(f"{family}-{fold}.parquet")
    tables.write_frame(pd.DataFrame({_RISK: predicted.risk}), path)
    return FoldResult(family, fold, path, predicted.setting, predicted.importance)


def _predict(settings: Settings, family: Family, train: Sample, test: pd.DataFrame) -> Prediction:
    attributes = list(test.columns)
    if family not in ("scorecard", "booster"):
        specs = specs_of(settings, attributes)
        return predict_nested(family, train, test, specs=specs, seed=settings.training.seed)
    directions = None
    if family == "scorecard" or settings.booster.trends_from_card:
        card = new_card(settings, attributes).fit(train.X, train.bad, train.weight, train.groups)
        if family == "scorecard":
            return Prediction(card.predict_proba(test)[:, 1])
        directions = card.directions()
    booster = new_booster(settings, attributes, directions)
    booster.fit(train.X, train.bad, train.weight, train.groups)
    importance = {str(name): share for name, share in booster.importance().items()}
    return Prediction(booster.predict_proba(test)[:, 1], importance=importance)


def merge_folds(
    project: Project, lineage: Lineage, loans: FoldedLoans, results: list[FoldResult]
) -> ComparisonResult:
    everyone, folds = loans.read([])
    is_tested = (folds != NEVER_TESTED).to_numpy()
    tested, tested_folds = everyone.take(is_tested), folds.to_numpy()[is_tested]
    risks = {result.family: np.empty(len(tested_folds)) for result in results}
    for result in results:
        risks[result.family][tested_folds == result.fold] = tables.read_frame(result.risks)[_RISK]

    trained_on = len(folds) - int(np.bincount(tested_folds).min())
    families = {}
    for family, risk in risks.items():
        own = [result for result in results if result.family == family]
        families[family] = _measure(own, risk, tested, trained_on, len(loans.attributes))
    ranked = sorted(families, key=lambda family: -families[family].auc)
    pairs = []
    for a, b in combinations(ranked, 2):
        test = delong_test(
            tested.bad, risks[a], risks[b], sample_weight=tested.weight, groups=tested.groups
        )
        pairs.append(PairResult(a=a, b=b, statistic=test.statistic, p_value=test.p_value))
    return ComparisonResult(
        folds=loans.folds,
        mature=lineage.counts.mature,
        loans=len(folds),
        sampled=loans.sampled,
        tested=len(tested.bad),
        tested_bads=int(tested.bad.sum()),
        attributes=loans.attributes,
        leaks=loans.leaks,
        left_out=loans.left_out,
        notices=lineage.notices,
        families={family: families[family] for family in ranked},
        pairs=pairs,
        report=project.reports / "comparison.html",
    )


def _measure(
    results: list[FoldResult], risk: np.ndarray, tested: Sample, trained_on: int, attributes: int
) -> FamilyResult:
    auc = estimate_auc(tested.bad, risk, sample_weight=tested.weight, groups=tested.groups)
    curve = cumulative_shares(
        tested.bad, risk, sample_weight=tested.weight, most_points=_CURVE_POINTS
    )
    settings = [result.setting for result in results if result.setting]
    fitted_on = min(most_for_fitting(results[0].family, attributes) or trained_on, trained_on)
    tuned_on = min(most_for_tuning(attributes), fitted_on) if settings else trained_on
    shares = pd.DataFrame([result.importance for result in results]).fillna(0).mean()
    return FamilyResult(
        auc=auc.auc,
        auc_interval=auc.interval,
        gini=auc.gini,
        gini_interval=auc.gini_interval,
        fitted_on_sample=fitted_on if fitted_on < trained_on else None,
        tuned_on_sample=tuned_on if tuned_on < trained_on else None,
        settings=settings,
        importance={str(name): share for name, share in shares.nlargest(len(shares)).items()},
        curve=Curve(**{name: curve[name].round(5).tolist() for name in Curve.model_fields}),
    )
