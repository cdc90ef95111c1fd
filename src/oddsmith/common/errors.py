"""The errors that oddsmith raises on purpose.

Their text reaches logs and Prefect's database, so it names files, rows and columns, and never
quotes an applicant's value.
"""


class OddsmithError(Exception):
    """A failure whose message names the cause and the remedy."""


class InputError(OddsmithError, ValueError):
    """A file, a setting or an argument cannot be used."""


class StoreError(OddsmithError):
    """The store is damaged, too new, or cannot be written."""
