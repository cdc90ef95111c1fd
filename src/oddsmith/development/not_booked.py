"""How a version sees the applicants who never had a loan, for an approval rate of applicants."""

import numpy as np
import pandas as pd
import pyarrow as pa

from oddsmith.development.fitting import Development
from oddsmith.development.selection import SOURCE, Selection
from oddsmith.schemas.loans import WEIGHT
from oddsmith.schemas.scores import POSITION
from oddsmith.schemas.version import Manifest, NotBooked
from oddsmith.store import tables
from oddsmith.store.models import Models

_QUANTILES = 200


def with_not_booked(
    manifest: Manifest, selection: Selection, development: Development, models: Models
) -> Manifest:
    """They are the declined of `[rejects]`, or else the rows that are marked as not booked."""
    model = models.of_kind(manifest.choice.served)
    if development.augmented and development.rejects:
        booked = sum(tables.row_group_sizes(development.path))
        rows = tables.read_frame(development.augmented)[booked:]
        weights, share = rows[WEIGHT], development.rejects.declined_share
    else:
        rows, weights = _values(selection, model.attribute_names_)
        share = float(selection.not_booked["share"].sum())
    if not weights.sum():
        return manifest
    places = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    pds = model.predict_proba(rows)[:, 1]
    quantiles = np.quantile(pds, places, weights=weights, method="inverted_cdf")
    return manifest.model_copy(update={"not_booked": NotBooked(share=share, pds=list(quantiles))})


def _values(selection: Selection, names: list[str]) -> tuple[pd.DataFrame, "pd.Series[float]"]:
    whole = [at for at, batch in enumerate(selection.sources) if all(map(batch.has, names))]
    drawn = selection.not_booked[selection.not_booked[SOURCE].isin(whole)]
    parts = [
        values.select(names)
        for source in drawn[SOURCE].unique()
        for _, values in selection.sources[source].values(
            selection.received.contract, names, drawn[POSITION][drawn[SOURCE] == source].to_numpy()
        )
    ]
    return tables.to_frame(pa.concat_tables(parts)) if parts else pd.DataFrame(), drawn["share"]
