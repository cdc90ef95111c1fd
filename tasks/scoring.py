"""The stages of scoring, and of taking data back."""

from oddsmith.exports import scores
from oddsmith.store import application_gate, erasure, holds, scoring, withdrawal
from oddsmith.store.project import Project
from oddsmith.tasks.runner import run_each
from oddsmith.tasks.stage import stage

receive_applications = stage()(application_gate.receive_applications)
plan_scoring = stage()(scoring.plan_scoring)
plan_ad_hoc = stage()(scoring.plan_ad_hoc)
score_part = stage()(scoring.score_part)
record_of = stage()(scoring.record_of)
record_scores = stage("Recording the scores")(scoring.record_scores)
write_out = stage("Writing the scores")(scores.write_out)
withdraw_file = stage("Withdrawing")(withdrawal.withdraw)
accept_file = stage("Accepting")(holds.accept)
prune = stage()(erasure.prune)


def score_parts(project: Project, jobs: list[scoring.Job]) -> None:
    calls = [{"job": job, "cells": cells} for job in jobs for cells in job.waiting_parts()]
    if calls:
        run_each(project, score_part, calls, step="Scoring")
