"""Signs that a file or a hand edit is not what its author meant, though it can be used."""

from collections.abc import Iterator

import pandas as pd

from oddsmith.common.attributes import category_key
from oddsmith.common.columns import as_categories
from oddsmith.schemas.settings.project import Settings
from oddsmith.store import tables
from oddsmith.store.received import Batch
from oddsmith.store.versions import Version

_LEAST_ROWS, _RISE_IN_BLANKS = 20, 0.3


def grouping_notices(settings: Settings, attributes: pd.DataFrame) -> Iterator[str]:
    """A rare category can be absent by chance, so a name that no loan has is no error."""
    for name in attributes.columns:
        if groups := settings.columns[name].groups:
            seen = set(as_categories(attributes[name]).keys)
            listed = (str(value) for group in groups for value in group)
            if absent := [value for value in listed if category_key(value) not in seen]:
                yield (
                    f"The groups of {name} list what no development loan has: {', '.join(absent)}."
                    " Check the spelling."
                )


def scoring_notices(version: Version, batch: Batch) -> Iterator[str]:
    used, columns = version.model.attribute_names_, version.project.settings.columns
    for name in used:
        if name in columns and columns[name].role != "attribute":
            yield (
                f"{name} is now {columns[name].role}, but version {version.number} still decides by"
                " it. Train and promote a new version."
            )
    first_rows = tables.to_frame(tables.read_arrow(batch.table, used, row_group=0))
    blank = first_rows.isna().mean()
    suspects = blank.index[blank >= _RISE_IN_BLANKS].tolist()
    if suspects and len(first_rows) >= _LEAST_ROWS:
        usual = version.sample(suspects).isna().mean()
        for name in suspects:
            if blank[name] - usual[name] >= _RISE_IN_BLANKS:
                yield (
                    f"{name} is blank in {blank[name]:.0%} of the rows, against {usual[name]:.0%}"
                    " in training. Check the file before you act on these scores."
                )
