"""From training loans to the attributes on the card and their contributions."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import optimize, special

from oddsmith.binning.assembly import assemble
from oddsmith.binning.leaks import leaks_in
from oddsmith.binning.optimal import optimal_levels
from oddsmith.binning.rules import LevelRules
from oddsmith.binning.training import TrainingSet
from oddsmith.scorecard.screening import p_value, significant
from oddsmith.scorecard.terms import Term

ContributionForm = Literal["woe", "levels", "means"]


@dataclass(frozen=True)
class ModelRules:
    """The `Scorecard` parameters of the same names."""

    check_leaks: bool
    max_attributes: int | None
    max_correlation: float
    contribution: ContributionForm


@dataclass(frozen=True)
class Model:
    terms: list[Term]
    dropped: dict[str, str]
    leaks: dict[str, str]


def build_model(loans: TrainingSet, level_rules: LevelRules, rules: ModelRules) -> Model:
    outcomes = loans.outcomes
    prebinned = {pre.name: pre for pre in loans.map(loans.prebin, loans.candidates)}
    leaks = leaks_in(loans, prebinned) if rules.check_leaks else {}
    dropped = {name: "forced out by hand" for name in loans.specs if name not in prebinned}
    dropped |= {name: f"likely leak: {reason}" for name, reason in leaks.items()}
    tests = {n: p_value(pre, outcomes) for n, pre in prebinned.items() if n not in leaks}
    passed = significant(tests)
    kept = [prebinned[n] for n in tests if n in passed or loans.specs[n].force]
    levels = [
        assemble(p, optimal_levels(p, outcomes, level_rules), outcomes, level_rules) for p in kept
    ]
    woe = [one.figures.woe[one.of_prebin].take(p.rows) for p, one in zip(kept, levels, strict=True)]
    design = np.array([np.ones(len(outcomes.bad)), *woe])

    def loss(beta: np.ndarray) -> tuple[float, np.ndarray]:
        good = beta @ design
        value = outcomes.weight @ np.logaddexp(0, np.where(outcomes.bad, good, -good))
        return value, design @ (outcomes.weight * (special.expit(good) - ~outcomes.bad))

    bounds = [(None, None)] + [(0, None)] * len(kept)
    beta = optimize.minimize(loss, np.full(len(design), 0.5), jac=True, bounds=bounds).x[1:]
    terms = [
        Term(pre, one, b * one.figures.woe[: one.learned])
        for pre, one, b in zip(kept, levels, beta, strict=True)
        if b > 0 or pre.spec.force
    ]
    on_card = {term.name for term in terms}
    dropped |= {name: "adds nothing beyond chance" for name in tests if name not in on_card}
    return Model(terms, dropped, leaks)
