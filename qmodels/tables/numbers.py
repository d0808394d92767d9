"""Numbers written with either decimal mark, with or without thousands separators."""

import re
from contextlib import suppress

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
# Not 1001A, which is a code.
MEASURE = f"{_EITHER}([{_GAPS}][A-Z]|[{_GAPS}]?[a-z°µ])[A-Za-z/²³]*"
_FEW_CATEGORIES = 20
_CODE = r"0\d+|\d{19,}"


def are_measures(sample: pa.Array) -> bool:
    """Whether one unit follows many numbers. A few, as in "36 months", are categories."""
    distinct = sample.unique()
    measures = distinct.filter(matches(distinct, MEASURE))
    units = pc.replace_substring_regex(measures, f"^{_EITHER}[{_GAPS}]?", "").unique()
    return len(units) == 1 and len(measures) > max(_FEW_CATEGORIES, len(distinct) / 2)


def are_codes(cells: Cells) -> bool:
    """Whether digits such as 007 would lose something as numbers."""
    if count(cells.sample, ".*[.,].*"):
        return False
    if not _may_have_codes(cells.written):
        return False
    return count(cells.values, _CODE) > 0 and not count(cells.values, r".*(\d[.,]|[.,]\d).*")


def _may_have_codes(texts: pa.ChunkedArray) -> bool:
    """A quick test that rules out most columns."""
    lengths = pc.binary_length(texts)
    is_padded = pc.and_(pc.greater(lengths, 1), pc.starts_with(texts, "0"))
    return pc.any(is_padded).as_py() or pc.max(lengths).as_py() > 18 or may_contain(texts, " ")


def shown_decimal(cells: Cells) -> str | None:
    """The mark under which more of the cells are numbers. 12 and 1,234 show none."""
    if shown := _better_mark(cells.sample):
        return shown
    has_marks = may_contain(cells.written, ".,")
    return _better_mark(cells.values) if has_marks else None


def _better_mark(texts: pa.ChunkedArray) -> str | None:
    points, commas = (count(texts, number) for number in _NUMBER.values())
    return None if points == commas else "." if points > commas else ","


def read_numbers(cells: Cells, decimal: str | None) -> pa.ChunkedArray:
    stored = cells.stored
    if stored is None or stored.null_count == len(stored):
        return _parse(cells, decimal)
    if pa.types.is_timestamp(stored.type):
        raise cells.refuse("numbers", spell(stored.drop_null()[0].as_py()))
    if not len(cells.sample):
        return stored.cast(pa.int64()) if pa.types.is_boolean(stored.type) else stored
    parts = (_parse(cells, decimal), stored)
    return pc.coalesce(*(part.cast(pa.float64(), safe=False) for part in parts))


def _parse(cells: Cells, decimal: str | None) -> pa.ChunkedArray:
    # Each step is several times slower than the one before, and few columns need it.
    if not cells.missing:
        with suppress(pa.ArrowInvalid):
            return _cast(cells.written, decimal)
    _refuse_accountants_zero(cells)
    with suppress(pa.ArrowInvalid):
        return _cast(cells.values, decimal)
    return _cast(_plain(cells, decimal), ".")


def _cast(texts: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    if decimal == ",":
        if may_contain(texts, "."):
            raise pa.ArrowInvalid("The points stand between thousands.")
        texts = pc.replace_substring(texts, ",", ".")
    with suppress(pa.ArrowInvalid):
        texts[:20].cast(pa.int64())  # Failing on a whole column takes long.
        if not may_contain(texts, "xX"):  # Arrow takes 0x1F for an integer.
            return texts.cast(pa.int64())
    return texts.cast(pa.float64())


def _refuse_accountants_zero(cells: Cells) -> None:
    """A bare dash is a missing value, but Excel's accounting format writes 0 as a padded one."""
    if (
        "-" not in cells.missing
        and may_contain(cells.written, " ")
        and count(cells.written, " *-  +")
    ):
        raise InputError(
            f"Column {cells.name!r} has '-' as Excel's accounting format writes 0. Save it in a "
            "plain number format, or pass --missing=- (missing=) if it means no value."
        )


def _plain(cells: Cells, decimal: str | None) -> pa.ChunkedArray:
    """The numbers as a program would write them."""
    texts, mark = cells.values, decimal or "."
    if stray := first(texts, pc.invert(matches(texts, _NUMBER[mark]))):
        raise _refusal(cells, stray, mark)
    if decimal is None and (example := first(texts, pc.match_substring(texts, ","))):
        raise InputError(
            f"Column {cells.name!r} has {example!r}, where the comma may mark decimals or "
            "thousands. Pass --decimal ',' or --decimal '.' (decimal=)."
        )
    texts = pc.replace_substring_regex(texts, rf"{_THOUSANDS[mark]}|\+", "")
    texts = pc.replace_substring_regex(texts, f"[{_MINUS}]", "-")
    return pc.replace_substring(texts, mark, ".")


def _refusal(cells: Cells, stray: str, mark: str) -> InputError:
    """Passing a number as --missing would lose it, so that is not suggested."""
    if re.fullmatch(_EITHER, stray, re.ASCII):
        remedy = f"Its decimal mark is {mark!r}: correct such values, or pass --decimal (decimal=)"
    elif re.fullmatch(f"{AMOUNT}|{MEASURE}", stray, re.ASCII):
        remedy = "Write plain numbers, with no unit, sign of currency or brackets"
    else:
        return cells.refuse("numbers", stray)
    return InputError(
        f"Column {cells.name!r} holds numbers, but also {stray!r}. {remedy}, or pass "
        f"--text {cells.name!r} (text=) if the column is categories."
    )
