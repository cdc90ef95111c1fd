import re
import shlex
import shutil
from pathlib import Path

import pytest

from oddsmith.schemas.section import Section
from oddsmith.schemas.settings.project import Settings
from oddsmith.sources import inbox

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_tutorial_runs_as_written(oddsmith, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(inbox, "QUIET_SECONDS", 0)
    text = (ROOT / "docs" / "tutorial.md").read_text()
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})
    *lines, last = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    for program, *arguments in map(shlex.split, lines):
        if program == "cp":
            shutil.copy(*arguments)
        else:
            outcome = oddsmith(*arguments)
            assert outcome.status == 0, outcome.stderr
    assert len(oddsmith("models", "--json").json["versions"]) >= 2
    assert all(Path(name).exists() for name in ("scores.csv", "card.sql"))
    assert last == "oddsmith serve"  # It never returns; tests/orchestration runs it.


def test_the_reference_lists_every_setting():
    reference = (ROOT / "docs" / "reference.md").read_text()
    for table, field in Settings.model_fields.items():
        if isinstance(field.default, Section):
            [line] = [row for row in reference.splitlines() if row.startswith(f"| `[{table}]`")]
            assert re.findall(r"`(\w+)", line) == list(type(field.default).model_fields)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
