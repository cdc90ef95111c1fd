"""The profile and the Great Expectations suite that each version saves."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from oddsmith.common import files
from oddsmith.schemas.contract import Contract
from oddsmith.schemas.loans import PD, WEIGHT, ModelKind
from oddsmith.store.models import Models
from oddsmith.store.records import as_json
from oddsmith.store.versions import PROFILE, SUITE
from oddsmith.validation.profile import build_profile
from oddsmith.validation.suite import suite_of


def write_profile(
    sample: pd.DataFrame, contract: Contract, models: Models, served: ModelKind, folder: Path
) -> None:
    """Of the served model's attributes, from a version's sample."""
    columns = {name: contract.columns[name] for name in models.of_kind(served).attribute_names_}
    if (weights := sample[WEIGHT].to_numpy()).std():
        # Each loan is drawn as often as its weight says, to within one.
        steps = (np.arange(len(sample)) + 0.5) / len(sample) * weights.sum()
        sample = sample.iloc[np.searchsorted(weights.cumsum(), steps)].reset_index(drop=True)
    profile = build_profile(sample, columns, sample[PD[served]].to_numpy())
    suite = json.dumps(suite_of(profile, "applications"), indent=2, ensure_ascii=False)
    files.write_text(folder / PROFILE, as_json(profile, indent=None))
    files.write_text(folder / SUITE, suite + "\n")
