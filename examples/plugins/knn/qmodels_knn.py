from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

import qmodels


@dataclass(eq=False, repr=False, kw_only=True)
class NeighbourQuantiles(qmodels.BaseQuantileModel):
    """The quantiles of the nearest rows."""

    n_neighbors: int = 50

    any_level = True

    def _fit(self, X: np.ndarray, rows: qmodels.Rows) -> None:
        qmodels.check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        self.X_, self.rows_ = X, rows

    def _predict(self, X: np.ndarray, levels: np.ndarray) -> np.ndarray:
        ranks = range(1, min(self.n_neighbors, len(self.X_)) + 1)
        _, neighbours = KDTree(self.X_).query(X, ranks)
        y, weights = self.rows_.y, self.rows_.weights
        quantiles = [qmodels.weighted_quantile(y[at], levels, weights[at]) for at in neighbours]
        return np.reshape(quantiles, (len(X), len(levels)))


@qmodels.hookimpl
def qmodels_models() -> dict[str, type]:
    return {"knn": NeighbourQuantiles}
