"""The gate for a file of applications: it is held where it is broken, and that moves decisions.

Great Expectations names the columns that are not as they were in development. Such a column is
broken if it shows one of the patterns in `breaks`, against development and against every file
that is known to be sound.
"""

import math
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
from oddsmith.validation.profile import agreements, describe, ranks_of
from oddsmith.validation.suite import Suite, as_the_suite_reads

LEAST_ROWS, SAMPLE_ROWS = 100, 5_000
_LEAST_CHANGED = {True: 0.004, False: 0.01}
"""By whether the break is one that no drift could be."""
_LEAST_REDRAWN = 2_000
_MOST_DECLINED, _SELDOM_BLANK, _DIFFERENT_P, _DIFFERENT_AUC = 0.8, 0.1, 1e-3, 0.1
_NEARER = 0.7


@dataclass(frozen=True)
class Sound:
    """Rows that are known to be sound, in the columns that they have."""

    rows: pd.DataFrame
    of_booked_loans: bool = False


def unmet(
    suite: Suite, rows: pd.DataFrame, *, counted: bool = False
) -> list[tuple[dict[str, Any], int | None]]:
    return list(
        sidecar.call("oddsmith.validation.expectations:unmet_expectations", suite, rows, counted)
    )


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
    moved = set(broken)
    for name, fit in fits.items():
        one = profile.columns[name]
        # A partner that is broken in itself would explain the disagreement.
        is_clear = not moved.intersection(one.partners)
        if is_clear and breaks.has_come_apart(fit, one.agreement, compared[name].telling_rows):
            broken.setdefault(name, []).append(breaks.MISALIGNED)
    references = list(sound()) if broken else []
    for reference in references:
        broken = dict(_still_broken(broken, compared, reference, engine, profile.columns))
    if all(reference.of_booked_loans for reference in references):
        blanks = [name for name, found in broken.items() if found == [breaks.BLANKS]]
        others = {name: one for name, one in profile.columns.items() if name not in broken}
        for name in blanks:
            if _is_blank_for_others(compared[name], rows, others):
                del broken[name]
    if not broken:
        return None
    wholly = _misaligned(broken) | {name for name in broken if breaks.RECODED in broken[name]}
    changed = _share_changed(rows, engine, {name: compared[name] for name in broken}, wholly)
    # One column out of step takes its partners with it. The one that has lost most is named.
    apart = sorted(
        _misaligned(broken), key=lambda name: fits[name] - profile.columns[name].agreement
    )
    echoes = [
        name
        for place, name in enumerate(apart)
        if len(broken[name]) == 1
        and set(apart[:place]).intersection(profile.columns[name].partners)
    ]
    findings = [
        Finding(subjects=[name], pattern=found[0], words=describe_break(name, found[0], compared))
        for name, found in broken.items()
        if name not in echoes
    ]
    findings[0].subjects += echoes
    return Hold(findings=findings, decisions_changed=math.ceil(changed * of))


def is_material(hold: Hold | None, rows: int) -> bool:
    """A break in a column that hardly decides anything holds no file."""
    if hold is None:
        return False
    is_plain = any(finding.pattern in breaks.PLAIN for finding in hold.findings)
    return (hold.decisions_changed or 0) >= _LEAST_CHANGED[is_plain] * rows


def _misaligned(broken: Mapping[str, list[str]]) -> set[str]:
    return {name for name, found in broken.items() if breaks.MISALIGNED in found}


def _still_broken(
    broken: Mapping[str, list[str]],
    compared: Mapping[str, Comparison],
    sound: Sound,
    engine: Engine,
    profiles: Mapping[str, ColumnProfile],
) -> Iterator[tuple[str, list[str]]]:
    """Sound rows clear a column that has only gone on where they had already gone."""
    apart = _misaligned(broken)
    fits = agreements(sound.rows.reindex(columns=list(profiles)), profiles) if apart else {}
    for name, found in broken.items():
        cleared = set()
        if name in fits and breaks.has_come_apart(fits[name], profiles[name].agreement):
            cleared.add(breaks.MISALIGNED)
        if name in sound.rows:
            reference = describe(sound.rows[name], engine.contract.columns[name])
            anew = Comparison(compared[name].values, reference, len(sound.rows))
            # Size alone counts here: a small file must not clear a column for want of significance.
            shown = anew.breaks(of_booked_loans=sound.of_booked_loans, significant=1)
            if anew.index < _NEARER * compared[name].index and not any(shown):
                cleared |= set(found) - {breaks.MISALIGNED}
        if left := [pattern for pattern in found if pattern not in cleared]:
            yield name, left


def _is_blank_for_others(
    column: Comparison, rows: pd.DataFrame, others: Mapping[str, ColumnProfile]
) -> bool:
    """Some fields are filled only once a loan is agreed, so that other applicants lack them."""
    if not others or column.now[0] > _MOST_DECLINED or column.before[0] > _SELDOM_BLANK:
        return False
    blank, ranks = column.cells == 0, ranks_of(rows, others)
    found = stats.mannwhitneyu(ranks[blank], ranks[~blank])
    gaps = np.abs(found.statistic / blank.sum() / (~blank).sum() - 0.5)
    return bool(((found.pvalue < _DIFFERENT_P / len(gaps)) & (gaps >= _DIFFERENT_AUC)).any())


def _share_changed(
    rows: pd.DataFrame, engine: Engine, broken: Mapping[str, Comparison], wholly: set[str]
) -> float:
    rng, draws = np.random.default_rng(0), -(-_LEAST_REDRAWN // len(rows))
    repaired = pd.concat(
        rows.assign(
            **{name: one.repaired(rng, every_row=name in wholly) for name, one in broken.items()}
        )
        for _ in range(draws)
    )
    now, before = (
        decide(engine.model, table, engine.policy)["decision"].to_numpy()
        for table in (rows, repaired)
    )
    return float(np.mean(np.tile(now, draws) != before))
