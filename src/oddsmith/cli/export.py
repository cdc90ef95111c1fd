"""`oddsmith export`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddsmith.cli.options import HERE, JsonOption, ProjectOption
from oddsmith.cli.terminal import Terminal
from oddsmith.common import files
from oddsmith.common.attributes import dropped_as_leaks
from oddsmith.common.errors import InputError
from oddsmith.store.project import Project

if TYPE_CHECKING:
    from oddsmith.engine.engine import Engine
    from oddsmith.exports.sql import Exported


class Format(StrEnum):
    SQL = "sql"
    PMML = "pmml"
    XLSX = "xlsx"


def export(
    kind: Annotated[Format, typer.Option("--format", help="What to write.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    model: Annotated[
        int | None, typer.Option(metavar="VERSION", help="This version, and not the champion.")
    ] = None,
    dialect: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Such as postgres. Unset, it suits DuckDB and SQLite."),
    ] = None,
    table: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The table that the SQL reads; applicants unless set."),
    ] = None,
    card: Annotated[
        bool, typer.Option("--card", help="Export the card of a version that serves the booster.")
    ] = False,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Write the served model as SQL, or the card as SQL, PMML or an Excel workbook."""
    home = Project.open(project)
    home.refuse_to_overwrite(out)
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file for the export.")
    if kind != Format.SQL and (dialect, table) != (None, None):
        raise InputError("--dialect and --table apply to --format sql alone. Leave them out.")
    from oddsmith.boosting.classifier import BoostedClassifier
    from oddsmith.exports.booster import ExportedBooster
    from oddsmith.exports.card import ExportedCard
    from oddsmith.store.versions import open_version

    version = open_version(home, model)
    version.refuse_if_barred()
    served, engine, notes = version.manifest.choice.served, version.engine, []
    terms = version.policy, version.number, home.settings.only("id"), engine.contract.columns
    exported: Exported
    differs = f"Version {version.number} serves the booster, and its card scores differently."
    if card or not isinstance(version.model, BoostedClassifier):
        exported = ExportedCard.of(version.models.card, *terms)
        notes += [] if served == "scorecard" else [differs]
    elif kind == Format.SQL:
        exported = ExportedBooster.of(version.model, *terms)
        notes.append(
            "The booster's SQL gives the score, PD, grade and decision, but no reasons. Take"
            " those from `oddsmith score`, or add --card for the card, which scores differently."
        )
    else:
        raise InputError(
            f"{differs} Add --card to export the card all the same, export the booster with"
            f' --format sql, or set training.model = "scorecard" in {home.settings_file} and'
            " train again."
        )
    self_check = None
    if kind == Format.SQL or isinstance(exported, ExportedBooster):
        self_check = out.with_name(f"{out.stem}.check.sql")
        home.refuse_to_overwrite(self_check)
        notes += _write_sql(exported, engine, out, self_check, dialect, table)
    elif kind == Format.PMML:
        from oddsmith.exports.pmml import card_as_pmml

        files.write_text(out, card_as_pmml(exported))
    else:
        from oddsmith.exports.card_workbook import write_card_workbook

        if version.manifest.rejects is not None:
            notes.append("The levels' figures include declined applicants, with inferred outcomes.")
        leaks = dropped_as_leaks(version.manifest.leaks)
        write_card_workbook(exported, out, notes=notes, left_out=version.manifest.left_out | leaks)

    terminal = Terminal(as_json)
    for note in notes:
        terminal.say(note, "yellow")
    terminal.say(f"The {exported.kind} of version {version.number}: {out}")
    if self_check:
        terminal.say(f"Its self-check, which must return no row in your database: {self_check}")
    terminal.result(
        {
            "version": version.number,
            "served": served,
            "model": exported.kind,
            "format": kind.value,
            "out": str(out.absolute()),
            "self_check": self_check and str(self_check.absolute()),
            "attributes": [attribute.name for attribute in exported.attributes],
            "notes": notes,
        }
    )


def _write_sql(
    exported: "Exported",
    engine: "Engine",
    out: Path,
    self_check: Path,
    dialect: str | None,
    table: str | None,
) -> list[str]:
    """Returns what the user should know."""
    from oddsmith.exports.sql import DEFAULT_TABLE, as_sql
    from oddsmith.exports.sql_check import self_check_as_sql
    from oddsmith.exports.sql_dialects import BOOSTER_SETTINGS, PORTABLE, TESTED_DIALECTS

    dialect = (dialect or PORTABLE).lower().replace("postgresql", "postgres")
    queries = {
        out: as_sql(exported, dialect=dialect, table=DEFAULT_TABLE if table is None else table),
        self_check: self_check_as_sql(exported, engine, dialect=dialect),
    }
    for path, query in queries.items():
        with files.atomic(path) as draft:
            # As bytes, so that a line break inside a category is never translated.
            draft.write_bytes(query.encode())
    notes = []
    if exported.id_column is None:
        notes.append('No column has role = "id", so the query returns the attributes instead.')
    if exported.kind == "booster" and dialect in BOOSTER_SETTINGS:
        notes.append(
            f"The query is long. Run this first, in the same session: {BOOSTER_SETTINGS[dialect]}"
        )
    if dialect not in TESTED_DIALECTS:
        notes.append(
            f"The {dialect} dialect is translated but not tested. Run the self-check before you"
            " rely on it."
        )
    return notes
