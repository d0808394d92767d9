"""What a comparison found, as numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from qmodels.data.splits import Fold
from qmodels.errors import unknown_name
from qmodels.evaluation.candidates import BASELINE
from qmodels.evaluation.cross_validation import Run
from qmodels.evaluation.dataset import Dataset
from qmodels.evaluation.diagnostics import coverage_by_interval, coverage_by_prediction
from qmodels.evaluation.forecast import Forecast
from qmodels.evaluation.scores import loss_by_level, score
from qmodels.evaluation.significance import contenders


@dataclass(eq=False, repr=False)
class Results:
    """The runs of several models on the same folds. `quantiles` is in the order asked."""

    data: Dataset
    folds: list[Fold]
    quantiles: np.ndarray
    runs: dict[str, Run]

    @cached_property
    def tested(self) -> np.ndarray:
        """The positions of the rows that were predicted, fold after fold."""
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def forecasts(self) -> dict[str, Forecast]:
        """The forecast of the `tested` rows by each model that ran, best first."""
        rows, levels = self.data.rows.take(self.tested), np.sort(self.quantiles)
        forecasts = {
            name: Forecast(rows, run.predictions(), levels)
            for name, run in self.runs.items()
            if run.failure is None
        }
        return dict(sorted(forecasts.items(), key=lambda entry: loss_by_level(entry[1]).mean()))

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """The scores of `evaluate` and the seconds for one fold, by model, best first."""
        baseline_loss = float(loss_by_level(self.forecasts[BASELINE]).mean())
        records = [
            {"model": name, **score(forecast, baseline_loss), **self.runs[name].seconds()}
            for name, forecast in self.forecasts.items()
        ]
        board = pd.DataFrame(records).set_index("model")
        return board[sorted(board, key=lambda column: column.startswith("pinball_"))]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Out-of-sample quantiles under (model, level) columns. Rows never tested are NaN."""
        as_asked = np.argsort(np.argsort(self.quantiles))
        blocks = [forecast.predictions[:, as_asked] for forecast in self.forecasts.values()]
        columns = pd.MultiIndex.from_product(
            [list(self.forecasts), self.quantiles], names=["model", "level"]
        )
        values = np.full((len(self.data.table), len(columns)), np.nan)
        values[self.tested] = np.hstack(blocks)
        return pd.DataFrame(values, getattr(self.data.table, "index", None), columns)

    @cached_property
    def contenders(self) -> list[str]:
        """The leader, and the models that the data cannot tell from it."""
        return contenders(self.forecasts)

    @property
    def winner(self) -> str | None:
        """The model that clearly beats every other, if there is one and there are others."""
        return self.contenders[0] if len(self.contenders) == 1 < len(self.forecasts) else None

    @property
    def failures(self) -> dict[str, str]:
        """Why each model that is not on the leaderboard was skipped or failed."""
        return {name: run.failure for name, run in self.runs.items() if run.failure is not None}

    @property
    def warnings(self) -> dict[str, list[str]]:
        """The distinct warnings of each model that raised any."""
        return {name: raised for name, run in self.runs.items() if (raised := run.warnings())}

    def coverage_by_interval(self, model: str) -> pd.DataFrame:
        """Nominal against actual coverage, and the mean width, of each central interval."""
        return coverage_by_interval(self._forecast(model))

    def coverage_by_prediction(self, model: str, n_bins: int = 10) -> pd.DataFrame:
        """The headline interval's coverage in bins of the prediction, with 95% error bars."""
        return coverage_by_prediction(self._forecast(model), n_bins)

    def _forecast(self, model: str) -> Forecast:
        if model not in self.forecasts:
            raise unknown_name("ranked model", model, self.forecasts)
        return self.forecasts[model]
