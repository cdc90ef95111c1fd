import pyarrow.parquet as pq
import pytest

from oddsmith.schemas.contract import Contract
from oddsmith.sources.staging import stage_file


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
    """Stage a file, and return its columns as lists, with the notes under "notes"."""

    def stage(path, terms=None, purpose="training", **options):
        out = tmp_path / "staged.parquet"
        notes = stage_file(path, out, terms or contract(), purpose=purpose, **options)
        return {**pq.read_table(out).to_pydict(), "notes": " ".join(notes)}

    return stage
