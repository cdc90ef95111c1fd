"""The gate for a file of applications: it is held where it is broken, and that moves decisions.

Great Expectations names the columns that are not as they were in development. Such a column is
broken if it shows one of the patterns in `breaks`, against development and against every file
that is known to be sound.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from oddsmith.common import sidecar
from oddsmith.engine.decisions import decide
from oddsmith.engine.engine import Engine
from oddsmith.schemas.profile import ColumnProfile, Profile
from oddsmith.schemas.receipt import Finding, Hold
from oddsmith.validation import breaks
from oddsmith.validation.breaks import Comparison
from oddsmith.validation.causes import describe_break
from oddsmith.validation.profile import agreements, describe
from oddsmith.validation.suite import Suite, as_the_suite_reads

LEAST_ROWS, SAMPLE_ROWS = 100, 5_000
_LEAST_CHANGED = 0.01
_LEAST_REDRAWN = 2_000
_MOST_DECLINED, _DIFFERENT_P = 0.8, 1e-3


@dataclass(frozen=True)
class Sound:
    """Rows that are known to be sound, in the columns that they have."""

    rows: pd.DataFrame
    of_booked_loans: bool = False


def unmet(suite: Suite, rows: pd.DataFrame) -> list[tuple[dict[str, Any], bool]]:
    return list(sidecar.call("oddsmith.validation.expectations:unmet_expectations", suite, rows))


def find_breaks(
    rows: pd.DataFrame,
    engine: Engine,
    profile: Profile,
    suite: Suite,
    sound: Callable[[], Iterable[Sound]],
    *,
    of: int,
) -> Hold | None:
    """`rows` are a sample `of` so many. `sound` is asked only if something looks broken."""
    if len(rows) < LEAST_ROWS:
        return None
    suspects = {
        one["kwargs"]["column"] for one, _ in unmet(suite, as_the_suite_reads(rows, profile))
    }
    compared = {
        name: Comparison(rows[name], one, profile.rows) for name, one in profile.columns.items()
    }
    broken = {
        name: found
        for name in compared
        if name in suspects and (found := list(compared[name].breaks(of_booked_loans=True)))
    }
    fits = agreements(rows, profile.columns)
    for name, one in profile.columns.items():
        is_clear = name in fits and not set(broken).intersection(one.partners) - _misaligned(broken)
        if (
            is_clear
            and name not in broken
            and breaks.has_come_apart(fits[name], one.agreement, len(rows))
        ):
            broken[name] = [breaks.MISALIGNED]
    references = list(sound()) if broken else []
    for reference in references:
        broken = dict(_still_broken(broken, rows, reference, engine, profile.columns, fits))
    if all(reference.of_booked_loans for reference in references):
        blanks = [name for name, found in broken.items() if found == [breaks.BLANKS]]
        for name in [
            name for name in blanks if _is_blank_for_others(name, rows, engine, list(broken))
        ]:
            del broken[name]
    if not broken:
        return None
    changed = _share_changed(
        rows, engine, {name: compared[name] for name in broken}, _misaligned(broken)
    )
    findings = [
        Finding(subjects=[name], pattern=found[0], words=describe_break(name, found[0], compared))
        for name, found in broken.items()
    ]
    return Hold(findings=findings, decisions_changed=round(changed * of))


def is_material(hold: Hold | None, rows: int) -> bool:
    """A break in a column that hardly decides anything holds no file."""
    return hold is not None and (hold.decisions_changed or 0) >= _LEAST_CHANGED * rows


def _misaligned(broken: Mapping[str, list[str]]) -> set[str]:
    return {name for name, found in broken.items() if breaks.MISALIGNED in found}


def _still_broken(
    broken: Mapping[str, list[str]],
    rows: pd.DataFrame,
    sound: Sound,
    engine: Engine,
    profiles: Mapping[str, ColumnProfile],
    fits: Mapping[str, float],
) -> Iterator[tuple[str, list[str]]]:
    """Size alone counts here: a small file must not clear a column for want of significance."""
    apart = _misaligned(broken)
    before = agreements(sound.rows.reindex(columns=list(profiles)), profiles) if apart else {}
    for name, found in broken.items():
        if name in apart:
            still = name not in before or breaks.has_come_apart(fits[name], before[name])
        elif name in sound.rows:
            reference = describe(sound.rows[name], engine.contract.columns[name])
            comparison = Comparison(rows[name], reference, len(sound.rows))
            still = any(comparison.breaks(of_booked_loans=sound.of_booked_loans, significant=1))
        else:
            still = True
        if still:
            yield name, found


def _is_blank_for_others(name: str, rows: pd.DataFrame, engine: Engine, broken: list[str]) -> bool:
    """Some fields are filled only once a loan is agreed, so that other applicants lack them."""
    blank, others = (
        rows[name].isna().to_numpy(),
        engine.model.contributions(rows).drop(columns=broken),
    )
    if others.empty or blank.mean() > _MOST_DECLINED:
        return False
    chances = stats.mannwhitneyu(others[blank], others[~blank]).pvalue
    return bool((chances < _DIFFERENT_P / len(chances)).any())


def _share_changed(
    rows: pd.DataFrame, engine: Engine, broken: Mapping[str, Comparison], apart: set[str]
) -> float:
    rng, draws = np.random.default_rng(0), -(-_LEAST_REDRAWN // len(rows))
    repaired = pd.concat(
        rows.assign(
            **{name: one.repaired(rng, every_row=name in apart) for name, one in broken.items()}
        )
        for _ in range(draws)
    )
    now, before = (
        decide(engine.model, table, engine.policy)["decision"].to_numpy()
        for table in (rows, repaired)
    )
    return float(np.mean(np.tile(now, draws) != before))
