"""Join pre-bins into an attribute's finished levels."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from oddsmith.binning.cuts import print_number
from oddsmith.binning.evidence import Outcomes, Tally
from oddsmith.binning.levels import (
    BLANK_LABEL,
    NO_ANSWER_LABEL,
    NO_INFORMATION_LABEL,
    UNSEEN_LABEL,
    AttributeBins,
)
from oddsmith.binning.prebins import BLANKS, NO_ANSWERS, PreBins
from oddsmith.binning.rules import LevelRules
from oddsmith.binning.table import LevelFigures
from oddsmith.common.arrays import Floats, Integers
from oddsmith.common.attributes import Trend

_NAMES_IN_A_LABEL = 8
_RESERVED_LABELS = (BLANK_LABEL, UNSEEN_LABEL, NO_ANSWER_LABEL, NO_INFORMATION_LABEL)


@dataclass(frozen=True)
class Levels:
    """An attribute's levels, with what fitting needs to know of them."""

    bins: AttributeBins
    of_prebin: Integers
    tally: Tally
    figures: LevelFigures

    @property
    def learned(self) -> int:
        """How many levels come before No Answer and No Information."""
        bins = self.bins
        return len(bins.labels) - (bins.no_answer is not None) - (bins.no_information is not None)

    def complete(self, values: Floats, *, safest_for_no_answer: bool = False) -> Floats:
        """Values of the learned levels (higher is safer), extended to the extra levels."""
        return _complete(self.bins, self.tally, values, safest_for_no_answer)


def assemble(pre: PreBins, level_of: Integers, outcomes: Outcomes, rules: LevelRules) -> Levels:
    """`level_of` gives the level of each ordinary pre-bin."""
    ordinary = int(level_of.max()) + 1
    cuts = (
        tuple(pre.cuts[i] for i in np.flatnonzero(np.diff(level_of)).tolist()) if pre.cuts else ()
    )
    labels = _name_intervals(cuts) if pre.kind == "number" else _name_groups(pre, level_of)

    of_prebin = np.append(level_of, np.full(pre.size - pre.ordinary, -1))
    for value, place in pre.places.items():
        if pre.ordinary <= place < pre.size + BLANKS and pre.tally.rows[place]:
            of_prebin[place] = len(labels)
            shown = pre.spec.special_words.get(value, value)
            labels.append(f"Code {shown if isinstance(shown, str) else print_number(shown)}")
    if pre.tally.rows[BLANKS] >= outcomes.few_rows:
        of_prebin[BLANKS] = len(labels)
        labels.append(BLANK_LABEL)
    known = of_prebin >= 0
    learned = pre.tally[known].merged(of_prebin[known])
    woe = learned.woe(outcomes)
    if pre.kind == "number":
        woe[:ordinary] = _fill_empty(woe[:ordinary], learned.rows[:ordinary])

    no_answer = no_information = None
    if rules.no_answer_level:
        no_answer = of_prebin[NO_ANSWERS] = len(labels)
        labels.append(NO_ANSWER_LABEL)
    if rules.no_information_level:
        no_information = len(labels)
        labels.append(NO_INFORMATION_LABEL)
    unknown = int(woe[:ordinary].argmin()) if no_information is None else no_information
    is_lost = of_prebin < 0
    of_prebin[is_lost] = unknown

    level_of_prebin = of_prebin.tolist()
    listed = {value: level_of_prebin[place] for value, place in sorted(pre.places.items())}
    bins = AttributeBins(
        name=pre.name,
        kind=pre.kind,
        labels=_distinct(labels),
        ordinary=ordinary,
        cuts=cuts,
        codes=listed if pre.kind == "number" else {},
        words=pre.spec.word_codes if pre.kind == "number" else {},
        categories=listed if pre.kind == "category" else {},
        blank=level_of_prebin[pre.blank],
        unknown=unknown,
        no_answer=no_answer,
        no_information=no_information,
        blank_is_lost=bool(is_lost[pre.blank]),
        lost=tuple(value for value, place in pre.places.items() if is_lost[place]),
        trend=trend_of(-woe[:ordinary]) if pre.kind == "number" else "free",
        edits=_edits(pre),
    )
    tally = pre.tally.merged(of_prebin, len(labels))
    figures = LevelFigures.of(tally, _complete(bins, tally, woe, False), outcomes)
    return Levels(bins, of_prebin, tally, figures)


