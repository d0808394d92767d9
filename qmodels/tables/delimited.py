"""CSV and TSV files as batches of text."""

import csv
import re
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from qmodels.errors import InputError
from qmodels.tables.cells import may_contain
from qmodels.tables.header import TOP_ROWS, find_header, is_value
from qmodels.tables.options import ReadOptions

_DELIMITERS = ",;\t|"
# Unicode, and the Windows code pages for which a few accented names are evidence enough.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp932", "cp949", "gb18030", "big5"),
)
_BLOCK_BYTES = 2**20
_LARGEST_CELL = 2**24


class _Record(NamedTuple):
    cells: list[str]
    last_line: int


class DelimitedFile:
    """Arrow reads the rows for as long as they are regular.

    From there on the `csv` module does: it is slow, but takes rows of any width and counts lines.
    """

    is_typed = False

    def __init__(self, path: Path, options: ReadOptions, *, is_new: bool) -> None:
        self._path = path
        self._is_new = is_new
        self._encoding = options.encoding or _detect_encoding(path)
        skipped = options.skip_rows or 0
        with self._open() as file:
            lines = list(islice(file, skipped, skipped + TOP_ROWS))
        if any("\0" in line for line in lines):
            raise self._not_text()
        if hint := re.fullmatch(r'"?sep=(.)"?\s*', lines[0] if lines else ""):  # Excel's.
            skipped += 1
        self._delimiter = hint[1] if hint else _detect_delimiter(lines)
        mark = re.escape(self._delimiter)
        self._pads_quotes = bool(re.search(f'{mark} +"[^{mark}"\r\n]', "".join(lines)))
        with closing(self._records(skipped)) as records:
            top = list(islice(records, TOP_ROWS))
        rows = [record.cells for record in top]
        self._header = find_header(rows, path, is_first=options.skip_rows is not None)
        self._lines_above = top[self._header.row].last_line
        self._needed = max(self._header.names) + 1
        self._header_width = len(rows[self._header.row])
        widths = Counter(len(row) for row in rows[self._header.row :] if len(row) >= self._needed)
        self._usual_width = widths.most_common(1)[0][0]
        self.names = list(self._header.names.values())
        self.delimiter = self._delimiter if self._header_width > 1 else None

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        held: list[pa.Table] = []  # Empty rows, which count only if data follows.
        for table in self._tables():
            named = table.select(list(self._header.names)).rename_columns(self.names)
            is_empty, wanted = _is_empty(named), named.select(names)
            if not self._is_new:
                yield wanted.filter(~is_empty) if is_empty.any() else wanted
            elif is_empty.all():
                held.append(wanted)
            else:
                end = len(named) - int(is_empty[::-1].argmin())
                yield from (*held, wanted[:end])
                held = [wanted[end:]]

    def _tables(self) -> Iterator[pa.Table]:
        n_rows = 0
        with suppress(pa.ArrowInvalid, UnicodeError), closing(self._arrow_tables()) as tables:
            for table in tables:
                if self._pads_quotes or self._is_suspect(table):
                    break
                n_rows += len(table)
                yield table
            else:
                return
        # Arrow does not count empty lines as rows.
        records = (record for record in self._records(self._lines_above) if record.cells)
        rows = (
            self._checked(record)
            for record in islice(records, n_rows, None)
            if len(record.cells) > 1 or not record.cells[0].isspace()
        )
        while block := list(islice(rows, 1 + _BLOCK_BYTES // (8 * self._needed))):
            columns = [
                pa.array([cell or None for cell in column], pa.string())
                for column in zip(*block, strict=True)
            ]
            yield pa.table(columns, names=list(map(str, range(self._needed))))

    @cached_property
    def _has_quotes(self) -> bool:
        """Without any, no cell spans lines, and Arrow can cut the file into blocks unread."""
        with self._path.open("rb") as file:
            return any(b'"' in block for block in iter(partial(file.read, _BLOCK_BYTES), b""))

    def _arrow_tables(self) -> Generator[pa.Table]:
        places = list(map(str, range(self._usual_width)))
        reading = pyarrow.csv.ReadOptions(
            column_names=places,
            skip_rows=self._lines_above,
            use_threads=pa.cpu_count() > 1,
            encoding="utf8" if self._encoding == "utf-8-sig" else self._encoding,
            block_size=_BLOCK_BYTES * (1 + len(places) // 100),
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._delimiter, newlines_in_values=self._has_quotes
        )
        converting = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(places, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        )
        # Given a path, Arrow would go by its extension and decompress.
        file = pa.input_stream(self._path, compression=None)
        if not self._is_new:  # This uses all cores.
            yield pyarrow.csv.read_csv(file, reading, parsing, converting)
            return
        with pyarrow.csv.open_csv(file, reading, parsing, converting) as reader:
            for batch in reader:
                yield pa.Table.from_batches([batch])

    def _is_suspect(self, table: pa.Table) -> bool:
        """Whether there are cells beyond the header's end, or cells that may be swallowed rows."""
        if any(cells.null_count < len(cells) for cells in table.columns[self._header_width :]):
            return True
        return self._has_quotes and any(
            text.count(self._delimiter) >= self._needed - 1
            for cells in table.columns
            if may_contain(cells, "\r\n")
            for text in cells.filter(pc.match_substring_regex(cells, "[\r\n]")).to_pylist()
        )

    def _records(self, skipped: int) -> Generator[_Record]:
        csv.field_size_limit(max(csv.field_size_limit(), _LARGEST_CELL))
        with self._open() as file:
            lines = islice(file, skipped, None)
            reader = csv.reader(
                lines, delimiter=self._delimiter, skipinitialspace=self._pads_quotes
            )
            line = skipped
            try:
                for cells in reader:
                    line = skipped + reader.line_num
                    yield _Record(cells, line)
            except csv.Error:
                raise self._stray_quote(line + 1) from None

    def _checked(self, record: _Record) -> list[str]:
        """A cell lost from a row, or added to it, would put others in the wrong columns."""
        cells = record.cells
        joined = self._delimiter.join(cells)
        if "\n" in joined or "\r" in joined:
            lines = re.split("\r\n|[\r\n]", joined)
            filled = [line for line in lines if line.strip()]
            fewest = 2 if self._header.valued else 3  # Without values, prose looks like a row.
            if len(filled) >= fewest and 2 * sum(map(self._is_row, filled)) > len(filled):
                raise self._stray_quote(record.last_line + 1 - len(lines) + (not lines[-1]))
        if len(cells) == self._needed:
            return cells
        if not "".join(cells).strip():
            return [""] * self._needed
        if len(cells) < self._needed or "".join(cells[self._header_width :]).strip():
            raise InputError(
                f"{self._path} is not a regular table: line {record.last_line} has {len(cells)} "
                f"of {self._needed} fields. Correct or remove that line or, if a title stands "
                "above the header, pass --skip-rows (skip_rows=)."
            )
        return cells[: self._needed]

    def _is_row(self, line: str) -> bool:
        """Whether a line inside quotes looks like a row of the table, and not like prose."""
        cells = [cell.strip('" ') for cell in line.split(self._delimiter)]
        n_valued = len(self._header.valued)
        has_values = not n_valued or 2 * sum(map(is_value, cells)) > n_valued
        return len(cells) >= self._needed and has_values

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            with self._path.open(encoding=self._encoding, newline="") as file:
                if file.read(1) != "\N{BYTE ORDER MARK}":
                    file.seek(0)
                yield file
        except UnicodeError:
            raise self._not_text() from None

    def _not_text(self) -> InputError:
        return InputError(
            f"{self._path} is not text in {self._encoding}. Save it as CSV in UTF-8, or pass "
            "--encoding (encoding=), such as cp1252 or utf-16."
        )

    def _stray_quote(self, line: int) -> InputError:
        return InputError(
            f'A stray quote (") on line {line} of {self._path} turns the rows after it into one '
            "cell. Remove it, or close it on the same line."
        )


def _detect_encoding(path: Path) -> str:
    """Goes by the first lines that are not ASCII, wherever they are: digits would drown them."""
    with path.open("rb") as file:
        blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
        block = next((block for block in blocks if not block.isascii() or b"\0" in block), None)
        if block is None:
            return "utf-8"
        if b"\0" not in block:  # UTF-16 and UTF-32 cannot be cut into lines as bytes.
            lines = (block + file.readline(_BLOCK_BYTES)).splitlines(keepends=True)
            block = b"".join(islice((line for line in lines if not line.isascii()), TOP_ROWS))
    import chardet

    found = chardet.detect(block, max_bytes=20_000, include_encodings=_ENCODINGS)["encoding"]
    return (found or "utf-8").lower()


def _detect_delimiter(lines: list[str]) -> str:
    lines = [line for line in lines if line.strip() not in ("", '""')]
    if lines[1:] and "," not in lines[0] and all(is_value(line.strip()) for line in lines[1:]):
        return ";"  # One column, whose commas are decimal marks.
    uses = {mark: sum(mark in line for line in lines) for mark in _DELIMITERS}
    likely = [mark for mark in uses if 2 * uses[mark] > max(uses.values())] or [","]
    if len(likely) == 1:
        return likely[0]
    import clevercsv

    dialect = clevercsv.Detector().detect("".join(lines[:40]), delimiters=likely)
    return dialect.delimiter if dialect and dialect.delimiter else max(likely, key=uses.__getitem__)


def _is_empty(table: pa.Table) -> np.ndarray:
    if any(not cells.null_count and not may_contain(cells, " \t\r\n") for cells in table.columns):
        return np.zeros(len(table), bool)
    is_empty = np.ones(len(table), bool)
    for cells in table.columns:
        is_empty &= pc.utf8_is_space(cells).fill_null(True).to_numpy()
        if not is_empty.any():
            break
    return is_empty
