"""A version's report, for the credit committee."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup
from pydantic import BaseModel

from oddsmith.common import sidecar
from oddsmith.common.attributes import dropped_as_leaks
from oddsmith.metrics.fairness import FEW_LOANS
from oddsmith.reports import diagnostics, findings
from oddsmith.reports.attribute_profiles import Profile, profile_attributes
from oddsmith.reports.holdout import Holdout, Row
from oddsmith.reports.pages import compile_templates, records, write_page
from oddsmith.reports.printed_card import printed_card
from oddsmith.reports.upkeep import report_signature
from oddsmith.schemas.settings.project import Settings
from oddsmith.store.versions import Version

_CUTOFF_RULES = ("cutoff_pd", "cutoff_score", "approval_rate", "bad_rate", "cost_ratio")
_MOST_IMPORTANT = 20


def write_version_report(version: Version, out: Path) -> Markup:
    """Write the page under the project's present [decisions]. Returns its ROC chart, as SVG."""
    manifest, scale, cutoff = version.manifest, version.model.scale_, version.policy.cutoff_pd
    decisions = version.project.settings.decisions
    holdout = Holdout.of(version)
    with ThreadPoolExecutor(1) as thread:
        drawing = thread.submit(
            sidecar.call,
            "oddsmith.reports.holdout_charts:draw_charts",
            holdout.curves,
            manifest.choice.served,
            holdout.calibration_bands(),
            holdout.cutoffs,
            cutoff,
            scale,
        )
        periods, profiles = profile_attributes(holdout)
        protected = holdout.protected()
        marginal = diagnostics.marginal_ginis(holdout)
        correlations = diagnostics.correlations(holdout)
        compile_templates("version")
    drawn: dict[str, Markup] = drawing.result()
    write_page(
        "version.html",
        out,
        version=version,
        manifest=manifest,
        signature=report_signature(version),
        findings=findings.find(holdout, profiles, protected),
        holdout=holdout,
        weighted=holdout.loans.weight.min() < holdout.loans.weight.max(),
        charts=drawn,
        cutoff_rules=decisions.model_dump(include=set(_CUTOFF_RULES), exclude_none=True),
        protected=protected,
        few_loans=FEW_LOANS,
        low_ratio=findings.LOW_APPROVAL_RATIO,
        periods=periods,
        profiles=profiles,
        printed_card=printed_card(version.models.card, holdout.sample),
        marginal=marginal,
        correlations=correlations,
        importance=_importance(version, profiles),
        dropped=_dropped(version),
        column_settings=_column_settings(version),
        settings=_settings(version),
    )
    return drawn["roc"]


def _importance(version: Version, profiles: list[Profile]) -> list[Row]:
    """Each model's shares, for the attributes that matter most to the one that is served."""
    swings = {}
    for profile in (profile for profile in profiles if profile.on_card):
        points, share = np.array([(row["points"], row["share"]) for row in profile.levels]).T
        swings[profile.name] = share @ np.abs(points - share @ points)
    card = pd.Series(swings, dtype=float)
    shares = pd.DataFrame(
        {"scorecard": card / card.sum(), "booster": version.models.booster.importance()}
    )
    served = version.manifest.choice.served
    order = sorted(shares.columns, key=lambda kind: kind != served)
    shares = shares[shares.gt(0).any(axis=1)].sort_values(order, ascending=False)
    shown = shares.head(_MOST_IMPORTANT).reset_index(names="attribute")
    if len(rest := shares.iloc[_MOST_IMPORTANT:]):
        shown.loc[len(shown)] = [f"({len(rest)} more)", *rest.sum(min_count=1)]
    return records(shown)


def _dropped(version: Version) -> dict[str, dict[str, str]]:
    """Each column that a model does without, and why."""
    manifest, contract = version.manifest, version.contract
    neither = dropped_as_leaks(manifest.leaks)
    neither |= manifest.left_out | dict.fromkeys(contract.names("protected"), "protected")
    card = {name: why for name, why in version.models.card.dropped_.items() if name not in neither}
    return {"neither": neither, "card": card}


def _column_settings(version: Version) -> dict[str, str]:
    """What the contract says of each attribute beyond its type and the values allowed."""
    checks, stated = {"role", "type", "min", "max", "values"}, {}
    for name in version.contract.names("attribute"):
        column = version.contract.columns[name]
        if keys := column.model_dump(mode="json", exclude=checks, exclude_defaults=True):
            stated[name] = "; ".join(_as_set(*pair) for pair in keys.items())
    return stated


def _settings(version: Version) -> dict[str, list[tuple[str, bool]]]:
    """By table, each setting that has a value, and whether that differs from its default."""
    present = version.project.settings.model_dump(mode="json", include={"decisions"})
    tables = {}
    for table, values in (version.manifest.settings | present).items():
        if table != "columns":
            default = getattr(Settings.model_fields.get(table), "default", None)
            usual = default.model_dump(mode="json") if isinstance(default, BaseModel) else values
            tables[table] = [
                (_as_set(key, value), value != usual.get(key))
                for key, value in values.items()
                if value not in (None, [])
            ]
    return tables


def _as_set(key: str, value: Any) -> str:
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"
