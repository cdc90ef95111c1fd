"""The papers' models, from scikit-learn and statsmodels, with the grids they are tuned on.

A learner fits each of the settings that it is given, and yields the test loans' risks under it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, product

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from oddsmith.common.arrays import Floats
from oddsmith.schemas.comparison import Family, Setting

Grid = dict[str, tuple[float, ...]]

GRIDS: dict[Family, Grid] = {
    "adaboost": {"least_node_share": (0.4, 1.0), "trees": (10, 20, 40, 80)},
    "perceptron": {"neurons": (4, 16), "learning_rate": (0.03, 0.3), "epochs": (5, 15, 40)},
    "svm": {"sigma": (2, 4, 8, 16), "cost": (0.5, 2, 8)},
}
"""Trees and epochs come last and rise, so that one fit passes through all their values."""

_BATCHES_IN_AN_EPOCH, _EPOCHS_IN_A_CALL = 10, 5


@dataclass(frozen=True)
class Problem:
    train: Floats
    bad: NDArray[np.bool_]
    weight: Floats
    """With a mean of one, so that a penalty means the same whatever the weights' unit."""
    test: Floats
    seed: int


@dataclass(frozen=True)
class Trial:
    risk: Floats
    gain: Floats | None = None
    """For each column, the sum over its splits of the fall in impurity times the node's size."""


def settings_of(grid: Grid) -> list[Setting]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _adaboost(problem: Problem, settings: Sequence[Setting]) -> Iterator[Trial]:
    for share, alike in groupby(settings, lambda setting: setting["least_node_share"]):
        counts = [int(setting["trees"]) for setting in alike]
        tree = DecisionTreeClassifier(min_samples_split=float(share))
        model = AdaBoostClassifier(tree, n_estimators=counts[-1], random_state=problem.seed)
        model.fit(problem.train.astype(np.float32), problem.bad, problem.weight)
        gains = [t.tree_.compute_feature_importances(normalize=False) for t in model.estimators_]
        stages = model.staged_decision_function(problem.test.astype(np.float32))
        grown, risk = 0, np.empty(0)
        for count in counts:
            # Boosting ends early on a perfect or a useless tree; the last stage then stands.
            for stage in islice(stages, count - grown):
                risk = stage
            grown = count
            yield Trial(risk, np.sum(gains[:count], axis=0))


def _perceptron(problem: Problem, settings: Sequence[Setting]) -> Iterator[Trial]:
    rows = len(problem.bad)
    for (neurons, rate), alike in groupby(settings, lambda s: (s["neurons"], s["learning_rate"])):
        model = MLPClassifier(
            (int(neurons),),
            activation="logistic",
            solver="sgd",
            learning_rate_init=rate,
            batch_size=-(-rows // _BATCHES_IN_AN_EPOCH),
            shuffle=False,
            random_state=problem.seed,
        )
        rng, done = np.random.default_rng(problem.seed), 0
        for setting in alike:
            # A call costs more than a small epoch, so each is given several, end to end.
            while epochs := min(int(setting["epochs"]) - done, _EPOCHS_IN_A_CALL):
                order = np.concatenate([rng.permutation(rows) for _ in range(epochs)])
                shuffled = problem.train[order], problem.bad[order], problem.weight[order]
                model.partial_fit(*shuffled, classes=[False, True])
                done += epochs
            chance = model.predict_proba(problem.test)[:, 1]
            yield Trial(special.logit(chance.clip(1e-12, 1 - 1e-12)))


def _svm(problem: Problem, settings: Sequence[Setting]) -> Iterator[Trial]:
    # Where bad loans are rare, the cheapest boundary calls every loan good, and ranks none.
    bad_rate = np.average(problem.bad, weights=problem.weight)
    even = problem.weight / np.where(problem.bad, 2 * bad_rate, 2 * (1 - bad_rate))
    for setting in settings:
        model = SVC(C=setting["cost"], gamma=1 / (2 * setting["sigma"] ** 2))
        yield Trial(model.fit(problem.train, problem.bad, even).decision_function(problem.test))


def _linear(problem: Problem, _: Sequence[Setting]) -> Iterator[Trial]:
    model = Ridge().fit(problem.train, problem.bad.astype(float), problem.weight)
    yield Trial(model.predict(problem.test))


def _logistic(problem: Problem, _: Sequence[Setting]) -> Iterator[Trial]:
    model = LogisticRegression(solver="newton-cholesky")
    yield Trial(
        model.fit(problem.train, problem.bad, problem.weight).decision_function(problem.test)
    )


def _probit(problem: Problem, _: Sequence[Setting]) -> Iterator[Trial]:
    from statsmodels.genmod.families import Binomial, links
    from statsmodels.genmod.generalized_linear_model import GLM

    rows, columns = problem.train.shape
    design = np.column_stack([np.ones(rows), problem.train])
    family = Binomial(links.Probit())
    model = GLM(
        problem.bad.astype(float), design, family, var_weights=problem.weight, hasconst=True
    )
    # The penalty of the other two keeps a pure level finite. statsmodels' own penalised fit has
    # no Newton step, and is many times slower.
    penalty = np.r_[0, np.ones(columns)]
    fitted = optimize.minimize(
        lambda beta: penalty @ beta**2 / 2 - model.loglike(beta),
        np.zeros(1 + columns),
        jac=lambda beta: penalty * beta - model.score(beta),
        hess=lambda beta: np.diag(penalty) - model.hessian(beta, observed=False),
        method="trust-exact",
        tol=1e-6 * rows,
    ).x
    yield Trial(fitted[0] + problem.test @ fitted[1:])


LEARNERS: dict[Family, Callable[[Problem, Sequence[Setting]], Iterator[Trial]]] = {
    "adaboost": _adaboost,
    "perceptron": _perceptron,
    "svm": _svm,
    "linear": _linear,
    "logistic": _logistic,
    "probit": _probit,
}
