"""The end-to-end peer: the Prefect flows that a competent analyst would write today.

python analyst.py FLOW FOLDER FILE... | serve FLOW
"""

import json
import pickle
import sys
from pathlib import Path

from prefect import flow, serve, task
from prefect.cache_policies import NO_CACHE

ID, DATE, TARGET = "loan_id", "applied_on", "bad"
NOT_ATTRIBUTES = [ID, DATE, TARGET, "sex"]

step = task(cache_policy=NO_CACHE)


@step
def read(file):
    import pandas as pd

    return pd.read_csv(file, engine="pyarrow") if file.endswith(".csv") else pd.read_parquet(file)


@step
def validate(loans, minimums):
    """Unique ids and a range for each number. The rows that fail are dropped."""
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("loans").add_dataframe_asset("loans")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": loans})
    expect = gx.expectations
    checks = [
        expect.ExpectColumnValuesToBeUnique(column=ID),
        *(expect.ExpectColumnValuesToNotBeNull(column=name) for name in (ID, DATE)),
        *(expect.ExpectColumnValuesToBeBetween(column=n, min_value=m) for n, m in minimums.items()),
    ]
    brief = {"partial_unexpected_count": 0, "exclude_unexpected_values": True}
    results = batch.validate(
        gx.ExpectationSuite("contract", expectations=checks),
        result_format={"result_format": "COMPLETE", **brief},
    )
    failed = {row for r in results.results for row in r.result.get("unexpected_index_list", [])}
    return loans.drop(index=list(failed))


@step
def build_card(X, y):
    from card_peers import fit_peer_card, for_peer

    return fit_peer_card(for_peer(X), y, jobs=2 if len(X) > 50_000 else None)


@step
def boost(X, y):
    """Categories are numbered in order of bad rate, since WOODELF reads only numeric splits."""
    import lightgbm
    from sklearn.model_selection import train_test_split

    texts = X.select_dtypes(exclude="number")
    ranks = {name: y.groupby(X[name]).mean().rank().to_dict() for name in texts}
    fit_X, stop_X, fit_y, stop_y = train_test_split(
        numbered(X, ranks), y, test_size=0.1, stratify=y, random_state=0
    )
    options = {"objective": "binary", "max_depth": 4, "num_leaves": 16, "verbose": -1}
    fitting = lightgbm.Dataset(fit_X, fit_y)
    booster = lightgbm.train(
        options,
        fitting,
        num_boost_round=2000,
        valid_sets=[fitting.create_valid(stop_X, stop_y)],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return booster, ranks


def numbered(X, ranks):
    return X.assign(**{name: X[name].map(rank).astype(float) for name, rank in ranks.items()})


@flow(name="analyst-train")
def train(folder: str, file: str) -> None:
    from card_peers import for_peer
    from sklearn.metrics import roc_auc_score

    loans = read(file)
    numbers = loans.drop(columns=NOT_ATTRIBUTES).select_dtypes("number")
    minimums = numbers.min().clip(upper=0).astype(float).to_dict()
    loans = validate(loans, minimums)
    X, y = loans.drop(columns=NOT_ATTRIBUTES), loans[TARGET]
    late = loans[DATE] >= loans[DATE].sort_values().iloc[len(loans) * 3 // 4]
    card = build_card(X[~late], y[~late])
    booster, ranks = boost(X[~late], y[~late])
    holdout = loans[late].assign(pd=booster.predict(numbered(X[late], ranks)))
    aucs = {
        "scorecard": roc_auc_score(y[late], card.predict_proba(for_peer(X[late]))[:, 1]),
        "booster": roc_auc_score(y[late], holdout["pd"]),
    }
    holdout.to_parquet(Path(folder, "holdout.parquet"))
    Path(folder, "models.pickle").write_bytes(pickle.dumps((minimums, booster, ranks)))
    card.save(str(Path(folder, "card.pickle")))
    Path(folder, "auc.json").write_text(json.dumps(aucs))


@step
def explain(booster, X):
    """In chunks, since WOODELF's memory grows with the rows."""
    import numpy as np
    from woodelf import WoodelfExplainer

    explainer, worst = WoodelfExplainer(booster), []
    for start in range(0, len(X), 1_000_000):
        values = np.asarray(explainer.shap_values(X[start : start + 1_000_000], verbose=False))
        worst.append(np.argsort(-values, axis=1)[:, :4].astype(np.int16))
    return np.concatenate(worst)


@flow(name="analyst-score")
def score(folder: str, file: str) -> None:
    import numpy as np
    import pandas as pd

    minimums, booster, ranks = pickle.loads(Path(folder, "models.pickle").read_bytes())
    loans = validate(read(file), minimums)
    X = numbered(loans[booster.feature_name()], ranks)
    pds, worst = booster.predict(X), explain(booster, X)
    scores = {ID: loans[ID], "pd": pds, "score": 487.1 + 28.85 * np.log((1 - pds) / pds)}
    for rank in range(4):
        scores[f"reason_{rank + 1}"] = pd.Categorical.from_codes(worst[:, rank], X.columns)
    pd.DataFrame(scores).assign(declined=pds > 0.15).to_parquet(Path(folder, "scores.parquet"))


@flow(name="analyst-monitor")
def monitor(folder: str, file: str, outcomes: str) -> None:
    """AUC and drift by month against the holdout, as a chart and a table."""
    from monitor_peers import monthly_calculators

    scores = read(str(Path(folder, "scores.parquet")))[[ID, "pd"]]
    loans = read(file).merge(scores, on=ID).merge(read(outcomes), on=ID, how="left")
    reference = read(str(Path(folder, "holdout.parquet")))
    for frame in (loans, reference):
        frame["declined"] = (frame["pd"] > 0.15).astype(int)
    names = list(loans.columns.drop([*NOT_ATTRIBUTES, "declined"]))
    performance, drift = monthly_calculators(DATE, names)
    performance.fit(reference).calculate(loans).plot().write_html(Path(folder, "performance.html"))
    drift.fit(reference).calculate(loans).to_df().to_html(Path(folder, "drift.html"))


@flow(name="analyst-empty")
def empty() -> None:
    """What Prefect alone costs."""


if __name__ == "__main__":
    flows = {"train": train, "score": score, "monitor": monitor, "empty": empty}
    if sys.argv[1] == "serve":
        serve(flows[sys.argv[2]].to_deployment("served"), query_seconds=1)
    else:
        flows[sys.argv[1]](*sys.argv[2:])
