"""Put rules to Great Expectations. Importing this module takes seconds."""

import os
import threading
from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from oddsmith.schemas.expectations import Absent, Between, OneOf, Present, Rule, Unique

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

# Positions alone: by default a result quotes the values that failed.
RESULT_FORMAT = {
    "result_format": "COMPLETE",
    "partial_unexpected_count": 0,
    "exclude_unexpected_values": True,
}

# Great Expectations keeps its current context in a global.
_one_at_a_time = threading.Lock()


def expectation(rule: Rule, column: str) -> Any:
    match rule:
        case Absent():
            return gx.expectations.ExpectColumnValuesToBeNull(column=column)
        case Present():
            return gx.expectations.ExpectColumnValuesToNotBeNull(column=column)
        case Between(low, high):
            return gx.expectations.ExpectColumnValuesToBeBetween(
                column=column, min_value=low, max_value=high
            )
        case OneOf(keys):
            return gx.expectations.ExpectColumnValuesToBeInSet(column=column, value_set=list(keys))
        case Unique():
            return gx.expectations.ExpectColumnValuesToBeUnique(column=column)


def new_batch_definition() -> Any:
    """In a context that is held in memory, and that sends and shows nothing."""
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    asset = context.data_sources.add_pandas("oddsmith").add_dataframe_asset("batch")
    return asset.add_batch_definition_whole_dataframe("whole")


def failing_places(result: Any) -> list[int]:
    if "unexpected_count" not in result.result:
        # A fault in Great Expectations comes back as an empty result, which must never pass.
        raise RuntimeError(f"Great Expectations could not run {result.expectation_config.type}.")
    return list(result.result["unexpected_index_list"] if not result.success else [])


def rejected_values(evidence: Mapping[Rule, pa.Array]) -> dict[Rule, pa.Array]:
    """The values that Great Expectations rejects, of those given for each rule."""
    rejected = {}
    with _one_at_a_time:
        definition = new_batch_definition()
        for rule, values in evidence.items():
            frame = pd.DataFrame({"value": values.to_numpy(zero_copy_only=False)})
            batch = definition.get_batch({"dataframe": frame})
            result = batch.validate(expectation(rule, "value"), result_format=RESULT_FORMAT)
            rejected[rule] = values.take(pa.array(failing_places(result), pa.int64()))
    return rejected
