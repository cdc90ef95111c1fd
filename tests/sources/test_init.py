import datetime as dt
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from oddsmith import read_table
from oddsmith.cli.app import main
from oddsmith.sources import names, survey
from oddsmith.sources.special_codes import find_special_codes
from oddsmith.store.project import Project

ROWS = 600


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "n": np.arange(1, ROWS + 1),
            "shuffled": rng.permutation(ROWS) + 5_000,
            "CustomerID": rng.integers(0, 100, ROWS),
            "ref": [f"A{number:05}" for number in range(ROWS)],
            "opened": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, ROWS), "D"),
            "story": [f"I need {number} for a new roof" for number in rng.integers(0, 900, ROWS)],
            "country": "NZ",
            "weight": rng.choice([1, 4.75], ROWS),
            "booked": 1,
            "Gender": rng.choice([1, 2], ROWS),
            "sorted_amount": np.sort(rng.integers(1_000, 90_000, ROWS)),
            "income": rng.lognormal(10, 1, ROWS).round(2),
            "balance": rng.integers(0, 5_000, ROWS),
            "flag": rng.choice([1, np.nan], ROWS),
            "dealer": [f"D{number}" for number in rng.integers(0, 400, ROWS)],
            "zip_code": rng.integers(10_000, 10_050, ROWS),
            "children": rng.choice(["0", "1", "2", "3+"], ROWS),
            "bad": rng.integers(0, 2, ROWS),
        }
    )


@pytest.fixture
def init(tmp_path, capsys):
    """Run `init` on a frame or a file, and return its JSON document."""

    def run(loans, *options, target="bad", bad="1"):
        path = tmp_path / "loans.csv" if isinstance(loans, pd.DataFrame) else loans
        if isinstance(loans, pd.DataFrame):
            loans.to_csv(path, index=False)
        arguments = [str(path), "--target", target, f"--bad={bad}", "--json", *options]
        with pytest.raises(SystemExit) as stopped:
            main(["init", "--project", str(tmp_path / "trial"), *arguments])
        document = json.loads(capsys.readouterr().out)
        assert stopped.value.code == (2 if "error" in document else 0)
        return document

    return run


def with_role(document, role):
    return [name for name, column in document["columns"].items() if column["role"] == role]


def test_only_real_attributes_reach_the_model(init, loans):
    document = init(loans)
    assert with_role(document, "ignored") == list(loans.columns[:9])
    assert with_role(document, "protected") == ["Gender"]
    types = [document["columns"][name]["type"] for name in with_role(document, "attribute")]
    assert types == ["number"] * 4 + ["category"] * 3
    assert (document["rows"], document["bads"]) == (ROWS, loans["bad"].sum())


def test_the_contract_leaves_room_for_ordinary_new_data(init, loans):
    columns = init(loans)["columns"]
    assert columns["income"] == {"role": "attribute", "type": "number", "min": 0}
    assert columns["balance"] == {"role": "attribute", "type": "number"}
    assert columns["children"] == {"role": "attribute", "type": "category"}


@pytest.mark.parametrize("sample_rows", [ROWS, 400])
def test_every_format_gives_the_same_columns(init, loans, tmp_path, monkeypatch, sample_rows):
    monkeypatch.setattr(survey, "_SAMPLE_ROWS", sample_rows)
    loans.to_parquet(tmp_path / "loans.parquet")
    loans.to_excel(tmp_path / "loans.xlsx", index=False)
    expected, frame = init(loans)["columns"], read_table(tmp_path / "loans.csv")
    for name in ("loans.parquet", "loans.xlsx"):
        assert init(tmp_path / name, "--force")["columns"] == expected
        pd.testing.assert_frame_equal(read_table(tmp_path / name), frame)


def test_a_percent_scale_is_recorded_only_for_percent_signs(init, loans):
    share = np.linspace(0, 1, ROWS).round(3)
    columns = init(loans.assign(share=share, used=[f"{each:.1%}" for each in share]))["columns"]
    assert (columns["share"].get("percent"), columns["used"]["percent"]) == (None, "points")


