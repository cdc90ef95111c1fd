"""Turn a model's view of applicants into grades, decisions, reasons and flags."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddsmith.common.arrays import Floats
from oddsmith.schemas.policy import DECISIONS, Policy
from oddsmith.scoring.model import CreditModel


def grade_of(pds: Floats, policy: Policy) -> "pd.Categorical[str]":
    codes = np.searchsorted(list(policy.grades.values()), pds, side="left")
    return pd.Categorical.from_codes(codes, pd.Index(list(policy.grades)))


def decision_of(pds: Floats, worst_pds: Floats, policy: Policy) -> "pd.Categorical[str]":
    """An approval that the riskiest reading of its No Information would reverse is referred."""
    codes = np.where(pds > policy.cutoff_pd, 2, worst_pds > policy.highest_approved_pd)
    return pd.Categorical.from_codes(codes, pd.Index(DECISIONS))


def decide(model: CreditModel, applicants: Any, policy: Policy) -> pd.DataFrame:
    """`score`, `pd`, `grade`, `decision`, four reasons and `flags` for each applicant."""
    evaluation = model.evaluate(applicants)
    pds = model.scale_.pd_of_score(evaluation.score)
    worst_pds = np.maximum(pds, model.scale_.pd_of_score(evaluation.worst_score))
    columns = {
        "score": evaluation.score,
        "pd": pds,
        "grade": grade_of(pds, policy),
        "decision": decision_of(pds, worst_pds, policy),
        **model.reasons_of(evaluation, cutoff_pd=policy.cutoff_pd, method=policy.reasons_against),
        "flags": _flags(evaluation.no_information, model.attribute_names_),
    }
    return pd.DataFrame(columns, index=getattr(applicants, "index", None), copy=False)


def _flags(no_information: NDArray[np.bool_], names: Sequence[str]) -> "pd.Categorical[str]":
    codes = np.zeros(len(no_information), dtype=np.int32)
    wordings = [""]
    flagged = np.flatnonzero(no_information.any(axis=1))
    if len(flagged):
        packed = np.ascontiguousarray(np.packbits(no_information[flagged], axis=1))
        patterns = packed.view(f"V{packed.shape[1]}").ravel()
        _, examples, pattern = np.unique(patterns, return_index=True, return_inverse=True)
        codes[flagged] = pattern + 1
        for row in flagged[examples]:
            lost = ", ".join(names[place] for place in np.flatnonzero(no_information[row]).tolist())
            wordings.append(f"No Information: {lost}")
    return pd.Categorical.from_codes(codes, pd.Index(wordings, dtype="str"))
