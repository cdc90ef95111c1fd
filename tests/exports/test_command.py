import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from lender import Lender

from oddsmith.schemas.version import Manifest
from oddsmith.store.records import as_json, read_record


@pytest.fixture(scope="module")
def project(oddsmith, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("export"), np.random.default_rng(0)
    debt, home = rng.random(600).round(2), rng.choice(["Own", "Rent"], 600)
    loans = pd.DataFrame({"loan": [f"L{n}" for n in range(600)], "debt": debt, "home": home})
    loans["bad"] = (rng.random(600) < debt / 2 + (home == "Rent") / 4).astype(int)
    lender = Lender(folder, oddsmith).start(loans, "--id", "loan")
    lender.set("training", model="scorecard")
    lender.set("booster", max_trees=10)
    lender.run("train")
    return folder


def test_the_card_of_a_booster_version_must_be_asked_for(oddsmith, project, tmp_path):
    copy, out = shutil.copytree(project, tmp_path / "project"), tmp_path / "card.pmml"
    manifest = read_record(path := copy / "store/versions/0001/manifest.json", Manifest)
    manifest.choice.served = "booster"
    path.write_text(as_json(manifest))
    command = ("export", "--format", "pmml", "--out", out, "--project", copy)
    refused = oddsmith(*command)
    assert (refused.status, "--card" in refused.stderr, out.exists()) == (2, True, False)
    allowed = oddsmith(*command, "--card")
    assert (allowed.status, "serves the booster" in allowed.stdout, out.exists()) == (0, True, True)

    command = ("export", "--format", "sql", "--out", out := tmp_path / "a.sql", "--project", copy)
    assert "no reasons" in " ".join(oddsmith(*command).stdout.split())
    assert out.read_text().startswith("/* The booster")
    assert oddsmith(*command, "--card", "--json").json["model"] == "card"
    assert "reason_1" in out.read_text()


@pytest.mark.parametrize(
    ("out", "more", "message"),
    [
        ("loans.csv", (), "would change"),
        ("store/card.xlsx", (), "would change"),
        (".", (), "is a folder"),
        ("card.xlsx", ("--table", "new"), "--format sql alone"),
        ("card.xlsx", ("--model", "9"), "no version 9"),
    ],
)
def test_bad_requests_are_refused(oddsmith, project, out, more, message):
    done = oddsmith(
        "export", "--format", "xlsx", "--out", project / out, "--project", project, *more
    )
    assert (done.status, message in done.stderr) == (2, True)


def test_a_version_scores_and_exports_without_prefect(project, tmp_path):
    script = """
import sys
sys.modules["prefect"] = None
from oddsmith import load_version
from oddsmith.cli.app import main
print(load_version().score({"debt": 0.99, "home": "rent"})["reason_1"].notna().all())
main(["export", "--format", "xlsx", "--out", sys.argv[1]])
"""
    command = [sys.executable, "-c", script, tmp_path / "card.xlsx"]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("True\nThe card of version 1")