def test_a_column_with_its_own_decimal_mark_keeps_it_in_scoring(
    init, loans, saved, staged, tmp_path
):
    loans = loans[["income", "bad"]].assign(share=np.linspace(0, 1, ROWS).round(4))
    loans["price"] = [f"{number}.250,50" for number in np.arange(ROWS) + 1]
    assert init(loans)["columns"]["price"]["decimal"] == ","
    settings = Project.open(tmp_path / "trial").settings
    read = staged(saved("income,bad,share,price\n1.250,0,0.5,1.250\n", "new.csv"), settings)
    assert (read["income"], read["price"]) == ([1.25], [1250])


@pytest.mark.parametrize(
    ("name", "written", "first"),
    [
        ("date", "yymmdd", "1993-07-05"),
        ("x1", "yymmdd", "1999-07-05"),
        ("date", "yymmdd", "2004-07-05"),
        ("app_dt", "ddmmyy", "1993-07-05"),
        ("ApprovalDate", "sas-days", "2001-04-09"),
        ("birth_date", "excel-days", "1965-03-25"),
    ],
)
def test_dates_written_as_numbers_are_dates(init, loans, tmp_path, name, written, first):
    days = pd.Series(pd.date_range(first, periods=ROWS, freq="9D" if "excel" in written else "3D"))
    if epoch := {"sas-days": "1960-01-01", "excel-days": "1899-12-30"}.get(written):
        loans[name] = (days - pd.Timestamp(epoch)).dt.days
    else:
        loans[name] = days.dt.strftime("%" + "%".join(written[::2])).astype(int)
    assert init(loans)["columns"][name] == {"role": "ignored", "type": "date"}
    assert init(loans, "--date", name, "--force")["columns"][name]["date_format"] == written
    assert read_table(tmp_path / "loans.csv")[name].tolist() == days.tolist()


def test_numbers_that_only_resemble_dates_or_ids_stay_attributes(init, loans):
    rng = np.random.default_rng(1)
    numbers = {
        "days_since_date": rng.integers(0, 4_000, ROWS),
        "paid_to_date": rng.integers(4_000, 20_000, ROWS),
        "children_number": rng.integers(0, 6, ROWS),
        "x1": rng.integers(10, 99, ROWS) * 10**9,
        "x2": rng.lognormal(22, 2, ROWS).astype(int),
    }
    document = init(pd.DataFrame(numbers).assign(bad=loans["bad"]))
    assert with_role(document, "attribute") == list(numbers)


def test_identifiers_are_known_by_name_or_by_length(init, loans):
    rng = np.random.default_rng(1)
    ids = {
        "ListingNumber": rng.integers(1, 1_200_000, ROWS),
        "x1": rng.choice(rng.integers(10**11, 10**12, 150), ROWS),
    }
    assert with_role(init(loans[["income", "bad"]].assign(**ids)), "ignored") == list(ids)


