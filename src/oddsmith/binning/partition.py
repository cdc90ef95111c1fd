"""The exactly best partition of a row of pre-bins, by dynamic programming."""

import numpy as np

from oddsmith.common.arrays import Floats, Integers
from oddsmith.common.attributes import Trend
from oddsmith.common.parallel import kernel

# The direction of the first step in risk (0 for any), and how many phases the trend may have.
_SHAPES = {"rising": (1, 1), "falling": (-1, 1), "peak": (1, 2), "valley": (-1, 2), "free": (0, 1)}


def best_partition(
    gain: Floats, risk: Floats, rate: Floats, trend: Trend, max_levels: int
) -> tuple[Integers, float]:
    """Each pre-bin's level in the partition of the highest total gain, and that gain.

    Entry [i, j] of each matrix describes a level made of pre-bins i up to j, excluded; a gain of
    minus infinity forbids it. From level to level `risk` must follow the trend, and `rate` may not
    oppose it. A peak or a valley need not turn. If nothing is allowed, there is one level.
    """
    count = len(gain) - 1
    direction, phases = _SHAPES[trend]
    depth = min(max_levels, count)
    total = np.full((count + 1, count + 1, phases, depth), -np.inf)
    total[0, :, 0, 0] = gain[0]
    came_from = np.zeros(total.shape, dtype=np.int64)
    gain, risk, rate = map(np.ascontiguousarray, (gain, risk, rate))
    _fill(gain, risk, rate, direction, total, came_from)

    # With the number of levels as the first axis, a tie goes to the fewest.
    finals = total[:, count].T
    steps, phase, start = map(int, np.unravel_index(finals.argmax(), finals.shape))
    best, end = float(finals[steps, phase, start]), count
    starts_level = np.zeros(count, dtype=np.int64)
    for step in range(steps, 0, -1):
        starts_level[start] = 1
        (start, phase), end = divmod(int(came_from[start, end, phase, step]), 2), start
    return starts_level.cumsum(), best


@kernel
def _fill(
    gain: Floats, risk: Floats, rate: Floats, direction: int, total: Floats, came_from: Integers
) -> None:
    """total[i, j, phase, k]: the best gain of k + 1 levels, the last of them from i up to j."""
    edges, _, phases, depth = total.shape
    for start in range(1, edges - 1):
        for end in range(start + 1, edges):
            if gain[start, end] == -np.inf:
                continue
            for before in range(start):
                rise = risk[start, end] - risk[before, start]
                if gain[before, start] == -np.inf or rise == 0:
                    continue
                if direction != 0 and rise * (rate[start, end] - rate[before, start]) < 0:
                    continue
                phase = 1 if rise * direction < 0 else 0
                if phase == phases:
                    continue
                for earlier in range(phase + 1):
                    for k in range(1, min(depth, before + 2)):
                        value = total[before, start, earlier, k - 1] + gain[start, end]
                        if value > total[start, end, phase, k]:
                            total[start, end, phase, k] = value
                            came_from[start, end, phase, k] = 2 * before + earlier
