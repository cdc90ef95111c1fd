import json
import os
import resource
import shutil
from contextlib import contextmanager

import pytest
from lender import GOLDEN, Lender, save, snapshot

from oddsmith.common import memory
from oddsmith.engine import engine


@contextmanager
def disk_with_room_for(size):
    """The system refuses to grow any file past this size, as a full disk would."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_changes_nothing(trained, applications):
    trained.send(applications, "a.csv")
    trained.set("training", seed=1)
    before = snapshot(trained.root)
    with disk_with_room_for(20_000):
        messages = [trained.refusal(command) for command in ("score", "train")]
    assert all("free space" in message for message in messages)
    assert snapshot(trained.root) == before


@pytest.mark.parametrize("name", ["card.json", "booster.txt", "manifest.json"])
def test_a_damaged_model_file_is_named_and_nothing_is_scored(trained, applications, name):
    trained.send(applications[:50], "a.csv")
    path = trained.root / "store" / "versions" / "0001" / name
    content = path.read_bytes()
    at = content.index(b"0.", content.find(b"default_cutoff_pd") + 1) + 2
    path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
    before = snapshot(trained.root)
    assert f"{name} is damaged" in trained.refusal("score")
    assert snapshot(trained.root) == before


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("store.json", "models"),
        ("registry.jsonl", "models"),
        ("versions/*/holdout.parquet", "monitor"),
        ("received/applications/*/receipt.json", "score"),
        ("received/applications/*/cells-*", "monitor"),
        ("received/outcomes/*/cells-*", "monitor"),
        ("scores/*/*/_batch.json", "score"),
        ("scores/*/*/part-*", "monitor"),
        ("monitoring/periods.parquet", "status"),
    ],
)
def test_any_stored_file_that_is_changed_or_lost_is_named(oddsmith, tmp_path, pattern, command):
    lender = Lender(shutil.copytree(GOLDEN / "format-1", tmp_path / "project"), oddsmith)
    lender.run("status")
    [path] = (lender.root / "store").glob(pattern)
    content = path.read_bytes()
    at = content.index(b'"checksum"') - 4 if "json" in path.suffix else len(content) // 2
    path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
    assert f"{path.name} is damaged" in lender.refusal(command)
    path.unlink()
    assert f"{path.name} is damaged or missing" in lender.refusal(command)


def test_a_truncated_ledger_file_is_named(trained, applications):
    trained.send(applications[:50], "a.csv")
    trained.run("score")
    [part] = (trained.root / "store" / "scores").rglob("*.parquet")
    part.write_bytes(part.read_bytes()[:-50])
    trained.send(applications[50:90], "b.csv")
    assert f"{part.name} is damaged" in trained.refusal("score")
    assert len(list((trained.root / "store" / "scores").rglob("*.parquet"))) == 1
    shutil.rmtree(part.parent)
    assert "has lost 1 of its 1 batch folders" in trained.refusal("score")


def test_an_out_that_cannot_be_written_gets_a_true_message(trained, applications, monkeypatch):
    trained.send(applications[:50], "a.csv")
    (trained.root / "a-file").touch()
    assert "cannot be written" in trained.refusal("score", "--out", trained.root / "a-file/x.csv")
    assert not (trained.root / "store" / "scores").exists()
    monkeypatch.setattr("oddsmith.exports.scores.WORKBOOK_ROWS", 10)
    assert "in the ledger all the same" in trained.refusal(
        "score", "--out", trained.root / "x.xlsx"
    )
    assert len(trained.ledger()) == 50


@pytest.mark.parametrize("name", ["store.json", "versions/0001/manifest.json"])
def test_a_newer_format_is_refused(trained, name):
    path = trained.root / "store" / name
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    before = snapshot(trained.root)
    for command in ("train", "score", "models"):
        assert "Upgrade oddsmith" in trained.refusal(command)
    assert snapshot(trained.root) == before


def test_training_past_the_memory_at_hand_is_refused(trained, monkeypatch):
    monkeypatch.setattr(memory, "memory_at_hand", lambda: memory.BYTES_AT_REST + 100_000)
    trained.set("training", seed=1)
    assert "too many to train on" in trained.refusal("train")


def test_the_store_is_private_unless_shared(trained):
    store, mask = trained.root / "store", os.umask(0o022)
    trained.run("score")
    assert os.umask(mask) == 0o022  # Or numba's cache would be closed to other users.
    assert store.stat().st_mode & 0o077 == 0
    trained.set("store", share_with_group=True)
    trained.run("score")
    assert store.stat().st_mode & 0o077 == 0o070
    assert (store / "versions" / "0001" / "card.json").stat().st_mode & 0o077 == 0o060


def test_applicants_values_reach_no_log_and_not_prefects_database(
    trained, applications, prefect_server, monkeypatch, caplog
):
    marker, number = "ZQXMARKER", "7319731.5"
    rows = applications[:200].astype({"annual_income": object, "housing": object})
    rows["loan_id"] = marker + rows["loan_id"]
    rows.loc[0:2, "annual_income"] = number, f"-{number}", marker
    rows.loc[3, "housing"] = marker
    rows.loc[5, ["loan_id", "applied_on"]] = rows.loc[4, ["loan_id", "applied_on"]]
    trained.send(rows, "good.csv")
    trained.send(rows.assign(annual_income=marker), "refused.csv")
    trained.send(rows[["loan_id", "bad"]].assign(loan_id=marker), "outcomes.csv", "outcomes")
    outcomes = [trained.attempt(command) for command in ("score", "monitor", "train")]

    def crash(*arguments):
        raise KeyError(marker)

    monkeypatch.setattr(engine, "decide", crash)
    monkeypatch.delenv("ODDSMITH_DEBUG", raising=False)
    with pytest.raises(RuntimeError, match="Unexpected KeyError") as raised:
        trained.attempt("score", save(rows, trained.root / "again.csv"))

    said = caplog.text + str(raised.value) + "".join(o.stdout + o.stderr for o in outcomes)
    kept = b"".join(p.read_bytes() for p in prefect_server.database.parent.iterdir() if p.is_file())
    assert b"refused.csv" in kept
    assert b"Unexpected KeyError" in kept
    assert trained.ledger()["loan_id"].str.startswith(marker).all()
    for secret in (marker, number):
        assert secret not in said
        assert secret.encode() not in kept
