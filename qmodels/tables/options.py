"""What a user says about a file, and what reading it finds out about each column."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd

from qmodels.errors import InputError

Kind = Literal["number", "date", "boolean", "text"]


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_table`. None means "find out"."""

    text: Collection[str] = ()
    missing: Collection[str] = ()
    decimal: str | None = None
    date_format: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        for field in ("text", "missing"):
            given = getattr(self, field)
            texts = [given] if isinstance(given, str) else given
            object.__setattr__(self, field, tuple(map(str, texts)))
        _check_notation(self.decimal, self.date_format)
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InputError(f"skip_rows={self.skip_rows} must be 0 or more.")
        if self.encoding is not None:
            _check_encoding(self.encoding)


@dataclass(frozen=True)
class Spelling:
    """How a column is written: enough to read more of it in the same way.

    `decimal` and `date_format` are None where the file did not show them. `keeps_na` marks text
    in which NA may be Namibia or North America.
    """

    kind: Kind
    decimal: str | None = None
    date_format: str | None = None
    keeps_na: bool = False
    missing: tuple[str, ...] = ()  # Those of the user's words that a column of text takes.
    clock: str | None = None  # How a column of times of day writes 08:00.
    zone: str | None = None
    delimiter: str | None = None  # The file's. Another one suggests another locale.

    def __post_init__(self) -> None:  # It may come from a damaged model file.
        if self.kind not in get_args(Kind):
            raise InputError(f"There is no kind of column named {self.kind!r}.")
        _check_notation(self.decimal, self.date_format)
        object.__setattr__(self, "missing", tuple(map(str, self.missing)))
        try:
            pd.Timestamp(0, tz=self.zone)
        except KeyError, ValueError:
            raise InputError(f"There is no time zone named {self.zone!r}.") from None

    def describe(self) -> str:
        if self.kind == "number":
            return "numbers with a decimal comma" if self.decimal == "," else "numbers"
        if self.kind == "date":
            return f"dates as {self.date_format}" if self.date_format else "dates"
        if self.kind == "boolean":
            return "true or false"
        return "text"


def _check_notation(decimal: str | None, date_format: str | None) -> None:
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if date_format is None:
        return
    try:
        pd.to_datetime(pd.Series(["x"]), format=date_format, errors="coerce")
    except ValueError, re.error:  # The latter for a repeated part, as in %d/%d/%Y.
        raise InputError(f"{date_format!r} is not a date format such as '%d/%m/%Y'.") from None


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except LookupError:
        raise InputError(f"There is no encoding named {encoding!r}. Try cp1252.") from None
