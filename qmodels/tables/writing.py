"""Writing a table batch by batch, as CSV, TSV, Excel or Parquet."""

from collections.abc import Callable, Iterator
from functools import partial
from io import BytesIO
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from traceback import clear_frames
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, types

from qmodels.errors import InputError
from qmodels.files import replacing

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
EXCEL_CHARACTERS = 32_767
EXCEL_DIGITS = 15

_FORMULA = r"^(\s*[-+=@]|[\t\r])"
# A signed number or a lone dash begins like a formula, but can only be itself.
_HARMLESS = r"^\s*[-+][\d.,' \x{a0}\x{202f}]*([eE][-+]?\d+)?%?$"

Batches = Iterator[pa.Table]


def write_batches(path: Path, batches: Batches) -> None:
    """Write one or more batches of one schema, in the format that the path's ending names."""
    write = _writer(path)
    first = next(batches)
    with replacing(path) as draft, draft.open("wb") as file:
        write(file, first.schema, chain([first], batches))


def has_types(path: Path) -> bool:
    """Whether the format tells numbers and dates from text. An unknown one is an error."""
    return _writer(path) in (_write_excel, _write_parquet)


def inert(text: Any) -> Any:
    """Arrow text, with an apostrophe before whatever a spreadsheet would run as a formula."""
    is_formula = pc.and_not(*(pc.match_substring_regex(text, of) for of in (_FORMULA, _HARMLESS)))
    return pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _writer(path: Path) -> Callable[[BinaryIO, pa.Schema, Batches], None]:
    match path.suffix.lower():
        case ".csv" | ".txt" | "":
            return partial(_write_text, delimiter=",")
        case ".tsv":
            return partial(_write_text, delimiter="\t")
        case ".xlsx":
            return _write_excel
        case ".parquet" | ".pq":
            return _write_parquet
    raise InputError(f"Cannot write {path}: end its name in .csv, .tsv, .xlsx or .parquet.")


def _write_parquet(file: BinaryIO, schema: pa.Schema, batches: Batches) -> None:
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(file, schema) as writer:
        for batch in batches:
            writer.write_table(batch)


def _write_text(file: BinaryIO, schema: pa.Schema, batches: Batches, delimiter: str) -> None:
    names = inert(pa.array(schema.names)).to_pylist()
    for position, batch in enumerate(batches):
        columns = [inert(cells) if _is_text(cells.type) else cells for cells in _plain(batch)]
        options = csv.WriteOptions(include_header=position == 0, delimiter=delimiter)
        csv.write_csv(pa.table(columns, names), file, options)


def _write_excel(file: BinaryIO, schema: pa.Schema, batches: Batches) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if len(schema) > EXCEL_COLUMNS:
        raise _beyond_excel(f"{EXCEL_COLUMNS:,} columns")
    # After an error XlsxWriter leaves its archive open, which only closes quietly in memory.
    with TemporaryDirectory() as scratch, BytesIO() as packed:
        options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
        book = Workbook(packed, options | {"tmpdir": scratch, "default_date_format": "yyyy-mm-dd"})
        sheet, rows = book.add_worksheet(), count(1)
        moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        # Left to itself, `write` makes formulas and links of text.
        sheet.add_write_handler(str, _write_string)
        sheet.add_write_handler(int, _write_whole_number)
        sheet.freeze_panes(1, 0)
        for position, field in enumerate(schema):
            sheet.set_column(position, position, 19 if types.is_timestamp(field.type) else 13)
        formats = [moment if types.is_timestamp(kind) else None for kind in schema.types]
        sheet.write_row(0, 0, schema.names)
        for batch in batches:
            columns = [cells.to_pylist() for cells in _plain(batch)]
            for cells, row in zip(zip(*columns, strict=True), rows, strict=False):
                if row >= EXCEL_ROWS:
                    raise _beyond_excel(f"{EXCEL_ROWS:,} rows")
                for position, cell in enumerate(cells):
                    sheet.write(row, position, cell, formats[position])
        try:
            book.close()
        except FileCreateError as error:
            cause = error.args[0]  # The OSError itself, such as a full disk.
            clear_frames(cause.__traceback__)
            raise cause from None
        file.write(packed.getvalue())


def _write_string(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    if len(text) > EXCEL_CHARACTERS:
        raise _beyond_excel(f"{EXCEL_CHARACTERS:,} characters in a cell")
    return sheet.write_string(row, column, text, *style)


def _write_whole_number(sheet: Any, row: int, column: int, number: int, *style: Any) -> Any:
    """Excel would round a long identifier."""
    if abs(number) >= 10**EXCEL_DIGITS:
        return sheet.write_string(row, column, str(number), *style)
    return sheet.write_number(row, column, number, *style)


def _beyond_excel(limit: str) -> InputError:
    return InputError(f"Excel holds at most {limit}. Write a .csv or .parquet file instead.")


def _plain(batch: pa.Table) -> Iterator[pa.ChunkedArray]:
    """Each column as single values: categories as their labels, and lists and the like as text."""
    for cells in batch.columns:
        if types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if not any(test(cells.type) for test in (_is_text, types.is_primitive, types.is_decimal)):
            texts = [None if cell is None else str(cell) for cell in cells.to_pylist()]
            cells = pa.chunked_array([texts], pa.string())
        yield cells


def _is_text(kind: pa.DataType) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind))
