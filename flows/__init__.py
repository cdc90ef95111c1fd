"""Prefect flows: the jobs, wired from tasks."""

import os

# Prefect reports its use when it is imported, unless this is set first.
os.environ["DO_NOT_TRACK"] = "1"
