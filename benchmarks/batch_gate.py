"""The gate on applications: the share of broken files that it holds, and of sound ones.

Each lender's model is fitted on its first loans, with the contract that `init` would write. Files
of 200 to 20,000 rows are drawn from the later ones. Half are judged as a first file, and half after
three sound ones. A mistake counts where it changes over 2% of the file's decisions.
"""

import argparse
import tempfile
import time
from collections import Counter, deque
from pathlib import Path

import faults
import numpy as np
import pandas as pd
from harness import verdict

from oddsmith import BoostedClassifier, Scorecard
from oddsmith.engine.decisions import decide
from oddsmith.engine.engine import Engine
from oddsmith.schemas.contract import ReadingSettings
from oddsmith.schemas.policy import Policy
from oddsmith.schemas.settings.decisions import DecisionSettings
from oddsmith.scoring.scale import default_cutoff
from oddsmith.simulation import simulate_portfolio
from oddsmith.sources.inference import propose_contract
from oddsmith.validation.applications import (
    LEAST_ROWS,
    SAMPLE_ROWS,
    Sound,
    find_breaks,
    is_material,
)
from oddsmith.validation.profile import build_profile
from oddsmith.validation.suite import suite_of

SIZES = (200, 500, 2_000, 20_000)
MATERIAL = 0.02


def typed(rows: pd.DataFrame, contract) -> pd.DataFrame:
    kinds = {name: contract.columns[name].type for name in contract.names("attribute")}
    columns = {
        name: rows[name].astype(float if kind == "number" else object)
        for name, kind in kinds.items()
    }
    return pd.DataFrame(columns).reset_index(drop=True)


class Lender:
    def __init__(self, name: str, past: pd.DataFrame, kind: type = Scorecard) -> None:
        with tempfile.TemporaryDirectory() as folder:
            past.to_parquet(path := Path(folder) / "past.parquet", index=False)
            contract = propose_contract(
                path, {"target": "bad"}, bad=["1"], reading=ReadingSettings()
            ).contract
        X, cut = typed(past, contract), len(past) * 3 // 4
        model = kind({name: contract.columns[name].spec() for name in X}).fit(
            X[:cut], past["bad"][:cut]
        )
        columns = {name: contract.columns[name] for name in model.attribute_names_}
        self.name, self.profile = (
            name,
            build_profile(X[:cut], columns, model.predict_proba(X[:cut])[:, 1]),
        )
        policy = Policy(default_cutoff(model.bad_rate_), DecisionSettings().grades)
        self.engine, self.suite = Engine(model, contract, policy), suite_of(self.profile, name)
        self.holdout, self.seconds = Sound(X[cut:][:SAMPLE_ROWS], of_booked_loans=True), []

    def hold(self, rows: pd.DataFrame, recent=()):
        start, sample = (
            time.process_time(),
            rows.sample(min(len(rows), SAMPLE_ROWS), random_state=0),
        )
        sound = [self.holdout, *(Sound(file[:SAMPLE_ROWS]) for file in recent)]
        found = find_breaks(
            sample, self.engine, self.profile, self.suite, lambda: sound, of=len(rows)
        )
        self.seconds.append(time.process_time() - start)
        return found if is_material(found, len(rows)) else None

    def decisions(self, rows: pd.DataFrame) -> np.ndarray:
        return decide(self.engine.model, rows, self.engine.policy)["decision"].to_numpy()


