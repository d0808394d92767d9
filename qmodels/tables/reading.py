"""Reading a CSV or TSV file into typed columns, refusing whatever would be a guess."""

import csv
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.tseries.api import guess_datetime_format

from qmodels.data.columns import as_dates, holds_dates
from qmodels.errors import InputError, unknown_name

_DELIMITERS = ",;\t|"
_MISSING = {"", "na", "n/a", "nan", "null", "#n/a", "<na>"}
_BOOLEANS = {"true": True, "false": False}
_CODE = r"0\d+|\d{19,}"
# Not three decimals, which may be thousands.
_PLAIN_FLOAT = r"-?\d+\.(\d\d?|\d{4,})"
_MONTH = r"(?i:(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_DATE = (
    rf"(\d{{1,4}}[./-]\d\d?[./-]|\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )(\d\d|\d{{4}})"
    r"([ T]\d\d?:\d\d.*)?"
)
_MONTH_OF_YEAR = rf"\d{{4}}[/-]\d\d|\d\d?/\d{{4}}|{_MONTH}[ -](\d\d|\d{{4}})"
# Not Jan-20, which may be a day.
_MONTH_FORMATS = ("%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%Y")
_TOTALS = {"total", "total:", "totals", "grand total", "sum"}
# Meant as a number, though perhaps not one that can be read: "$12", "(3.5)", "7 %".
_AMOUNT = "[-+(]?[$€£¥]? ?-?[.,]?\\d[\\d.,' \u00a0\u202f]*([eE][-+]?\\d+)?[%$€£¥)-]?"
# For each decimal mark, what may stand between thousands.
_THOUSANDS = {".": "[,' \u00a0\u202f]", ",": "[.' \u00a0\u202f]"}
_NUMBER = {
    mark: rf"[-+]?((\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    "|[-+]?[iI]nf(inity)?"
    for mark, gap in _THOUSANDS.items()
}


def read_table(
    path: str | Path,
    *,
    text: Collection[str] = (),
    missing: Collection[str] = (),
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str = "utf-8",
    skip_rows: int = 0,
) -> pd.DataFrame:
    """Read a file of comma-, semicolon- or tab-separated values with a header.

    Parameters
    ----------
    text : columns to keep as text, whatever they look like.
    missing : spellings of a missing value, beside an empty cell, NA, N/A, NaN and null.
    decimal : "." or ",", where the numbers themselves leave it open.
    date_format : such as "%d/%m/%Y", where the dates themselves leave it open.
    encoding : the file's encoding, such as "cp1252" or "utf-16".
    skip_rows : the number of lines above the header.
    """
    if decimal not in (None, *_NUMBER):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if skip_rows < 0:
        raise InputError(f"skip_rows={skip_rows} must be 0 or more.")
    if date_format is not None:
        _check_date_format(date_format)
    text, missing = ([names] if isinstance(names, str) else names for names in (text, missing))
    cells = _read_cells(Path(path), encoding, skip_rows)
    for name in text:
        if name not in cells.columns:
            raise unknown_name("column", name, cells.columns)
    columns = {} if decimal == "," else _plain_floats(cells.drop(columns=list(text)), missing)
    # Each distinct spelling is judged once, which is far quicker than judging every cell.
    spellings = {name: _spellings(cells[name], missing) for name in cells if name not in columns}
    meanings = _interpret(spellings, text, decimal, date_format, has_points=bool(columns))
    columns |= {name: meanings[name].reindex(cells[name]).array for name in meanings}
    table = pd.DataFrame({name: columns[name] for name in cells})
    _refuse_sums(table, path)
    return table


def read_header(path: Path, encoding: str = "utf-8", skip_rows: int = 0) -> list[str]:
    """The names of the columns that `read_table` would give."""
    return list(_read_cells(path, encoding, skip_rows))


def _check_date_format(date_format: str) -> None:
    try:
        pd.to_datetime(pd.Series(["x"]), format=date_format, errors="coerce")
    except (ValueError, re.error):  # The latter for a repeated part, as in %d/%d/%Y.
        raise InputError(f"{date_format!r} is not a date format such as '%d/%m/%Y'.") from None


def _plain_floats(cells: pd.DataFrame, missing: Collection[str]) -> dict[str, ArrayLike]:
    """The columns that are plainly floats: a short cut, as nearly all their spellings differ."""
    floats: dict[str, ArrayLike] = {}
    for name, column in cells.items():
        if column.head(100).str.fullmatch(_PLAIN_FLOAT).any():
            with suppress(ValueError):
                floats[name] = column.mask(column.isin(["", *missing])).to_numpy(np.float64)
    return floats


