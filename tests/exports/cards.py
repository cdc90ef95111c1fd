"""Simulated cards with awkward names and values, and the means to run their exports."""

import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa

from oddsmith import AttributeSpec, BoostedClassifier, Scorecard
from oddsmith.common.cells.text import tidy
from oddsmith.engine.decisions import decide
from oddsmith.engine.engine import Engine
from oddsmith.exports.booster import ExportedBooster
from oddsmith.exports.card import ExportedCard
from oddsmith.schemas.contract import Column, Contract, DataSettings
from oddsmith.schemas.policy import Policy
from oddsmith.schemas.settings.decisions import DecisionSettings

REASONS = ["reason_1", "reason_2", "reason_3", "reason_4"]
HOSTILE = "x\"'; DROP TABLE applicants; -- */ <script>\\\n&"
CUTS = (-2.5, 1e-25, 0.00125, 0.1 + 0.2, 0.7, 1 / 1.3, 1.23457)
TOWNS = [
    *("Office", "'; DROP TABLE applicants", "<script>&amp;", "=1+1", "back\\slash\\", "a\nb"),
    *("*/ --", 'say "no"', "two  spaces", "Île-de-France", "Οδός", "İzmir", "北京", "NA", "v1."),
    "Съешь же ещё этих мягких французских булок да выпей чаю",
]
GRADES = DecisionSettings().grades
POLICY = Policy(0.5, GRADES, refer_pd=0.4)


def awkward_loans():
    rng, rows = np.random.default_rng(0), 4000
    town, branch = rng.integers(len(TOWNS), size=rows), rng.choice([0, 1, 10, -3, 200], rows)
    debt, age, score = rng.normal(0.4, 1.5, (3, rows))
    risk = np.sin(town) + (branch > 1) + debt / 2 - age / 3 - score / 3 - 1
    X = pd.DataFrame(
        {HOSTILE: np.array(TOWNS)[town], "branch": branch, "debt": debt, "score": score}
    )
    X["age"] = pd.Series(age.round(1), dtype=object).mask(rng.random(rows) < 0.03, "refusé")
    X["age"] = X["age"].mask(risk > np.quantile(risk, 0.97), "New").mask(X.index < 60, "LT 1 year")
    X["debt"] = X["debt"].mask(rng.random(rows) < 0.1).mask(rng.random(rows) < 0.05, -7)
    X[HOSTILE] = X[HOSTILE].mask(rng.random(rows) < 0.05)
    specs = {
        HOSTILE: AttributeSpec(force="in", no_answer=("withheld",), no_information=("lost",)),
        "branch": AttributeSpec(kind="category", force="in", reason="=1+1"),
        "debt": AttributeSpec(cuts=CUTS, special_codes=(-7, -8), no_information=(-9,)),
        "age": AttributeSpec(
            kind="number",
            special_codes=("New", "LT 1 year"),
            no_answer=("refusé",),
            reason="Short 'history'",
        ),
        "score": AttributeSpec(force="in", reason="Short 'history'"),
    }
    bad = rng.random(rows) < 1 / (1 + np.exp(-risk))
    return specs, X, bad


def awkward_booster(**parameters):
    specs, X, bad = awkward_loans()
    booster = BoostedClassifier(specs, check_leaks=False, max_trees=25, **parameters)
    # A product, so that trees which split on several attributes are worth keeping.
    booster.fit(X, bad ^ (X["score"] * X["debt"].fillna(-1) > 1))
    return ExportedBooster.of(booster, POLICY, 3, "loan id")


def awkward_card(**parameters):
    specs, X, bad = awkward_loans()
    card = Scorecard(specs, categories="each", check_leaks=False, **parameters).fit(X, bad)
    assert len(card.bins_) == 5
    return ExportedCard.of(card, POLICY, 3, "loan id")


def edge_cases(card):
    """Values at and beside every cut, blanks, codes, unseen categories and other spellings."""
    values = {}
    for name, bins in ((one.name, one.bins) for one in card.attributes):
        if bins.kind == "number":
            beside = [np.nextafter(cut, side) for cut in bins.cuts for side in (-1e99, 1e99)]
            codes = [code for code in bins.codes if abs(code) < 1e300]
            values[name] = [*bins.cuts, *map(float, beside), *codes, -1e12, 1e12, None]
            if bins.words:
                words = [*bins.words, *(f" {word.upper()}" for word in bins.words), "", "N/A"]
                values[name] = [v if v is None else repr(v) for v in values[name]] + words
        else:
            keys = list(bins.categories)[:50]
            forms = (str.upper, str.title, " {}\t".format, "\xa0{}\u3000".format, "{}.00".format)
            values[name] = [*keys, *(form(key) for key in keys for form in forms)]
            values[name] += [unicodedata.normalize("NFD", key) for key in keys]
            values[name] += [
                "never seen",
                "óffice",
                "ile-de-france",
                "100",
                "1.5",
                ".0",
                "",
                " ",
                "NULL",
                "?",
                None,
            ]
    rng, rows = np.random.default_rng(1), max(300, *map(len, values.values()))
    picks = {name: rng.permutation(rows) % len(options) for name, options in values.items()}
    columns = {name: [values[name][pick] for pick in picks[name]] for name in values}
    return pa.table({"loan id": range(rows), **columns})


def with_column(table, name, values):
    table = table.slice(0, len(values))
    return table.set_column(table.column_names.index(name), name, values)


def expected(card, table):
    """What `oddsmith score` gives: text is tidied as a file's is, and then decided."""
    cells = {name: table[name].combine_chunks() for name in card.model.attribute_names_}
    read = {
        name: tidy(values) if values.type in (pa.string(), pa.large_string()) else values
        for name, values in cells.items()
    }
    frame = pa.table(read).to_pandas()
    numbers = [one.name for one in card.attributes if one.bins.words]
    frame[numbers] = frame[numbers].replace("N/A", None)
    return decide(card.model, frame, card.policy)


def engine_of(exported):
    columns = {"bad": Column(role="target", type="number")}
    for one in exported.attributes:
        spec = (exported.model.attributes or {}).get(one.name, AttributeSpec())
        codes = {
            key: getattr(spec, key) for key in ("special_codes", "no_answer", "no_information")
        }
        columns[one.name] = one.column or Column(type=one.bins.kind, **codes)
    # The lender's files have a decimal comma, which must not bear on a self-check's numbers.
    data = DataSettings(file="loans.csv", bad="1", good="0", decimal=",")
    return Engine(exported.model, Contract(data=data, columns=columns), exported.policy)


def assert_same(found, wanted, words=("grade", "decision", *REASONS)):
    np.testing.assert_array_equal(found["score"].astype(float), wanted["score"])
    np.testing.assert_allclose(found["pd"].astype(float), wanted["pd"], rtol=1e-12)
    for name in words:
        texts = [frame[name].astype(object).fillna("").tolist() for frame in (found, wanted)]
        assert texts[0] == texts[1], name
