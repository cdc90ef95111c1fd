"""Settings of where work runs and who may read the store."""

from oddsmith.schemas.section import Section


class ComputeSettings(Section):
    dask_address: str | None = None
    """The scheduler of a Dask cluster whose workers see the project folder at the same path."""


class StoreSettings(Section):
    share_with_group: bool = False
    """Let the folder's group read and write the store."""
