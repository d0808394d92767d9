"""A plugin around another library, whose fitted objects need help to be saved."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

import qmodels


@dataclass(eq=False, repr=False, kw_only=True)
class LightGBMQuantiles(qmodels.BaseQuantileModel):
    """A LightGBM booster for each level, calibrated on held-out rows.

    Parameters
    ----------
    n_estimators, learning_rate, num_leaves : as in LightGBM.
    n_jobs : the number of threads, or -1 for all.
    """

    n_estimators: int = 100
    learning_rate: float = 0.05
    num_leaves: int = 15
    n_jobs: int = -1

    @classmethod
    def check_available(cls) -> None:
        if find_spec("lightgbm") is None:
            raise qmodels.MissingDependencyError("Install LightGBM with: pip install lightgbm")

    def _fit(self, X: np.ndarray, rows: qmodels.Rows) -> None:
        # LightGBM holds y in float32, which a large offset would swamp.
        self.target_ = qmodels.TargetScale.learn(rows)
        rows = rows._replace(y=self.target_.apply(rows.y))
        folds = qmodels.make_folds(rows, 4, self._rng())
        if not folds:
            raise qmodels.InputError("Calibration needs several rows, groups or times. Add some.")
        train, test = folds[-1]
        self.boosters_ = [self._boost(X[train], rows.take(train), level) for level in self.levels_]
        # Boosted quantiles hug their training rows, so they are widened by their errors on others.
        self.correction_ = qmodels.Correction.learn(
            self._ask(X[test]), rows.take(test), self.levels_
        )

    def _predict(self, X: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return self.target_.restore(self.correction_.apply(self._ask(X)))

    def _boost(self, X: np.ndarray, rows: qmodels.Rows, level: float) -> Any:
        import lightgbm  # Here, so that listing the models does not wait for it.

        settings = {
            "objective": "quantile",
            "alpha": level,
            "learning_rate": self.learning_rate,
            "num_leaves": self.num_leaves,
            "num_threads": self.n_jobs,
            "seed": int(self._rng().integers(2**31)),
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        data = lightgbm.Dataset(X, rows.y, weight=rows.weights / rows.weights.mean())
        return lightgbm.train(settings, data, self.n_estimators)

    def _ask(self, X: np.ndarray) -> np.ndarray:
        columns = [booster.predict(X, num_threads=self.n_jobs) for booster in self.boosters_]
        return np.sort(np.column_stack(columns), axis=1)

    def export_state(self) -> dict[str, Any]:
        texts = [booster.model_to_string() for booster in self.boosters_]
        return super().export_state() | {"boosters_": texts}

    def restore_state(self, state: dict[str, Any]) -> None:
        import lightgbm

        boosters = [lightgbm.Booster(model_str=text) for text in state["boosters_"]]
        super().restore_state(state | {"boosters_": boosters})


@qmodels.hookimpl
def qmodels_models() -> dict[str, type]:
    return {"lightgbm": LightGBMQuantiles}
