"""Numbers written with either decimal mark, with or without thousands separators."""

from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qmodels.errors import InputError
from qmodels.tables.cells import Cells, count, first, matches, may_contain, spell

_MINUS = "\N{MINUS SIGN}\N{EN DASH}"
_GAPS = "'\u2019 \u00a0\u2009\u202f"
# For each decimal mark, what may stand between thousands.
_THOUSANDS = {".": f"[,{_GAPS}]", ",": f"[.{_GAPS}]"}
_NUMBER = {
    # India groups by two above the thousands: 12,34,567.
    mark: rf"[-+{_MINUS}]?(((\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}})"
    rf"([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?|(?i:inf|infinity))"
    for mark, gap in _THOUSANDS.items()
}
_EITHER = f"({'|'.join(_NUMBER.values())})"
# Meant as a number, though perhaps not one that can be read: "$12", "(3.5)", "7 %".
AMOUNT = f"[-+(]?[$€£¥₹]?[{_GAPS}]?{_EITHER}[{_GAPS}]?[%$€£¥)-]?"
_CODE = r"0\d+|\d{19,}"


def are_codes(cells: Cells) -> bool:
    """Whether digits such as 007 would lose something as numbers."""
    if count(cells.sample, ".*[.,].*"):
        return False
    longest = pc.max(pc.binary_length(cells.written)).as_py() or 0
    if longest < 19 and not _has_padded(cells):
        return False
    return count(cells.values, _CODE) > 0 and not count(cells.values, r".*(\d[.,]|[.,]\d).*")


def _has_padded(cells: Cells) -> bool:
    """A quick test that rules out most columns."""
    if may_contain(cells.written, " "):
        return True
    is_long = pc.greater(pc.binary_length(cells.written), 1)
    return bool(pc.any(pc.and_(is_long, pc.starts_with(cells.written, "0"))).as_py())


def shown_decimal(cells: Cells) -> str | None:
    """The mark under which more of the cells are numbers. 12 and 1,234 show none."""
    if shown := _better_mark(cells.sample):
        return shown
    has_marks = any(may_contain(cells.written, mark) for mark in _NUMBER)
    return _better_mark(cells.values) if has_marks else None


def _better_mark(texts: pa.ChunkedArray) -> str | None:
    points, commas = (count(texts, number) for number in _NUMBER.values())
    return None if points == commas else "." if points > commas else ","


def read_numbers(cells: Cells, decimal: str | None) -> pd.Series:
    """Integers if all are whole and present, otherwise floats."""
    if cells.stored is None:
        return _parse(cells, decimal).to_pandas()
    if pa.types.is_timestamp(cells.stored.type) and len(dates := cells.stored.drop_null()):
        raise cells.refuse("numbers", spell(dates[0].as_py()))
    if cells.stored.type == pa.int64() and not cells.stored.null_count:
        return cells.stored.to_pandas()
    parts = [_parse(cells, decimal)]
    if cells.stored.null_count < len(cells.stored):
        parts.append(cells.stored)
    return pc.coalesce(*(part.cast(pa.float64(), safe=False) for part in parts)).to_pandas()


def _parse(cells: Cells, decimal: str | None) -> pa.ChunkedArray:
    # Each step is several times slower than the one before, and few columns need it.
    if not cells.missing:
        with suppress(pa.ArrowInvalid):
            return _cast(cells.written, decimal)
    with suppress(pa.ArrowInvalid):
        return _cast(cells.values, decimal)
    return _cast(_plain(cells, decimal), ".")


def _cast(texts: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    if may_contain(texts, "x"):
        raise pa.ArrowInvalid("Arrow would take 0x1F for a number.")
    if decimal == ",":
        if may_contain(texts, "."):
            raise pa.ArrowInvalid("The points stand between thousands.")
        texts = pc.replace_substring(texts, ",", ".")
    with suppress(pa.ArrowInvalid):
        texts[:20].cast(pa.int64())  # Failing on a whole column takes long.
        return texts.cast(pa.int64())
    return texts.cast(pa.float64())


def _plain(cells: Cells, decimal: str | None) -> pa.ChunkedArray:
    """The numbers as a program would write them."""
    texts, mark = cells.values, decimal or "."
    if stray := first(texts, pc.invert(matches(texts, _NUMBER[mark]))):
        raise cells.refuse("numbers", stray)
    if decimal is None and (example := first(texts, pc.match_substring(texts, ","))):
        raise InputError(
            f"Column {cells.name!r} has {example!r}, where the comma may mark decimals or "
            "thousands. Pass --decimal ',' or --decimal '.' (decimal=)."
        )
    texts = pc.replace_substring_regex(texts, rf"{_THOUSANDS[mark]}|\+", "")
    texts = pc.replace_substring_regex(texts, f"[{_MINUS}]", "-")
    return pc.replace_substring(texts, mark, ".")
