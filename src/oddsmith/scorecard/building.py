"""From training loans to the attributes on the card and their contributions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

import numpy as np

from oddsmith.binning.leaks import LeakCheck, leaks_in
from oddsmith.binning.prebins import PreBins
from oddsmith.binning.rules import LevelRules
from oddsmith.binning.training_set import TrainingSet
from oddsmith.common.attributes import FORCED_OUT, dropped_as_leaks
from oddsmith.common.errors import InputError
from oddsmith.metrics.significance import print_p
from oddsmith.scorecard.age_rule import with_age_rule
from oddsmith.scorecard.forms import fit_levels, fit_woe
from oddsmith.scorecard.level_means import fit_means
from oddsmith.scorecard.screening import p_value, significant
from oddsmith.scorecard.selection import Candidate, rank_and_prune
from oddsmith.scorecard.steps import LEAST_STEP
from oddsmith.scorecard.terms import Term

ContributionForm = Literal["levels", "woe", "means"]

# An attribute must vary the log-odds by this much, as a chi-squared, to earn its place.
_LEAST_CHI_SQUARED = 1.0
_IDLE = "beside the other attributes it adds nothing, or would take the wrong sign"


@dataclass(frozen=True)
class ModelRules:
    """The `Scorecard` parameters of the same names."""

    check_leaks: bool
    age_rule: bool
    max_attributes: int | None
    max_correlation: float
    contribution: ContributionForm

    def __post_init__(self) -> None:
        most = self.max_attributes
        if most is not None and not (isinstance(most, Integral) and most >= 1):
            raise InputError(f"max_attributes must be a whole number from 1; it is {most}.")
        if not 0 < self.max_correlation <= 1:
            raise InputError(f"max_correlation must be from 0 to 1; it is {self.max_correlation}.")
        if self.contribution not in get_args(ContributionForm):
            raise InputError(
                f'contribution must be "levels", "woe" or "means"; it is {self.contribution!r}.'
            )


@dataclass(frozen=True)
class Model:
    """Terms and dropped attributes are both in the order of the training columns."""

    terms: list[Term]
    dropped: dict[str, str]
    leak_check: LeakCheck


def build_model(loans: TrainingSet, level_rules: LevelRules, rules: ModelRules) -> Model:
    """Hold out leaks, screen out noise, prune repeats, and fit what is left."""
    outcomes, pool = loans.outcomes, level_rules.categories == "grouped"
    forced = [name for name, spec in loans.specs.items() if spec.force == "in"]
    if rules.max_attributes is not None and len(forced) > rules.max_attributes:
        raise InputError(
            f"{len(forced)} attributes are forced in, but max_attributes is"
            f" {rules.max_attributes}. Raise it, or force fewer in."
        )
    every = loans.map(lambda name: loans.prebin(name, pool=pool), loans.candidates)
    prebinned = {pre.name: pre for pre in every}
    leak_check = leaks_in(loans, prebinned if pool else {}) if rules.check_leaks else LeakCheck()
    leaks = leak_check.leaks
    dropped = {name: FORCED_OUT for name in loans.specs if name not in prebinned}
    dropped |= dropped_as_leaks(leaks)
    dropped |= _screen({n: pre for n, pre in prebinned.items() if n not in leaks}, loans)

    candidates = [Candidate.of(pre, outcomes) for pre in every if pre.name not in dropped]
    ranked, repeats = rank_and_prune(candidates, outcomes, rules.max_correlation)
    terms, left_out = _fit_best(ranked, loans, level_rules, rules)
    dropped |= repeats | left_out
    if rules.age_rule:
        terms = {name: with_age_rule(term, loans, level_rules) for name, term in terms.items()}
    return Model(
        [terms[name] for name in loans.columns if name in terms],
        {name: dropped[name] for name in loans.columns if name in dropped},
        leak_check,
    )


def _screen(prebinned: Mapping[str, PreBins], loans: TrainingSet) -> dict[str, str]:
    varied = {n: pre for n, pre in prebinned.items() if np.count_nonzero(pre.tally.rows) > 1}
    tests = {name: p_value(pre, loans.outcomes) for name, pre in varied.items()}
    passed = significant(tests)
    return {
        name: f"with {len(tests):,} attributes tried, a link this weak with the outcome could be"
        f" chance ({print_p(tests[name])} for it alone)"
        if name in tests
        else "it has one value, or no value common enough to learn from"
        for name, pre in prebinned.items()
        if name not in passed and pre.spec.force != "in"
    }


def _fit_best(
    ranked: Sequence[Candidate], loans: TrainingSet, level_rules: LevelRules, rules: ModelRules
) -> tuple[dict[str, Term], dict[str, str]]:
    """Fit the first attributes, and again without any that prove to add nothing."""
    dropped: dict[str, str] = {}
    while chosen := ranked[: rules.max_attributes]:
        if rules.contribution == "means":
            terms = fit_means(chosen, loans, level_rules)
        else:
            fit = fit_levels if rules.contribution == "levels" else fit_woe
            terms = fit(chosen, loans.outcomes, level_rules)
        idle = {term.name for term in terms if _is_idle(term)}
        dropped |= dict.fromkeys(idle, _IDLE)
        reserves = ranked[len(chosen) :]
        # What is idle hardly moves the others, so only a free place calls for another fit.
        if not (idle and reserves):
            over = f"outside the best {rules.max_attributes} (max_attributes)"
            dropped |= {one.pre.name: over for one in reserves}
            return {term.name: term for term in terms if term.name not in idle}, dropped
        ranked = [one for one in ranked if one.pre.name not in idle]
    return {}, dropped


def _is_idle(term: Term) -> bool:
    if term.pre.spec.force == "in":
        return False
    tally = term.levels.tally[: term.levels.learned]
    centred = term.contribution - tally.weight @ term.contribution / tally.weight.sum()
    rate = tally.bads.sum() / tally.weight.sum()
    chi_squared = rate * (1 - rate) * tally.weight @ centred**2
    return bool(chi_squared < _LEAST_CHI_SQUARED or np.ptp(centred) < LEAST_STEP)
