"""Prefect flows: the jobs, wired from tasks."""
