"""Tell an outcome file that cannot be true, or that drops loans unevenly, from bad news.

No rule here objects to a high bad rate, or to a model that has stopped ranking.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats

from oddsmith.schemas.receipt import Finding

WORDS = "unknown words"
NO_BADS, LEFT_OUT = INCOMPLETE = ("no bads", "bads left out")

_SURE, _LIKELY, _MIRRORED = 1e-4, 0.01, 0.05
_MATERIAL, _MOST_RANKED = 0.05, 50_000
_LEAST_REVERSED, _REVERSED_SHARE = 10, 0.1
_LEAST_SHARING, _MOST_WORDS, _LONGEST_WORD = 3, 5, 40


@dataclass(frozen=True)
class Tally:
    rows: int
    bads: int

    @property
    def rate(self) -> float:
        return self.bads / max(self.rows, 1)


@dataclass(frozen=True)
class Evidence:
    """One outcome file, set against the loans that it names."""

    loans: pd.DataFrame
    """Those that it gives an outcome: `bad`, `part` (its cohort) and, where they are known, `pd`
    and `declined`."""
    words: Mapping[str, int]
    """The rows of each new word that means neither bad, good nor not booked."""
    quarantined: Tally
    unmatched: Tally
    """Rows with an outcome, and no loan."""
    unreported: pd.DataFrame
    """The `pd` of each booked loan that has no outcome, in cohorts that are nearly complete."""
    completes: bool
    cured: int
    defaulted_late: int
    """Loans known as good that it calls bad, with no date inside their window."""
    known_bads: int
    """Before this file, in the cohorts that it touches."""
    lately: Tally
    """The outcomes that recent files have reversed, as `rows`, and all the `bads` known."""


def find_faults(file: Evidence, window_months: int) -> Iterator[Finding]:
    used = Tally(len(file.loans), int(file.loans["bad"].sum()))
    yield from _new_words(file.words, used)
    yield from _dropped(file, used)
    yield from _reversals(file, window_months)
    scored = file.loans.dropna(subset="pd")
    mostly_bad = scored[scored.groupby("part")["bad"].transform("mean") > 0.5]
    parts = [part for _, part in mostly_bad.groupby("part") if scored["bad"].mean() <= 0.5]
    for some, trials in [(scored, 1), *((part, len(parts)) for part in parts)]:
        if finding := _reversed_flag(some, trials, of=len(scored)):
            yield finding
            return
    yield from _declined_as_good(scored)
    yield from _one_class(file, scored)
    yield from _bads_left_out(file.unreported["pd"].dropna(), scored)


def _new_words(words: Mapping[str, int], used: Tally) -> Iterator[Finding]:
    rows = sum(words.values())
    if rows > _MATERIAL * used.bads and (rows >= _LEAST_SHARING or rows > used.rows):
        # A word that few rows share may be an applicant's own value, from a shifted column.
        common = [w for w in sorted(words, key=lambda w: -words[w]) if words[w] >= _LEAST_SHARING]
        named = ", ".join(f'"{w[:_LONGEST_WORD]}" in {words[w]:,}' for w in common[:_MOST_WORDS])
        yield Finding(
            pattern=WORDS,
            subjects=common,
            words=f"In {rows:,} rows the outcome is neither a bad nor a good value"
            f"{named and f' ({named})'}, so they would be dropped; {used.bads:,} other loans are"
            " bad. Add each word to data.bad, data.good or data.not_booked in oddsmith.toml."
            ' Accept the file if they mean "no outcome yet".',
        )


def _dropped(file: Evidence, used: Tally) -> Iterator[Finding]:
    kinds = {"fail the contract": file.quarantined}
    # Far more unknown ids than loans in want of an outcome are another book's.
    if file.unmatched.rows <= 2 * len(file.unreported):
        kinds["match no loan"] = file.unmatched
    for why, lost in kinds.items():
        whole = Tally(used.rows + lost.rows, used.bads + lost.bads)
        is_material = abs(whole.rate - used.rate) > _MATERIAL * whole.rate
        if is_material and min(_chance_of_fewer(lost, used), _chance_of_fewer(used, lost)) < _SURE:
            yield Finding(
                pattern="biased drop",
                words=f"{lost.rows:,} rows {why}, and {lost.rate:.0%} of them are bad. Without them"
                f" the bad rate would read {used.rate:.1%} in place of {whole.rate:.1%}.",
            )


def _reversals(file: Evidence, window_months: int) -> Iterator[Finding]:
    own, lately = file.cured + file.defaulted_late, file.lately
    counts = (own, file.known_bads), (own + lately.rows, lately.bads)
    if own and any(n >= max(_LEAST_REVERSED, _REVERSED_SHARE * bads) for n, bads in counts):
        others = f" Recent files have reversed {lately.rows:,} more." if lately.rows else ""
        yield Finding(
            pattern="reversals",
            words=f"It turns {file.cured:,} known bad loans good and {file.defaulted_late:,} known"
            f" good loans bad, where {file.known_bads:,} were bad.{others} An outcome says whether"
            " a loan"
            f" ever went bad in its first {window_months} months. A loan that has cured stays bad."
            " One that went bad later stays good, unless outcomes.window_months is raised. If the"
            " earlier outcomes were mistakes, accept this file.",
        )


def _reversed_flag(scored: pd.DataFrame, trials: int, *, of: int) -> Finding | None:
    bad = scored["bad"] == 1
    chance = _chance_of_riskier(scored["pd"][~bad], scored["pd"][bad])
    mirrors = bad.mean() > 0.5 and abs(special.logit([bad.mean(), scored["pd"].mean()]).sum()) < 0.7
    if chance * trials > (_MIRRORED if mirrors else _SURE):
        return None
    where = "In it" if len(scored) == of else f"In one cohort of {len(scored):,} loans"
    return Finding(
        pattern="reversed",
        words=f"{where}, the bad loans had lower PDs than the good ones"
        f" ({scored['pd'][bad].mean():.1%}"
        f" against {scored['pd'][~bad].mean():.1%}), and {bad.mean():.0%} are bad. Likely cause:"
        " the flag is reversed.",
    )


def _declined_as_good(scored: pd.DataFrame) -> Iterator[Finding]:
    others, approved = scored[scored["declined"]], scored[~scored["declined"]]
    lost, won = (Tally(len(side), int(side["bad"].sum())) for side in (others, approved))
    enough = _SURE if lost.bads else _LIKELY
    if lost.rows and won.rows and _chance_of_fewer(lost, won) < enough:
        yield Finding(
            pattern="declined as good",
            words=f"It gives outcomes for {lost.rows:,} applicants who were declined, and"
            f" {lost.rate:.1%} of them are bad, against {won.rate:.1%} of the approved. Likely"
            " cause: applicants who never had a loan are reported as good. Leave them out, or"
            " mark them 0 in a column named booked.",
        )


def _one_class(file: Evidence, scored: pd.DataFrame) -> Iterator[Finding]:
    """Goods and bads may come in files of their own, so this looks at what was known as well."""
    expected = scored["pd"].sum()
    no_bads = not (file.loans["bad"].any() or file.known_bads or file.words)
    if file.completes and no_bads and stats.poisson.cdf(0, expected / 2) < _SURE:
        yield Finding(
            pattern=NO_BADS,
            words=f"None of its {len(file.loans):,} loans is bad, where about {expected:,.0f} were"
            " expected. Likely cause: the flag was never set.",
        )


def _bads_left_out(unreported: "pd.Series[float]", scored: pd.DataFrame) -> Iterator[Finding]:
    approved = scored[~scored["declined"]]
    bads = approved["bad"].sum()
    if len(unreported) > 2 * _MATERIAL * bads and (
        _chance_of_riskier(unreported, approved["pd"]) < _LIKELY / 10
    ):
        yield Finding(
            pattern=LEFT_OUT,
            words=f"It gives no outcome for {len(unreported):,} approved loans, whose PDs are far"
            f" higher than the others' ({unreported.mean():.1%} against"
            f" {approved['pd'].mean():.1%}); {bads:,} others are bad. Likely cause: bad loans have"
            " left the system that it comes from. If they were never booked, list them with 0 in a"
            " column named booked.",
        )


def _chance_of_fewer(one: Tally, other: Tally) -> float:
    """Fisher's: of so few bads in `one`, if both had the same rate."""
    if not (one.rows and other.rows):
        return 1.0
    return float(
        stats.hypergeom.cdf(one.bads, one.rows + other.rows, one.bads + other.bads, one.rows)
    )


def _chance_of_riskier(one: "pd.Series[float]", other: "pd.Series[float]") -> float:
    if one.empty or other.empty:
        return 1.0
    one, other = (side[:: 1 + len(side) // _MOST_RANKED] for side in (one, other))
    found = stats.mannwhitneyu(one, other, alternative="greater", method="asymptotic")
    return float(np.nan_to_num(found.pvalue, nan=1))
