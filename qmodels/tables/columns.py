"""What each column of a file holds, how it is spelt, and its values."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from qmodels.errors import InputError
from qmodels.tables import dates, numbers
from qmodels.tables.cells import MISSING, Cells, count, first, is_ascii, matches, tidy
from qmodels.tables.options import Kind, ReadOptions, Spelling

_BOOLEAN = "(?i:true|false)"
_TRUE, _FALSE = r"(?i:true|yes|1(\.0)?)", r"(?i:false|no|0(\.0)?)"
# Not "sales to date" or "sales per day".
_DATE_NAME = re.compile(
    r"(?i)(?<![a-z])(?<!to[ _-])(date|datetime|timestamp|datum|fecha)$|^date[ _-]|日期$"
    "|^(day|week|month)$"
)


def learn(cells: Cells, options: ReadOptions, *, is_text: bool) -> Spelling:
    """The column's kind, which a few stray values do not change."""
    kind: Kind = "text" if is_text else _kind(cells, options.date_format)
    keeps_na = kind == "text" and count(cells.sample, "[A-Z]{2}") > 0.9 * len(cells.sample)
    return Spelling(kind, keeps_na=keeps_na)


def _kind(cells: Cells, date_format: str | None) -> Kind:
    if cells.stored is not None:
        if len(cells.sample):
            # A sheet's column of mixed types is judged by what it looks like.
            return _kind(cells.all_written(), date_format)
        if pa.types.is_timestamp(cells.stored.type):
            return "date"
        if pa.types.is_boolean(cells.stored.type):
            return "boolean"
        return "date" if _are_numbered_dates(cells) else "number"
    if not len(cells.sample):
        return "number"
    if _mostly(cells.sample, dates.DATE) or _are_numbered_dates(cells):
        return "date"
    if _mostly(cells.sample, numbers.AMOUNT):
        return "text" if numbers.are_codes(cells) else "number"
    if numbers.are_measures(cells.sample):
        return "number"
    if _all(cells, _BOOLEAN):
        return "boolean"
    return "date" if _are_months(cells, date_format) else "text"


def _mostly(sample: pa.Array, pattern: str) -> bool:
    """Whether at least half of the cells match, or more than half of the distinct texts."""
    distinct = sample.unique()
    return 2 * count(sample, pattern) >= len(sample) or 2 * count(distinct, pattern) > len(distinct)


def _all(cells: Cells, pattern: str) -> bool:
    return count(cells.sample, pattern) == len(cells.sample) and bool(
        pc.all(matches(cells.values, pattern)).as_py()
    )


def _are_numbered_dates(cells: Cells) -> bool:
    """45292 and 20240101 are dates only under a name that says so."""
    if not _DATE_NAME.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", cells.name)):
        return False
    return _all(cells.all_written(), dates.NUMBERED)


def _are_months(cells: Cells, date_format: str | None) -> bool:
    """True of 2023-01 and Jan 2023, but not of seasons such as 2023-24."""
    if not _all(cells, dates.MONTH_OF_YEAR):
        return False
    try:
        dates.read_dates(cells, date_format)
    except InputError:
        return False
    return True


def settle(
    batches: Iterable[Mapping[str, Cells]], hints: Mapping[str, Spelling], options: ReadOptions
) -> dict[str, Spelling]:
    """How one file spells each column.

    An option wins, then what the column shows, then what the others agree on, then the hint.
    """
    shown = _survey(batches, hints)
    marks = {spelling.decimal for spelling in shown.values()} - {None}
    formats = {dates.order_of(each.date_format): each.date_format for each in shown.values()}
    formats.pop(None, None)
    common_mark = marks.pop() if len(marks) == 1 else None
    common_format = formats.popitem()[1] if len(formats) == 1 else None
    settled = {}
    for name, hint in hints.items():
        own = shown.get(name, Spelling(hint.kind))
        if own.kind == "number":
            mark = options.decimal or own.decimal or common_mark or hint.decimal
            settled[name] = replace(own, decimal=mark)
        elif own.kind == "date":
            form = options.date_format or own.date_format or common_format or hint.date_format
            settled[name] = replace(own, date_format=form)
        else:
            settled[name] = replace(own, keeps_na=hint.keeps_na)
    return settled


def _survey(
    batches: Iterable[Mapping[str, Cells]], hints: Mapping[str, Spelling]
) -> dict[str, Spelling]:
    """What the columns themselves show, from only as many batches as that takes."""
    shown: dict[str, Spelling] = {}
    undecided = {name for name, hint in hints.items() if hint.kind in ("number", "date")}
    for batch in batches:
        for name in undecided:
            if spelling := _shown(batch[name], hints[name].kind):
                shown[name] = spelling
        if not (undecided := undecided - shown.keys()):
            break
    return shown


def _shown(cells: Cells, kind: Kind) -> Spelling | None:
    if kind == "date":
        form = dates.shown_format(cells)
        return Spelling(kind, date_format=form) if form else None
    if _all(cells, _BOOLEAN):  # To a model, booleans are numbers.
        return Spelling("boolean")
    mark = numbers.shown_decimal(cells)
    return Spelling(kind, decimal=mark) if mark else None


def read_column(cells: Cells, spelling: Spelling) -> pa.ChunkedArray:
    if spelling.kind == "number":
        return numbers.read_numbers(cells, spelling.decimal)
    if spelling.kind == "date":
        return dates.read_dates(cells, spelling.date_format)
    if spelling.kind == "boolean":
        return _read_booleans(cells)
    missing = MISSING - {"NA"} if spelling.keeps_na else MISSING
    return _read_text(cells.as_text(), [*missing, *cells.missing])


def _read_text(texts: pa.ChunkedArray, missing: list[str]) -> pa.ChunkedArray:
    """Texts that look the same are the same, however their accents and spaces are encoded."""
    if is_ascii(texts):
        return tidy(texts, missing)
    distinct = texts.unique().drop_null()
    composed = [unicodedata.normalize("NFC", text) for text in distinct.to_pylist()]
    plain = pc.replace_substring(pa.chunked_array([composed], pa.string()), "\u00a0", " ")
    plain = tidy(plain, missing).combine_chunks()
    return texts if plain.equals(distinct) else plain.take(pc.index_in(texts, distinct))


def _read_booleans(cells: Cells) -> pa.ChunkedArray:
    texts = cells.all_written().values
    distinct = texts.unique()
    if stray := first(distinct, pc.invert(matches(distinct, f"{_TRUE}|{_FALSE}"))):
        raise cells.refuse("true and false", stray)
    return matches(distinct, _TRUE).take(pc.index_in(texts, distinct))
