"""How far each category's own bad rate can be believed, by empirical Bayes."""

import numpy as np
from scipy import special

from oddsmith.binning.evidence import Tally
from oddsmith.common.arrays import Floats


def credible_rates(categories: Tally) -> tuple[Floats, Floats]:
    """Each bad rate drawn towards the common one, and the weight left on its own (0 to 1).

    The spread of the true rates is the part of Pearson's chi-squared that chance cannot explain,
    less two standard errors, so that pure noise earns no credibility.
    """
    weight, total = categories.weight, categories.weight.sum()
    common = categories.bads.sum() / total
    noise = common * (1 - common)
    freedom = len(weight) - 1
    if noise == 0 or freedom == 0:
        return np.full(len(weight), common), np.zeros(len(weight))
    own = categories.bads / weight
    excess = weight @ (own - common) ** 2 / noise - freedom - 2 * np.sqrt(2 * freedom)
    spread = max(excess, 0) / (total - weight @ weight / total)
    credibility = weight * spread / (1 + weight * spread)
    # One extreme category among thousands of plain ones hardly moves the spread.
    outstanding = categories.deviance(common) > special.chdtri(1, 0.001 / len(weight))
    credibility[outstanding] = np.maximum(credibility[outstanding], 0.9)
    return common + credibility * (own - common), credibility