def trend_of(risk: Floats) -> Trend:
    """The narrowest trend that these values follow; "free" if they are all equal."""
    steps = np.sign(np.diff(risk))
    steps = steps[steps != 0]
    turns = np.count_nonzero(np.diff(steps))
    if len(steps) == 0 or turns > 1:
        return "free"
    if steps[0] > 0:
        return "peak" if turns else "rising"
    return "valley" if turns else "falling"


def _fill_empty(woe: Floats, rows: Floats) -> Floats:
    """An interval with no loan takes its nearest neighbour's evidence, or the riskier of two."""
    filled = np.flatnonzero(rows)
    if len(filled) in (0, len(rows)):
        return woe
    distance = np.abs(np.arange(len(rows))[:, None] - filled)
    nearest = distance == distance.min(axis=1, keepdims=True)
    return np.asarray(np.where(nearest, woe[filled], np.inf).min(axis=1))


def _complete(bins: AttributeBins, tally: Tally, values: Floats, safest: bool) -> Floats:
    extras = []
    if bins.no_answer is not None:
        extras.append(values.max() if safest else values.min())
    if bins.no_information is not None:
        weight = tally.weight[: bins.ordinary]
        mean = weight @ values[: bins.ordinary] / weight.sum() if weight.any() else 0.0
        extras.append(np.clip(mean, values.min(), values.max()))
    return np.append(values, extras)


def _name_intervals(cuts: tuple[float, ...]) -> list[str]:
    if not cuts:
        return ["Any number"]
    ends = [print_number(cut) for cut in cuts]
    between = [f"{low} to < {high}" for low, high in pairwise(ends)]
    return [f"< {ends[0]}", *between, f"≥ {ends[-1]}"]


def _name_groups(pre: PreBins, level_of: Integers) -> list[str]:
    """Each group's categories, the commonest first."""
    levels, rows = level_of.tolist(), pre.tally.rows.tolist()
    members: list[list[str]] = [[] for _ in range(max(levels) + 1)]
    pooled = max(pre.fixed, pre.ordinary - 1)
    in_order = sorted(pre.places.items(), key=lambda item: (item[1] == pooled, -rows[item[1]]))
    for key, place in in_order:
        if place < pre.ordinary:
            members[levels[place]].append(pre.spellings.get(key, key))
    labels = map(name_group, members)
    return [f'"{label}"' if label in _RESERVED_LABELS else label for label in labels]


def name_group(names: list[str]) -> str:
    """The first few of these categories, and how many more there are."""
    more = len(names) - _NAMES_IN_A_LABEL
    label = ", ".join(names[:_NAMES_IN_A_LABEL]) or "No category"
    return f"{label} and {more:,} more" if more > 0 else label


def _distinct(labels: list[str]) -> tuple[str, ...]:
    """A category can be spelt like another level's label."""
    taken: dict[str, None] = {}
    for label in labels:
        while label in taken:
            label += "'"
        taken[label] = None
    return tuple(taken)


def _edits(pre: PreBins) -> tuple[str, ...]:
    spec = pre.spec
    in_force = {
        "cuts": spec.cuts is not None,
        "groups": spec.groups is not None,
        "trend": spec.trend != "auto" and spec.cuts is None,
        "blank merged": spec.blank_like is not None,
        "forced in": spec.force == "in",
    }
    return tuple(edit for edit, made in in_force.items() if made)
