"""What a comparison found, as numbers."""

import pickle
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from qmodels.data.rows import read_moments
from qmodels.data.schema import Schema, Table, take_rows
from qmodels.errors import InputError, unknown_name
from qmodels.evaluation.diagnostics.audit import Audit
from qmodels.evaluation.diagnostics.bins import bin_feature
from qmodels.evaluation.diagnostics.breaches import backtest_breaches
from qmodels.evaluation.diagnostics.importance import shuffle_columns
from qmodels.evaluation.harness.candidates import BASELINE
from qmodels.evaluation.harness.capture import recorded_warnings
from qmodels.evaluation.harness.cross_validation import Plan, Run, distinct
from qmodels.evaluation.harness.dataset import Dataset
from qmodels.evaluation.harness.series import time_series_warning
from qmodels.evaluation.harness.splitting import twins_warning
from qmodels.evaluation.scoring.decomposition import decompose_loss
from qmodels.evaluation.scoring.forecast import Forecast, check_predictions
from qmodels.evaluation.scoring.scores import score
from qmodels.evaluation.scoring.significance import SIGNIFICANCE, loss_differences
from qmodels.model.parameters import check_number
from qmodels.model.wrappers import predict_quantiles
from qmodels.progress import silenced


@dataclass(eq=False, repr=False)
class Results:
    """The runs of a plan's models."""

    plan: Plan
    runs: Mapping[str, Run]

    def __post_init__(self) -> None:
        if failure := self.runs[BASELINE].failure:
            raise InputError(f"Nothing can be compared, because even the baseline {failure}")

    @property
    def data(self) -> Dataset:
        return self.plan.data

    @cached_property
    def tested(self) -> np.ndarray:
        """The positions of the rows that were predicted, rising, once for each fold that did."""
        return np.concatenate([fold.test for fold in self.plan.folds])[self._order]

    @cached_property
    def features(self) -> pd.DataFrame:
        """The features of the `tested` rows."""
        return pd.DataFrame(take_rows(self.data.table, self.tested))

    @cached_property
    def forecasts(self) -> dict[str, Forecast]:
        """The forecast of the `tested` rows by each model that ran, best first."""
        rows, levels = self.data.units.take(self.tested), np.sort(self.plan.quantiles)
        if rows.groups is None and (np.diff(self.tested) == 0).any():
            # A row that several folds test is still one piece of evidence.
            rows = rows._replace(groups=np.unique(self.tested, return_inverse=True)[1])
        groups, time = (self.data.structure.get(role) for role in ("groups", "time"))
        names = None if groups is None else np.asarray(groups)[self.tested]
        moments = None if time is None else read_moments(time)[self.tested]
        forecasts = {
            name: Forecast(rows, run.predictions()[self._order], levels, names, moments)
            for name, run in self.runs.items()
            if run.failure is None
        }
        return dict(sorted(forecasts.items(), key=lambda entry: entry[1].loss_by_level().mean()))

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """The scores of `evaluate` and the seconds for one fold, by model, best first."""
        baseline_loss = float(self.forecasts[BASELINE].loss_by_level().mean())
        records = [
            {"model": name, **score(forecast, baseline_loss), **self.runs[name].seconds()}
            for name, forecast in self.forecasts.items()
        ]
        board = pd.DataFrame(records).set_index("model")
        return board[sorted(board, key=lambda column: column.startswith("pinball_"))]

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Out-of-sample quantiles under (model, level) columns.

        A row never tested has NaN. One tested in several folds has their mean.
        """
        as_asked = np.argsort(np.argsort(self.plan.quantiles))
        blocks = [forecast.predictions[:, as_asked] for forecast in self.forecasts.values()]
        columns = pd.MultiIndex.from_product(
            [list(self.forecasts), self.plan.quantiles], names=["model", "level"]
        )
        rows, firsts, counts = np.unique(self.tested, return_index=True, return_counts=True)
        values = np.full((len(self.data.table), len(columns)), np.nan)
        values[rows] = np.add.reduceat(np.hstack(blocks), firsts) / counts[:, None]
        return pd.DataFrame(values, getattr(self.data.table, "index", None), columns)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each model's loss less the leader's, with 95% intervals that hold all at once."""
        sizes = [len(fold.test) for fold in self.plan.folds]
        folds = np.arange(len(sizes)).repeat(sizes)[self._order]
        return loss_differences(self.forecasts, folds).loc[list(self.forecasts)]

    @property
    def contenders(self) -> list[str]:
        """The leader, and the models that the data cannot tell from it."""
        return self.differences.index[self.differences["p_value"] >= SIGNIFICANCE].tolist()

    @property
    def winner(self) -> str | None:
        """The model that clearly beats every other, if there is one and there are others."""
        return self.contenders[0] if len(self.contenders) == 1 < len(self.forecasts) else None

    @cached_property
    def decomposition(self) -> pd.DataFrame:
        """Each model's loss as miscalibration - discrimination + uncertainty."""
        parts = {name: decompose_loss(of).mean() for name, of in self.forecasts.items()}
        return pd.DataFrame(parts).T.rename_axis("model")

    @property
    def failures(self) -> dict[str, str]:
        """Why each model that is not on the leaderboard was skipped or failed."""
        return {name: run.failure for name, run in self.runs.items() if run.failure is not None}

    @property
    def warnings(self) -> dict[str, list[str]]:
        """The distinct warnings of each model that raised any."""
        return {name: raised for name, run in self.runs.items() if (raised := run.warnings())}

    @cached_property
    def data_warnings(self) -> list[str]:
        """The warnings about the table and its folds, whatever the model."""
        if self.plan.is_given:
            return []
        if self.data.clocks:
            return self._extrapolations()
        checks = (time_series_warning, twins_warning)
        return [warning for check in checks if (warning := check(self.data, self.plan.folds))]

    def all_warnings(self) -> list[str]:
        """Those about the data, then each of the others after all the models that raised it."""
        raisers: dict[str, list[str]] = {}
        for name, messages in self.warnings.items():
            for message in messages:
                raisers.setdefault(message, []).append(name)
        by_model = [f"{', '.join(names)}: {message}" for message, names in raisers.items()]
        return self.data_warnings + by_model

    @cached_property
    def audits(self) -> dict[str, Audit]:
        # Bins of a clock would only repeat those of time.
        features = self.features.drop(columns=list(self.data.clocks))
        bins = [bin_feature(name, column) for name, column in features.items()]
        bins = [feature for feature in bins if len(feature.labels) > 1]
        return {name: Audit(forecast, bins) for name, forecast in self.forecasts.items()}

    def forecast(self, model: str) -> Forecast:
        """One model's out-of-sample forecast, which every diagnostic takes."""
        if model not in self.forecasts:
            raise unknown_name("ranked model", model, self.forecasts)
        return self.forecasts[model]

    def feature(self, name: Hashable) -> pd.Series:
        """One feature's values for the rows of a `forecast`."""
        if name not in self.features.columns:
            raise unknown_name("feature", name, self.features.columns)
        return self.features[name]

    def breaches(self, levels: Sequence[float] | None = None) -> pd.DataFrame:
        """Every model's `backtest_breaches`, indexed by level and then by model, best first."""
        tables = {name: backtest_breaches(of, levels) for name, of in self.forecasts.items()}
        table = pd.concat(tables, names=["model"]).reset_index("model")
        return table.sort_values("level", kind="stable").set_index(["level", "model"])

    def weak_spots(self, model: str) -> pd.DataFrame:
        """The bins of the prediction, features, groups and time in which coverage is off."""
        self.forecast(model)
        return self.audits[model].weak_spots

    def importance(self, model: str, max_rows: int = 1000, n_repeats: int = 5) -> pd.DataFrame:
        """`permutation_importance` of the last fold's fit, on a sample of its test rows."""
        levels, run = self.forecast(model).levels, self.runs[model]
        check_number("max_rows", max_rows, 2, whole=True)
        test, kept = run.jobs[-1].fold.test, run.trials[-1].pickled_model
        test = np.random.default_rng(0).permutation(test[self.data.rows.weights[test] > 0])
        sample = np.sort(test[:max_rows])
        rows = self.data.rows.take(sample)

        def forecast(table: Table) -> Forecast:
            predicted = predict_quantiles(fitted, table, levels.tolist())
            return Forecast(rows, check_predictions(predicted, len(table), levels), levels)

        # Whatever this fit and these rows warn of is already in `warnings`.
        with silenced(), recorded_warnings():
            fitted = run.jobs[-1].fit(self.data)[0] if kept is None else pickle.loads(kept)
            return shuffle_columns(forecast, take_rows(self.data.table, sample), n_repeats, 0)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(np.concatenate([fold.test for fold in self.plan.folds]), kind="stable")

    def _extrapolations(self) -> list[str]:
        """What the models would have said of features other than the clocks."""
        others = pd.DataFrame(self.data.table).drop(columns=list(self.data.clocks))
        others = others.infer_objects().select_dtypes(["number", "datetime", "datetimetz"])
        if others.empty:
            return []
        with recorded_warnings() as caught:
            for train, test in self.plan.folds:
                Schema.learn(others.iloc[train])[0].read(others.iloc[test], "each model")
        return distinct(map(str, caught))
