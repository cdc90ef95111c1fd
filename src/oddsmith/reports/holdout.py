"""The holdout loans on which a version's report is drawn, and the tables made from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.attributes import REASON_COLUMNS
from oddsmith.common.keys import recurring_borrowers
from oddsmith.development.samples import borrower_ids
from oddsmith.engine.decisions import decide, grade_of
from oddsmith.metrics import fairness
from oddsmith.metrics.curves import cumulative_shares
from oddsmith.metrics.cutoffs import cutoff_table
from oddsmith.metrics.rates import ScoredLoans
from oddsmith.reports.pages import records
from oddsmith.schemas.loans import BAD, MODEL_KINDS, PD, WEIGHT, ModelKind
from oddsmith.store import tables
from oddsmith.store.versions import HOLDOUT, Version

Row = dict[str, Any]

MOST_LOANS = 100_000
_CURVE_POINTS = 250
_APPROVAL_RATES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0)
_LOANS_IN_A_BAND, _MOST_BANDS = 60, 10
_DECLINES_READ, _EXAMPLES, _PROXIES = 300, 5, 3


@dataclass(frozen=True)
class Protected:
    column: str
    groups: list[Row]
    proxies: dict[str, float]
    """The strongest among the served model's attributes."""


@dataclass(frozen=True)
class Holdout:
    version: Version
    frame: pd.DataFrame
    sampled: bool

    @classmethod
    def of(cls, version: Version) -> Self:
        """All of the holdout, or `MOST_LOANS` of it at random, with the same share of bads."""
        table = tables.read_arrow(version.file(HOLDOUT))
        rows = np.flatnonzero(table[WEIGHT].to_numpy() > 0)
        if sampled := len(rows) > MOST_LOANS:
            rows = np.random.default_rng(version.manifest.seed).permutation(rows)
            by_outcome = rows[np.argsort(table[BAD].to_numpy()[rows], kind="stable")]
            rows = np.sort(_spread(by_outcome, MOST_LOANS))
        return cls(version, tables.to_frame(table.take(rows)), sampled)

    @cached_property
    def loans(self) -> ScoredLoans:
        """With the served model's PDs."""
        frame = self.frame
        pds, weight = frame[self.version.pd_column].to_numpy(), frame[WEIGHT].to_numpy()
        recurring = recurring_borrowers(borrower_ids(frame))
        return ScoredLoans(frame[BAD].to_numpy() == 1, pds, weight, recurring)

    @cached_property
    def levels(self) -> dict[str, NDArray[np.uint16]]:
        return {name: bins.locate(self.frame[name]) for name, bins in self.version.bins().items()}

    @cached_property
    def sample(self) -> pd.DataFrame:
        """The version's sample of development loans."""
        return self.version.sample()

    @cached_property
    def sample_levels(self) -> dict[str, NDArray[np.uint16]]:
        return {name: bins.locate(self.sample[name]) for name, bins in self.version.bins().items()}

    @cached_property
    def curves(self) -> dict[ModelKind, pd.DataFrame]:
        bad, weight = self.loans.bad, self.loans.weight
        return {
            kind: cumulative_shares(
                bad, self.frame[PD[kind]], sample_weight=weight, most_points=_CURVE_POINTS
            )
            for kind in MODEL_KINDS
        }

    @property
    def cost_ratio(self) -> float:
        """The one that is set, or else the one for which the cut-off in force is right."""
        stated = self.version.project.settings.decisions.cost_ratio
        return stated or 1 / float(np.clip(self.version.policy.cutoff_pd, 1e-6, 1 - 1e-6)) - 1

    @cached_property
    def cutoffs(self) -> pd.DataFrame:
        """`cutoff_table`, with each cut-off's `score`."""
        loans = self.loans
        table = cutoff_table(
            loans.pd, loans.bad, sample_weight=loans.weight, cost_ratio=self.cost_ratio
        )
        return table.assign(score=self.version.model.scale_.score_of_pd(table["cutoff_pd"]))

    def cutoff_in_force(self) -> Row | None:
        """Its row of `cutoffs`; None where it declines every loan."""
        cutoff = self.version.policy.cutoff_pd
        passed = self.cutoffs[self.cutoffs["cutoff_pd"] <= cutoff]
        return next(iter(records(passed.tail(1))), None)

    def cutoff_rows(self) -> list[Row]:
        """Cut-offs at round approval rates, the cheapest, and the one in force."""
        table, cutoff = self.cutoffs, self.version.policy.cutoff_pd
        round_rates = np.searchsorted(table["approval_rate"], np.array(_APPROVAL_RATES) - 1e-12)
        cheapest = int(table["expected_cost"].argmin())
        in_force = int((table["cutoff_pd"] <= cutoff).sum()) - 1
        shown = table.iloc[sorted({*round_rates, cheapest, in_force} - {-1})]
        marks = {"cheapest": shown.index == cheapest, "in_force": shown.index == in_force}
        # The riskiest loan that passes lies a little inside the cut-off, which has one figure.
        shown = shown.assign(
            cutoff_pd=shown["cutoff_pd"].mask(marks["in_force"], cutoff),
            score=shown["score"].mask(marks["in_force"], self.version.model.riskiest_score(cutoff)),
        )
        return records(shown.assign(**marks))

    def calibration_bands(self) -> pd.DataFrame:
        """The bad rate and mean PD in bands of about equal numbers of loans."""
        pds = self.loans.pd
        bands = int(np.clip(len(pds) // _LOANS_IN_A_BAND, 2, _MOST_BANDS))
        band = np.searchsorted(np.quantile(pds, np.arange(1, bands) / bands), pds)
        filled = np.flatnonzero(np.bincount(band))
        return pd.DataFrame([self.loans.take(band == one).calibration() for one in filled])

    def master_scale(self) -> list[Row]:
        """A row for each grade. One with no loans has no `figures`."""
        policy, loans = self.version.policy, self.loans
        grade_of_loan, rows = grade_of(loans.pd, policy).codes, []
        for place, (grade, highest_pd) in enumerate(policy.grades.items()):
            own = loans.take(grade_of_loan == place)
            rows.append(
                {
                    "grade": grade,
                    "highest_pd": highest_pd,
                    "score": self.version.model.riskiest_score(highest_pd),
                    "share": own.weight.sum() / loans.weight.sum(),
                    "figures": own.calibration() if len(own.bad) else None,
                }
            )
        return rows

    def grade_concentration(self) -> float:
        """The Herfindahl index: the sum of the grades' squared shares."""
        weights = np.bincount(grade_of(self.loans.pd, self.version.policy).codes, self.loans.weight)
        return float(weights @ weights / weights.sum() ** 2)

    def protected(self) -> list[Protected]:
        version, found = self.version, []
        for name in version.contract.names("protected"):
            # A recalibration keeps an older contract, whose columns may since have gone.
            if name in self.frame:
                groups = fairness.protected_groups(self.frame[name])
                approved_to = version.policy.highest_approved_pd
                table = fairness.group_table(groups, self.loans, cutoff_pd=approved_to)
                used = {name: self.levels[name] for name in version.model.attribute_names_}
                proxies = fairness.proxy_strengths(groups, used, self.loans.weight).head(_PROXIES)
                strongest = {str(proxy): value for proxy, value in proxies.items() if value > 0}
                found.append(Protected(name, records(table), strongest))
        return found

    def reasons(self) -> Row | None:
        """Some declines from the nearest miss to the riskiest, and the commonest first reasons."""
        pds = self.loans.pd
        declined = np.flatnonzero(pds > self.version.policy.cutoff_pd)
        if not len(declined):
            return None
        rows = _spread(declined[np.argsort(pds[declined], kind="stable")], _DECLINES_READ)
        decided = decide(self.version.model, self.frame.iloc[rows], self.version.policy)
        weight = pd.Series(self.loans.weight[rows], index=decided.index)
        first = weight.groupby(decided[REASON_COLUMNS[0]], observed=True).sum() / weight.sum()
        return {
            "examples": records(decided.iloc[_spread(np.arange(len(rows)), _EXAMPLES)]),
            "commonest": first.nlargest(_EXAMPLES).to_dict(),
            "declines": len(rows),
        }


def _spread(rows: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    return rows.take(np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(np.intp))
