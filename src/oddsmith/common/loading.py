"""Load large libraries without the garbage collector's help."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading() -> Iterator[None]:
    """Imports make a million lasting objects. Searching them for garbage would cost seconds."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
