"""Self-contained HTML pages, from the templates beside this file."""

from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from oddsmith.common import files
from oddsmith.metrics.significance import print_p
from oddsmith.reports import formats

_FILTERS = (
    formats.count,
    formats.fixed,
    formats.p_value,
    formats.percent,
    formats.prose,
    formats.score,
    formats.signed,
    print_p,
)


def write_page(template: str, out: Path, **context: object) -> None:
    """Write the page whole or not at all. Every value is escaped, but for a chart."""
    files.write_text(out, _environment().get_template(template).render(context))


def compile_templates(prefix: str) -> None:
    """Compiling takes longer than rendering, and can be done while charts are drawn."""
    for name in _environment().list_templates(filter_func=lambda name: name.startswith(prefix)):
        _environment().get_template(name)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows for a template, with None for each blank."""
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    return [dict(zip(table.columns, row, strict=True)) for row in rows]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("oddsmith.reports"),
        autoescape=True,
        finalize=formats.isolated,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {function.__name__: function for function in _FILTERS}
    return environment
