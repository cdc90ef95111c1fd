"""The Arrow schemas of the monitoring history, and the result of a run.

Rows are in order of time within each version and segment. A figure that does not apply is null.
"""

import datetime as dt
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from oddsmith.schemas.records import Record


def _fields(kind: pa.DataType, names: str) -> list[pa.Field]:
    return [pa.field(name, kind) for name in names.split()]


_PLACE = [
    pa.field("version", pa.int32()),
    *_fields(pa.string(), "segment segment_value period first_cohort last_cohort"),
    *_fields(pa.date32(), "start end"),
]
"""`segment` is null for the whole book. `period` is a cohort (2024-03, 2024-Q1 or 2024) or pooled
cohorts ("2024-03 to 2024-05"). With no date a cohort is a file, and `start` and `end` are null."""

_CALIBRATION = _fields(pa.float64(), "mean_pd bad_rate bad_rate_low bad_rate_high jeffreys_p")

PERIODS = pa.schema(
    [
        *_PLACE,
        *_fields(pa.string(), "status note"),
        *_fields(pa.int64(), "applicants loans bads"),
        *_fields(pa.float64(), "approval_rate psi"),
        *_fields(pa.float64(), "auc auc_low auc_high gini gini_low gini_high ks ks_low ks_high"),
        *_fields(pa.float64(), "baseline_auc baseline_gini baseline_gini_low baseline_gini_high"),
        *_fields(pa.float64(), "baseline_ks ecb_p estimated_gini brier"),
        pa.field("pooled_from", pa.string()),
        *_fields(pa.float64(), "pooled_gini pooled_gini_low pooled_gini_high"),
        *_CALIBRATION,
    ]
)
"""`status` is "measured", "too few" (mature, and waiting to be pooled), "not evaluable" or
"not mature"; `note` says why. Only the last has `estimated_gini`, which uses no outcome. `loans`
are those with an outcome, `psi` is the score's, and intervals are 95%. `pooled_gini` covers up to
six measured periods, from the cohort `pooled_from` to this period."""

GRADES = pa.schema(
    [
        *_PLACE,
        pa.field("grade", pa.string()),
        *_fields(pa.int64(), "applicants loans bads"),
        pa.field("share", pa.float64()),
        *_CALIBRATION,
    ]
)
"""Every grade in each row of `PERIODS`. `share` is of applicants; the rest needs maturity."""

STABILITY = pa.schema(
    [
        *_PLACE,
        *_fields(pa.string(), "attribute population reference level"),
        *_fields(pa.float64(), "psi p_value points share_before share_now"),
        pa.field("alarming", pa.bool_()),
    ]
)
"""The score is the attribute "(score)". `population` is "approved" or "applicants", so a period
has up to two rows for an attribute; a heat map takes the larger `psi`. `reference` is "holdout" or
a period. `points` is the change in the mean of the card's points, and `level` the level that moved
most. Periods here are pooled by applicants alone, so they can be shorter than in `PERIODS`."""

MIGRATION = pa.schema(
    [*_PLACE, *_fields(pa.string(), "before after"), pa.field("borrowers", pa.int64())]
)
"""Grades in the period before and in this one. It is empty unless ids recur."""

ALARMS = pa.schema(
    [
        pa.field("version", pa.int32()),
        *_fields(pa.string(), "kind subject since raised_in until message"),
        pa.field("open", pa.bool_()),
        *_fields(pa.string(), "worse_since escalated_in"),
        pa.field("effect", pa.float64()),
    ]
)
"""`kind` is "gini", "calibration" or "population". `since`, `raised_in` and `until` are cohorts;
`raised_in` is the `last_cohort` of a period. `worse_since` and `escalated_in` are the like for the
latest escalation. `effect` is the estimated share of applicants whose decision the fault changes.
A version's rows are in order of urgency."""

ANNOUNCED = pa.schema(
    [
        pa.field("version", pa.int32()),
        *_fields(pa.string(), "kind subject message"),
        *_fields(pa.int64(), "since raised"),
        pa.field("as_of", pa.date32()),
    ]
)
"""Every alarm that people were told of. `since` and `raised` are days from 1970 or, with no date,
files' numbers in order of arrival. An escalation is a further row, with a later `raised`."""


class RunRecord(Record):
    """What a history was computed from."""

    as_of: dt.date
    replay: bool
    version: int | None
    """The version monitored; None where no champion could have existed on that day."""
    notices: list[str]
    refused: dict[str, str]
    held: dict[str, str] = {}
    """Each outcome file that could not be used, and what is wrong with it."""
    outcomes: dict[str, int]
    """What became of each reported outcome, as in `OutcomeCounts`."""
    applications: dict[str, int] = {}
    """`rows_in`, and of those the `monitored`, `not_scored`, `copies`, `trained_among` and
    `later`."""
    files: dict[str, str] = {}
    """The SHA-256 of each of the history's tables."""


class AlarmRecord(BaseModel):
    kind: str
    subject: str
    since: str
    raised_in: str
    until: str
    open: bool
    worse_since: str | None
    escalated_in: str | None
    effect: float | None
    message: str
    also: tuple[str, ...]
    """The other columns that broke with the subject."""
    new: bool
    """This run raised or escalated it."""
    span: tuple[int, int]
    """`since` and `raised`, as in `ANNOUNCED`."""


class MonitoringResult(RunRecord):
    periods: list[dict[str, Any]]
    """The monitored version's rows of `PERIODS`, for the whole book."""
    alarms: list[AlarmRecord]
    history: Path
    """The folder of the history's tables."""
    report: Path

    @property
    def standing_alarms(self) -> list[AlarmRecord]:
        """Those that are open or new, the most pressing first, and one for each subject."""
        first: dict[tuple[str, str], AlarmRecord] = {}
        for alarm in self.alarms:
            if alarm.open or alarm.new:
                first.setdefault((alarm.kind, alarm.subject), alarm)
        return list(first.values())

    @property
    def new_alarms(self) -> list[AlarmRecord]:
        return [alarm for alarm in self.standing_alarms if alarm.new]
