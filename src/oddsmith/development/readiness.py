"""Foresee, from the rows that `init` looked at, why `train` would refuse their file."""

import datetime as dt
from collections.abc import Iterator

import pandas as pd

from oddsmith.common.errors import InputError
from oddsmith.engine.reader import Reader, Rows
from oddsmith.schemas.loans import FEWEST_IN_A_PART, LEAST_OF_EACH_CLASS
from oddsmith.schemas.rows import BOOKED, OUTCOME, ROW
from oddsmith.schemas.settings.project import Settings
from oddsmith.sources.inference import Proposal
from oddsmith.store.book import history_reading
from oddsmith.store.maturity import MaturityRule
from oddsmith.validation.rows import tolerated_failures


def obstacles_to_training(proposal: Proposal, settings: Settings) -> list[str]:
    """Each says what is wrong and how to put it right."""
    try:
        reader = Reader.of(proposal.sample, history_reading(settings, settings))
    except InputError as error:
        return [str(error)]
    rows = reader.read(next(reader.blocks(proposal.sample)))
    # One row that was looked at stands for this many in the file.
    scale = 1.0 if proposal.sample_is_whole else proposal.rows / len(rows.table)
    failing = round(scale * rows.failing.sum()) + proposal.set_aside
    if failing > tolerated_failures(proposal.rows, settings.data.max_failed_share):
        causes = {" ".join(why): scale * mask.sum() for why, mask in rows.faults.items()}
        causes["the row has more or fewer cells than the header, or repeats a key"] = (
            proposal.set_aside
        )
        return [
            f"about {failing:,} of its {proposal.rows:,} rows fail the contract, most often because"
            f" {max(causes, key=causes.__getitem__)}. Correct those rows, ignore the column, or"
            " raise max_failed_share."
        ]
    return list(_too_few_loans(_mature_loans(rows, settings), scale, settings))


def _mature_loans(rows: Rows, settings: Settings) -> pd.DataFrame:
    """`id`, `bad` and any `date` of the loans that would train."""
    table, date = rows.table.filter(~rows.failing), settings.only("date")
    booked = table[BOOKED].fill_null(True).to_numpy()
    loans = pd.DataFrame(
        {
            "id": table[settings.only("id") or ROW].cast("string").to_pandas(),
            "bad": table[OUTCOME].to_pandas().where(booked),
            "booked": booked,
        }
    )
    if date:
        rule = MaturityRule(**settings.outcomes.model_dump())
        loans["date"] = table[date].to_pandas()
        cohort = loans["date"].dt.to_period(rule.cohort[0].upper()).dt.start_time.rename("cohort")
        counts = loans.groupby(cohort).agg(booked=("booked", "sum"), outcomes=("bad", "count"))
        cohorts = rule.cohort_maturity(counts.reset_index(), as_of=dt.date.today())
        loans = loans[cohort.isin(cohorts.loc[cohorts["mature"], "cohort"])]
    return loans.dropna(subset="bad")


def _too_few_loans(loans: pd.DataFrame, scale: float, settings: Settings) -> Iterator[str]:
    def fewest(some: pd.DataFrame) -> int:
        bads = int(some["bad"].sum())
        return round(scale * min(bads, len(some) - bads))

    if fewest(loans) < LEAST_OF_EACH_CLASS:
        mature = (
            " Loans count only once their cohort's window has closed and nearly all have an"
            " outcome; if the outcomes are final, set outcomes_final = true."
        )
        yield (
            f"it needs {LEAST_OF_EACH_CLASS} bad and {LEAST_OF_EACH_CLASS} good loans, and has"
            f" {fewest(loans):,} of one class.{mature if 'date' in loans else ' Add loans.'}"
        )
        return
    if "date" not in loans and not settings.data.keys_recur:
        return  # The split is then by class, and leaves enough of each.
    from oddsmith.development.splitting import choose_split  # It brings Numba, which is slow.

    training = settings.training
    split = choose_split(loans, None, training.holdout_share, training.seed)
    if min(fewest(loans[split.development]), fewest(loans[split.holdout])) < FEWEST_IN_A_PART:
        yield (
            f"its split ({split.method}) leaves too few bad or good loans on one side. Add loans,"
            " change holdout_share, or check the id and date columns."
        )
