import base64
import re
import shutil

from lender import Lender
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterKey
from prefect.client.schemas.sorting import ArtifactSort

from oddsmith import load_version


def test_train_rewrites_the_report_only_when_it_is_out_of_date(lender, tmp_path):
    copy = Lender(shutil.copytree(lender.root, tmp_path / "copy"), lender.oddsmith)
    report = load_version(copy.root).project.version_report(1)
    written = report.stat().st_mtime_ns
    copy.run("train")
    assert report.stat().st_mtime_ns == written

    copy.set("decisions", approval_rate=0.6)
    assert not copy.run("train")["trained"]
    assert "decisions.approval_rate = 0.6" in report.read_text(encoding="utf-8")
    with get_client(sync_client=True) as client:
        (artifact,) = client.read_artifacts(
            artifact_filter=ArtifactFilter(key=ArtifactFilterKey(any_=["training"])),
            sort=ArtifactSort.CREATED_DESC,
            limit=1,
        )
    assert b"Bad loans declined" in base64.b64decode(re.search(r"base64,(.+)\)", artifact.data)[1])
