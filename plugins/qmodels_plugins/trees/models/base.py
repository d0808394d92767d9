"""What the tree models share: the trend and threads, and a forest's parameters."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qmodels import BaseQuantileModel, Rows, check_choice, check_number
from qmodels_plugins.trees.models.parameters import check_n_jobs, count_features
from qmodels_plugins.trees.splitting import splittable
from qmodels_plugins.trees.trend import LinearTrend, NoTrend

if TYPE_CHECKING:
    from qmodels_plugins.trees.forest import Plan


@dataclass(eq=False, repr=False, kw_only=True)
class TreeModel(BaseQuantileModel):
    trend: str | None = None
    n_jobs: int | None = -1

    any_level = True

    def warm_up(self) -> None:
        X = np.arange(40.0)[:, None]
        type(self)(random_state=0).fit(X, X[:, 0]).predict(X)

    @classmethod
    def helper_classes(cls) -> dict[str, type]:
        from qmodels_plugins.trees import binning, boosting, forest, mean, residuals

        return {
            "Binner": binning.Binner,
            "BoostedLocation": boosting.BoostedLocation,
            "ConstantWidth": residuals.ConstantWidth,
            "Forest": forest.Forest,
            "ForestMean": mean.ForestMean,
            "LinearTrend": LinearTrend,
            "LocalWidth": residuals.LocalWidth,
            "NoTrend": NoTrend,
            "Plan": forest.Plan,
            "Scale": residuals._Scale,
            "View": binning._View,
        }

    def _make_encoder(self) -> None:
        return None

    def _fit(self, X: np.ndarray, rows: Rows) -> None:
        check_choice("trend", self.trend, (None, "linear"))
        check_n_jobs(self.n_jobs)
        rows = splittable(rows)
        self.trend_: LinearTrend | NoTrend = NoTrend()
        if self.trend:
            self.trend_ = LinearTrend(X, rows, self.schema_.features, self._directions())
        self._grow(X, rows, self._rng())

    def _grow(self, X: np.ndarray, rows: Rows, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _directions(self) -> np.ndarray:
        return np.zeros(len(self.schema_.features))

    def _without_trend(self, rows: Rows) -> Rows:
        return rows._replace(y=rows.y - self.trend_.held_out)


@dataclass(eq=False, repr=False, kw_only=True)
class ForestModel(TreeModel):
    n_estimators: int = 100
    max_depth: int | None = None
    min_samples_leaf: int | str = "auto"
    max_features: int | float | str | None = "auto"
    bootstrap: bool = True
    calibrate: bool = True

    def _plan(self) -> Plan:
        from qmodels_plugins.trees.forest import Plan

        check_number("n_estimators", self.n_estimators, 1, whole=True)
        if self.max_depth is not None:
            check_number("max_depth", self.max_depth, 1, whole=True)
        if self.min_samples_leaf != "auto":
            check_number("min_samples_leaf", self.min_samples_leaf, 1, whole=True)
        check_choice("bootstrap", self.bootstrap, (True, False))
        check_choice("calibrate", self.calibrate, (True, False))
        return Plan(
            n_trees=int(self.n_estimators),
            min_leaf=None if self.min_samples_leaf == "auto" else int(self.min_samples_leaf),
            max_depth=None if self.max_depth is None else int(self.max_depth),
            n_features=count_features(self.max_features, len(self.schema_.features)),
            bootstrap=self.bootstrap,
            calibrate=self.calibrate,
            n_jobs=self.n_jobs,
            levels=tuple(self.levels_),
        )
