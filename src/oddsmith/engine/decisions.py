"""Turn a model's view of applicants into grades, decisions, reasons and flags."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from oddsmith.common.arrays import Floats, Mask
from oddsmith.common.attributes import NO_ANSWER_CODE
from oddsmith.schemas.policy import DECISIONS, Policy
from oddsmith.scoring.model import CreditModel


def grade_of(pds: Floats, policy: Policy) -> "pd.Categorical[str]":
    codes = np.searchsorted(list(policy.grades.values()), pds, side="left")
    return pd.Categorical.from_codes(codes, pd.Index(list(policy.grades)))


def decision_of(pds: Floats, worst_pds: Floats, policy: Policy) -> "pd.Categorical[str]":
    """An approval is referred if the riskiest reading of its flagged values would reverse it."""
    codes = np.where(pds > policy.cutoff_pd, 2, worst_pds > policy.highest_approved_pd)
    return pd.Categorical.from_codes(codes, pd.Index(DECISIONS))


def decide(model: CreditModel, applicants: Any, policy: Policy) -> pd.DataFrame:
    """`score`, `pd`, `grade`, `decision`, four reasons and `flags` for each applicant."""
    evaluation = model.evaluate(applicants)
    pds = model.scale_.pd_of_score(evaluation.score)
    far, worst = (
        _far_values(applicants, model.attribute_names_, policy, len(pds)),
        evaluation.worst_score,
    )
    if len(doubted := np.flatnonzero(far.any(axis=0))):
        worst = worst.copy()
        worst[doubted] = model.worst_score(
            evaluation.routes.T.take(doubted, axis=1), far[:, doubted]
        )
    worst_pds = np.maximum(pds, model.scale_.pd_of_score(worst))
    columns = {
        "score": evaluation.score,
        "pd": pds,
        "grade": grade_of(pds, policy),
        "decision": decision_of(pds, worst_pds, policy),
        **model.reasons_of(evaluation, cutoff_pd=policy.cutoff_pd, method=policy.reasons_against),
        "flags": _flags(evaluation.no_information, far.T, model.attribute_names_),
    }
    return pd.DataFrame(columns, index=getattr(applicants, "index", None), copy=False)


def _far_values(applicants: Any, names: Sequence[str], policy: Policy, rows: int) -> Mask:
    """A row for each attribute."""
    far = np.zeros((len(names), rows), dtype=bool)
    for place, name in enumerate(names):
        if limits := policy.limits.get(name):
            values = np.asarray(applicants[name], dtype=float)
            beyond = (values < limits.low) | (values > limits.high)
            if beyond.any():
                far[place] = beyond & (values > NO_ANSWER_CODE) & ~np.isin(values, limits.codes)
    return far


def _flags(no_information: Mask, far: Mask, names: Sequence[str]) -> "pd.Categorical[str]":
    codes, wordings = np.zeros(len(far), dtype=np.int32), [""]
    if len(flagged := np.flatnonzero(no_information.any(axis=1) | far.any(axis=1))):
        both = np.hstack([no_information[flagged], far[flagged]])
        packed = np.ascontiguousarray(np.packbits(both, axis=1))
        patterns = packed.view(f"V{packed.shape[1]}").ravel()
        _, examples, pattern = np.unique(patterns, return_index=True, return_inverse=True)
        codes[flagged] = pattern + 1
        for row in flagged[examples]:
            kinds = {"No Information": no_information[row], "Far from any value seen": far[row]}
            said = (
                f"{kind}: {', '.join(compress(names, of))}"
                for kind, of in kinds.items()
                if of.any()
            )
            wordings.append("; ".join(said))
    return pd.Categorical.from_codes(codes, pd.Index(wordings, dtype="str"))