def test_lengths_of_time_and_birth_dates_are_read_as_meant(init, loans, tmp_path):
    months = np.arange(ROWS) % 97
    loans["history"] = [f"{count // 12}yrs {count % 12}mon" for count in months]
    loans["Date.of.Birth"] = ["25-03-65", "25-03-41", "25-03-01"] * (ROWS // 3)
    assert init(loans)["columns"]["history"]["unit"] == "months"
    frame = read_table(tmp_path / "loans.csv")
    assert frame["history"].tolist() == months.tolist()
    assert frame["Date.of.Birth"].dt.year[:3].tolist() == [1965, 1941, 2001]


def test_a_negative_outside_the_sample_is_still_allowed(init, loans, monkeypatch):
    monkeypatch.setattr(survey, "_SAMPLE_ROWS", 300)
    loans.loc[4, "income"] = -20.5
    assert "min" not in init(loans)["columns"]["income"]


def test_a_stray_word_never_retypes_a_column(init, loans):
    loans["income"] = loans["income"].astype(object)
    loans.loc[:2, "income"], loans.loc[100:150, "income"] = "lots", "Refused"
    document = init(loans)
    assert document["columns"]["income"]["type"] == "number"
    assert document["columns"]["income"]["no_answer"] == ["refused"]
    assert any("income is numeric, and 3 of" in note for note in document["notes"])


def test_given_roles_are_recorded_with_the_date_and_a_movable_path(init, loans, tmp_path):
    (tmp_path / "trial").mkdir()
    loans.to_csv(path := tmp_path / "trial" / "past.csv", index=False)
    init(path, "--id", "REF", "--date", "opened", "--weight", "weight")
    project = Project.open(tmp_path / "trial")
    settings = project.settings
    assert [settings.only(role) for role in ("id", "date", "weight")] == ["ref", "opened", "weight"]
    assert (settings.data.file, settings.data.extract_date) == ("past.csv", dt.date.today())
    assert project.inbox("outcomes").is_dir()


def test_keys_recur_only_when_repeats_are_more_than_slips(init, loans, tmp_path):
    loans.loc[:3, "ref"] = "A"
    for key, recur in (("ref", False), ("CustomerID", True)):
        document = init(loans, "--id", key, "--force")
        assert Project.open(tmp_path / "trial").settings.data.keys_recur == recur
        assert any("Duplicate keys" in note for note in document["notes"])


def test_a_third_outcome_needs_good_and_is_then_unknown(init, loans):
    loans["bad"] = ["Late", "late ", "Paid", "Current"] * (ROWS // 4)
    assert "--good" in init(loans, bad="LATE")["error"]
    document = init(loans, "--good", "paid", bad="LATE")
    assert [document[key] for key in ("bads", "goods", "unknown")] == [300, 150, 150]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"bad": 1}, [], "only one class"),
        ({"bad": 0}, [], "never holds 1"),
        ({}, ["--id", "reff"], "Did you mean ref?"),
        ({}, ["--date", "story"], "cannot be read"),
        ({}, ["--id", "bad"], "different column"),
        ({}, ["--decimal", ";"], "--decimal"),
        ({"opened": "03/04/2024"}, ["--date", "opened"], "--date-order"),
    ],
)
def test_a_refusal_leaves_nothing_behind(init, loans, tmp_path, change, options, message):
    assert message in init(loans.assign(**change), *options)["error"]
    assert not (tmp_path / "trial").exists()


def test_a_missing_file_is_named(init, tmp_path):
    assert "nothing.csv does not exist" in init(tmp_path / "nothing.csv")["error"]


def test_edited_settings_are_replaced_only_by_force(init, loans, tmp_path):
    init(loans)
    (settings := tmp_path / "trial" / "oddsmith.toml").write_text("edited")
    assert "--force" in init(loans)["error"]
    assert settings.read_text() == "edited"
    assert init(loans, "--force")["rows"] == ROWS


def test_hostile_names_stay_text_in_the_settings(init, loans, tmp_path):
    hostile = ["<script>", "=1+1", "'; DROP TABLE", 'a"b\\', "[x.y]", "# z"]
    frame = pd.DataFrame(dict.fromkeys([*hostile, "\x1b[31m"], loans["income"]))
    init(frame.assign(bad=loans["bad"]))
    assert Project.open(tmp_path / "trial").settings.names("attribute") == [*hostile, "[31m"]


