"""Whatever contract `init` writes, `train` accepts on the same file, or `init` has said why not."""

import datetime as dt
import re

import duckdb
import numpy as np
import pandas as pd
import pytest

from oddsmith import AttributeSpec, BoostedClassifier, Scorecard, load_version
from oddsmith.cli.init import init
from oddsmith.common.errors import InputError
from oddsmith.development.dividing import split_loans
from oddsmith.development.selection import receive_past_loans, select_loans
from oddsmith.schemas.loans import BAD
from oddsmith.store.book import open_book
from oddsmith.store.project import Project

APPLICANTS = pd.DataFrame({"tenure": ["20", "s", "LT 1 year", " NEW"]})
RISKS = [0.05, 0.2, 0.45, 0.7]


def with_words(rng, numbers, words, share):
    return np.where(rng.random(len(numbers)) < share, rng.choice(words, len(numbers)), numbers)


def messy_loans(seed):
    """Simulated loans with a random choice of flaws, and the options that go with them."""
    rng = np.random.default_rng(seed)
    rows = rng.choice([60, 300, 600], p=[0.2, 0.4, 0.4])
    amounts, years = rng.lognormal(9, 1, rows).round(2), rng.integers(0, 40, rows)
    typos = [f"see note {number}" for number in range(18)]
    flawed = {
        "suppressed": with_words(rng, amounts, ["S"], rng.random()),
        "tenure": with_words(rng, years, ["New", "LT 1 year", "refused"], rng.random() / 2),
        "typed": with_words(rng, amounts, typos, rng.random() / 10),
        "price": [f"{each:,.2f}".translate(str.maketrans(",.", ".,")) for each in amounts],
        "history": [f"{each}yrs {each % 12}mon" for each in years],
        "fico": with_words(rng, 600 + 5 * years, [9999, -9, np.nan], 0.02),
        "ratio": with_words(rng, rng.random(rows).round(4), [np.inf], rng.random() / 10),
        "job": rng.choice(["Office", "office ", "NA", "", "3"], rows),
    }
    loans = pd.DataFrame({name: cells for name, cells in flawed.items() if rng.random() < 0.5})
    loans["years"] = years
    loans["bad"] = (rng.random(rows) < rng.choice([0.04, 0.3, 0.5]) + years / 400).astype(int)
    options = {}
    if rng.random() < 0.5:
        newest = pd.Timestamp.today() - pd.Timedelta(days=rng.choice([0, 800]))
        days = newest - pd.to_timedelta(rng.integers(0, rng.choice([200, 1500]), rows), "D")
        written = days.strftime(str(rng.choice(["%Y-%m-%d", "%y%m%d", "%d/%m/%Y"])))
        loans["date"] = with_words(rng, written, [""], rng.choice([0, 0, 0.1]))
        options["date"] = "date"
    if rng.random() < 0.5:
        loans["ref"] = rng.integers(0, rng.choice([100, 10**4, 10**6]), rows)
        options["id_column"] = "ref"
    return loans, options


def initialise(loans, options, folder, capsys):
    """Whether `init` foresees that the file will train."""
    loans.to_csv(folder / "loans.csv", index=False)
    init(folder / "loans.csv", "bad", ["1"], project=folder, **options)
    return "train will refuse" not in " ".join(capsys.readouterr().out.split())


def trains(folder):
    with open_book(Project.open(folder)) as book:
        try:
            selection = select_loans(book, receive_past_loans(book, None), dt.date.today())
            samples = split_loans(book.project, selection, None)
        except InputError:
            return False
        loans, columns = pd.read_parquet(samples.fitting), book.project.settings.columns
    specs = {name: columns[name].spec() for name in samples.attributes}
    Scorecard(attributes=specs).fit(loans[list(specs)], loans[BAD])
    return True


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 60))]
)
def test_init_foresees_whether_the_file_trains(seed, tmp_path, capsys):
    assert initialise(*messy_loans(seed), tmp_path, capsys) == trains(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60, 66))
def test_init_foresees_what_the_train_command_does(seed, tmp_path, capsys, oddsmith):
    foreseen = initialise(*messy_loans(seed), tmp_path, capsys)
    assert oddsmith("train", "--project", tmp_path).status == (0 if foreseen else 2)


def loans_with_words():
    rng = np.random.default_rng(0)
    tenure = with_words(rng, rng.integers(1, 40, 1_500), ["S", "S", "New", "LT 1 year"], 0.79)
    risk = pd.Series(tenure).map({"S": 0.2, "New": 0.7, "LT 1 year": 0.45}).fillna(0.05)
    return pd.DataFrame({"tenure": tenure, "bad": (rng.random(1_500) < risk).astype(int)})


def test_common_words_among_numbers_are_declared_and_train(tmp_path, capsys):
    assert initialise(loans_with_words(), {}, tmp_path, capsys)
    column = Project.open(tmp_path).settings.columns["tenure"]
    assert (column.type, set(column.special_codes)) == ("number", {"S", "New", "LT 1 year"})
    assert trains(tmp_path)


@pytest.mark.parametrize("estimator", [Scorecard, BoostedClassifier])
def test_each_declared_word_has_a_risk_of_its_own(estimator):
    loans = loans_with_words()
    spec = AttributeSpec(kind="number", special_codes=("S", "New", "LT 1 year"))
    fitted = estimator(attributes={"tenure": spec}).fit(loans[["tenure"]], loans["bad"])
    assert fitted.predict_proba(APPLICANTS)[:, 1] == pytest.approx(RISKS, abs=0.07)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["scorecard", "booster"])
def test_a_stored_version_scores_the_words(model, tmp_path, capsys, oddsmith):
    initialise(loans_with_words(), {}, tmp_path, capsys)
    settings = tmp_path / "oddsmith.toml"
    settings.write_text(settings.read_text().replace('model = "auto"', f'model = "{model}"'))
    assert oddsmith("train", "--project", tmp_path).status == 0
    version = load_version(tmp_path)
    assert version.score(APPLICANTS)["pd"].tolist() == pytest.approx(RISKS, abs=0.08)
    assert version.score({"tenure": "New"})["pd"][0] == pytest.approx(RISKS[-1], abs=0.08)

    scores = version.score(APPLICANTS)
    shown = scores.to_csv() + (tmp_path / "store" / "reports" / "version-1.html").read_text()
    assert not re.search(r"\de\+?300|0{50}", shown), "a word is shown as the number that codes it"
    assert scores["reason_1"].iloc[-1] == "tenure has the special code new"
    sql = tmp_path / "model.sql"
    assert oddsmith("export", "--format=sql", "--out", sql, "--project", tmp_path).status == 0
    with duckdb.connect() as database:
        database.register("applicants", APPLICANTS)
        exported = database.sql(sql.read_text()).df()
    assert sorted(exported["pd"]) == pytest.approx(sorted(scores["pd"]))
