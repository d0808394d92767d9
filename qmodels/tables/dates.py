"""Dates and times in their usual spellings, and as a spreadsheet's serial numbers."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qmodels.errors import InputError
from qmodels.tables.cells import Cells, count, first, matches, spell

_MONTH = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR = r"(?:\d{4}|\d\d)"
# A month in any language: it is better refused than taken for a category.
_WORD = r"[^ -@][^ -`]{2,9}\.?"
_DAY = (
    rf"\d{{4}}[./-]\d\d?[./-]\d\d?|\d\d?[./-]\d\d?[./-]{_YEAR}"
    rf"|\d{{4}}\. ?\d\d?\. ?\d\d?\.?|\d\d?\. ?\d\d?\. ?\d{{4}}\.?"
    r"|\d{4}[年년] ?\d\d?[月월] ?\d\d?[日일]"
    rf"|(?:[A-Z][a-z]+, )?(?:\d\d?[ /-]?{_MONTH}[ /-]?|{_MONTH} \d\d?,? ){_YEAR}"
    rf"|(?:\d\d?(?:\.|[a-z]{{2}})?[ -](?:de )?{_WORD}[ -](?:de )?|{_WORD} \d\d?[a-z]{{0,2}}, )"
    r"(?:19|20)\d\d"
)
_CLOCK = r"\d\d?:\d\d.*"
DATE = rf"(?:{_DAY})(?:(?:,? +|T){_CLOCK})?"
MONTH_OF_YEAR = rf"\d{{4}}[/-]\d\d|\d\d?/\d{{4}}|{_MONTH}[ -]{_YEAR}"
# Days since 1899 from 1954 to 2064, as a spreadsheet shows a date that has lost its format.
_SERIAL = r"[2-5]\d{4}([.,]\d+)?"
NUMBERED = rf"{_SERIAL}|(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_SERIAL_ORIGIN = pd.Timestamp("1899-12-30")

_ISO = "%Y-%m-%d"
_ORDERED = {
    "day": [f"%d{gap}%m{gap}%Y" for gap in "/.-"],
    "month": [f"%m{gap}%d{gap}%Y" for gap in "/.-"],
}
_PLAIN = [
    *(f"%Y{gap}%m{gap}%d" for gap in "-/."),
    "%Y年%m月%d日",
    *(
        weekday + form.replace("%b", month)
        for weekday in ("", "%a, ", "%A, ")
        for month in ("%b", "%B")
        for form in ("%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%b %d, %Y", "%b %d %Y")
    ),
    # Not Jan-20, which may be a day.
    *("%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%Y", "%B-%Y"),
]
_USUAL = [*_PLAIN, *_ORDERED["day"], *_ORDERED["month"]]
_CLOCKS = [
    hours + seconds + ending
    for hours, endings in (("%H", ("", "%z", " %z")), ("%I", (" %p", "%p")))
    for ending in endings
    for seconds in (":%M", ":%M:%S", ":%M:%S.%f")
]
_OVER_12 = r"(1[3-9]|2\d|3[01])"
_SHOWS = {
    "day": rf"{_OVER_12}[./-]\d\d?[./-]\d{{4}}.*",
    "month": rf"\d\d?[./-]{_OVER_12}[./-]\d{{4}}.*",
}
_EITHER_ORDER = r"\d\d?[./-] ?\d\d?[./-] ?\d{4}.*"
_OFFSET = r".*:\d\d(\.\d+)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)"


def order_of(date_format: str | None) -> str | None:
    """Whether a format has the "day" or the "month" first, if it says how to read 01/02/2024."""
    leading = re.match("%([dm]).%[dm]", date_format or "")
    return {"d": "day", "m": "month"}[leading[1]] if leading else None


def shown_format(cells: Cells) -> str | None:
    """The format of the days, unless day and month may be either way round."""
    if not len(cells.sample):
        return None
    if not count(cells.sample, _EITHER_ORDER):
        return _format_of(_compact(cells.sample[:1])[0].as_py(), _PLAIN)
    for texts in map(_compact, (cells.sample, cells.values)):
        order = max(_SHOWS, key=lambda order: count(texts, _SHOWS[order]))
        if example := first(texts, matches(texts, _SHOWS[order])):
            return _format_of(example, _ORDERED[order])
    return None


def fit_format(cells: Cells, date_format: str) -> bool:
    """Whether most cells fit it. Numbers may do so by chance, so all must, in likely years."""
    some = cells.sample
    if cells.stored is not None and not len(some):
        some = pa.array(map(spell, cells.stored.drop_null()[:50].to_pylist()), pa.string())
    if not _in_given_format(some, date_format).notna().mean() > 0.5:
        return False
    if not count(some, r"\d*[.,]?\d+"):
        return True
    distinct = cells.all_written().values.unique().drop_null()
    return bool(_in_given_format(distinct, date_format).dt.year.between(1901, 2099).all())


def read_dates(cells: Cells, date_format: str | None) -> pa.ChunkedArray:
    """Timestamps, which have a time zone if the file gives one."""
    if cells.stored is None or not pa.types.is_timestamp(cells.stored.type):
        return _parse(cells.all_written(), date_format)
    if not len(cells.sample):
        return cells.stored
    return pc.coalesce(cells.stored, _parse(cells, date_format).cast(cells.stored.type))


def _parse(cells: Cells, date_format: str | None) -> pa.ChunkedArray:
    if date_format in (None, _ISO) and not cells.missing:
        with suppress(pa.ArrowInvalid):
            cells.sample[:20].cast(pa.timestamp("us"))  # Failing on a whole column takes long.
            return cells.written.cast(pa.timestamp("us"))
    encoded = cells.values.combine_chunks().dictionary_encode()
    texts = encoded.dictionary
    dates = _in_given_format(texts, None if date_format in _USUAL else date_format)
    if len(unread := np.flatnonzero(dates.isna())):
        dates[unread] = _as_days_and_clocks(texts.take(unread), date_format).to_numpy()
    if len(unread := np.flatnonzero(dates.isna())):
        dates[unread] = _as_numbered(texts.take(unread)).to_numpy()
    if unreadable := first(texts, pa.array(dates.isna())):
        raise _refusal(cells, unreadable, date_format)
    zoned = pa.array(dates).cast(pa.timestamp("us", "UTC" if count(texts, _OFFSET) else None))
    return pa.chunked_array([zoned.take(encoded.indices)])


def _in_given_format(texts: pa.Array, date_format: str | None) -> pd.Series:
    if date_format is None:
        return _in_formats(texts, [])
    if (digits := datetime(2024, 12, 31).strftime(date_format)).isdecimal():
        # pandas would read 1022024 as 10 February, but it is 01022024 without its zero.
        has_width = matches(texts, rf"\d?\d{{{len(digits) - 1}}}")
        texts = pc.if_else(has_width, pc.utf8_lpad(texts, len(digits), "0"), "")
    return _in_formats(texts, [date_format])


def _compact(texts: pa.Array) -> pa.Array:
    """13.2.2024 for "13. 2. 2024."."""
    return pc.replace_substring_regex(texts, r"^(\d+)\. ?(\d\d?)\. ?(\d+)\.?( |$)", r"\1.\2.\3\4")


def _as_days_and_clocks(texts: pa.Array, date_format: str | None) -> pd.Series:
    """Apart, days and times of day have few distinct values."""
    parts = pc.extract_regex(texts, f"^(?P<day>.*?)(?:(?:,? +|T)(?P<clock>{_CLOCK}))?$")
    days, clocks = (part.fill_null("") for part in parts.flatten())
    order, plain = order_of(date_format), _compact(days)
    dates = _in_formats(plain, _PLAIN + _ORDERED[order or "day"])
    if order is None:
        dates = dates.where(dates == _in_formats(plain, _PLAIN + _ORDERED["month"]))
    if date_format not in (None, *_USUAL):
        dates = _in_given_format(days, date_format).fillna(dates)
    clocks = pc.if_else(pc.equal(clocks, ""), "00:00", clocks)
    clocks = pc.replace_substring_regex(clocks, " ?(UTC|GMT)$", "Z")
    clocks = pc.replace_substring_regex(clocks, r"([+-]\d\d)$", r"\1:00")
    clocks = pc.replace_substring_regex(clocks, r"[.,](\d{1,6})\d*", r".\1")
    return dates + (_in_formats(clocks, _CLOCKS) - pd.Timestamp("1900-01-01").as_unit("us"))


def _as_numbered(texts: pa.Array) -> pd.Series:
    """Serial numbers, and dates written as 20240131."""
    serials = pc.replace_substring(pc.if_else(matches(texts, _SERIAL), texts, None), ",", ".")
    seconds = (serials.cast(pa.float64()).to_pandas() * 86400).round()
    dates = (_SERIAL_ORIGIN + pd.to_timedelta(seconds, unit="s")).astype("datetime64[us]")
    return dates.fillna(_in_formats(pc.if_else(matches(texts, r"\d{8}"), texts, ""), ["%Y%m%d"]))


def _in_formats(texts: pa.Array, formats: Iterable[str]) -> pd.Series:
    """Each text in the first format that fits it, in UTC if it has an offset; NaT if none does."""
    encoded = texts.dictionary_encode()
    unread = encoded.dictionary.to_pandas()
    dates = pd.Series(pd.NaT, unread.index, "datetime64[us]")
    unread = unread[unread.str.contains(r"\d")]  # pandas reads "now" and "today" in any format.
    for form in formats:
        if unread.empty:
            break
        read = pd.to_datetime(unread, format=form, errors="coerce", utc=True).dropna()
        dates[read.index] = read.dt.tz_localize(None).dt.as_unit("us")
        unread = unread.drop(read.index)
    return dates.take(encoded.indices.to_numpy()).reset_index(drop=True)


def _format_of(text: str, formats: list[str]) -> str | None:
    """The first that fits the day, whatever time follows it."""
    day = re.split(f"(,? +|T){_CLOCK}", text)[0]
    for form in formats:
        with suppress(ValueError):
            datetime.strptime(day, form)
            return form
    return None


def _refusal(cells: Cells, text: str, date_format: str | None) -> InputError:
    if not re.fullmatch(f"{DATE}|{MONTH_OF_YEAR}", text):
        return cells.refuse("dates", text)
    day = _compact(pa.array([text]))[0].as_py()
    ordered = [*_ORDERED["day"], *_ORDERED["month"], *_PLAIN]
    short = [form.replace("%Y", "%y") for form in ordered if "%d" in form]
    example = _format_of(day, [form for form in ordered + short if form != date_format])
    such_as = f", such as {example!r}" if example else ""
    fault = f"does not fit {date_format}" if date_format else "has no single reading"
    return InputError(
        f"Column {cells.name!r} has the date {text!r}, which {fault}. Write it like "
        f"2024-12-31 23:59, or pass --date-format (date_format=){such_as}."
    )
