"""Parquet files as batches of their own types."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from qmodels.errors import InputError
from qmodels.tables.header import check_distinct

_INDEX = re.compile(r"^__index_level_(\d+)__$")


class ParquetFile:
    is_typed = True
    delimiter: str | None = None

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as file:
            schema = file.schema_arrow
            self._periods = _periods(schema)
        # pandas stores an unnamed index. After a filter, its integers are the rows' old positions.
        stored = [
            field.name
            for field in schema
            if not (_INDEX.match(field.name) and pa.types.is_integer(field.type))
            or field.name in self._periods
        ]
        self.names = [_INDEX.sub(r"Unnamed: \1", name).strip() for name in stored]
        check_distinct(self.names, path)
        self._stored = dict(zip(self.names, stored, strict=True))

    def batches(self, names: Sequence[str]) -> Iterator[pa.Table]:
        stored = [self._stored[name] for name in names]
        with self._open() as file:
            for batch in file.iter_batches(columns=stored):
                batch.validate(full=True)  # A damaged file may hold text that is not UTF-8.
                yield pa.table([self._column(batch, name) for name in stored], names=names)

    def _column(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        if name in self._periods:
            return pa.array(self._periods[name].__from_arrow__(batch[name]).to_timestamp())
        return batch[name]

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            # By default Arrow would hold a row group's columns in memory, or even the file's.
            with pa.OSFile(str(self._path)) as source:
                yield pq.ParquetFile(source, buffer_size=2**16, pre_buffer=False)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise InputError(
                f"Cannot read {self._path} as Parquet: {str(error).strip()} Write or copy it again."
            ) from None


def _periods(schema: pa.Schema) -> dict[str, pd.PeriodDtype]:
    """pandas stores periods as their numbers since 1970, and their length in its metadata."""
    return {
        column["field_name"]: pd.PeriodDtype(column["numpy_type"])
        for column in (schema.pandas_metadata or {}).get("columns", ())
        if str(column.get("numpy_type")).startswith("period[")
    }
