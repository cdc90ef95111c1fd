"""Tell whether a version's report still holds, without the cost of drawing it."""

from pathlib import Path

from oddsmith.common import files
from oddsmith.store import registry
from oddsmith.store.versions import Version


def stamp(version: Version) -> str:
    """A hash of all that the page shows and that can change once the version is published."""
    settings = version.project.settings
    return files.text_hash(
        version.manifest.model_dump_json(),
        settings.model_dump_json(include={"decisions", "monitoring"}),
        str(registry.champion(version.project)),
    )


def is_current(version: Version, report: Path) -> bool:
    return report.is_file() and stamp(version).encode() in report.read_bytes()
