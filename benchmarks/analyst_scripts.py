"""What the analyst would run without Prefect, on the files that `analyst.py` leaves.

python analyst_scripts.py explain FOLDER FILE ID | export FOLDER
"""

import pickle
import sys
from pathlib import Path

import pandas as pd


def explain(folder: str, file: str, loan: str) -> None:
    _, booster, ranks = pickle.loads(Path(folder, "models.pickle").read_bytes())
    if file.endswith(".csv"):
        row = pd.read_csv(file, engine="pyarrow").query("loan_id == @loan")
    else:
        row = pd.read_parquet(file, filters=[("loan_id", "==", loan)])
    row = row.assign(**{name: row[name].map(rank).astype(float) for name, rank in ranks.items()})
    names = booster.feature_name()
    parts = pd.Series(booster.predict(row[names], pred_contrib=True)[0, :-1], names).sort_values()
    print(parts)
    parts.plot.barh().figure.savefig(Path(folder, "explanation.svg"))


def export(folder: str) -> None:
    from optbinning import Scorecard

    card = Scorecard.load(str(Path(folder, "card.pickle")))
    card.table(style="detailed").to_excel(Path(folder, "card.xlsx"))


if __name__ == "__main__":
    {"explain": explain, "export": export}[sys.argv[1]](*sys.argv[2:])
