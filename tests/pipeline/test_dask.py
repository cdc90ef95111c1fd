import shutil
import threading
import time

import pandas as pd
import psutil
import pytest
from lender import Lender

from oddsmith.sources import blocks

distributed = pytest.importorskip("distributed")


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_single_machine_output(
    trained, applications, tmp_path, monkeypatch
):
    monkeypatch.setattr(blocks, "ROWS_PER_GROUP", 150)
    trained.send(applications, "a.parquet")
    alone = Lender(shutil.copytree(trained.root, tmp_path / "alone"), trained.oddsmith)
    alone.run("score")

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", silence_logs=50, **options) as cluster:
        trained.set("compute", dask_address=cluster.scheduler_address)
        victim, parts_at_the_kill = psutil.Process(cluster.workers[0].pid), []

        def kill_part_way():
            deadline = time.time() + 120
            while time.time() < deadline and not parts_at_the_kill:
                if parts := list(trained.root.glob("store/unfinished/*/part-*")):
                    victim.kill()
                    parts_at_the_kill.append(len(parts))
                time.sleep(0.005)

        killer = threading.Thread(target=kill_part_way, daemon=True)
        killer.start()
        trained.run("score")
        killer.join()

    assert 0 < parts_at_the_kill[0] < 20
    ledgers = (lender.ledger().drop(columns="scored_at") for lender in (trained, alone))
    pd.testing.assert_frame_equal(*ledgers)
