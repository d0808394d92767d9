"""Which charts the page shows: those of all models, and each model's own."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from qmodels.evaluation.diagnostics.audit import Audit
from qmodels.evaluation.diagnostics.breaches import breach_side, rolling_breach_rate
from qmodels.evaluation.diagnostics.calibration import (
    coverage_by_interval,
    loss_by_time,
    rank_histogram,
)
from qmodels.evaluation.harness.candidates import BASELINE
from qmodels.evaluation.harness.results import Results
from qmodels.report.canvas import image
from qmodels.report.features import BinnedFeature
from qmodels.report.looks import Look
from qmodels.report.plots import breaches, calibration, losses
from qmodels.report.plots.forecasts import TargetAxis, plot_band, plot_fan

NARROWEST_PLOTTED = 0.5
MAX_OVERLAID_RATES = 3
# The rows that importance may predict in all, which keeps it a small part of the page's time.
IMPORTANCE_ROWS = 9000
IMPORTANCE_REPEATS = 3
MAX_SHUFFLED_FEATURES = 60


class Chart(NamedTuple):
    title: str
    source: str


@dataclass
class Charts:
    results: Results
    looks: Mapping[str, Look]
    feature: BinnedFeature | None

    def ranking(self) -> Iterator[Chart]:
        results, looks = self.results, self.looks
        if len(results.forecasts) > 1:
            source = image(losses.plot_differences, self._close_differences(), looks=looks)
            yield Chart("Loss above the leader's", source)
        if results.plan.is_given:  # There is no model to time, or to ask about its features.
            return
        if len(results.forecasts) > 1:
            source = image(losses.plot_loss_against_seconds, results.leaderboard, looks=looks)
            yield Chart("Loss against time taken", source)
        yield from self._importance()

    def overview(self) -> Iterator[Chart]:
        forecasts = self.results.forecasts
        tables = {name: _wide(coverage_by_interval(of)) for name, of in forecasts.items()}
        if not any(table.empty for table in tables.values()):
            plot = calibration.plot_coverage_by_interval
            yield self._overlay("Nominal against actual coverage", plot, tables)
            yield self._overlay("Width of the intervals", calibration.plot_widths, tables)
        by_level = {
            name: pd.Series(of.loss_by_level(), of.levels) for name, of in forecasts.items()
        }
        yield self._overlay("Loss by level", losses.plot_loss_by_level, by_level)

    def over_time(self) -> Iterator[Chart]:
        tables = {name: loss_by_time(of) for name, of in self.results.forecasts.items()}
        yield self._overlay("Loss over time", losses.plot_loss_by_time, tables)
        audits = self.results.audits
        for level in audits[BASELINE].tail_levels:
            rates = {name: rolling_breach_rate(of.forecast, level) for name, of in audits.items()}
            title = f"Rolling rate {breach_side(level)} the {level:g} quantile"
            leaders = dict(list(rates.items())[:MAX_OVERLAID_RATES])
            yield self._overlay(title, breaches.plot_rolling_breach_rate, leaders)

    def of_model(self, name: str) -> Iterator[Chart]:
        audit, look, target = self.results.audits[name], self.looks[name], self._target
        forecast = audit.forecast
        yield Chart("Truth, median and band", image(plot_band, forecast, look=look, target=target))
        if self.feature is not None:
            source = image(plot_fan, forecast, self.feature, look=look, target=target)
            yield Chart("Fan chart", source)
        source = image(calibration.plot_calibration_by_level, audit.calibration, look=look)
        yield Chart("Calibration by level", source)
        source = image(calibration.plot_rank_histogram, rank_histogram(forecast), look=look)
        yield Chart("Rank histogram", source)
        for kind, table in _coverage_tables(audit):
            source = image(calibration.plot_coverage, table, look=look, floor=self._floors[kind])
            yield Chart(f"Coverage by {kind}", source)
        if forecast.moments is not None:
            rates = [rolling_breach_rate(forecast, level) for level in audit.tail_levels]
            yield Chart("Rolling breach rate", image(_both_tails, rates, look))

    @cached_property
    def _target(self) -> TargetAxis:
        return TargetAxis.spanning(self.results.data.target_name, self.results.forecasts.values())

    @cached_property
    def _floors(self) -> dict[str, float]:
        """Coverage axes reach at least as low as the leader's, so that no rival looks steadier."""
        tables = _coverage_tables(self.results.audits[self.results.contenders[0]])
        return {kind: table["low"].min() for kind, table in tables}

    def _close_differences(self) -> pd.DataFrame:
        """A baseline that is far behind would squeeze the contest into a corner."""
        table = self.results.differences
        is_far = len(table) > 2 and table["low"].iloc[-1] > 4 * table["high"].iloc[-2] > 0
        return table.iloc[:-1] if is_far and table.index[-1] == BASELINE else table

    def _importance(self) -> Iterator[Chart]:
        leader, n_features = self.results.contenders[0], self.results.data.table.shape[1]
        if leader == BASELINE or n_features > MAX_SHUFFLED_FEATURES:
            return
        n_rows = min(IMPORTANCE_ROWS // (n_features * IMPORTANCE_REPEATS), 1000)
        try:
            table = self.results.importance(leader, n_rows, IMPORTANCE_REPEATS)
        except Exception:
            # A model may refuse shuffled rows, and the rest of its report still stands.
            return
        if table["median"].notna().any() or table["width"].notna().any():
            source = image(losses.plot_importance, table, look=self.looks[leader])
            yield Chart(f"What {leader} relies on", source)

    def _overlay(self, title: str, plot: Callable[..., Axes], tables: Mapping[str, Any]) -> Chart:
        # The best model is drawn last, on top.
        layers = [(tables[name], self.looks[name]) for name in reversed(list(tables))]
        return Chart(title, image(_layered, plot, layers))


def _layered(plot: Callable[..., Axes], layers: list[tuple[Any, Look]], ax: Axes) -> Axes:
    for table, look in layers:
        plot(table, ax, look=look)
    return ax


def _both_tails(rates: list[pd.DataFrame], look: Look, ax: Axes) -> Axes:
    for table, dashes in zip(reversed(rates), "-:", strict=False):
        breaches.plot_rolling_breach_rate(table, ax, look=look, dashes=dashes)
    ax.legend(frameon=False, ncols=2, loc="upper right", fontsize=8)
    return ax


def _wide(intervals: pd.DataFrame) -> pd.DataFrame:
    wide = intervals[intervals["nominal"] >= NARROWEST_PLOTTED]
    return intervals if wide.empty else wide


def _coverage_tables(audit: Audit) -> Iterator[tuple[str, pd.DataFrame]]:
    """One table of each kind: of the features, that with the worst bin."""
    coverage = audit.coverage
    level = coverage["level"].fillna(0)
    for kind, table in coverage[level == level.iloc[0]].groupby("kind", sort=False):
        worst = table.loc[table["high"].idxmin(), "by"]
        yield kind, table[table["by"] == worst]
