"""Reading a file into typed columns, refusing whatever would be a guess."""

import stat
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import pandas as pd
import pyarrow as pa

from qmodels.errors import InputError
from qmodels.tables import totals
from qmodels.tables.cells import Cells, is_mixed
from qmodels.tables.columns import learn, read_column, settle, words_for_text
from qmodels.tables.delimited import DelimitedFile
from qmodels.tables.header import no_rows
from qmodels.tables.names import match_column
from qmodels.tables.options import ReadOptions, Spelling

__all__ = [
    "ReadOptions",
    "Spelling",
    "match_column",
    "read_batches",
    "read_file",
    "read_header",
    "read_table",
]

BATCH_ROWS = 50_000
_LAST_ROWS = 100  # The least in the last batch, where a row of totals is looked for.
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class _File(Protocol):
    names: list[str]
    delimiter: str | None
    is_typed: bool  # Whether each column has a declared type.

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """The named columns from the first row on, not interpreted, in pieces of any length."""


def read_table(
    path: str | Path,
    *,
    text: Collection[str] = (),
    missing: Collection[str] = (),
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file. An error names any keyword that the file needs.

    Parameters
    ----------
    text : columns to keep as text, whatever they look like.
    missing : spellings of a missing value, beside an empty cell, NA, N/A, NaN, null and the like.
    decimal : "." or ",", where the numbers themselves leave it open.
    date_format : such as "%d/%m/%Y", where the dates themselves leave it open.
    encoding : the file's encoding, such as "cp1252" or "utf-16".
    skip_rows : the number of lines above the header.
    sheet : the name of a workbook's sheet, where several hold data.
    """
    options = ReadOptions(text, missing, decimal, date_format, encoding, skip_rows, sheet)
    return read_file(path, options)[0]


def read_header(path: str | Path, options: ReadOptions) -> list[str]:
    """The names of the columns that `read_table` would give."""
    return _open(Path(path), options).names


def read_file(
    path: str | Path, options: ReadOptions, *, ignore: Collection[str] = ()
) -> tuple[pd.DataFrame, dict[str, Spelling]]:
    """The file without the columns in `ignore`, and how each column was read."""
    path = Path(path)
    file = _open(path, options, is_new=False)
    as_text = {match_column(name, file.names) for name in options.text}
    ignored = {match_column(name, file.names) for name in ignore}
    pieces = [piece for piece in file.batches(file.names) if len(piece)]
    if not pieces:
        raise no_rows(path)
    table = pa.concat_tables(pieces)
    labels = totals.closing_labels(table)
    totals.refuse_totals(labels, path)

    columns = {}
    for name in (name for name in file.names if name not in ignored):
        with _advising(f"Convert or remove it, or pass --drop {name!r}."):
            columns[name] = Cells.of(name, table[name], options.missing)
    as_text |= {field.name for field in table.schema if pa.types.is_dictionary(field.type)}
    hints = _for_each(
        columns,
        lambda name, cells: learn(cells, options, is_text=name in as_text, is_typed=file.is_typed),
    )
    words = words_for_text(columns, hints, options.missing)
    hints |= {name: replace(of, missing=words) for name, of in hints.items() if of.kind == "text"}
    spellings = settle([columns], hints, options, file.delimiter)

    def read(name: str, cells: Cells) -> pa.ChunkedArray:
        with _advising(f"If the column is categories, pass --text {name!r} (text=)."):
            return read_column(cells, spellings[name])

    values = _for_each(columns, read)
    for name, column in values.items():
        spellings[name] = replace(spellings[name], zone=getattr(column.type, "tz", None))
    frame = _frame(values, len(table))
    totals.refuse_summaries(frame, labels, path)
    return frame, spellings


def read_batches(
    path: str | Path, options: ReadOptions, like: Mapping[str, Spelling], keep: Sequence[str] = ()
) -> Iterator[tuple[pd.DataFrame, pa.Table]]:
    """The columns of `like`, read as their kinds say, beside those in `keep` as they are.

    A first pass finds how this file spells numbers and dates, so that all batches are read alike;
    `like` settles only what the file leaves open. Empty rows above the last one with data are
    kept, so that results line up with the file.
    """
    path = Path(path)
    file = _open(path, options)
    wanted = _locate(like, file, path)
    kept = list(dict.fromkeys(match_column(name, file.names) for name in keep))
    needed = {*wanted.values(), *kept, *file.names[:2]}  # A total's label is at the row's start.
    names = [name for name in file.names if name in needed]
    first_pass = (_cells(table, wanted, options) for table, _ in _batches(file, names))
    spellings = settle(first_pass, like, options, file.delimiter)
    first_pass.close()
    is_empty = True
    for table, is_last in _batches(file, names):
        is_empty = False
        labels = totals.closing_labels(table) if is_last else {}
        totals.refuse_totals(labels, path)
        columns = _cells(table, wanted, options)
        values = _for_each(columns, lambda name, cells: read_column(cells, spellings[name]))
        frame = _frame(values, len(table))
        for name, spelling in spellings.items():
            if spelling.zone:
                frame[name] = _in_zone(frame[name], spelling.zone)
        if is_last:
            totals.refuse_summaries(frame, labels, path)
        yield frame, _unchanged(table.select(kept))
    if is_empty:
        raise no_rows(path)


def _open(path: Path, options: ReadOptions, *, is_new: bool = True) -> _File:
    """Goes by the first bytes, as exports often have the wrong extension.

    New rows are streamed, and the empty ones among them are kept.
    """
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"Cannot read {path}: it is a folder or a pipe. Name a file.")
        with path.open("rb") as file:
            signature = file.read(4)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if signature == _PARQUET:
        from qmodels.tables.parquet import ParquetFile

        return ParquetFile(path)
    if signature in _WORKBOOKS:
        from qmodels.tables.workbooks import Sheet

        return Sheet(path, options, is_new=is_new)
    return DelimitedFile(path, options, is_new=is_new)


def _locate(names: Collection[str], file: _File, path: Path) -> dict[str, str]:
    """The file's own name for each column. None of the file's columns serves for two."""
    located = {name: name for name in names if name in file.names}
    for name in (name for name in names if name not in located):
        others = [own for own in file.names if own not in located.values()]
        try:
            located[name] = match_column(name, others)
        except InputError as error:
            hint = str(error).partition(f"{name!r}. ")[2]
            remedy = hint if hint.startswith("Did") else "Add it, or correct the header."
            raise InputError(f"{path} lacks the column {name!r}. {remedy}") from None
    return {name: located[name] for name in names}


def _batches(file: _File, names: Sequence[str]) -> Iterator[tuple[pa.Table, bool]]:
    """The file's pieces cut and joined to `BATCH_ROWS`, and whether each is the last."""
    held = None
    for piece in file.batches(names):
        held = piece if held is None else pa.concat_tables([held, piece])
        while len(held) >= BATCH_ROWS + _LAST_ROWS:
            yield held[:BATCH_ROWS], False
            held = held[BATCH_ROWS:]
    if held is not None and len(held):
        yield held, True


def _cells(table: pa.Table, wanted: Mapping[str, str], options: ReadOptions) -> dict[str, Cells]:
    return {name: Cells.of(own, table[own], options.missing) for name, own in wanted.items()}


def _frame(values: Mapping[str, pa.ChunkedArray], n_rows: int) -> pd.DataFrame:
    return pa.table(values).to_pandas() if values else pd.DataFrame(index=pd.RangeIndex(n_rows))


def _in_zone(dates: pd.Series, zone: str) -> pd.Series:
    """Times without a zone are local ones."""
    if dates.dt.tz is None:
        return dates.dt.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    return dates.dt.tz_convert(zone)


@contextmanager
def _advising(advice: str) -> Iterator[None]:
    """Adds a remedy that only a training file has: the kinds of new rows' columns are fixed."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{error} {advice}") from None


def _for_each[T](columns: Mapping[str, Cells], work: Callable[[str, Cells], T]) -> dict[str, T]:
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return dict(zip(columns, threads.map(work, columns, columns.values()), strict=True))


def _unchanged(table: pa.Table) -> pa.Table:
    """A sheet's column of several types can only be text."""
    for place, name in enumerate(table.column_names):
        if is_mixed(table[name]):
            table = table.set_column(place, name, Cells.of(name, table[name]).as_text())
    return table
