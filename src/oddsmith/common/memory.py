"""Refuse a training that this machine's memory cannot hold, before it starts."""

from pathlib import Path

import psutil

from oddsmith.common.errors import InputError

BYTES_PER_VALUE, BYTES_PER_ROW, BYTES_AT_REST = 20, 200, 700_000_000

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def refuse_if_too_large(*, rows: int, attributes: int) -> None:
    at_hand = memory_at_hand()
    most_rows = max(at_hand - BYTES_AT_REST, 0) // (BYTES_PER_ROW + BYTES_PER_VALUE * attributes)
    if rows > most_rows:
        raise InputError(
            f"{rows:,} loans with {attributes:,} attributes are too many to train on with"
            f" {at_hand / 1e9:.1f} GB of memory; the limit here is {most_rows:,} loans. Train on a"
            " sample, ignore some columns, or use a larger machine."
        )


def memory_at_hand() -> int:
    """The machine's memory, or a lower cap on this container or this process."""
    limits = [psutil.virtual_memory().total]
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        limits.append(int(limit))
    if psutil.LINUX:
        caps = (psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA))
        limits += [cap for cap in caps if cap != psutil.RLIM_INFINITY]
    return min(limits)
