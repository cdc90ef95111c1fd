"""Code an age so that a rising constraint keeps applicants of 62 and over the safest."""

from dataclasses import replace

import numpy as np

from oddsmith.binning.age import Age, ages_in_bands
from oddsmith.binning.evidence import Outcomes, Tally
from oddsmith.boosting.coder import LEVELS, Coder
from oddsmith.boosting.kernels import Codes
from oddsmith.common.arrays import Floats

_DEGREE = 3


def with_seniors_safest(
    coder: Coder, levels: Codes, age: Age, direction: int, outcomes: Outcomes
) -> Coder:
    """Seniors take the lowest codes. Other ages follow by risk, or in a stated `direction`."""
    count = coder.ordinary_levels
    if age.cut is None:
        # Categories are already in order of risk. A band may hold the young too, so all tie.
        _, senior = ages_in_bands(zip(coder.keys, coder.named_levels, strict=True), count)
        risk = np.where(senior, 0.0, np.arange(count))
    else:
        _, senior = age.in_intervals(coder.cuts)
        tally = Tally.of(levels.astype(np.uint16), LEVELS, outcomes)[:count]
        risk = direction * np.arange(count, dtype=float) if direction else _smooth_risk(tally)
    code_of = np.arange(LEVELS, dtype=np.uint8)
    code_of[:count] = np.unique(np.column_stack([~senior, risk]), axis=0, return_inverse=True)[1]
    return replace(coder, codes=np.vstack([code_of[coder.codes[0]], coder.codes[1:]]))


def _smooth_risk(ages: Tally) -> Floats:
    """A cubic along the ranks, too stiff to learn any one age's luck."""
    rank = (ages.weight.cumsum() - ages.weight / 2) / ages.weight.sum()
    powers, root = np.vander(rank - 0.5, _DEGREE + 1), np.sqrt(ages.weight)
    scaled_rate = ages.bads / np.where(root > 0, root, 1)
    return np.asarray(powers @ np.linalg.lstsq(powers * root[:, None], scaled_rate)[0])
