"""Settings of where work runs, who may read the store, and how long it keeps data."""

from pydantic import Field

from oddsmith.schemas.section import Section


class ComputeSettings(Section):
    dask_address: str | None = None
    """The scheduler of a Dask cluster whose workers see the project folder at the same path."""


class StoreSettings(Section):
    share_with_group: bool = False
    """Let the folder's group read and write the store."""
    keep_months: int | None = Field(default=None, ge=1, le=1200)
    """How long applicants' values are kept, from the day of application. Unset, it is for ever."""
