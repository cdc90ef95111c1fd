"""The reason that each of a booster's levels gives."""

from collections import defaultdict

import numpy as np

from oddsmith.binning.assembly import name_group
from oddsmith.boosting.coder import BLANK_ROUTE, LEVELS, NO_ANSWER, NO_INFORMATION, Coder
from oddsmith.common.arrays import Floats
from oddsmith.scoring.wording import Wording


def word_routes(coder: Coder, wording: Wording, risk: Floats) -> list[str]:
    """`risk` is the attribute's main effect at each ordinary level, in points."""
    reasons = [wording.no_information] * LEVELS
    if coder.kind == "number":
        # The intervals are quantiles, so each holds about as many loans.
        reasons[: len(risk)] = wording.intervals(risk, np.ones(len(risk)))
        for code, level in zip(coder.specials, coder.named_levels, strict=True):
            reasons[level] = wording.special(code, coder.reading.word_codes)
    else:
        members = defaultdict(list)
        for key, level in zip(coder.spellings or coder.keys, coder.named_levels, strict=True):
            members[level].append(key)
        for level, keys in members.items():
            reasons[level] = wording.group(name_group(keys), len(keys))
    reasons[BLANK_ROUTE] = wording.blank
    reasons[NO_ANSWER], reasons[NO_INFORMATION] = wording.no_answer, wording.no_information
    return reasons
