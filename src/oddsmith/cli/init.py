"""`oddsmith init`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddsmith.cli.options import HERE, JsonOption, ProjectOption
from oddsmith.cli.terminal import Terminal, showing_progress
from oddsmith.common import files
from oddsmith.common.errors import InputError, OddsmithError
from oddsmith.store.project import Project

if TYPE_CHECKING:
    from oddsmith.schemas.contract import Column, ReadingSettings, Role
    from oddsmith.sources.inference import Proposal


def _option(name: str, metavar: str, text: str) -> object:
    return typer.Option(name, metavar=metavar, help=text, show_default=False)


def init(
    file: Annotated[Path, typer.Argument(help="Past loans: CSV, Parquet, Excel, SAS and more.")],
    target: Annotated[str, _option("--target", "COL", "The column of outcomes.")],
    bad: Annotated[list[str], _option("--bad", "VALUE", "The outcome of a bad loan. Repeats.")],
    good: Annotated[
        list[str] | None,
        _option("--good", "VALUE", "The outcome of a good loan, if there are over two. Repeats."),
    ] = None,
    not_booked: Annotated[
        list[str] | None,
        _option(
            "--not-booked", "VALUE", "The outcome of an application that was no loan. Repeats."
        ),
    ] = None,
    id_column: Annotated[
        str | None, _option("--id", "COL", "The column that names a loan.")
    ] = None,
    date: Annotated[str | None, _option("--date", "COL", "The date of application.")] = None,
    weight: Annotated[str | None, _option("--weight", "COL", "The sample weight.")] = None,
    sheet: Annotated[str | None, _option("--sheet", "NAME", "The sheet of a workbook.")] = None,
    encoding: Annotated[
        str | None, _option("--encoding", "NAME", "If not UTF-8, UTF-16 or Windows-1252.")
    ] = None,
    decimal: Annotated[
        str | None, _option("--decimal", ".|,", "The decimal mark, if the file leaves it open.")
    ] = None,
    date_order: Annotated[
        str | None, _option("--date-order", "day-first|month-first", "If the file leaves it open.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace oddsmith.toml.")] = False,
    project: ProjectOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Read a file of past loans, and write the contract and the settings to oddsmith.toml."""
    from oddsmith.sources.inference import propose_contract

    folder = Project(project.expanduser().resolve())
    if folder.settings_file.exists():
        if not force:
            raise InputError(f"{folder.settings_file} exists. Edit it, or replace it with --force.")
        Project.open(folder.root)
    reading = _reading(sheet=sheet, encoding=encoding, decimal=decimal, date_order=date_order)
    named: dict[Role, str | None] = {
        "target": target,
        "id": id_column,
        "date": date,
        "weight": weight,
    }
    with showing_progress():
        proposal = propose_contract(
            file.expanduser(),
            {role: name for role, name in named.items() if name is not None},
            bad=bad,
            good=good or (),
            not_booked=not_booked or (),
            reading=reading,
        )
    _create(folder, proposal)
    _show(Terminal(as_json), folder, proposal, project)


def _reading(**options: str | None) -> "ReadingSettings":
    from pydantic import ValidationError

    from oddsmith.schemas.contract import ReadingSettings

    try:
        return ReadingSettings.model_validate(options)
    except ValidationError as error:
        problem = error.errors()[0]
        option = str(problem["loc"][0]).replace("_", "-")
        raise InputError(f"--{option}: {problem['msg'].removeprefix('Value error, ')}.") from None


def _create(project: Project, proposal: "Proposal") -> None:
    """Write the settings and make the folders, or else leave everything as it was."""
    from oddsmith.schemas.settings.template import render_settings
    from oddsmith.store.commits import prepare

    contract = proposal.contract
    given = Path(contract.data.file)
    path = given.parent.resolve() / given.name
    stored = path.relative_to(project.root) if path.is_relative_to(project.root) else path
    data = contract.data.model_copy(update={"file": stored.as_posix()})
    text = render_settings(contract.model_copy(update={"data": data}), proposal.remarks)
    inbox = project.inbox("applications").parent
    made = (*project.root.parents, project.root, project.settings_file, inbox, project.store)
    new = [each for each in made if not each.exists()]
    before = None if project.settings_file in new else project.settings_file.read_bytes()
    try:
        files.write_text(project.settings_file, text)
        prepare(project)
    except (OddsmithError, OSError):
        for each in new:
            files.remove(each)
        if before is not None and project.settings_file.read_bytes() != before:
            project.settings_file.write_bytes(before)
        raise


def _show(terminal: Terminal, project: Project, proposal: "Proposal", typed: Path) -> None:
    from oddsmith.development.readiness import obstacles_to_training

    contract, target = project.settings, proposal.target
    unknown = proposal.rows - target.bads - target.goods
    notes = list(proposal.notes)
    if (encoding := proposal.sample.encoding) not in (None, "utf_8", "utf_16"):
        notes.append(f"Read as {encoding}. If accents look wrong, use --encoding.")
    if contract.only("id") is None:
        notes.append("Without --id, a row is known by its position; outcome files need an id.")
    if contract.only("date"):
        notes.append(
            f"Outcomes count as read today, so loans under {contract.outcomes.window_months} months"
            " old will not train. Set extract_date or outcomes_final if that is wrong."
        )
    obstacles = obstacles_to_training(proposal, contract)
    notes += [f"As it stands, train will refuse this file: {why}" for why in obstacles]
    terminal.table(
        ("Column", "Role", "Type", "Notes"),
        (
            (name, column.role, column.type, proposal.remarks.get(name) or _details(column))
            for name, column in contract.columns.items()
        ),
    )
    terminal.say(
        f"{proposal.rows:,} rows: {target.bads:,} bad ({', '.join(target.bad)}), {target.goods:,}"
        f" good ({', '.join(target.good)}), {unknown:,} with no known outcome."
    )
    for note in notes:
        terminal.say(note, style="yellow")
    where = "" if typed == HERE else f" --project {shlex.quote(str(typed))}"
    terminal.say(f"Wrote {project.settings_file}. Check it, then run: oddsmith train{where}")
    terminal.result(
        {
            "settings": str(project.settings_file),
            "rows": proposal.rows,
            "bads": target.bads,
            "goods": target.goods,
            "unknown": unknown,
            "columns": {
                name: {"role": column.role, **column.model_dump(mode="json", exclude_defaults=True)}
                for name, column in contract.columns.items()
            },
            "notes": notes,
            "trainable": not obstacles,
        }
    )


def _details(column: "Column") -> str:
    details = [] if column.min is None else [f"at least {column.min:g}"]
    details += [f"in {column.unit}"] if column.unit else []
    codes = [code if isinstance(code, str) else f"{code:.15g}" for code in column.special_codes]
    for label, values in (
        ("special codes", codes),
        ("no answer", column.no_answer),
        ("no information", column.no_information),
    ):
        details += [f"{label}: {', '.join(map(str, values))}"] if values else []
    return "; ".join(details)
