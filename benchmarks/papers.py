"""Repeat the boosted-trees paper's comparison on its two UCI files, and write docs/papers.md."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from oddsmith import BoostedClassifier, delong_test
from oddsmith.common.arrays import Floats, Mask
from oddsmith.development.comparison.learners import GRIDS, Grid, settings_of
from oddsmith.development.comparison.nested import (
    INNER_FOLDS,
    Prediction,
    predict_each,
    predict_nested,
)
from oddsmith.development.comparison.sampling import FOLDS, Sample, deal_folds
from oddsmith.metrics.auc import estimate_auc
from oddsmith.reports.comparison import describe_setting
from oddsmith.reports.formats import p_value
from oddsmith.schemas.comparison import Family

SEED = 0
NAMES: dict[Family, str] = {"perceptron": "MLP", "svm": "SVM", "adaboost": "BDT"}
BOOSTER = "oddsmith's booster"
PAIRS = (("MLP", "SVM"), ("MLP", "BDT"), ("SVM", "BDT"))
# The paper grows hundreds of trees, which would be slow as a default.
PAPER_GRIDS: dict[Family, Grid] = GRIDS | {
    "adaboost": {"least_node_share": (0.3, 1.0), "trees": (10, 25, 50, 100, 200)}
}


@dataclass(frozen=True)
class Published:
    title: str
    file: str
    bad_label: int
    aucs: dict[str, float]
    tests: tuple[tuple[float, float], ...]
    """T and p for each of `PAIRS`."""
    ranking: tuple[int, ...]


SETS = (
    Published(
        "German",
        "german.data-numeric",
        2,
        {"MLP": 0.783, "SVM": 0.799, "BDT": 0.811},
        ((2.781, 0.095), (4.916, 0.027), (1.774, 0.183)),
        (1, 4, 2, 10, 3),
    ),
    Published(
        "Australian",
        "australian.dat",
        0,
        {"MLP": 0.923, "SVM": 0.929, "BDT": 0.940},
        ((1.132, 0.288), (6.778, 0.009), (3.737, 0.053)),
        (8,),
    ),
)


@dataclass(frozen=True)
class Merged:
    risk: Floats
    setting: str
    ranking: list[int]


@dataclass(frozen=True)
class Measured:
    paper: Published
    bad: Mask
    tuned_on_test: dict[str, Merged]
    nested: dict[str, Merged]


def merge(predictions: Sequence[Prediction], fold: np.ndarray) -> Merged:
    risk = np.empty(len(fold))
    for number, prediction in enumerate(predictions):
        risk[fold == number] = prediction.risk
    shares = pd.DataFrame([prediction.importance for prediction in predictions]).mean()
    ranking = [int(name) for name in shares.sort_values(ascending=False).index]
    return Merged(risk, describe_setting(predictions[0].setting), ranking)


def measure(paper: Published, folder: Path) -> Measured:
    table = pd.read_csv(folder / paper.file, sep=r"\s+", header=None)
    X, bad = table.iloc[:, :-1], (table.iloc[:, -1] == paper.bad_label).to_numpy()
    X.columns = [str(number) for number in range(1, X.shape[1] + 1)]
    loans = Sample(X, bad, np.ones(len(X)))
    fold = deal_folds(X.index.to_series().astype("str"), bad, split=False, seed=SEED)
    parts = [(loans.take(fold != number), X[fold == number]) for number in range(FOLDS)]

    tuned_on_test, nested = {}, {}
    for family, name in NAMES.items():
        print(f"{paper.title}: {name}", flush=True)
        grid = PAPER_GRIDS[family]
        every = [predict_each(family, settings_of(grid), *p, specs={}, seed=SEED) for p in parts]
        merged = [merge(one_setting, fold) for one_setting in zip(*every, strict=True)]
        tuned_on_test[name] = max(merged, key=lambda one: estimate_auc(bad, one.risk).auc)
        chosen = [predict_nested(family, *p, specs={}, seed=SEED, grid=grid) for p in parts]
        nested[name] = merge(chosen, fold)
    boosted = []
    for train, test in parts:
        model = BoostedClassifier().fit(train.X, train.bad)
        risk = model.predict_proba(test)[:, 1]
        boosted.append(Prediction(risk, importance=model.importance().to_dict()))
    nested[BOOSTER] = merge(boosted, fold)
    return Measured(paper, bad, tuned_on_test, nested)


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def auc_rows(found: Measured) -> Iterable[Sequence[str]]:
    def against(merged: Merged, published: float) -> tuple[str, str]:
        estimate = estimate_auc(found.bad, merged.risk)
        (low, high), gap = estimate.interval, round(estimate.auc, 3) - published
        verdict = "reached" if gap > -1e-9 else f"**missed** by {-gap:.3f}"
        return f"{estimate.auc:.3f} ({low:.3f} to {high:.3f})", verdict

    title, aucs = found.paper.title, found.paper.aucs
    for name, auc in aucs.items():
        both = (*against(found.tuned_on_test[name], auc), *against(found.nested[name], auc))
        yield title, name, f"{auc:.3f}", *both
    best = aucs["BDT"]
    yield title, BOOSTER, f"{best:.3f} (BDT)", "", "", *against(found.nested[BOOSTER], best)


def delong_rows(found: Measured) -> Iterable[Sequence[str]]:
    def finding(pair: tuple[str, str], statistic: float, p: float, first_leads: bool) -> str:
        leader = f", {pair[0] if first_leads else pair[1]} ahead" if p < 0.05 else ""
        return f"{statistic:.3f} ({p_value(p)}){leader}"

    def ours(pair: tuple[str, str], merged: dict[str, Merged]) -> str:
        test = delong_test(found.bad, *(merged[name].risk for name in pair))
        return finding(pair, test.statistic, test.p_value, test.auc_a > test.auc_b)

    def verdict(theirs: str, own: str) -> str:
        return "same finding" if theirs.partition(",")[2] == own.partition(",")[2] else "**missed**"

    paper = found.paper
    for pair, (statistic, p) in zip(PAIRS, paper.tests, strict=True):
        theirs = finding(pair, statistic, p, paper.aucs[pair[0]] > paper.aucs[pair[1]])
        first, second = ours(pair, found.tuned_on_test), ours(pair, found.nested)
        both = first, verdict(theirs, first), second, verdict(theirs, second)
        yield paper.title, " against ".join(pair), theirs, *both
    for name in paper.aucs:
        pair = (name, "booster")
        merged = found.nested | {"booster": found.nested[BOOSTER]}
        yield paper.title, " against ".join(pair), "", "", "", ours(pair, merged), ""


def ranking_rows(found: Measured) -> Iterable[Sequence[str]]:
    published = list(found.paper.ranking)
    for name, merged in (
        ("BDT, the paper's protocol", found.tuned_on_test["BDT"]),
        ("BDT, nested", found.nested["BDT"]),
        (BOOSTER, found.nested[BOOSTER]),
    ):
        leading = merged.ranking[: len(published)]
        shared = len(set(leading) & set(published))
        verdict = f"**missed**: {shared} of {len(published)} in common"
        if shared == len(published):
            verdict = "reached" if leading == published else "the same set; order **missed**"
        listed = (", ".join(map(str, numbers)) for numbers in (published, merged.ranking[:5]))
        yield found.paper.title, name, *listed, verdict


def grid_rows(results: Sequence[Measured]) -> Iterable[Sequence[str]]:
    for family, name in NAMES.items():
        grid = "; ".join(
            f"{parameter.replace('_', ' ')} {', '.join(f'{value:g}' for value in values)}"
            for parameter, values in PAPER_GRIDS[family].items()
        )
        yield name, grid, *(found.tuned_on_test[name].setting for found in results)


def page(results: Sequence[Measured]) -> str:
    protocols = ("Paper", "The paper's protocol", "Result", "Nested", "Result")
    aucs, tests, rankings = (
        [row for found in results for row in rows(found)]
        for rows in (auc_rows, delong_rows, ranking_rows)
    )
    return f"""\
