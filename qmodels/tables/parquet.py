"""Parquet files as batches of their own types."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from qmodels.errors import InputError
from qmodels.tables.header import check_distinct


class ParquetFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as file:
            names = file.schema_arrow.names
        # pandas stores an unnamed index, which after a filter is the rows' old positions.
        stored = [name for name in names if not name.startswith("__index_level_")]
        self.names = [name.strip() for name in stored]
        check_distinct(self.names, path)
        self._stored = dict(zip(self.names, stored, strict=True))

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        stored = [self._stored[name] for name in names]
        with self._open() as file:
            for batch in file.iter_batches(columns=stored):
                batch.validate(full=True)  # A damaged file may hold text that is not UTF-8.
                table = pa.Table.from_batches([batch]).select(stored)
                yield table.rename_columns(names).replace_schema_metadata()

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            # By default Arrow would hold a row group's columns in memory, or even the file's.
            with pa.OSFile(str(self._path)) as source:
                yield pq.ParquetFile(source, buffer_size=2**16, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(
                f"Cannot read {self._path} as Parquet: {str(error).strip()} Write or copy it again."
            ) from None
