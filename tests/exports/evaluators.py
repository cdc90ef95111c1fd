"""Real PMML evaluators. Each takes a document and a table, and returns a row for each row."""

import atexit
import json
import shutil
from functools import cache

import pandas as pd
import pytest


def in_pypmml(document, table):
    from pypmml import Model

    _require_java()
    # Its DataFrame route keeps ten decimals, which would move a value across a cut.
    cells = table.to_pydict()
    rows = {"columns": list(cells), "data": list(zip(*cells.values(), strict=True))}
    answer = json.loads(Model.fromString(document).predict(json.dumps(rows)))
    return _named(pd.DataFrame(answer["data"], columns=answer["columns"]))


def in_jpmml(document, table):
    from jpmml_evaluator import make_evaluator

    evaluator = make_evaluator(document.encode(), backend=_jpmml_backend()).verify()
    found, _ = evaluator.evaluateAll(pd.DataFrame(table.to_pydict(), dtype=object), error_col=None)
    return _named(found.filter(regex="^(?!total_points|reason_code_)"))


EVALUATORS = (in_pypmml, in_jpmml)


@cache
def _jpmml_backend():
    """Java in a process of its own, which ends with this one."""
    from jpmml_evaluator.py4j import Py4JBackend

    _require_java()
    backend = Py4JBackend()
    atexit.register(Py4JBackend.destroyGateway)
    return backend


def _require_java():
    if shutil.which("java") is None:
        pytest.skip("java is not on PATH")


def _named(found):
    return found.rename(columns={"card_score": "score"})
