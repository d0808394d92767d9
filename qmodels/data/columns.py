"""The three kinds of column, and how each becomes float features. NaN stands for missing."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_datetime64_any_dtype, is_timedelta64_dtype

from qmodels.errors import InputError

MISSING_LABEL = "(missing)"
# Text is an identifier, or free text, if it is this varied over at least this many rows.
IDENTIFIER_SHARE, IDENTIFIER_ROWS = 0.9, 30

# Up to here, labelling every row is quicker than finding the distinct ones first.
_FEW_ROWS = 16
_NUMBER_TYPES = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}
_TIME_SPAN_TYPES = {"timedelta", "timedelta64"}
_DATE_TYPES = {"date", "datetime", "datetime64", "period"}
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]* ?(Z|[+-][\d:]+)?)?"
# Each part of a date: the days that its cycle lasts, and the values that it takes.
_CALENDAR = {"month": (365.25, range(1, 13)), "weekday": (7, range(7)), "hour": (1, range(24))}
_ACCESSORS = {"weekday": "day_of_week"}


class Feature(NamedTuple):
    """One float column as models see it. A category's values are positions in `categories`."""

    name: str
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class NumberColumn:
    """Numbers, booleans, or time spans in seconds."""

    name: Hashable

    @property
    def features(self) -> list[Feature]:
        return [Feature(str(self.name))]

    def read(self, column: pd.Series) -> list[np.ndarray]:
        return [as_numbers(column, f"Column {self.name!r}")]


@dataclass(frozen=True)
class EmptyColumn(NumberColumn):
    """It taught the model nothing, being missing throughout or new text in nearly every row."""

    def read(self, column: pd.Series) -> list[np.ndarray]:
        return [np.full(len(column), np.nan)]


@dataclass(frozen=True)
class CategoryColumn:
    """Text or categories. Missing is a category of its own; an unseen one reads as NaN."""

    name: Hashable
    categories: tuple[str, ...]

    @classmethod
    def learn(cls, name: Hashable, column: pd.Series) -> Self:
        return cls(name, tuple(sorted(set(_factorize(column)[1]))))

    @property
    def features(self) -> list[Feature]:
        return [Feature(str(self.name), self.categories)]

    def read(self, column: pd.Series) -> list[np.ndarray]:
        rows, labels = _factorize(column)
        codes = _codes(self.categories)
        return [np.array([codes.get(label, np.nan) for label in labels], np.float64)[rows]]


@dataclass(frozen=True)
class DateColumn:
    """Dates, as days since 1970 and as the calendar parts that the training rows can teach."""

    name: Hashable
    timezone: str | None
    parts: tuple[str, ...]

    @property
    def features(self) -> list[Feature]:
        return [Feature(str(self.name))] + [
            Feature(f"{self.name}.{part}", tuple(map(str, _CALENDAR[part][1])))
            for part in self.parts
        ]

    def read(self, column: pd.Series) -> list[np.ndarray]:
        dates = as_dates(column, f"Column {self.name!r}", self.timezone)
        return [_days(dates)] + [
            getattr(dates.dt, _ACCESSORS.get(part, part)).to_numpy(float) - _CALENDAR[part][1].start
            for part in self.parts
        ]


Column = NumberColumn | CategoryColumn | DateColumn


def learn_column(name: Hashable, column: pd.Series) -> Column:
    """Decide what kind of column this is, and keep what is needed to read it again."""
    if column.isna().all():
        return EmptyColumn(name)
    kind = infer_dtype(column)
    if kind in _NUMBER_TYPES | _TIME_SPAN_TYPES:
        return NumberColumn(name)
    if kind == "complex":
        raise InputError(f"Complex data not supported: split column {name!r} into its two parts.")
    if holds_dates(column):
        timezone = getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None)
        zone = None if timezone is None else str(timezone)
        days = np.unique(_days(as_dates(column.dropna(), f"Column {name!r}", zone)))
        return DateColumn(name, zone, _teachable_parts(days))
    learnt = CategoryColumn.learn(name, column)
    is_varied = len(learnt.categories) > IDENTIFIER_SHARE * len(column)
    return EmptyColumn(name) if is_varied and len(column) >= IDENTIFIER_ROWS else learnt


