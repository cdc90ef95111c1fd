"""Parameters that several flows take, as Prefect's run forms show them."""

import datetime as dt
from typing import Annotated

from pydantic import Field

ProjectFolder = Annotated[str, Field(description="The folder that holds oddsmith.toml.")]
AsOf = Annotated[
    dt.date | None,
    Field(description="Use nothing that was unknown on this day. Left empty, it is today."),
]
