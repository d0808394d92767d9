"""Every check of one forecast, with one correction for looking in so many places."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from qmodels.evaluation.diagnostics import calibration
from qmodels.evaluation.diagnostics.bins import Bins
from qmodels.evaluation.diagnostics.breaches import backtest_breaches
from qmodels.evaluation.scoring.forecast import Forecast


@dataclass(eq=False)
class Audit:
    """A forecast, and the bins of its rows by each feature."""

    forecast: Forecast
    features: Iterable[Bins]

    @cached_property
    def calibration(self) -> pd.DataFrame:
        return calibration.calibration_by_level(self.forecast)

    @cached_property
    def tail_levels(self) -> list[float]:
        """The bounds of the headline interval or, with none, the outermost levels."""
        if interval := self.forecast.headline_interval():
            return [round((1 + side * interval.nominal) / 2, 12) for side in (-1, 1)]
        return np.unique(self.forecast.levels[[0, -1]]).tolist()

    @cached_property
    def breaches(self) -> pd.DataFrame:
        return backtest_breaches(self.forecast, self.tail_levels)

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """All coverage tables in one. `kind` says which; `level` is NaN for the interval."""
        forecast = self.forecast
        level = None if forecast.headline_interval() else self.tail_levels[-1]
        tables = [("prediction", level, calibration.coverage_by_prediction(forecast, level=level))]
        for bins in self.features:
            tables.append(("feature", level, calibration.coverage_in_bins(forecast, bins, level)))
        if forecast.group_names is not None:
            tables.append(("group", level, calibration.coverage_by_group(forecast, level=level)))
        if forecast.moments is not None:
            # One tail can fail for a month while the other hides it in the interval's coverage.
            for tail in dict.fromkeys([level, *self.tail_levels]):
                tables.append(("time", tail, calibration.coverage_by_time(forecast, level=tail)))
        parts = [
            table.astype({"place": object}).assign(kind=kind, level=np.nan if at is None else at)
            for kind, at, table in tables
        ]
        return calibration.flag(pd.concat(parts, ignore_index=True))

    @cached_property
    def misses(self) -> pd.DataFrame:
        """Every bin, by how surely rows are missed too often: worst first.

        `miss_rate` is the share outside the interval or, for a `level`, beyond that quantile.
        """
        table = self.coverage
        is_floor = table["level"] < 0.5
        miss_rate, nominal = (
            table[column].where(is_floor, 1 - table[column])
            for column in ("tie_aware_coverage", "nominal")
        )
        # The cautious end of the error bar, so that a small bin does not lead by luck.
        excess = table["low"].where(is_floor, 1 - table["high"]) / nominal
        table = table[["kind", "by", "bin", "level", "rows", "p_value", "flagged"]]
        table = table.assign(miss_rate=miss_rate, nominal_miss_rate=nominal)
        return table.loc[excess.sort_values(ascending=False).index]

    @property
    def weak_spots(self) -> pd.DataFrame:
        return self.misses[self.misses["flagged"]].drop(columns="flagged").reset_index(drop=True)

    @cached_property
    def negative_share(self) -> float:
        """The share of rows with a negative quantile, if the target is never negative."""
        if (self.forecast.rows.y < 0).any():
            return 0.0
        return self.forecast.mean(self.forecast.predictions.min(axis=1) < 0)

    @cached_property
    def crossing_share(self) -> float:
        return self.forecast.crossing_share()
