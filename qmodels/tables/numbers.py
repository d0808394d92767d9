"""Numbers written with either decimal mark, with or without thousands separators."""

import re
from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from qmodels.errors import InputError
from qmodels.tables.cells import Cells, count, first, matches, may_contain, spell, tidy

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
_FRACTION = r"\d*[.,]\d+"
_CURRENCY = (
    "(?:[A-Z]{0,2}[$¢-¥฿\u20a0-\u20c0\uffe0-\uffe6元円원]|zł|Kč|(?:kr|Rs)[.]?"
    "|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|BRL|PLN|SEK|NOK|DKK)"
)
# Meant as a number, though perhaps not one that can be read: "$12", "(3.5)", "7 %", "<0.1".
# Not "<18", which may be a band of ages.
AMOUNT = (
    f"[-+(]?{_CURRENCY}?[{_GAPS}]?{_EITHER}[{_GAPS}]?(?:{_CURRENCY}|[%)-])?|[<>≤≥]=? ?{_FRACTION}"
)
# Not 1001A or "Store 12", which are codes.
_MEASURE = (
    rf"{_EITHER}([{_GAPS}][A-Z]|[{_GAPS}]?[a-z]|[{_GAPS}]?[^ -~{_GAPS}])[^\d ]*"
    rf"|[^\d ]+[{_GAPS}]{_FRACTION}"
)
_FEW_CATEGORIES = 20
# From about 9e15 on, neighbouring integers are one float.
_CODE = r"0\d+|9\d{15}|\d{17,}"


def are_among_words(cells: Cells) -> bool:
    """Whether the column is numbers, though most cells have a unit or are a word such as "T"."""
    distinct = cells.sample.unique()
    if len(distinct) <= 2 and len(cells.sample) < len(cells.written):  # The sample may miss them.
        distinct = cells.values.unique().drop_null()
    n_amounts, n_fractions = count(distinct, AMOUNT), count(distinct, _FRACTION)
    if n_fractions > _FEW_CATEGORIES or 2 * n_amounts + bool(n_fractions) > len(distinct):
        return True
    # A few numbers with a unit, as in "36 months", are categories.
    measures = distinct.filter(matches(distinct, _MEASURE))
    units = pc.replace_substring_regex(measures, rf"[-+\d.,{_GAPS}]", "").unique()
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
    return pc.any(is_padded).as_py() or pc.max(lengths).as_py() > 15 or may_contain(texts, " ")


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
    values = _read(cells, decimal)
    if not cells.missing:
        return values
    return pc.if_else(_is_among(values, cells.missing, decimal), None, values)


def holds(cells: Cells, word: str) -> bool:
    """Whether a cell is this text, or stores this number."""
    stored = cells.stored
    is_numeric = stored is not None and stored.type in (pa.int64(), pa.float64())
    if is_numeric and pc.any(_is_among(stored, [word], None)).as_py():
        return True
    return bool(pc.index(tidy(cells.written, []), word).as_py() >= 0)


def _is_among(
    values: pa.ChunkedArray, words: Iterable[str], decimal: str | None
) -> pa.ChunkedArray:
    """Compares numbers and not their spellings: -999 is also -999.0."""
    texts, codes = pa.array(words, pa.string()), []
    for mark in (",", ".") if decimal == "," else (".", ","):
        is_number = matches(texts, _NUMBER[mark])
        codes.append(_plain(texts.filter(is_number), mark).cast(pa.float64()))
        texts = texts.filter(pc.invert(is_number))
    return pc.is_in(values.cast(pa.float64(), safe=False), pa.concat_arrays(codes))


def refuse_open_mark(cells: Cells, marks: str) -> None:
    """For a column whose decimal mark nothing has shown."""
    if may_contain(cells.written, marks):
        is_open = matches(cells.values, rf"\D?[1-9]\d{{0,2}}[{marks}]\d{{3}}")
        if example := first(cells.values, is_open):
            raise InputError(
                f"Column {cells.name!r} has {example!r}, where the {example[-4]!r} may mark "
                "decimals or thousands. Pass --decimal ',' or --decimal '.' (decimal=) to name "
                "the decimal mark."
            )


def _read(cells: Cells, decimal: str | None) -> pa.ChunkedArray:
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
    with suppress(pa.ArrowInvalid):
        return _cast(cells.written, decimal)
    _refuse_accountants_zero(cells)
    with suppress(pa.ArrowInvalid):
        return _cast(cells.values, decimal)
    texts, mark = cells.values, decimal or "."
    if stray := first(texts, pc.invert(matches(texts, _NUMBER[mark]))):
        raise _refusal(cells, stray, mark)
    return _cast(_plain(texts, mark), ".")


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


def _plain(texts: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """The numbers as a program would write them."""
    texts = pc.replace_substring_regex(texts, rf"{_THOUSANDS[mark]}|\+", "")
    texts = pc.replace_substring_regex(texts, f"[{_MINUS}]", "-")
    return pc.replace_substring(texts, mark, ".")


def _refusal(cells: Cells, stray: str, mark: str) -> InputError:
    """Passing a number as --missing would lose it, so that is not suggested."""
    if re.fullmatch(_EITHER, stray, re.ASCII):
        remedy = f"Its decimal mark is {mark!r}: correct such values, or pass --decimal (decimal=)"
    elif re.fullmatch(f"{AMOUNT}|{_MEASURE}", stray, re.ASCII):
        remedy = "Write plain numbers, with no unit, currency, brackets, < or >"
    else:
        return cells.refuse("numbers", stray)
    return InputError(f"Column {cells.name!r} holds numbers, but also {stray!r}. {remedy}.")
