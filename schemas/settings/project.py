"""The whole of oddsmith.toml, and how it is loaded."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from oddsmith.common.errors import InputError
from oddsmith.schemas.contract import Contract
from oddsmith.schemas.settings.booster import BoosterSettings
from oddsmith.schemas.settings.card import CardSettings
from oddsmith.schemas.settings.decisions import DecisionSettings
from oddsmith.schemas.settings.machine import ComputeSettings, StoreSettings
from oddsmith.schemas.settings.monitoring import MonitoringSettings
from oddsmith.schemas.settings.rejects import RejectSettings
from oddsmith.schemas.settings.serving import ServeSettings
from oddsmith.schemas.settings.training import (
    OutcomeSettings,
    RetrainingSettings,
    ScaleSettings,
    TrainingSettings,
)


class Settings(Contract):
    training: TrainingSettings = TrainingSettings()
    scale: ScaleSettings = ScaleSettings()
    scorecard: CardSettings = CardSettings()
    booster: BoosterSettings = BoosterSettings()
    rejects: RejectSettings = RejectSettings()
    decisions: DecisionSettings = DecisionSettings()
    outcomes: OutcomeSettings = OutcomeSettings()
    monitoring: MonitoringSettings = MonitoringSettings()
    retraining: RetrainingSettings = RetrainingSettings()
    serve: ServeSettings = ServeSettings()
    compute: ComputeSettings = ComputeSettings()
    store: StoreSettings = StoreSettings()


def load_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{path} does not exist. Run `oddsmith init` first, or name the folder with --project."
        ) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}. Correct it.") from None
    except ValidationError as error:
        problems = "\n".join(f"  {_describe(problem)}" for problem in error.errors())
        raise InputError(f"{path} needs correcting:\n{problems}") from None


def _describe(problem: Mapping[str, Any]) -> str:
    place = ".".join(str(part) for part in problem["loc"])
    if problem["type"] != "extra_forbidden":
        message = problem["msg"].removeprefix("Value error, ")
        return f"{place}: {message}" if place else message
    known = _keys_of(problem["loc"][:-1])
    if close := difflib.get_close_matches(str(problem["loc"][-1]).lower(), known, n=1):
        return f"{place} is not a setting. Did you mean {close[0]}?"
    return f"{place} is not a setting. The choices there are: {', '.join(known)}."


def _keys_of(table: tuple[int | str, ...]) -> list[str]:
    schema = Settings.model_json_schema()
    node: dict[str, Any] = schema
    for part in table:
        node = node.get("properties", {}).get(part) or node["additionalProperties"]
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
    return list(node["properties"])