def _interpret(
    spellings: dict[str, pd.Series],
    text: Collection[str],
    decimal: str | None,
    date_format: str | None,
    *,
    has_points: bool,
) -> dict[str, pd.Series]:
    """For each column, the value that each of its spellings stands for."""
    marks = {
        name: _possible_marks(counts)
        for name, counts in spellings.items()
        if name not in text and _holds_numbers(counts)
    }
    settled = {possible[0] for possible in marks.values() if len(possible) == 1}
    if has_points:
        settled.add(".")
    meanings = {}
    for name, counts in spellings.items():
        values = counts.index.to_series(name=name)
        if name in marks:
            values = _as_numbers(values, decimal or _decimal_mark(values, marks[name], settled))
        elif name not in text and _mostly(counts, _DATE):
            values = _as_dates(values, date_format)
        elif name not in text and values.str.lower().isin(_BOOLEANS).all():
            values = values.str.lower().map(_BOOLEANS)
        elif name not in text and values.str.fullmatch(_MONTH_OF_YEAR).all():
            values = _as_months(values, date_format)
        meanings[name] = values
    return meanings


def _read_cells(path: Path, encoding: str, skip_rows: int) -> pd.DataFrame:
    """The file's cells as stripped text, under the header's names and without empty rows."""
    content = _read_text(path, encoding)
    if re.match(r'"?sep=."?\n', content):  # Excel's hint at the delimiter.
        skip_rows = max(skip_rows, 1)
    lines = StringIO(content)
    header = next((line for line in islice(lines, skip_rows, None) if line.strip()), None)
    if header is None:
        raise InputError(f"{path} is empty. It needs a header and rows of data.")
    delimiter = _delimiter(header, lines, skip_rows)
    lines.seek(0)
    try:
        cells = pd.read_csv(
            lines,
            sep=delimiter,
            header=None,
            skiprows=skip_rows,
            dtype=str,
            na_filter=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise InputError(
            f"{path} is not a regular table: {cause}. Correct that line or, if a title stands "
            "above the header, pass --skip-rows (skip_rows=)."
        ) from None
    cells = cells.apply(lambda column: column.str.strip())
    is_filled = cells != ""
    cells = cells.loc[is_filled.any(axis=1), is_filled.any()]
    if len(cells) < 2:
        raise InputError(f"{path} has no rows of data below a header.")
    if (cells.iloc[:, -1] == "").any():  # pandas pads a short row with empty cells.
        _refuse_short_rows(_widths(lines, delimiter, skip_rows), cells.columns[-1] + 1, path)
    _refuse_totals(cells, path)
    return cells[1:].set_axis(_column_names(cells.iloc[0], path), axis=1)


def _read_text(path: Path, encoding: str) -> str:
    remedy = "Save it as CSV in UTF-8, or pass --encoding (encoding=), such as cp1252 or utf-16."
    try:
        content = path.read_text(encoding)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except LookupError:
        raise InputError(f"There is no encoding named {encoding!r}. Try cp1252.") from None
    except UnicodeError:
        raise InputError(f"{path} is not text in {encoding}. {remedy}") from None
    if "\0" in content:
        raise InputError(f"{path} is not text in {encoding}. {remedy}")
    return content.removeprefix("\ufeff").replace("\N{MINUS SIGN}", "-")


def _widths(lines: StringIO, delimiter: str, skip_rows: int) -> Iterator[tuple[int, int]]:
    """The line number and the number of fields of each row that is not empty."""
    lines.seek(0)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):  # A cell beyond the size that `csv` takes.
        for row in islice(rows, skip_rows, None):
            if any(map(str.strip, row)):
                yield rows.line_num, len(row)


def _delimiter(header: str, lines: StringIO, skip_rows: int) -> str:
    """The one that the header suggests, unless only another splits the next row like the header."""
    likeliest = _sniff(header)
    for delimiter in likeliest + _DELIMITERS:
        widths = [width for _, width in islice(_widths(lines, delimiter, skip_rows), 2)]
        if len(widths) == 2 and widths[0] == widths[1] > 1:
            return delimiter
    return likeliest


def _sniff(header: str) -> str:
    sniffer = csv.Sniffer()
    # A name may well hold a comma, as in "area, m2;rent", but hardly a tab or a semicolon.
    sniffer.preferred = ["\t", ";", ","]
    try:
        return sniffer.sniff(header, _DELIMITERS).delimiter
    except csv.Error:
        return ","  # A single column has no delimiter.


def _column_names(header: pd.Series, path: Path) -> pd.Index:
    if (header == "").sum() > 1:
        raise InputError(
            f"The first line of {path} leaves columns without a name. Name them or, if that line "
            "is a title, pass --skip-rows (skip_rows=)."
        )
    names = pd.Index([name or f"Unnamed: {position}" for position, name in header.items()])
    for repeated in names[names.duplicated()]:
        raise InputError(f"{path} has several columns named {repeated!r}. Give each its own name.")
    return names


def _refuse_short_rows(widths: Iterator[tuple[int, int]], needed: int, path: Path) -> None:
    """A cell lost from the middle of a row would put those after it in the wrong columns."""
    for line, width in widths:
        if width < needed:
            raise InputError(
                f"{path} is not a regular table: line {line} has {width} of {needed} fields. "
                "Give each missing value an empty cell, or remove the line."
            )


def _refuse_totals(cells: pd.DataFrame, path: Path) -> None:
    """A spreadsheet's closing row of sums would pass for one enormous observation."""
    first = cells.loc[:, cells.iloc[-1] != ""].iloc[:, 0]
    if first.iloc[-1].lower() in _TOTALS and (first == first.iloc[-1]).sum() == 1:
        raise InputError(f"{path} ends in a row of totals, {first.iloc[-1]!r}. Remove that row.")


