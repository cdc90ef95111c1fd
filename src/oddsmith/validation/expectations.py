"""Put a suite to Great Expectations. Importing this module takes seconds."""

import os
import threading
from typing import Any

import pandas as pd

from oddsmith.common.errors import InputError

os.environ["GX_ANALYTICS_ENABLED"] = "false"

import great_expectations as gx
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.exceptions import GreatExpectationsError

# Great Expectations keeps its current context in a global.
_one_at_a_time = threading.Lock()


def unmet_expectations(
    suite: dict[str, Any], rows: pd.DataFrame, counted: bool
) -> list[tuple[dict[str, Any], int | None]]:
    """Each expectation that the rows do not meet, with the rows that fail it.

    That is 0 where it is not about rows, and None where it could not be run.
    """
    with _one_at_a_time:
        batch = new_batch_definition().get_batch({"dataframe": rows})
        try:
            loaded = gx.ExpectationSuite(name="oddsmith", expectations=suite["expectations"])
        except (GreatExpectationsError, ValueError, TypeError, KeyError) as error:
            raise InputError(f"Great Expectations says: {error}") from None
        # A fuller result is slower, and quotes the values that failed. Only their count leaves.
        results = batch.validate(
            loaded, result_format="BASIC" if counted else "BOOLEAN_ONLY"
        ).results
    return [
        (
            result.expectation_config.to_json_dict(),
            None if _raised(result.exception_info) else result.result.get("unexpected_count", 0),
        )
        for result in results
        if not result.success
    ]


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


def _raised(information: dict[str, Any] | None) -> bool:
    """A metric's error is listed under that metric, in place of the usual keys."""
    return bool(information and information.get("raised_exception", True))
