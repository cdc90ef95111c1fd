"""LIME: a ridge regression that follows a model's PD around one applicant.

Each neighbour keeps some of the applicant's values and takes the others from a past loan. The
regression has a 0/1 term for each attribute: whether it was kept.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from oddsmith.common.arrays import Floats
from oddsmith.common.errors import InputError
from oddsmith.explanation.neighbours import Applicant, Background
from oddsmith.scoring.model import CreditModel

RUNS, LEADERS = 10, 4
LEAST_STABILITY, LEAST_R_SQUARED = 0.8, 0.5

_FIRST_SAMPLES, _MOST_SAMPLES = 10_000, 320_000
_RIDGE = 1.0
_NEGLIGIBLE_SHARE = 0.05
_LEAST_CHANGES_IN_A_RUN = 10
_CELLS_AT_ONCE = 500_000
_PD, _GAP = -2, -1


@dataclass(frozen=True)
class Weight:
    attribute: str
    weight: float
    """How much PD the applicant's own value adds, in place of a past loan's."""
    interval: tuple[float, float]
    """95%, from the spread of the repeated runs."""


@dataclass(frozen=True)
class LimeExplanation:
    weights: list[Weight]
    """The largest first, whatever its sign."""
    intercept: float
    local_prediction: float
    """The intercept plus the weights."""
    model_prediction: float
    r_squared: float
    """Of the regression as it is shown, against the PD averaged over the past loans' values."""
    raw_r_squared: float
    """Against each neighbour's own PD, as in the paper. Those values are then noise."""
    stability: float
    """The share of the repeated runs that alone give the same four leading attributes."""
    samples: int
    kernel_width: float
    warnings: list[str]


