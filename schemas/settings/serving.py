"""Settings of `oddsmith serve`."""

from oddsmith.schemas.section import Section


class ServeSettings(Section):
    pass
