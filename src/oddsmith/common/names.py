"""Column names as words."""

import re
import unicodedata

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")


def name_words(name: str) -> str:
    """`EstadoCivil`, `estado_civil` and `Estado civil` all give `estado civil`."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return " ".join(_WORD.findall(unicodedata.normalize("NFC", bare))).lower()


def phrases(*alternatives: str) -> re.Pattern[str]:
    """Whole words only, so that Essex is not sex. A space in a phrase may be left out."""
    return re.compile(rf"\b(?:{'|'.join(alternatives).replace(' ', ' ?')})\b")


_CODE = phrases(r"(?:zip|post|postal) code|zip|plz|naics|sic|nace|mcc|(?:code|id)$")


def is_code(name: str) -> bool:
    """Its numbers are labels, with no order."""
    return bool(_CODE.search(name_words(name)))
