"""The monitor's peer, set up as a competent analyst would."""

from typing import Any


def monthly_calculators(date: str, columns: list[str]) -> tuple[Any, Any]:
    """NannyML's AUC, from `bad`, `declined` and `pd`, and its drift of these columns."""
    import nannyml

    months = {"timestamp_column_name": date, "chunk_period": "M"}
    performance = nannyml.PerformanceCalculator(
        metrics=["roc_auc"],
        y_true="bad",
        y_pred="declined",
        y_pred_proba="pd",
        problem_type="classification_binary",
        **months,
    )
    return performance, nannyml.UnivariateDriftCalculator(column_names=columns, **months)
