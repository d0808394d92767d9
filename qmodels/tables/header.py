"""Finding the header among the first rows of a file or sheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from qmodels.errors import InputError
from qmodels.tables.cells import MISSING_VALUES
from qmodels.tables.dates import DATE
from qmodels.tables.numbers import AMOUNT

TOP_ROWS = 200
_VALUE = re.compile(f"{AMOUNT}|{DATE}")

Row = Sequence[str]


class Header(NamedTuple):
    """Which row it is, each named column by its position, and the columns of numbers or dates."""

    row: int
    names: dict[int, str]
    valued: list[int]


def find_header(top: Sequence[Row], path: Path, *, is_first: bool) -> Header:
    """The first row that spans the table. With `is_first`, there is no title above it."""
    rows = {
        index: filled
        for index, row in enumerate(top)
        if (filled := {place: cell.strip() for place, cell in enumerate(row) if cell.strip()})
    }
    if not rows:
        raise InputError(f"{path} is empty. It needs a header and rows of data.")
    valued = _valued(list(rows.values()))
    index = next(iter(rows)) if is_first else _below_title(rows, valued, path)
    used = {place for later, row in rows.items() if later >= index for place in row}
    # A cell beyond the header's end is a fault of its own row.
    used = {place for place in used if place < len(top[index])}
    return Header(index, _names(rows[index], used, path), valued)


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell))


def no_rows(path: Path) -> InputError:
    return InputError(f"{path} has no rows of data below a header.")


def check_distinct(names: Sequence[str], path: Path) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{path} has several columns named {name!r}. Give each its own name.")


def _valued(rows: list[dict[int, str]]) -> list[int]:
    votes: Counter[int] = Counter()
    for row in rows[len(rows) // 2 :][-20:]:
        for place, cell in row.items():
            if cell not in MISSING_VALUES:
                votes[place] += 1 if is_value(cell) else -1
    return [place for place, balance in votes.items() if balance > 0]


def _below_title(rows: dict[int, dict[int, str]], valued: list[int], path: Path) -> int:
    fills = Counter(place for row in rows.values() for place in row)
    usual = {place for place, times in fills.items() if 2 * times > max(fills.values())}
    # An index written by pandas or R has no name.
    spanning = (index for index, row in rows.items() if usual - {min(usual)} <= row.keys())
    index = next(spanning, min(rows))
    if any(is_value(rows[index].get(place, "")) for place in valued):
        # This may be the first row of data, under a header that leaves a column unnamed.
        for above in reversed([above for above in rows if above < index]):
            if not _is_data(rows[above], valued) and 2 * len(rows[above]) > len(usual):
                return above
    if not _is_data(rows[index], valued) or _counts_up(rows[index]):
        return index
    raise InputError(
        f"{path} has no header: it starts with values such as "
        f"{next(filter(is_value, rows[index].values()))!r}. Add a line of column names or, if "
        "these are the names, pass --skip-rows (skip_rows=) with the number of lines above them."
    )


def _is_data(row: dict[int, str], valued: list[int]) -> bool:
    cells = [row[place] for place in valued if row.get(place, "") not in MISSING_VALUES]
    return bool(cells) and all(map(is_value, cells))


def _counts_up(row: dict[int, str]) -> bool:
    """Whether the numbers in the row are consecutive years, or positions from 0."""
    cells = list(filter(is_value, row.values()))
    if len(cells) < 2 or not all(map(str.isdecimal, cells)):
        return False
    steps = {int(right) - int(left) for left, right in pairwise(cells)}
    return steps == {1} and (cells[0] == "0" or 1800 < int(cells[0]) < 2200)


def _names(row: dict[int, str], used: set[int], path: Path) -> dict[int, str]:
    if len(used - row.keys()) > max(1, len(row) - 1):
        raise InputError(
            f"The header of {path} leaves most columns without a name. Name them or, if that line "
            "is a title, pass --skip-rows (skip_rows=)."
        )
    names = {place: row.get(place, f"Unnamed: {place}") for place in sorted(used)}
    names = {place: unicodedata.normalize("NFC", name) for place, name in names.items()}
    check_distinct(list(names.values()), path)
    return names
