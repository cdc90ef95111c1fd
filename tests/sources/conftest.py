import tempfile
from pathlib import Path

import pyarrow as pa
import pytest

from oddsmith.engine.reader import Reader
from oddsmith.schemas.contract import Contract
from oddsmith.store.book import history_reading
from oddsmith.store.intake import copy_cells
from oddsmith.store.received import Batch


@pytest.fixture
def saved(tmp_path):
    def save(content, name="loans.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def contract():
    def build(extra=None, **data):
        columns = {
            "id": {"role": "id", "type": "text"},
            "date": {"role": "date", "type": "date"},
            "amount": {"type": "number"},
            "job": {"type": "category"},
            "bad": {"role": "target", "type": "category"},
            **(extra or {}),
        }
        return Contract(
            data={"file": "loans.csv", "bad": ["1"], "good": ["0"], **data},
            columns={name: column for name, column in columns.items() if column},
        )

    return build


@pytest.fixture
def staged(tmp_path, contract):
    """Receive and read a file, and return its columns as lists, with the notes under "notes"."""

    def stage(path, terms=None, reading=None):
        terms, folder = terms or contract(), Path(tempfile.mkdtemp(dir=tmp_path))
        source = Batch(folder, copy_cells(path, terms, folder)).source()
        reader = Reader.of(source, reading or history_reading(terms, terms))
        tables, unreadable = [], []
        for block in reader.blocks(source):
            rows = reader.read(block)
            texts = iter(reader.unreadable_texts(block, rows).to_pylist())
            unreadable += [next(texts) if fails else None for fails in rows.failing]
            tables.append(rows.table)
        columns = pa.concat_tables(tables).to_pydict()
        columns[terms.target] = columns.pop("_outcome", None)
        return columns | {"_unreadable": unreadable, "notes": " ".join(source.notes)}

    return stage