def _refuse_sums(table: pd.DataFrame, path: str | Path) -> None:
    """The same for a row of sums under any label or none, where chance cannot explain it."""
    for name, column in table.select_dtypes("number").items():
        above, last = column.iloc[:-1].astype(np.float64), column.iloc[-1]
        stands_out = (above > 0).sum() >= 10 and 3 * float(above.max()) < last < np.inf
        if stands_out and above.min() >= 0 and np.isclose(above.sum(), last, rtol=1e-3, atol=0):
            raise InputError(
                f"{path} ends in a row of totals: its {name!r} is the sum of those above. "
                "Remove that row."
            )


def _spellings(cells: pd.Series, missing: Collection[str]) -> pd.Series:
    """How often each text stands in the column, in order of appearance, less the missing ones."""
    counts = cells.value_counts(sort=False)
    return counts[~(counts.index.str.lower().isin(_MISSING) | counts.index.isin(missing))]


def _mostly(counts: pd.Series, pattern: str) -> bool:
    """Whether at least half of the cells match, or more than half of the distinct texts."""
    matches = counts.index.str.fullmatch(pattern)
    return matches.any() and (matches.mean() > 0.5 or counts[matches].sum() >= counts.sum() / 2)


def _holds_numbers(counts: pd.Series) -> bool:
    """Whether the column is meant as numbers, and not as dates or as codes such as 007."""
    texts = counts.index.str
    if not _mostly(counts, _AMOUNT) or _mostly(counts, _DATE):
        return counts.empty
    return texts.contains("[.,]").any() or not texts.fullmatch(_CODE).any()


def _possible_marks(counts: pd.Series) -> list[str]:
    """The decimal marks under which most of the column's texts are numbers."""
    readable = {mark: counts.index.str.fullmatch(number).sum() for mark, number in _NUMBER.items()}
    return [mark for mark in readable if readable[mark] == max(readable.values())]


def _decimal_mark(values: pd.Series, possible: list[str], settled: set[str]) -> str:
    """The mark that the column shows or, for 1,234 and its like, that the other columns show."""
    if len(possible) == 1:
        return possible[0]
    if len(settled) == 1:
        return next(iter(settled))
    for example in values[values.str.fullmatch(r"[-+]?\d+,\d{3}")]:
        raise InputError(
            f"Column {values.name!r} has {example!r}, where the comma may mark decimals or "
            "thousands. Pass --decimal ',' or --decimal '.' (decimal=)."
        )
    return "."


def _as_numbers(values: pd.Series, mark: str) -> pd.Series:
    for stray in values[~values.str.fullmatch(_NUMBER[mark])]:
        raise _stray_error(values, "numbers", stray)
    plain = values.str.replace(_THOUSANDS[mark], "", regex=True).str.replace(mark, ".")
    is_whole = len(plain) > 0 and plain.str.fullmatch(r"[-+]?\d{1,18}").all()
    return plain.astype(np.int64 if is_whole else np.float64)


def _as_dates(values: pd.Series, date_format: str | None) -> pd.Series:
    if holds_dates(values):
        return as_dates(values, f"Column {values.name!r}")
    for stray in values[~values.str.fullmatch(_DATE)]:
        raise _stray_error(values, "dates", stray)
    formats = {date_format} if date_format else _likely_formats(values.iloc[0])
    readings = [pd.to_datetime(values, format=form, errors="coerce") for form in formats]
    complete = [reading for reading in readings if reading.notna().all()]
    if not complete or not complete[0].equals(complete[-1]):
        raise InputError(
            f"Column {values.name!r} has dates such as {values.iloc[0]!r}, which have no single "
            "reading. Pass --date-format (date_format=), such as '%d/%m/%Y', or "
            f"--text {values.name!r} (text=)."
        )
    return complete[0]


def _as_months(values: pd.Series, date_format: str | None) -> pd.Series:
    """The first day of each month, or the text as it is if it is something else, like 2023-24."""
    for form in filter(None, [date_format, *_MONTH_FORMATS]):
        with suppress(ValueError):
            return pd.to_datetime(values, format=form)
    return values


def _likely_formats(example: str) -> set[str]:
    """Month first and day first, except after a year, where the month is always next."""
    if half_day := re.search("(?i) ?[AP]M$", example):  # pandas guesses only some such times.
        forms = _likely_formats(example[: half_day.start()])
        return {form.replace("%H", "%I") + half_day[0][:-2] + "%p" for form in forms}
    orders = (False,) if example[:4].isdigit() else (False, True)
    with warnings.catch_warnings(action="ignore"):  # pandas warns if it overrules `dayfirst`.
        return {form for order in orders if (form := guess_datetime_format(example, order))}


def _stray_error(values: pd.Series, kind: str, stray: str) -> InputError:
    return InputError(
        f"Column {values.name!r} holds {kind}, but also {stray!r}. Correct it, or pass "
        f"--missing {stray!r} (missing=) if it means no value, or --text {values.name!r} "
        "(text=) if the column is categories."
    )
