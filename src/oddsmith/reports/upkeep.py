"""Keep a version's report up to date, and spare drawing one that still holds."""

from pathlib import Path

from oddsmith.common import files
from oddsmith.store.commits import placed
from oddsmith.store.versions import Version


def report_signature(version: Version) -> str:
    """A hash of all that the page shows and that can change once the version is published."""
    settings = version.project.settings
    return files.text_hash(
        version.manifest.model_dump_json(),
        settings.model_dump_json(include={"decisions", "monitoring"}),
    )


def refresh_version_report(version: Version, scratch: Path) -> str | None:
    """Write the report unless it still holds. Returns its ROC chart, if it was drawn."""
    out = version.project.version_report(version.number)
    if out.is_file() and report_signature(version).encode() in out.read_bytes():
        return None
    from oddsmith.reports.version import write_version_report

    with placed(version.project, scratch, out) as draft:
        return write_version_report(version, draft)
