"""A comparison of model families, as a short summary and as a page."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from oddsmith.reports import charts, formats
from oddsmith.reports.blocks import Block, Line, Table
from oddsmith.reports.formats import estimate
from oddsmith.reports.pages import write_page
from oddsmith.schemas.comparison import ComparisonResult, Family, Setting

_SIGNIFICANT = 0.05
_ATTRIBUTES_NAMED, _ATTRIBUTES_LISTED = 5, 20


def comparison_summary(result: ComparisonResult) -> Iterator[Block]:
    yield Line(_protocol(result))
    yield from (Line(notice, "warning") for notice in _notices(result))
    yield _standings(result)
    yield from map(Line, _samples(result))
    for family, shares in _importance(result).items():
        yield Line(f"Most important to {family}: {', '.join(list(shares)[:_ATTRIBUTES_NAMED])}.")
    yield Line(_verdict(result), "heading")


def curve_charts(result: ComparisonResult) -> dict[str, Markup]:
    curves = {str(name): pd.DataFrame(dict(one.curve)) for name, one in result.families.items()}
    return {"ROC curves": charts.roc_chart(curves), "Lorenz curves": charts.lorenz_chart(curves)}


def write_comparison_page(
    result: ComparisonResult, curves: Mapping[str, Markup], out: Path
) -> None:
    write_page(
        "comparison.html",
        out,
        result=result,
        protocol=_protocol(result),
        verdict=_verdict(result),
        notices=_notices(result),
        standings=_standings(result),
        samples=_samples(result),
        curves=curves,
        pairs={(pair.a, pair.b): pair for pair in result.pairs},
        significant=_SIGNIFICANT,
        importance=_importance_table(result),
        settings=[
            (family, *_commonest(one.settings))
            for family, one in result.families.items()
            if one.settings
        ],
    )


def _protocol(result: ComparisonResult) -> str:
    loans = f"{result.loans:,} mature loans"
    if result.sampled:
        loans = f"a sample of {result.loans:,} of the {result.mature:,} mature loans"
    method = f"Cross-validation in {result.folds} folds" if result.folds > 1 else "A 70/30 split"
    return (
        f"{method} of {loans}, with {len(result.attributes):,} attributes."
        f" Of the {result.tested:,} loans tested, {result.tested_bads:,} are bad."
    )


def _notices(result: ComparisonResult) -> list[str]:
    return [
        *result.notices,
        *(f"Held out {name} as a likely leak: {why}." for name, why in result.leaks.items()),
        *(f"Left out {name}: {why}." for name, why in result.left_out.items()),
    ]


def _standings(result: ComparisonResult) -> Table:
    best = next(iter(result.families))
    against_best = {
        pair.b: (formats.fixed(pair.statistic, 2), formats.p_value(pair.p_value))
        for pair in result.pairs
        if pair.a == best
    }
    rows = [
        (
            family,
            estimate(one.auc, one.auc_interval),
            estimate(one.gini, one.gini_interval),
            *against_best.get(family, ("", "")),
        )
        for family, one in result.families.items()
    ]
    headers = ("Family", "AUC (95%)", "Gini (95%)", f"DeLong T against {best}", "p")
    return Table(headers, rows, numeric=(3, 4))


def _samples(result: ComparisonResult) -> list[str]:
    fitted = [
        f"{family} on {one.fitted_on_sample:,}"
        for family, one in result.families.items()
        if one.fitted_on_sample
    ]
    tuned = {one.tuned_on_sample for one in result.families.values() if one.tuned_on_sample}
    return [
        *([f"Fitted on a sample of the training loans: {', '.join(fitted)}."] if fitted else []),
        *(f"Grids were searched on a sample of {loans:,} training loans." for loans in tuned),
    ]


def _verdict(result: ComparisonResult) -> str:
    best, *others = result.families
    if not others:
        return f"{best} was the only family tested."
    close = [pair.b for pair in result.pairs if pair.a == best and pair.p_value >= _SIGNIFICANT]
    if not close:
        return f"The best is {best}, significantly ahead of every other family."
    rivals = "any other family" if len(close) == len(others) > 1 else " or ".join(close)
    return f"The best is {best}, but it is not significantly ahead of {rivals}."


def _importance(result: ComparisonResult) -> dict[Family, dict[str, float]]:
    return {
        family: used
        for family, one in result.families.items()
        if (used := {name: share for name, share in one.importance.items() if share > 0})
    }


def _importance_table(result: ComparisonResult) -> pd.DataFrame:
    shares = pd.DataFrame(_importance(result)).fillna(0)
    return shares.loc[shares.sum(axis=1).sort_values(ascending=False).index[:_ATTRIBUTES_LISTED]]


def _commonest(settings: list[Setting]) -> tuple[str, str]:
    worded = Counter(map(describe_setting, settings))
    words, folds = worded.most_common(1)[0]
    return words, f"{folds} of {len(settings)}"


def describe_setting(setting: Setting) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value:g}" for name, value in setting.items())