def test_init_imports_neither_prefect_nor_great_expectations(loans, tmp_path):
    loans.to_csv(tmp_path / "loans.csv")
    script = (
        "import sys; from oddsmith.cli.app import app;"
        "app(['init', 'loans.csv', '--target', 'bad', '--bad', '1'], standalone_mode=False);"
        "sys.exit(bool({'prefect', 'great_expectations', 'sklearn'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "oddsmith.toml").exists()


def test_protected_names_are_whole_words():
    protected = "Gender|Marital Status|personal_status_sex|foreign_worker|Nacionalidad|SEX|MARRIAGE"
    protected += "|性别|EstadoCivil|Nationalité|applicant_race_1|maritalstatus|Religion"
    protected += "|CITY_OF_BIRTH|National of Kenya|receives_public_assistance|BirthPlace|on_welfare"
    protected += "|Geburtsort|mother_tongue|has_disability|is_pregnant|VisaStatus|국적"
    assert all(map(names.is_protected, protected.split("|")))
    ordinary = "Essex|trace|grace_days|loan_status|SeniorCitizen|international|agenda|terrace"
    ordinary += (
        "|international_sales|national_id|date_of_birth|autopay_disabled|roadside_assistance"
    )
    assert not any(map(names.is_protected, ordinary.split("|")))


@pytest.mark.parametrize(
    ("ordinary", "others", "codes"),
    [
        (range(80), [-9] * 9 + [-8, -7], [-9, -8, -7]),
        (range(14), [98] * 9 + [96], [96, 98]),
        (range(300, 851, 10), [999] * 9, [999]),
        (range(-500, 500, 7), [-9999] * 9, [-9999]),
        (range(60), [-1] * 9, [-1]),
        (range(9), [-2, -1] * 9, []),
        (range(0, 900, 9), [-3, -18, -250.5] * 9, []),
        (range(96), [96, 97, 98, 99] * 9, []),
        (range(14), [99], []),
        (range(300, 851, 10), [9999] * 4, [9999]),
        (range(0, 9000, 50), [9999] * 4, []),
    ],
)
def test_special_codes_are_told_from_scales_and_amounts(ordinary, others, codes):
    assert find_special_codes({"x": np.array([*ordinary, *others], float)}) == {"x": codes}


@pytest.mark.parametrize(
    ("name", "target", "bad", "counts", "left_out"),
    [
        ("german.data", "x21", "2", (1_000, 300), []),
        ("german.data-numeric", "x25", "2", (1_000, 300), []),
        ("australian.dat", "x15", "0", (690, 383), []),
        ("crx.data", "x16", "-", (690, 383), []),
        ("hmeq.csv", "BAD", "1", (5_960, 1_189), []),
        ("hmeq.sas7bdat", "BAD", "1", (5_960, 1_189), []),
        ("heloc.csv", "RiskPerformance", "Bad", (10_459, 5_459), []),
        ("semicolon_decimal_comma.csv", "VarObj", "S", (3_000, 637), ["ID", "Nacionalidad"]),
        ("dollar_amounts.csv", "Credit Risk", "High", (425, 211), ["Gender", "Marital Status"]),
        ("chinese_headers.csv", "违约", "是", (850, 183), ["ID"]),
        ("lending_club_percent.csv", "loan_status", "Charged Off", (39_786, 5_670), []),
        ("auto_accepts.csv", "bad", "1", (5_837, 1_196), ["app_id", "weight"]),
        (
            "taiwan_two_headers.xlsx",
            "default payment next month",
            "1",
            (30_000, 6_636),
            ["ID", "SEX", "MARRIAGE"],
        ),
    ],
)
def test_published_files_need_no_editing(
    init, staged, tmp_path, public_data, name, target, bad, counts, left_out
):
    path = public_data / "as-saved" / name
    document = init(path, target=target, bad=bad)
    assert (document["rows"], document["bads"]) == counts
    assert with_role(document, "ignored") + with_role(document, "protected") == left_out
    columns = staged(path, Project.open(tmp_path / "trial").settings)
    assert (len(columns[target]), columns[target].count(1)) == counts
    assert not any(columns["_unreadable"])


def test_sas_and_csv_agree_to_the_digits_that_the_csv_kept(public_data):
    text, sas = (
        read_table(public_data / "as-saved" / f"hmeq.{end}") for end in ("csv", "sas7bdat")
    )
    pd.testing.assert_frame_equal(text, sas, rtol=1e-9)
    pd.testing.assert_frame_equal(text.rank(numeric_only=True), sas.rank(numeric_only=True))
