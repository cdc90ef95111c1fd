"""Write scores where the user asks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from oddsmith.exports.scores import write_scores
from oddsmith.schemas.scores import DECISION_FIELDS, MODEL_VERSION, POSITION, WORDS
from oddsmith.store import ledger, tables
from oddsmith.store.versions import Version
from oddsmith.tasks.stage import stage


@stage("Writing the scores")
def write_out(version: Version, folders: list[Path], out: Path) -> None:
    """The scores in these folders of parts as one file, in the inputs' order."""
    paths = [path for folder in folders for path in ledger.parts_in(folder)]
    id_column = version.project.settings.only("id")
    keys = [id_column] if id_column else ["source", POSITION] if len(folders) > 1 else [POSITION]
    columns = [*keys, *(field.name for field in DECISION_FIELDS)]
    words = [field.name for field in DECISION_FIELDS if field.type == WORDS]

    def parts() -> Iterator[pa.Table]:
        for path in paths:
            part = tables.read_arrow(path, columns, as_categories=words)
            yield part.append_column(MODEL_VERSION, [np.full(len(part), version.number)])

    write_scores(parts(), out, rows=sum(sum(tables.row_group_sizes(path)) for path in paths))
