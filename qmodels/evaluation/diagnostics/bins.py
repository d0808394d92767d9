"""Rows cut into labelled bins, by a number, a category or the calendar."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qmodels.data.columns import MISSING_LABEL, CategoryColumn, DateColumn, learn_column
from qmodels.data.empirical import weighted_quantile
from qmodels.errors import InputError
from qmodels.model.parameters import check_choice, check_number

MIN_ROWS_PER_BIN = 30
MAX_CATEGORIES = 30
MAX_PERIODS = 40
OTHER_LABEL = "(other)"
# Each period's unit in pandas, and the pattern of its labels.
_CALENDAR = {
    "hour": ("h", "%Y-%m-%d %H:00"),
    "day": ("D", "%Y-%m-%d"),
    "week": ("W", "week to %Y-%m-%d"),
    "month": ("M", "%Y-%m"),
    "quarter": ("Q", "%Y Q%q"),
    "year": ("Y", "%Y"),
}


class Bins(NamedTuple):
    """Each row's bin, and each bin's label and place on an axis. Categories have no place: NaN."""

    name: str
    codes: np.ndarray
    labels: list[str]
    places: np.ndarray


def bin_feature(name: Hashable, column: pd.Series, n_bins: int = 10) -> Bins:
    """Numbers in bins of about equal size, dates by the calendar, and the commonest categories."""
    kind, title = learn_column(name, column), column_title(name)
    values = kind.read(column)[0]
    if isinstance(kind, CategoryColumn):
        return _commonest(title, values.astype(np.intp), kind.categories)
    is_known = ~np.isnan(values)
    if not is_known.any():
        return Bins(title, np.zeros(len(values), np.intp), [MISSING_LABEL], np.array([np.nan]))
    if isinstance(kind, DateColumn):
        seconds = (values[is_known] * 86400).round().astype("datetime64[s]")
        known = bin_moments(title, seconds)
    else:
        known = bin_numbers(title, values[is_known], n_bins)
    if is_known.all():
        return known
    codes = np.full(len(values), len(known.labels))
    codes[is_known] = known.codes
    places = pd.Series(known.places).reindex(range(len(known.labels) + 1)).to_numpy()
    return Bins(title, codes, [*known.labels, MISSING_LABEL], places)


def bin_numbers(name: str, values: np.ndarray, n_bins: int) -> Bins:
    check_number("n_bins", n_bins, 1, whole=True)
    n_bins = min(n_bins, len(values) // MIN_ROWS_PER_BIN)
    codes, distinct = pd.factorize(values)
    is_few = len(distinct) <= n_bins
    codes = distinct.argsort().argsort()[codes] if is_few else equal_bins(values, n_bins)
    ends = pd.Series(values).groupby(codes).agg(["min", "max", "mean"])
    labels = [_span(*pair) for pair in zip(ends["min"], ends["max"], strict=True)]
    return Bins(name, codes, labels, ends["mean"].to_numpy())


def bin_moments(name: str, moments: np.ndarray) -> Bins:
    """Dates in the shortest calendar period that gives few and full enough bins."""
    most = int(np.clip(len(moments) // MIN_ROWS_PER_BIN, 1, MAX_PERIODS))
    if moments.dtype.kind != "M":
        return bin_numbers(name, moments, min(most, 24))
    for period, (unit, _) in _CALENDAR.items():
        if pd.DatetimeIndex(moments).to_period(unit).nunique() <= most:
            return bin_calendar(name, moments, period)
    years = bin_numbers(name, pd.DatetimeIndex(moments).year.to_numpy(float), min(most, 24))
    return years._replace(places=pd.Series(moments).groupby(years.codes).min().to_numpy())


def bin_calendar(name: str, moments: np.ndarray, period: str) -> Bins:
    """A bin for each hour, day, week, month, quarter or year that has rows."""
    check_choice("period", period, tuple(_CALENDAR))
    if moments.dtype.kind != "M":
        raise InputError(f"period={period!r} needs dates as times. Pass dates, or leave it out.")
    unit, pattern = _CALENDAR[period]
    codes, periods = pd.DatetimeIndex(moments).to_period(unit).factorize(sort=True)
    return Bins(name, codes, periods.strftime(pattern).tolist(), periods.start_time.to_numpy())


def bin_groups(name: str, groups: Any) -> Bins:
    """A bin for each group, however many there are."""
    codes, names = pd.factorize(groups)
    return Bins(name, codes, [str(one) for one in names], np.full(len(names), np.nan))


def equal_bins(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Number up to `n_bins` rising bins of about equal size, never parting equal values."""
    edges = weighted_quantile(values, np.arange(1, n_bins) / n_bins)
    # A value on an edge goes to the bin below it, but ties at the very top get a bin of their own.
    bins = np.searchsorted(edges, values)
    bins[(values == values.max()) & (values.max() in edges)] = n_bins
    return (np.cumsum(np.bincount(bins) > 0) - 1)[bins]


def column_title(name: Hashable) -> str:
    return name if isinstance(name, str) else f"column {name}"


def _commonest(name: str, codes: np.ndarray, categories: tuple[str, ...]) -> Bins:
    kept = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:MAX_CATEGORIES])
    renumbered = np.full(len(categories), len(kept))
    renumbered[kept] = np.arange(len(kept))
    labels = [categories[code] for code in kept] + [OTHER_LABEL] * (len(kept) < len(categories))
    return Bins(name, renumbered[codes], labels, np.full(len(labels), np.nan))


def _span(low: float, high: float) -> str:
    """The two ends, in as few digits as tell them apart."""
    for digits in range(3, 16):
        first, last = (f"{end:.{max(digits, len(f'{abs(end):.0f}'))}g}" for end in (low, high))
        if first != last:
            return f"{first} to {last}"
    return f"{low:g}"
