"""Judge a challenger against the champion, on loans that neither was trained on."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from oddsmith.common.keys import DATE, ID, hash_ids, is_among
from oddsmith.development.gate import SwapSet, judge_challenger, swap_set
from oddsmith.schemas.loans import LOAN_ID
from oddsmith.schemas.policy import APPROVE
from oddsmith.schemas.version import Gate, Manifest
from oddsmith.store import book, received
from oddsmith.store.models import Models
from oddsmith.store.project import Project
from oddsmith.store.versions import Version, open_champion
from oddsmith.tasks.parts import Loans
from oddsmith.tasks.stage import stage

_RECENT_MONTHS, _MOST_RECENT = 12, 500_000


@stage()
def judge(project: Project, manifest: Manifest, folder: Path) -> Manifest:
    """The manifest of the models in `folder`, with the verdict against today's champion."""
    champion = open_champion(project)
    if champion is None:
        return manifest
    challenger = Version(project, manifest, Models(folder))
    return manifest.model_copy(update={"gate": _verdict(champion, challenger)})


def _verdict(champion: Version, challenger: Version) -> Gate:
    holdout = challenger.holdout()
    if obstacle := _obstacle(champion, challenger, holdout):
        return Gate(against=champion.number, passed=False, findings=[obstacle])
    seen = hash_ids(champion.trained_on()[ID])
    reserved = holdout[~is_among(hash_ids(holdout[LOAN_ID]), seen)]
    loans = Loans.of(reserved, champion.manifest.attributes)
    verdict = asdict(
        judge_challenger(
            bad=loans.bad,
            champion_pd=champion.model.predict_proba(loans.X)[:, 1] if len(reserved) else [],
            challenger_pd=reserved[challenger.pd_column],
            sample_weight=loans.weight,
            groups=loans.groups,
            swap=_swap_set(champion, challenger),
        )
    )
    stated = {name: verdict.pop(name) for name in Gate.model_fields if name in verdict}
    return Gate(against=champion.number, figures=verdict, **stated)


def _obstacle(champion: Version, challenger: Version, holdout: pd.DataFrame) -> str | None:
    if missing := [name for name in champion.manifest.attributes if name not in holdout]:
        return f"The champion cannot be compared, as these loans lack {', '.join(missing)}."
    old, new = champion.manifest, challenger.manifest
    id_column = champion.contract.only("id")
    same_file = old.lineage.sources[0].sha256 == new.lineage.sources[0].sha256
    first, last = new.split.holdout.first_date, old.split.development.last_date
    all_later = first is not None and last is not None and first > last
    if all_later or (id_column == challenger.contract.only("id") and (id_column or same_file)):
        return None
    return (
        "The champion cannot be compared: with no id in common, nothing shows which of these loans"
        " it was trained on."
    )


def _swap_set(champion: Version, challenger: Version) -> SwapSet | None:
    recent = _recent_applications(champion, challenger)
    if recent is None:
        return None
    old, new, known = champion.score(recent), challenger.score(recent), challenger.sample()
    return swap_set(
        champion_approves=old["decision"] == APPROVE,
        challenger_approves=new["decision"] == APPROVE,
        champion_pd=old["pd"],
        champion_pd_with_outcomes=champion.model.predict_proba(known)[:, 1],
        levels=champion.levels(recent),
        levels_with_outcomes=champion.levels(known),
    )


def _recent_applications(champion: Version, challenger: Version) -> pd.DataFrame | None:
    """The last year's applications, approved or not, from the files that both models can score."""
    needed = list(dict.fromkeys([*champion.manifest.attributes, *challenger.manifest.attributes]))
    frames: list[pd.DataFrame] = []
    rows = 0
    for batch in reversed(received.latest_readings(champion.project, "applications")):
        if not set(needed) <= set(batch.columns()):
            continue
        for keys, values in zip(batch.key_parts(), batch.valid_parts(needed), strict=True):
            if rows >= _MOST_RECENT:
                break
            # Attributes go by number here, since a lender's own may be called "id" or "date".
            numbered = values.select(needed).to_pandas().set_axis(range(len(needed)), axis=1)
            arrived = book.is_dated_up_to(keys, challenger.manifest.lineage.as_of)
            frames.append(keys.join(numbered)[arrived])
            rows += len(frames[-1])
    if not rows:
        return None
    recent = book.first_of_each_key(frames)
    if DATE in recent:
        recent = recent[
            ~(recent[DATE] <= recent[DATE].max() - pd.DateOffset(months=_RECENT_MONTHS))
        ]
    return recent[list(range(len(needed)))].set_axis(needed, axis=1)