# The papers' results, repeated

"Predicting Credit Scores with Boosted Decision Trees" (Bastos, 2022) compares a multilayer
perceptron (MLP), a support vector machine (SVM) and AdaBoost's boosted decision trees (BDT) on two
UCI Statlog files: German credit (Hans Hofmann; numeric form by Strathclyde University) and
Australian credit approval (Ross Quinlan). This command repeats it and writes this page, given a
folder that holds `german.data-numeric` and `australian.dat`:

```sh
python benchmarks/papers.py FOLDER
```

Each AUC is of the merged predictions of {FOLDS} folds, with DeLong's 95% interval. The models are
those of [`oddsmith compare`](compare.md), and every column is read as a number.

- **The paper's protocol** reports the setting that does best on those same folds, which flatters.
- **Nested** chooses a setting by {INNER_FOLDS}-fold cross-validation inside each training part.
  oddsmith's booster runs at its defaults, so it is listed here.

The paper lists neither its folds nor its grids, and used another library (TMVA). The folds here
are one draw, with seed {SEED}.

## AUC (the paper's Table 1)

{table(("Data", "Model", *protocols), aucs)}

## DeLong's test (the paper's Table 2)

Each cell gives T and its p-value, and names the leader where p is under 0.05. A tie counts as one
half here, and as zero in the paper.

{table(("Data", "Pair", *protocols), tests)}

## Importance

Attributes by their number in the file, most important first, averaged over the folds.

{table(("Data", "Model", "Paper", "Our first five", "Result"), rankings)}

## Grids

The last two columns are the settings that the paper's protocol chose. The least node share is the
smallest share of the training loans that a node must hold to be split.

{table(("Model", "Grid", *(found.paper.title for found in results)), grid_rows(results))}

## Boosting against logistic regression

"Explanations of Machine Learning predictions: a mandatory step for its application to Operational
Processes" (Visani and others, 2020) reports a gain of over 3 Gini points, on private data. The
booster's gain on seven public sets is in [Benchmarks](benchmarks.md), from
`benchmarks/booster_accuracy.py`.
"""


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path, help="holds the two UCI files")
    default = Path(__file__).parents[1] / "docs" / "papers.md"
    arguments.add_argument("--out", type=Path, default=default, help="the page to write")
    options = arguments.parse_args()
    if missing := [paper.file for paper in SETS if not (options.folder / paper.file).is_file()]:
        arguments.error(f"{options.folder} lacks {' and '.join(missing)}")
    with threadpool_limits(1, "blas"):
        results = [measure(paper, options.folder) for paper in SETS]
    options.out.write_text(page(results), encoding="utf-8")
    print(f"Wrote {options.out}")


if __name__ == "__main__":
    main()
