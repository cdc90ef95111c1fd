"""Settings of reject inference."""

from oddsmith.schemas.section import Section


class RejectSettings(Section):
    pass
