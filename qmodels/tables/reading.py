"""Reading a file into typed columns, refusing whatever would be a guess."""

import stat
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol, TypeVar

import pandas as pd
import pyarrow as pa

from qmodels.errors import InputError
from qmodels.tables import totals
from qmodels.tables.cells import Cells, is_mixed
from qmodels.tables.columns import learn, read_column, settle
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
_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

_T = TypeVar("_T")


class _File(Protocol):
    names: list[str]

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
    file = _open(path, options, streams=False)
    as_text = {match_column(name, file.names) for name in options.text}
    ignored = {match_column(name, file.names) for name in ignore}
    pieces = [piece for piece in file.batches(file.names) if len(piece)]
    if not pieces:
        raise no_rows(path)
    table = pa.concat_tables(pieces)
    labels = totals.closing_labels(table)
    totals.refuse_totals(labels, path)

    wanted = {name: name for name in file.names if name not in ignored}
    columns = _cells(table, wanted, options)
    hints = _for_each(
        columns,
        lambda name, cells: learn(cells, options, is_text=name in as_text),
    )
    spellings = settle([columns], hints, options)
    frame = _frame(columns, spellings, len(table))
    for name in frame.select_dtypes("datetimetz"):
        frame[name] = frame[name].dt.tz_convert(None)
    totals.refuse_summaries(frame, labels, path)
    return frame, spellings


def read_batches(
    path: str | Path, options: ReadOptions, like: Mapping[str, Spelling], keep: Sequence[str] = ()
) -> Iterator[tuple[pd.DataFrame, pa.Table]]:
    """The columns of `like`, read as their kinds say, beside those in `keep` as they are.

    A first pass finds how this file spells numbers and dates, so that all batches are read alike;
    `like` settles only what the file leaves open. Dates keep a time zone if they have one.
    """
    path = Path(path)
    file = _open(path, options)
    wanted = _locate(like, file, path)
    kept = list(dict.fromkeys(match_column(name, file.names) for name in keep))
    names = list(dict.fromkeys([*wanted.values(), *kept])) or file.names[:1]
    first_pass = (_cells(table, wanted, options) for table in _batches(file, names))
    spellings = settle(first_pass, like, options)
    first_pass.close()
    is_empty = True
    for table in _batches(file, names):
        is_empty = False
        frame = _frame(_cells(table, wanted, options), spellings, len(table))
        yield frame, _unchanged(table.select(kept))
    if is_empty:
        raise no_rows(path)


def _open(path: Path, options: ReadOptions, *, streams: bool = True) -> _File:
    """Goes by the first bytes, as exports often have the wrong extension."""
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

        return Sheet(path, options)
    return DelimitedFile(path, options, streams=streams)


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


def _batches(file: _File, names: Sequence[str]) -> Iterator[pa.Table]:
    """The file's pieces cut and joined to `BATCH_ROWS`."""
    held = None
    for piece in file.batches(names):
        held = piece if held is None else pa.concat_tables([held, piece])
        while len(held) >= BATCH_ROWS:
            yield held[:BATCH_ROWS]
            held = held[BATCH_ROWS:]
    if held is not None and len(held):
        yield held


def _cells(table: pa.Table, wanted: Mapping[str, str], options: ReadOptions) -> dict[str, Cells]:
    return {name: Cells.of(own, table[own], options.missing) for name, own in wanted.items()}


def _frame(
    columns: Mapping[str, Cells], spellings: Mapping[str, Spelling], n_rows: int
) -> pd.DataFrame:
    values = _for_each(columns, lambda name, cells: read_column(cells, spellings[name]))
    if not values:
        return pd.DataFrame(index=pd.RangeIndex(n_rows))
    return pa.table(values).to_pandas()


def _for_each(columns: Mapping[str, Cells], work: Callable[[str, Cells], _T]) -> dict[str, _T]:
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return dict(zip(columns, threads.map(work, columns, columns.values()), strict=True))


def _unchanged(table: pa.Table) -> pa.Table:
    """A sheet's column of several types can only be text."""
    for place, name in enumerate(table.column_names):
        if is_mixed(table[name]):
            table = table.set_column(place, name, Cells.of(name, table[name]).as_text())
    return table
