"""Give applicants of 62 and over at least the points of any younger age."""

from dataclasses import replace

import numpy as np

from oddsmith.binning.age import ages_in_bands, find_age
from oddsmith.binning.assembly import assemble
from oddsmith.binning.prebins import prebin
from oddsmith.binning.rules import LevelRules
from oddsmith.binning.training_set import TrainingSet
from oddsmith.common.arrays import Floats, Integers
from oddsmith.scorecard.terms import Term


def with_age_rule(term: Term, loans: TrainingSet, rules: LevelRules) -> Term:
    """The term as it is, unless it is an age under which some seniors score below the young."""
    pre, bins = term.pre, term.levels.bins
    if (age := find_age(pre.name, loans.columns[pre.name], pre.spec)) is None:
        return term
    if age.cut is None:
        level_of = term.levels.of_prebin[: pre.ordinary]
        young, senior = ages_in_bands(pre.places.items(), pre.ordinary)
    else:
        cuts = bins.cuts if pre.fixed else tuple(sorted({*bins.cuts, age.cut}))
        level_of = np.searchsorted(bins.cuts, [-np.inf, *cuts], side="right")
        young, senior = age.in_intervals(cuts)
    values = term.contribution[level_of]
    floor = values[young].max(initial=-np.inf)
    if not (raised := senior & (values < floor)).any():
        return term
    values[raised] = floor

    if age.cut is None:
        _, level_of = np.unique(level_of + bins.ordinary * raised, return_inverse=True)
    elif not pre.fixed:
        spec = replace(pre.spec, cuts=cuts)
        recut = prebin(pre.name, loans.columns[pre.name], spec, loans.outcomes, pool=True)
        pre = replace(recut, spec=pre.spec)
        level_of = _join_alike(values, rules.max_levels)
    by_level = np.full(level_of.max() + 1, -np.inf)
    np.maximum.at(by_level, level_of, values)
    levels = assemble(pre, level_of, loans.outcomes, rules)
    return Term(pre, levels, np.append(by_level, term.contribution[bins.ordinary :]))


def _join_alike(values: Floats, most: int) -> Integers:
    """Join neighbours that score alike, and the nearest two if that leaves a level too many."""
    steps = np.abs(np.diff(values))
    if np.count_nonzero(steps) >= most:
        steps[np.where(steps > 0, steps, np.inf).argmin()] = 0
    return np.append(0, np.cumsum(steps > 0))