class Lime:
    """Explains a fitted card or booster. `background` holds past loans, such as its training X."""

    def __init__(
        self, model: CreditModel, background: Any, *, sample_weight: ArrayLike | None = None
    ) -> None:
        if not getattr(model, "attribute_names_", None):
            raise InputError("LIME needs a fitted model that uses at least one attribute.")
        self._model, self._names = model, model.attribute_names_
        self._background = Background(
            background, self._names, model.attributes or {}, sample_weight
        )

    def explain(
        self,
        applicant: Any,
        *,
        top: int = 7,
        kernel_width: float | None = None,
        samples: int | None = None,
        seed: int = 0,
    ) -> LimeExplanation:
        """`applicant` is a dict, a Series or a table of one row.

        Unless `samples` fixes their number, neighbours are added until all the runs rank the
        leading attributes alike. `kernel_width` is 0.75 times the root of the number of attributes
        unless it is given.
        """
        width = 0.75 * math.sqrt(len(self._names)) if kernel_width is None else kernel_width
        if not (top >= 1 and width > 0 and (samples is None or samples >= 10 * RUNS)):
            raise InputError(
                f"LIME needs top above 0, kernel_width above 0, and {10 * RUNS} samples or more."
            )
        coded, rng = self._background.code(applicant), np.random.default_rng(seed)
        # The kernel weighs a neighbour by exp(-changes / (2 width^2)), a factor for each change.
        # Drawing neighbours in that proportion fits the same regression, and wastes none.
        change_rate = float(special.expit(-0.5 / width / width))

        pairs = (samples or _FIRST_SAMPLES) // (2 * RUNS)
        sums, model_prediction = self._sample(coded, change_rate, pairs, rng)
        fit = _Fit(sums)
        while samples is None and 2 * RUNS * pairs < _MOST_SAMPLES and not fit.is_settled:
            sums = sums + self._sample(coded, change_rate, pairs, rng)[0]
            pairs, fit = 2 * pairs, _Fit(sums)

        shown = fit.order[:top]
        intercept, r_squared, raw_r_squared = fit.line(shown)
        intercept += model_prediction
        local_prediction = intercept + float(fit.weights[shown].sum())
        weights = [
            Weight(self._names[place], weight, (weight - margin, weight + margin))
            for place, weight, margin in zip(
                shown, fit.weights[shown].tolist(), fit.margins[shown].tolist(), strict=True
            )
        ]
        return LimeExplanation(
            weights=weights,
            intercept=intercept,
            local_prediction=local_prediction,
            model_prediction=model_prediction,
            r_squared=r_squared,
            raw_r_squared=raw_r_squared,
            stability=fit.stability,
            samples=2 * RUNS * pairs,
            kernel_width=width,
            warnings=_warnings(fit, r_squared, local_prediction),
        )

    def _sample(
        self, applicant: Applicant, change_rate: float, pairs: int, rng: np.random.Generator
    ) -> tuple[Floats, float]:
        """The cross-products of `pairs` more pairs of neighbours in each run, and the model's PD.

        A pair keeps the same attributes. Its terms are: one, whether each attribute was kept, its
        mean PD less the applicant's, and half the gap between its PDs.
        """
        attributes = len(self._names)
        sums = np.zeros((RUNS, attributes + 3, attributes + 3))
        step = max(_CELLS_AT_ONCE // (2 * RUNS * attributes), 1)
        for start in range(0, pairs, step):
            count = min(step, pairs - start)
            kept = rng.random((attributes, RUNS * count), dtype=np.float32) >= change_rate
            pds = self._model.predict_proba(self._background.mix(applicant, kept, rng))[:, 1]
            first, second = pds[:-1].reshape(RUNS, count, 2).transpose(2, 0, 1)
            terms = np.ones((RUNS, attributes + 3, count))
            terms[:, 1:_PD] = kept.reshape(attributes, RUNS, count).transpose(1, 0, 2)
            terms[:, _PD], terms[:, _GAP] = (first + second) / 2 - pds[-1], (first - second) / 2
            sums += terms @ terms.transpose(0, 2, 1)
        return sums, float(pds[-1])


class _Fit:
    """The ridge regression on all the neighbours, and on those of each run alone."""

    def __init__(self, sums: Floats) -> None:
        sums = 2 * np.concatenate([sums, sums.sum(axis=0, keepdims=True)])
        counts = sums[:, 0, :1]
        means = sums[:, 0, 1:] / counts
        centred = sums[:, 1:, 1:] - counts[:, :, None] * means[:, :, None] * means[:, None, :]
        penalised = centred[:, :_PD, :_PD] + _RIDGE * np.eye(centred.shape[1] - 2)
        solved = np.linalg.solve(penalised, centred[:, :_PD, _PD, None])[:, :, 0]
        self._means, self._centred = means[-1], centred[-1]
        self._noise = sums[-1, _GAP, _GAP]
        self.weights, of_runs = solved[-1], solved[:-1]
        self.margins = special.stdtrit(RUNS - 1, 0.975) * of_runs.std(axis=0, ddof=1) / RUNS**0.5
        self.order = np.argsort(-np.abs(self.weights), kind="stable")
        changes = (counts * (1 - means[:, :_PD]))[:-1].mean()
        self.is_too_narrow = bool(changes < _LEAST_CHANGES_IN_A_RUN)

        # Among weights that are surely next to nothing, the order is noise and does not count.
        size = np.abs(self.weights)
        matters = size + self.margins > _NEGLIGIBLE_SHARE * size.max()
        leaders = self.order[: min(LEADERS, np.count_nonzero(matters))]
        leading = np.argsort(-np.abs(of_runs), axis=1, kind="stable")[:, : len(leaders)]
        self.stability = float(np.isin(leading, leaders).all(axis=1).mean())
        self.is_settled = bool((leading == leaders).all()) and not self.is_too_narrow

    def line(self, shown: NDArray[np.intp]) -> tuple[float, float, float]:
        """The intercept, R squared and raw R squared of the regression with only these terms."""
        weights, among_pairs = self.weights[shown], self._centred[_PD, _PD]
        intercept = self._means[_PD] - weights @ self._means[shown]
        explained = 2 * weights @ self._centred[shown, _PD]
        explained -= weights @ self._centred[np.ix_(shown, shown)] @ weights
        # The mean of a pair holds as much of the past loans' noise as half its gap does.
        averaged, raw = among_pairs - self._noise, among_pairs + self._noise
        if averaged <= 0:
            return float(intercept), 0.0, 0.0
        return float(intercept), min(float(explained / averaged), 1.0), float(explained / raw)


def _warnings(fit: _Fit, r_squared: float, local_prediction: float) -> list[str]:
    warnings = []
    if fit.is_too_narrow:
        warnings.append(
            "Unstable: the neighbours hardly differ from the applicant. Use a wider kernel or more"
            " samples."
        )
    elif fit.stability < LEAST_STABILITY:
        warnings.append(
            f"Unstable: only {round(fit.stability * RUNS)} of {RUNS} repeated runs give the same"
            " leading attributes."
        )
    if r_squared < LEAST_R_SQUARED:
        warnings.append(
            f"Poor fit: these weights explain only {max(r_squared, 0):.0%} of how the PD varies"
            " around this applicant."
        )
    if not 0 <= local_prediction <= 1:
        warnings.append(
            f"The local prediction, {local_prediction:.3f}, is outside 0 to 1, so it is not a PD."
        )
    return warnings