def from_any_library(values: Any) -> Any:
    """A table or column of polars, Arrow and their like in pandas. Anything else is unchanged."""
    kind = type(values)  # A DataFrame would offer its columns as attributes.
    if hasattr(kind, "collect") and not hasattr(kind, "to_pandas"):
        raise InputError(f"A {kind.__name__} has no rows yet. Call its collect() first.")
    return values.to_pandas() if hasattr(kind, "to_pandas") else values


def holds_dates(column: pd.Series) -> bool:
    """Whether the column has dates, or text that is ISO dates throughout."""
    kind = infer_dtype(column)
    if kind != "string":
        return kind in _DATE_TYPES
    text = column.dropna()
    # The first row settles most columns without a pass over all of them.
    return len(text) > 0 and all(rows.str.fullmatch(_ISO_DATE).all() for rows in (text[:1], text))


def is_plain_number(dtype: Any) -> bool:
    """Whether NumPy holds the values as real numbers or booleans, so that none needs a check."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def as_numbers(column: pd.Series, subject: str) -> np.ndarray:
    """The column as float64, or an error that names `subject` and the first offending value."""
    if is_plain_number(column.dtype):
        return column.to_numpy(np.float64)
    column = column.infer_objects()
    if is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    elif column.dtype.kind not in "biuf":
        parsed = pd.to_numeric(column.astype(object), errors="coerce")
        if parsed.dtype.kind == "c":
            raise InputError(f"Complex data not supported: {subject} must be real.")
        _refuse_unparsed(column, parsed, f"{subject} must hold numbers")
        column = parsed
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def as_dates(column: pd.Series, subject: str, timezone: str | None = None) -> pd.Series:
    """The column as wall-clock dates. Those with an offset are moved to `timezone`, or to UTC."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "M":
        column = pd.to_datetime(column.astype(object))
    if not is_datetime64_any_dtype(column):
        parsed = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
        _refuse_unparsed(column, parsed, f"{subject} must hold dates such as 2024-12-31")
        has_offset = column.dropna()[:1].map(lambda date: pd.Timestamp(date).tz is not None).any()
        column = parsed if has_offset else parsed.dt.tz_localize(None)
    if column.dt.tz is None:
        return column
    return column.dt.tz_convert(timezone or "UTC").dt.tz_localize(None)


def _refuse_unparsed(column: pd.Series, parsed: pd.Series, rule: str) -> None:
    unparsed = column[parsed.isna().to_numpy() & column.notna().to_numpy()]
    if len(unparsed):
        raise InputError(f"{rule}, but it has {unparsed.iloc[0]!r}. Correct or remove such values.")


def _days(dates: pd.Series) -> np.ndarray:
    return (dates.to_numpy() - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")


def _teachable_parts(days: np.ndarray) -> tuple[str, ...]:
    """The cycles that the sorted `days` go round nearly twice, with several stops on the way."""
    step = np.median(np.diff(days)) if len(days) > 1 else np.inf
    return tuple(
        part
        for part, (cycle, _) in _CALENDAR.items()
        if days[-1] - days[0] >= 1.5 * cycle and step <= cycle / 2
    )


@lru_cache(maxsize=256)
def _codes(categories: tuple[str, ...]) -> dict[str, int]:
    """Kept between calls: thousands of categories take far longer to index than a row to read."""
    return {label: code for code, label in enumerate(categories)}


def _factorize(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's position in a list of labels, and that list."""
    if len(column) <= _FEW_ROWS:
        return np.arange(len(column)), _labels(column.array)
    if column.dtype == object and infer_dtype(column) != "string":
        # Cells may be of mixed types, or unhashable.
        column = column.map(_label, na_action="ignore")
    rows, distinct = pd.factorize(column)  # A missing value gets -1, and so the last label.
    return rows, _labels(distinct.array) + [MISSING_LABEL] * bool((rows < 0).any())


def _labels(values: Any) -> list[str]:
    pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
    return [MISSING_LABEL if is_missing else _label(value) for value, is_missing in pairs]


def _label(value: object) -> str:
    # One missing value turns a column of whole codes into floats: 7.0 is still the code 7.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
