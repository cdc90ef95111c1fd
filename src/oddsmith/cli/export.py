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
    from oddsmith.exports.card import ExportedCard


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
    """Write the card as SQL, as PMML or as an Excel workbook."""
    home = Project.open(project)
    home.refuse_to_overwrite(out)
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name a file for the card.")
    if kind != Format.SQL and (dialect, table) != (None, None):
        raise InputError("--dialect and --table apply to --format sql alone. Leave them out.")
    from oddsmith.exports.card import ExportedCard
    from oddsmith.store.versions import open_version

    version = open_version(home, model)
    served, notes = version.manifest.choice.served, []
    if served != "scorecard":
        differs = f"Version {version.number} serves the booster, and its card scores differently."
        if not card:
            raise InputError(
                f"{differs} Add --card to export the card all the same, or set training.model ="
                f' "scorecard" in {home.settings_file} and train again.'
            )
        notes.append(differs)
    columns = version.engine.contract.columns
    exported = ExportedCard.of(
        version.models.card, version.policy, version.number, home.settings.only("id"), columns
    )
    if kind == Format.SQL:
        notes += _write_sql(exported, out, dialect, table)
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
    terminal.say(f"The card of version {version.number}: {out}")
    terminal.result(
        {
            "version": version.number,
            "served": served,
            "format": kind.value,
            "out": str(out.absolute()),
            "attributes": [attribute.name for attribute in exported.attributes],
            "notes": notes,
        }
    )


def _write_sql(
    card: "ExportedCard", out: Path, dialect: str | None, table: str | None
) -> list[str]:
    """Returns what the user should know."""
    from oddsmith.exports.sql import DEFAULT_TABLE, card_as_sql
    from oddsmith.exports.sql_inputs import PORTABLE, TESTED_DIALECTS

    dialect = (dialect or PORTABLE).lower().replace("postgresql", "postgres")
    query = card_as_sql(card, dialect=dialect, table=DEFAULT_TABLE if table is None else table)
    with files.atomic(out) as draft:
        # As bytes, so that a line break inside a category is never translated.
        draft.write_bytes(query.encode())
    notes = []
    if card.id_column is None:
        notes.append('No column has role = "id", so the query returns the attributes instead.')
    if dialect not in TESTED_DIALECTS:
        notes.append(
            f"The {dialect} dialect is translated but not tested. Compare its results with"
            " `oddsmith score` before you rely on it."
        )
    return notes
