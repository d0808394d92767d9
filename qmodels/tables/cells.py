"""One column of a file before it has a meaning, and the spellings of a missing value."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qmodels.errors import InputError

_SAMPLE_SIZE = 2000


def _in_any_case(*words: str) -> frozenset[str]:
    return frozenset(
        case(word) for word in words for case in (str, str.lower, str.upper, str.capitalize)
    )


MISSING = _in_any_case("", "NA", "N/A", "NaN", "null", "#N/A", "<NA>", "\\N") | _in_any_case(
    "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"
)
# Among words, any of these may be a category.
MISSING_VALUES = MISSING | _in_any_case(
    "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "?", "None", "n.a.", "NaT", "missing"
)


@dataclass(frozen=True)
class Cells:
    """Each cell is `written` as text, or `stored` as a number, date or boolean, or neither."""

    name: str
    written: pa.ChunkedArray
    stored: pa.ChunkedArray | None
    missing: Collection[str]

    @classmethod
    def of(cls, name: str, column: pa.ChunkedArray, missing: Collection[str] = ()) -> Cells:
        if column.type == pa.string():
            return cls(name, column, None, missing)
        if is_mixed(column):
            written, stored = column.flatten()
            return cls(name, written, stored, missing)
        if pa.types.is_dictionary(column.type):
            return cls.of(name, column.cast(column.type.value_type), missing)
        if (stored := _as_value(column)) is not None:
            nothing = pa.chunked_array([pa.nulls(len(column), pa.string())])
            return cls(name, nothing, stored, missing)
        try:
            return cls(name, column.cast(pa.string()), None, missing)
        except pa.ArrowException:
            raise InputError(
                f"Column {name!r} holds {column.type}, which is not numbers, dates or text."
            ) from None

    @cached_property
    def values(self) -> pa.ChunkedArray:
        """The written cells of a column of numbers or dates: trimmed, and null where missing."""
        return tidy(self.written, [*MISSING_VALUES, *self.missing])

    @cached_property
    def sample(self) -> pa.Array:
        """Some of `values` from the whole length of the column, none of them null."""
        sample = tidy(_spread(self.written), [*MISSING_VALUES, *self.missing]).drop_null()
        if len(sample) < _SAMPLE_SIZE / 20:
            sample = _spread(self.values.drop_null())
        return sample.combine_chunks()

    def as_text(self) -> pa.ChunkedArray:
        """Every cell as text. The stored number 7 is "7"."""
        if self.stored is None:
            return self.written
        distinct = self.stored.unique().drop_null()
        texts = pa.array(map(spell, distinct.to_pylist()), pa.string())
        return pc.coalesce(self.written, texts.take(pc.index_in(self.stored, distinct)))

    def all_written(self) -> Cells:
        if self.stored is None:
            return self
        return Cells(self.name, self.as_text(), None, self.missing)

    def refuse(self, kind: str, stray: object) -> InputError:
        return InputError(
            f"Column {self.name!r} holds {kind}, but also {stray!r}. Correct it, or pass "
            f"--missing {stray!r} (missing=) if it means no value."
        )


def is_mixed(column: pa.ChunkedArray) -> bool:
    """Whether this is a sheet's column with cells of several types."""
    return pa.types.is_struct(column.type) and column.type.names == ["written", "stored"]


def spell(value: object) -> str:
    """A stored value as a person would type it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return str(value.date())
    return str(value)


def tidy(texts: pa.ChunkedArray, missing: Iterable[str]) -> pa.ChunkedArray:
    if may_contain(texts, " \t\r\n") or not is_ascii(texts):
        texts = pc.utf8_trim_whitespace(texts)
    is_missing = pc.is_in(texts, pa.array(missing, pa.string()))
    return pc.if_else(is_missing, None, texts) if pc.any(is_missing).as_py() else texts


def matches(texts: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def count(texts: pa.ChunkedArray, pattern: str) -> int:
    return int(pc.sum(matches(texts, pattern), min_count=0).as_py())


def first(texts: pa.ChunkedArray, where: pa.ChunkedArray) -> str | None:
    position = pc.index(where, True).as_py()
    return None if position < 0 else texts[position].as_py()


def may_contain(texts: pa.ChunkedArray, characters: str) -> bool:
    """Whether any of these ASCII characters is in the column, or in what it was sliced from."""
    return any(code in data for data in _bytes(texts) for code in characters.encode())


def is_ascii(texts: pa.ChunkedArray) -> bool:
    return all(data.isascii() for data in _bytes(texts))


def _bytes(texts: pa.ChunkedArray) -> Iterator[bytes]:
    """Searching a column's bytes at once is many times quicker than cell by cell."""
    return (data.to_pybytes() for chunk in texts.chunks if (data := chunk.buffers()[2]))


def _spread(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Short runs of cells at even steps. Unlike `take`, this does not copy the column."""
    if len(column) <= _SAMPLE_SIZE:
        return column
    run = _SAMPLE_SIZE // 40
    starts = np.linspace(0, len(column) - run, 40, dtype=int)
    runs = [chunk for start in starts for chunk in column.slice(start, run).chunks]
    return pa.chunked_array([pa.concat_arrays(runs)])


def _as_value(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """The column as booleans, int64, float64 or timestamps, if it is anything of the sort."""
    stored = column.type
    if pa.types.is_boolean(stored) or pa.types.is_timestamp(stored):
        return column
    if pa.types.is_date(stored):
        return column.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_duration(stored):
        return pa.chunked_array([pa.array(column.to_pandas().dt.total_seconds())])
    if pa.types.is_integer(stored):
        with suppress(pa.ArrowInvalid):  # Beyond int64 they are codes, and are taken as text.
            return column.cast(pa.int64())
    if pa.types.is_floating(stored):
        column = column.cast(pa.float64())
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_decimal(stored):
        return column.cast(pa.string()).cast(pa.float64())  # Directly, it is not the nearest.
    return None
