"""Finding the column or sheet that a user means."""

import unicodedata
from collections.abc import Iterable

from qmodels.errors import InputError, unknown_name


def match_column(name: str, columns: Iterable[str]) -> str:
    """The column of exactly this name or, failing that, the same but for case and spacing."""
    return match_name("column", name, list(columns))


def match_name(kind: str, name: str, known: list[str]) -> str:
    if name in known:
        return name
    matches = [candidate for candidate in known if _plain(candidate) == _plain(name)]
    if not matches:
        raise unknown_name(kind, name, known)
    if len(matches) > 1:
        raise InputError(
            f"The {kind} {name!r} may be {matches[0]!r} or {matches[1]!r}. Write it exactly."
        )
    return matches[0]


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
