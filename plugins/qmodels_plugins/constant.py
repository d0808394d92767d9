"""The baseline of every comparison."""

import numpy as np

from qmodels import BaseQuantileModel, Rows, hookimpl, weighted_quantile


class ConstantQuantiles(BaseQuantileModel):
    """The target's own quantiles, whatever the features."""

    any_level = True
    groups_twins = False
    uses_features = False

    def _make_encoder(self) -> None:
        return None

    def _fit(self, X: np.ndarray, rows: Rows) -> None:
        self.values_, positions = np.unique(rows.y, return_inverse=True)
        self.weights_ = np.bincount(positions, rows.weights)

    def _predict(self, X: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return np.tile(weighted_quantile(self.values_, levels, self.weights_), (len(X), 1))

    def _cdf(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        cumulative = np.append(0, np.cumsum(self.weights_))
        return cumulative[np.searchsorted(self.values_, y, side="right")] / cumulative[-1]


@hookimpl
def qmodels_models() -> dict[str, type]:
    return {"constant": ConstantQuantiles}
