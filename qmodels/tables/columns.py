"""What each column of a file holds, how it is spelt, and its values."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from qmodels.errors import InputError
from qmodels.tables import dates, numbers
from qmodels.tables.cells import (
    MISSING,
    MISSING_VALUES,
    Cells,
    count,
    first,
    is_ascii,
    matches,
    tidy,
)
from qmodels.tables.options import Kind, ReadOptions, Spelling

# As Excel writes them in its commonest languages.
_TRUE = "(?i:true|wahr|vrai|verdadero|verdadeiro|vero|waar|prawda|истина)"
_FALSE = "(?i:false|falsch|faux|falso|onwaar|fałsz|ложь)"
_BOOLEAN = f"{_TRUE}|{_FALSE}"
_YES, _NO = rf"{_TRUE}|(?i:yes)|1(\.0)?", rf"{_FALSE}|(?i:no)|0(\.0)?"
_TIME_OF_DAY = r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.0+)?)?"
# Not "sales to date".
_DATE_NAME = re.compile(r"(?i)(?<![a-z])(?<!to[ _-])(date|datetime|datum|fecha)$|^date[ _-]|日期$")


def learn(cells: Cells, options: ReadOptions, *, is_text: bool, is_typed: bool) -> Spelling:
    """The column's kind, which a few stray values do not change.

    With `is_typed`, text was stored as text on purpose, so that whole numbers in it are codes.
    """
    kind: Kind = "text" if is_text else _kind(cells, options.date_format)
    sample = cells.sample
    if is_typed and kind == "number" and len(sample) and not count(sample, r".*[.,]\d.*"):
        kind = "text"
    if kind != "text":
        return Spelling(kind)
    # Beside abbreviations, or where empty cells mark the gaps, NA may be a value.
    keeps_na = is_text or is_typed or cells.written.null_count or count(sample, "[A-Z]{2,}")
    return Spelling(kind, keeps_na=bool(keeps_na), clock=_clock(sample))


def words_for_text(
    columns: Mapping[str, Cells], hints: Mapping[str, Spelling], words: Iterable[str]
) -> tuple[str, ...]:
    """Those that no other column needs: "T" for a trace of rain is not meant for the grade T."""
    others = [columns[name] for name, hint in hints.items() if hint.kind != "text"]
    return tuple(
        word
        for word in words
        if word in MISSING_VALUES or not any(numbers.holds(cells, word) for cells in others)
    )


def _clock(sample: pa.Array) -> str | None:
    if not 0 < count(sample, _TIME_OF_DAY) == len(sample):
        return None
    return ("8:00" if count(sample, r"\d:.*") else "08:00") + ":00" * bool(
        count(sample, ".*:.*:.*")
    )


def _kind(cells: Cells, date_format: str | None) -> Kind:
    if date_format and dates.fit_format(cells, date_format):
        return "date"
    if cells.stored is not None:
        if len(cells.sample):
            # A sheet's column of mixed types is judged by what it looks like.
            return _kind(cells.all_written(), date_format)
        if pa.types.is_timestamp(cells.stored.type):
            return "date"
        if pa.types.is_boolean(cells.stored.type):
            return "boolean"
        if _would_merge(cells.stored):
            return "text"
        return "date" if _are_numbered_dates(cells) else "number"
    if not len(cells.sample):
        return "number"
    if _mostly(cells.sample, dates.DATE) or _are_numbered_dates(cells):
        return "date"
    if _mostly(cells.sample, numbers.AMOUNT) or numbers.are_among_words(cells):
        return "text" if numbers.are_codes(cells) else "number"
    if _all(cells, _BOOLEAN):
        return "boolean"
    return "date" if _are_months(cells, date_format) else "text"


def _would_merge(stored: pa.ChunkedArray) -> bool:
    """Whether gaps would make floats of integers that are too long for one."""
    has_gaps = stored.type == pa.int64() and stored.null_count > 0
    return has_gaps and (pc.max(pc.abs(stored)).as_py() or 0) > 2**53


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
    batches: Iterable[Mapping[str, Cells]],
    hints: Mapping[str, Spelling],
    options: ReadOptions,
    delimiter: str | None,
) -> dict[str, Spelling]:
    """How one file spells each column.

    An option wins, then what the column shows, then what the others agree on, then the hint,
    unless that comes from a file with another delimiter.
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
        usual = hint if delimiter in (None, hint.delimiter) else Spelling(hint.kind)
        if own.kind == "number":
            own = replace(
                own, decimal=options.decimal or own.decimal or common_mark or usual.decimal
            )
        elif own.kind == "date":
            form = options.date_format or own.date_format or common_format or usual.date_format
            own = replace(hint, date_format=form)
        elif own.kind == "text":
            own = hint
        settled[name] = replace(own, delimiter=delimiter)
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
        if spelling.decimal is None:  # Between commas, 1.234 has a decimal point.
            numbers.refuse_open_mark(cells, "," if spelling.delimiter == "," else ".,")
        return numbers.read_numbers(cells, spelling.decimal)
    if spelling.kind == "date":
        return dates.read_dates(cells, spelling.date_format)
    if spelling.kind == "boolean":
        return _read_booleans(cells)
    missing = MISSING - {"NA"} if spelling.keeps_na else MISSING
    texts = _read_text(cells.as_text(), [*missing, *spelling.missing])
    return _like_clock(texts, spelling.clock) if spelling.clock else texts


def _like_clock(texts: pa.ChunkedArray, clock: str) -> pa.ChunkedArray:
    """8:00, 08:00 and 08:00:00 are one category, written as `clock` is."""
    distinct = texts.unique()
    hour = r"0\1" if clock.startswith("0") else r"\1"
    seconds = ":00" * (clock.count(":") - 1)
    times = pc.replace_substring_regex(distinct, r"^0?(\d:\d\d)", hour)
    times = pc.replace_substring_regex(times, r"^(\d+:\d\d)(:00(\.0+)?)?$", rf"\1{seconds}")
    return times.take(pc.index_in(texts, distinct))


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
    if stray := first(distinct, pc.invert(matches(distinct, f"{_YES}|{_NO}"))):
        raise cells.refuse("true and false", stray)
    return matches(distinct, _YES).take(pc.index_in(texts, distinct))
