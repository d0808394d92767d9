"""A sheet of an Excel or OpenDocument workbook as a table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from qmodels.errors import InputError
from qmodels.tables.cells import spell
from qmodels.tables.header import TOP_ROWS, find_header, is_value
from qmodels.tables.names import match_name
from qmodels.tables.options import ReadOptions

_STORED = {float: pa.float64(), datetime: pa.timestamp("us"), bool: pa.bool_()}

Rows = list[list[Any]]


class Sheet:
    """Loaded whole. A formula counts as its last result, and as empty if that is an error."""

    is_typed = False
    delimiter: str | None = None

    def __init__(self, path: Path, options: ReadOptions, *, is_new: bool) -> None:
        rows = _load(path, options.sheet)[options.skip_rows :]
        header = find_header(_top(rows), path, is_first=options.skip_rows is not None)
        self._places = {name: place for place, name in header.names.items()}
        filled = [
            index
            for index in range(header.row + 1, len(rows))
            if any(str(rows[index][place]).strip() for place in header.names)
        ]
        if is_new:
            self._rows = rows[header.row + 1 : max(filled, default=0) + 1]
        else:
            self._rows = [rows[index] for index in filled]
        self.names = list(self._places)

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        places = {name: self._places[name] for name in names}
        yield pa.table(
            {name: _column([row[place] for row in self._rows]) for name, place in places.items()}
        )


def _load(path: Path, sheet: str | None) -> Rows:
    try:
        # Given a path, calamine would go by its extension.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            if sheet is None:
                return _only_table(book, path)
            return _rows(book, match_name("sheet", str(sheet), book.sheet_names))
    except CalamineError as error:
        raise InputError(
            f"Cannot read {path} as a workbook: {error}. Save it again as .xlsx, with no password."
        ) from None


def _rows(book: CalamineWorkbook, sheet: str) -> Rows:
    return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)


def _only_table(book: CalamineWorkbook, path: Path) -> Rows:
    """The one visible sheet that has rows of values, beside any of notes or charts."""
    sheets = {
        sheet.name: _rows(book, sheet.name)
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    }
    filled = [name for name, rows in sheets.items() if rows]
    tables = [name for name in filled if _is_table(sheets[name])] or filled
    if len(tables) > 1:
        raise InputError(
            f"{path} has data on several sheets: {', '.join(map(repr, tables))}. Choose one with "
            "--sheet (sheet=)."
        )
    return sheets[tables[0]] if tables else []


def _is_table(rows: Rows) -> bool:
    wide = [row for row in _top(rows) if sum(map(bool, row)) > 1]
    return any(is_value(cell) for row in wide[1:] for cell in row)


def _top(rows: Rows) -> list[list[str]]:
    return [list(map(spell, row)) for row in rows[:TOP_ROWS]]


def _column(cells: list[Any]) -> pa.Array:
    """Of the cells' own type. If they have several, the commonest is stored and others written."""
    cells = list(map(_simplified, cells))
    types = Counter(type(cell) for cell in cells if cell is not None)
    kind = max(_STORED, key=types.__getitem__)
    written = pa.array(
        [None if cell is None or type(cell) is kind else spell(cell) for cell in cells], pa.string()
    )
    if not types[kind]:
        return written
    stored = pa.array([cell if type(cell) is kind else None for cell in cells], _STORED[kind])
    if len(types) > 1:
        return pa.StructArray.from_arrays([written, stored], ["written", "stored"])
    is_whole = kind is float and all(
        cell is None or (cell.is_integer() and abs(cell) < 2**53) for cell in cells
    )
    return stored.cast(pa.int64()) if is_whole else stored


def _simplified(cell: Any) -> Any:
    if type(cell) is date:
        return datetime.combine(cell, time())
    if type(cell) is timedelta:
        return cell.total_seconds()
    if type(cell) is int:
        return float(cell)
    return None if cell == "" else cell