def lenders(data: Path):
    """Each with its later applicants."""
    simulated = simulate_portfolio(8_000, bad_rate=0.12, seed=1)
    applicants = simulate_portfolio(40_000, bad_rate=0.12, seed=2)
    yield Lender("simulated, card", simulated), applicants
    yield Lender("simulated, booster", simulated, BoostedClassifier), applicants
    for name in ("hmeq", "heloc", "taiwan", "gmsc"):
        loans = pd.read_parquet(data / "clean" / f"{name}.parquet").sample(frac=1, random_state=0)
        cut = min(len(loans) // 2, 20_000)
        yield (
            Lender(name, loans[:cut], BoostedClassifier if name == "hmeq" else Scorecard),
            loans[cut:],
        )
    loans = pd.read_parquet(data / "clean" / "lending_club.parquet").sort_values("date")
    early, is_late = loans[loans["date"] < "2011"], loans["date"].between("2011-01", "2011-06")
    yield Lender("lending_club", early.drop(columns="date")), loans[is_late]


def inject(data: Path, rounds: int, seed: int, verbose: bool) -> None:
    rng, counts, sound, seconds = np.random.default_rng(seed), Counter(), Counter(), []
    for lender, later in lenders(data):
        pool = typed(later, lender.engine.contract)

        def draw(size, pool=pool):
            return pool.sample(min(size, len(pool)), random_state=rng, ignore_index=True)

        for kind in [*faults.KINDS, *[None] * 10] * rounds:
            rows = draw(rng.choice(SIZES))
            recent = [draw(len(rows)) for _ in range(rng.choice([0, 3]))]
            if kind is None:
                sound[lender.hold(rows, recent) is not None] += 1
                continue
            # Most mistakes in a weak attribute change little, so a few attributes are tried.
            for _ in range(4):
                broken = faults.spoiled(rows, lender.engine.model.attribute_names_, kind, rng)
                if (
                    broken is not None
                    and (changed := np.mean(lender.decisions(broken) != lender.decisions(rows)))
                    > MATERIAL
                ):
                    counts[kind, held := lender.hold(broken, recent) is not None] += 1
                    if verbose and not held:
                        names = [name for name in rows if not rows[name].equals(broken[name])]
                        print(
                            f"  missed: {lender.name}, {kind}, {names}, {len(rows)} rows,"
                            f" {changed:.1%}",
                            flush=True,
                        )
                    break
        seconds += lender.seconds
    for kind in faults.KINDS:
        print(
            f"{kind:<34}{counts[kind, True]:>5} of {counts[kind, True] + counts[kind, False]:>3}"
            " held"
        )
    share = sum(n for (_, held), n in counts.items() if held) / counts.total()
    print(f"Broken: {share:.1%} of {counts.total():,} held; target 99%, {verdict(share >= 0.99)}")
    print(
        f"Sound: {sound[True]} of {sound.total():,} held; target 1 in 200,"
        f" {verdict(sound[True] * 200 <= sound.total())}"
    )
    print(
        f"CPU seconds a file: median {np.median(seconds):.2f}, 99th percentile"
        f" {np.quantile(seconds, 0.99):.2f}"
    )


def follow(lender: Lender, files: dict[str, pd.DataFrame]) -> None:
    """Real files in their order. One that is held is then accepted."""
    recent, held = deque(maxlen=3), 0
    for name, file in files.items():
        rows = typed(file, lender.engine.contract)
        if hold := lender.hold(rows, recent):
            held += 1
            print(
                f"  {name}, {hold.decisions_changed} of {len(rows)}:"
                f" {' '.join(f.words for f in hold.findings)}"
            )
        if len(rows) >= LEAST_ROWS:
            recent.append(rows)
    print(f"{lender.name}: {held} of {len(files)} files held", flush=True)


def drifting(data: Path) -> None:
    def by(rows, date, period):
        return {str(key): file for key, file in rows.groupby(rows[date].dt.to_period(period))}

    for name, since, period in (("lending_club", "2010", "M"), ("sba", "2001", "Q")):
        loans = pd.read_parquet(data / "clean" / f"{name}.parquet").sort_values("date")
        for kind in (Scorecard, BoostedClassifier):
            lender = Lender(
                f"{name}, {kind.__name__}", loans[loans["date"] < since].drop(columns="date"), kind
            )
            follow(lender, by(loans[loans["date"] >= since], "date", period))
    shifting = simulate_portfolio(48_000, months=24, shift_month=18)
    follow(Lender("the demo's shift", shifting[:24_000]), by(shifting[24_000:], "applied_on", "M"))
    accepts, rejects = (
        pd.read_csv(data / "as-saved" / f"auto_{kind}.csv") for kind in ("accepts", "rejects")
    )
    accepts = accepts.sample(frac=1, random_state=0).drop(columns="weight")
    for kind in (Scorecard, BoostedClassifier):
        follow(
            Lender(f"auto, {kind.__name__}", accepts, kind),
            {"with the rejects": pd.concat([accepts, rejects])},
        )
    # A lender who declined the riskier half, and whose first file has every applicant.
    everyone = simulate_portfolio(30_000, bad_rate=0.15, seed=3)
    for name, booked in (
        ("a bureau cut-off", everyone["bureau_score"] >= 690),
        (
            "policy rules",
            (everyone["late_payments_2y"] == 0)
            & (everyone["debt_to_income"] < 30)
            & (everyone["employment"] != "contract"),
        ),
    ):
        follow(
            Lender(f"booked by {name}", everyone[:20_000][booked[:20_000]]),
            {"all applicants": everyone[20_000:]},
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the public credit data")
    parser.add_argument("--rounds", type=int, default=4, help="of every mistake at every lender")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["drift", "mistakes"])
    parser.add_argument("--verbose", action="store_true", help="list each broken file that passed")
    options = parser.parse_args()
    if options.only != "mistakes":
        drifting(options.data)
    if options.only != "drift":
        inject(options.data, options.rounds, options.seed, options.verbose)


if __name__ == "__main__":
    main()
