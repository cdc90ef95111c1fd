"""The text of a new oddsmith.toml."""

from collections.abc import Mapping
from typing import Any

import tomlkit
from tomlkit.items import Table

from oddsmith.schemas.contract import Contract
from oddsmith.schemas.settings.project import Settings

_DATA_COMMENTS = {
    "file": "past loans; a relative path starts at this folder",
    "bad": "target values of a bad loan",
    "good": "any value that is neither means that the outcome is unknown",
    "not_booked": "applications that never became loans",
    "extract_date": "the day on which the outcomes were read",
    "outcomes_final": "true if even the newest loans' outcomes are final",
    "keys_recur": "rows may share an id and a date",
    "max_failed_share": "a file is refused when more of its rows than this fail",
    "sheet": "in a workbook",
    "encoding": "of text that is neither UTF-8 nor UTF-16",
    "decimal": "decides 1,234 where a file does not",
    "date_order": "decides 03/04/2024; a file in the other order is refused",
}
_COLUMN_COMMENTS = (
    "role: id, date, target, weight, attribute, protected (reports only) or ignored.",
    "type: number, category, date or text.",
    "A row is quarantined if it breaks min, max or values = [...].",
    "Each of special_codes, a number or a word, gets its own level. See also no_answer,",
    "no_information, cuts, groups, trend and reason.",
)
_COMMON_SETTINGS = {
    "training": {
        "model": "auto, scorecard or booster",
        "holdout_share": "kept out of fitting, to measure the models",
    },
    "scale": {
        "odds": "good to bad",
        "at_points": "the score at those odds",
        "pdo": "points that double the odds",
    },
    "outcomes": {"window_months": "how long a loan is watched before its outcome is known"},
}


def render_settings(contract: Contract, remarks: Mapping[str, str]) -> str:
    """The contract, with a comment for each column in `remarks`, and the usual settings."""
    document = tomlkit.document()
    document.add(
        tomlkit.comment("The data contract and the settings. Edit, then `oddsmith train`.")
    )
    document["data"] = _data_table(contract)
    columns = tomlkit.table()
    for line in _COLUMN_COMMENTS:
        columns.add(tomlkit.comment(line))
    for name, column in contract.columns.items():
        stated = {"role": column.role, **column.model_dump(exclude_defaults=True)}
        inline = tomlkit.inline_table()
        inline.update({key: _plain(value) for key, value in stated.items()})
        columns[name] = inline
        if name in remarks:
            inline.comment(remarks[name])
    document["columns"] = columns
    defaults = Settings(data=contract.data, columns=contract.columns).model_dump()
    for section, comments in _COMMON_SETTINGS.items():
        document[section] = _commented(defaults[section], comments)
    decisions = tomlkit.table()
    decisions.add(tomlkit.comment("cutoff_pd = 0.1 # or cutoff_score, approval_rate or bad_rate"))
    document["decisions"] = decisions
    serve = tomlkit.table()
    serve.add(tomlkit.comment('time_zone = "Europe/London" # of the schedules; UTC unless set'))
    serve.add(tomlkit.comment('webhook = "https://..." # is sent each alarm'))
    document["serve"] = serve
    return tomlkit.dumps(document)


def _data_table(contract: Contract) -> Table:
    values = contract.data.model_dump()
    shown = {*contract.data.model_dump(exclude_defaults=True), "max_failed_share"}
    if contract.only("date"):
        shown.add("outcomes_final")
    return _commented(values, {key: text for key, text in _DATA_COMMENTS.items() if key in shown})


def _commented(values: Mapping[str, Any], comments: Mapping[str, str]) -> Table:
    table = tomlkit.table()
    for key, comment in comments.items():
        item = tomlkit.item(_plain(values[key]))
        table[key] = item
        item.comment(comment)
    return table


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(each) for each in value]
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if whole else value
