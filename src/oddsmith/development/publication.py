"""Measure a finished pair of models on the holdout, and publish them as a version."""

import datetime as dt
from importlib import metadata
from pathlib import Path
from platform import python_version

import numpy as np
import pandas as pd
import pyarrow as pa

from oddsmith.binning.leaks import too_good_to_be_true
from oddsmith.development.fitting import Development
from oddsmith.development.samples import LoanTable, Samples
from oddsmith.metrics.auc import delong_test, estimate_auc
from oddsmith.metrics.curves import ks_statistic
from oddsmith.schemas.contract import Contract
from oddsmith.schemas.loans import LOAN_DATE, LOAN_ID, MODEL_KINDS, PD
from oddsmith.schemas.version import Choice, Lineage, Manifest, Performance
from oddsmith.scoring.scale import default_cutoff
from oddsmith.store import tables, versions
from oddsmith.store.commits import committing
from oddsmith.store.models import Models
from oddsmith.store.profiles import write_profile
from oddsmith.store.project import Project

SAMPLE_ROWS = 50_000

_LIBRARIES = (
    *("oddsmith", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy", "numba", "lightgbm"),
    *("duckdb", "great-expectations", "prefect"),
)


def measure_on_holdout(
    project: Project,
    lineage: Lineage,
    samples: Samples,
    development: Development,
    choice: Choice,
    champion: Manifest | None,
    draft: Path,
    contract: Contract,
) -> Manifest:
    """Completes the draft's files, and returns its manifest."""
    models, seed = Models(draft), project.settings.training.seed
    holdout = _with_pds(tables.read_frame(samples.holdout), models)
    tables.write_frame(holdout, draft / versions.HOLDOUT)
    sample = _with_pds(_sample(samples.fitting, seed), models)
    tables.write_frame(sample, draft / versions.SAMPLE)
    write_profile(sample, contract, models, choice.served, draft)
    keys = [name for name in (LOAN_ID, LOAN_DATE) if name in holdout]
    trained_on = [
        tables.read_frame(path, keys) for path in (samples.fitting, samples.reserve) if path
    ]
    tables.write_frame(pd.concat(trained_on), draft / versions.TRAINED_ON)

    loans = LoanTable.of(holdout, [])
    performance = {kind: _performance(loans, holdout[PD[kind]]) for kind in MODEL_KINDS}
    pds = (holdout[PD[kind]] for kind in MODEL_KINDS)
    delong = delong_test(loans.bad, *pds, sample_weight=loans.weight, groups=loans.groups)
    best = max(figures.auc for figures in performance.values())
    own_cutoff = default_cutoff(models.of_kind(choice.served).bad_rate_)
    return Manifest(
        version=versions.next_number(project),
        created_at=dt.datetime.now(dt.UTC),
        lineage=lineage.model_copy(update={"notices": [*lineage.notices, *development.notices]}),
        seed=seed,
        settings=project.settings.model_dump(mode="json", exclude={"serve", "compute"}),
        libraries={"python": python_version()} | {n: metadata.version(n) for n in _LIBRARIES},
        split=samples.summary,
        attributes=development.attributes,
        left_out=samples.left_out,
        leaks=development.leaks,
        dominant=development.dominant,
        choice=choice,
        holdout=performance,
        delong_p_value=delong.p_value,
        too_good=too_good_to_be_true(best, leaks=len(development.leaks)),
        default_cutoff_pd=champion.default_cutoff_pd if champion else own_cutoff,
        rejects=development.rejects,
    )


def publish_versions(project: Project, drafts: dict[Path, Manifest]) -> list[Manifest]:
    with committing(project) as commit:
        numbered = enumerate(drafts.items(), versions.next_number(project))
        return [
            versions.publish(commit, draft, manifest.model_copy(update={"version": number}))
            for number, (draft, manifest) in numbered
        ]


def _with_pds(loans: pd.DataFrame, models: Models) -> pd.DataFrame:
    pds = {PD[kind]: models.of_kind(kind).predict_proba(loans)[:, 1] for kind in MODEL_KINDS}
    return pd.concat([loans, pd.DataFrame(pds, index=loans.index)], axis=1)


def _sample(path: Path, seed: int) -> pd.DataFrame:
    sizes = tables.row_group_sizes(path)
    rng, share = np.random.default_rng(seed), SAMPLE_ROWS / sum(sizes)
    drawn = [
        tables.read_arrow(path, row_group=group).filter(rng.random(size) < share)
        for group, size in enumerate(sizes)
    ]
    return tables.to_frame(pa.concat_tables(drawn))


def _performance(loans: LoanTable, pds: "pd.Series[float]") -> Performance:
    auc = estimate_auc(loans.bad, pds, sample_weight=loans.weight, groups=loans.groups)
    return Performance(
        auc=auc.auc,
        auc_interval=auc.interval,
        gini=auc.gini,
        gini_interval=auc.gini_interval,
        ks=ks_statistic(loans.bad, pds, sample_weight=loans.weight),
        mean_pd=float(np.average(pds, weights=loans.weight)),
        bad_rate=float(np.average(loans.bad, weights=loans.weight)),
    )
