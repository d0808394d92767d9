"""Plots of predicted quantiles beside the truth. Each takes axes and returns them."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes

from qmodels.evaluation.scoring.forecast import Forecast, Interval
from qmodels.report.canvas import label, space_ticks
from qmodels.report.features import BinnedFeature
from qmodels.report.looks import INK, Look

# More points would hide each other, and make the page grow with the data.
MAX_POINTS = 250
FAN_COVERAGES = (0.5, 0.8, 0.9, 0.95)


class TargetAxis(NamedTuple):
    """The vertical axis that all models share, so that their plots can be compared by eye."""

    name: str
    low: float
    high: float

    @classmethod
    def spanning(cls, name: str, forecasts: Iterable[Forecast]) -> Self:
        """An axis for all but the wildest rows and predictions."""
        ends: list[float] = []
        for forecast in forecasts:
            ends.extend(np.quantile(forecast.rows.y, [0.005, 0.995]))
            ends.extend(np.quantile(forecast.predictions[:, [0, -1]], [0.025, 0.975]))
        margin = 0.05 * (np.ptp(ends) or abs(ends[0]) or 1)
        return cls(name, min(ends) - margin, max(ends) + margin)

    def apply(self, ax: Axes) -> None:
        ax.set(ylim=(self.low, self.high), ylabel=label(self.name))

    def plot_truth(self, ax: Axes, x: np.ndarray, y: np.ndarray, *, missed: bool = False) -> None:
        """Points beyond the axis are drawn on its edge, never left out."""
        ax.plot(
            x,
            np.clip(y, self.low, self.high),
            "x" if missed else ".",
            color=INK,
            alpha=0.9 if missed else 0.55,
            markersize=4 if missed else 5,
            markeredgewidth=0.9 if missed else 0,
            clip_on=False,
        )


def plot_band(forecast: Forecast, ax: Axes, *, look: Look, target: TargetAxis) -> Axes:
    """Truth, median and band: for the latest rows, or for a sample in order of prediction."""
    shown = forecast.take(_band_rows(forecast))
    x, y = np.arange(1, len(shown.rows.y) + 1), shown.rows.y
    covered = np.ones(len(y), dtype=bool)
    if interval := shown.headline_interval():
        covered = interval.covers(y)
        ax.fill_between(
            x, interval.lower, interval.upper, step="mid", color=look.colour, alpha=0.3, linewidth=0
        )
    ax.plot(x, shown.predictions[:, line_levels(shown)], color=look.colour, linewidth=1.4)
    target.plot_truth(ax, x[covered], y[covered])
    target.plot_truth(ax, x[~covered], y[~covered], missed=True)
    target.apply(ax)
    is_timed = forecast.rows.time is not None
    ax.set_xlabel("Latest rows, in time order" if is_timed else "Rows, by prediction")
    return ax


def plot_fan(
    forecast: Forecast, feature: BinnedFeature, ax: Axes, *, look: Look, target: TargetAxis
) -> Axes:
    """The predicted quantiles, averaged within bins of a feature, over a sample of the truth."""
    shown = forecast.take(feature.rows)
    x = _spread(feature, feature.bin_means(feature.places), 0.36)

    def curve(values: np.ndarray) -> np.ndarray:
        return _spread(feature, feature.bin_means(values), 0)

    for _, lower, upper in fan_intervals(shown):
        ax.fill_between(x, curve(lower), curve(upper), color=look.colour, alpha=0.2, linewidth=0)
    for level in line_levels(shown):
        ax.plot(x, curve(shown.predictions[:, level]), color=look.colour, linewidth=1.6)
    sample = _sample(len(feature.rows))
    places, y = feature.places[sample], shown.rows.y[sample]
    if feature.labels:
        places = places + np.random.default_rng(0).uniform(-0.3, 0.3, len(sample))
    # One wild value of the feature would squeeze the whole fan into a corner.
    reach = 0.25 * (np.nanmax(x) - np.nanmin(x))
    near = (np.nanmin(x) - reach <= places) & (places <= np.nanmax(x) + reach)
    target.plot_truth(ax, places[near], y[near])
    target.apply(ax)
    _label_feature_axis(ax, feature)
    return ax


def fan_intervals(forecast: Forecast) -> list[Interval]:
    """The usual intervals if the levels form them, or else the widest few that they do form."""
    intervals = forecast.intervals()
    usual = [interval for interval in intervals if interval.nominal in FAN_COVERAGES]
    return usual if len(usual) > 1 else intervals[-len(FAN_COVERAGES) :]


def line_levels(forecast: Forecast) -> list[int]:
    """The positions of the levels drawn as lines: the median, or all if they form no band."""
    if not forecast.intervals():
        return list(range(len(forecast.levels)))
    return [] if forecast.median() is None else [int(np.abs(forecast.levels - 0.5).argmin())]


def _band_rows(forecast: Forecast) -> np.ndarray:
    if forecast.rows.time is not None:
        return np.argsort(forecast.rows.time, kind="stable")[-MAX_POINTS:]
    sample = _sample(len(forecast.rows.y))
    shown = forecast.predictions[sample]
    return sample[np.lexsort([shown.mean(axis=1), *shown[:, line_levels(forecast)].T])]


def _sample(n_rows: int) -> np.ndarray:
    return np.random.default_rng(0).choice(n_rows, min(n_rows, MAX_POINTS), replace=False)


def _spread(feature: BinnedFeature, values: np.ndarray, half_width: float) -> np.ndarray:
    """For categories, each value as the two ends of a bar and a break. Otherwise as it is."""
    if not feature.labels:
        return values
    return np.add.outer(values, [-half_width, half_width, np.nan]).ravel()


def _label_feature_axis(ax: Axes, feature: BinnedFeature) -> None:
    ax.set_xlabel(label(feature.name))
    if feature.labels:
        names = [label(name, 48 // len(feature.labels)) for name in feature.labels]
        ax.set_xticks(range(len(names)), names, fontsize=8)
        ax.grid(False, axis="x")
    else:
        space_ticks(ax, is_date=feature.is_date)
