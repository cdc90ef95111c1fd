"""Show a run's result in the Prefect UI."""

import base64
import re
from collections.abc import Iterable, Sequence

from prefect.artifacts import create_markdown_artifact

from oddsmith.reports.blocks import Block, Line

_MARKUP = re.compile(r"[^\w .,%=-]|_")


def publish_artifact(key: str, *blocks: str) -> None:
    """`key` is lower-case words with hyphens. Build the blocks with the functions below."""
    create_markdown_artifact("\n\n".join(blocks), key=key)


def publish_summary(key: str, summary: Iterable[Block], *more: str) -> None:
    publish_artifact(key, *map(_markdown, summary), *more)


def _markdown(block: Block) -> str:
    if isinstance(block, Line):
        return text(block.text) if block.tone == "plain" else f"**{text(block.text)}**"
    return table(block.headers, block.rows)


def text(words: object) -> str:
    """Words that stay words: anything that Markdown or HTML could act on becomes an entity."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", " ".join(str(words).split()))


def heading(words: str) -> str:
    return f"### {text(words)}"


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [map(text, headers), ["---"] * len(headers), *(map(text, row) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def chart(title: str, svg: str) -> str:
    return f"![{text(title)}](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"
