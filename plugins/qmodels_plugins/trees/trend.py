"""A linear part, which lets trees follow a trend out of the training range."""

import numpy as np

from qmodels import Feature, MatrixEncoder, Rows, fence_wild_targets

# In rows' worth of weight, on columns at unit scale.
PENALTIES = 10.0 ** np.arange(-4, 7)


class NoTrend:
    def __init__(self, n_rows: int) -> None:
        self.held_out = np.zeros(n_rows)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.zeros(len(X))


class LinearTrend:
    """Ridge regression. Leave-one-out error picks the penalty and gives `held_out`."""

    def __init__(
        self, X: np.ndarray, rows: Rows, features: list[Feature], directions: np.ndarray
    ) -> None:
        self.encoder = MatrixEncoder().fit(X, rows.weights, features)
        design = self.encoder.transform(X.copy(order="F"))
        signs = np.zeros(design.shape[1])
        for position in np.flatnonzero(directions):
            signs[self.encoder.names.index(features[position].name)] = directions[position]
        # A monotone column whose slope comes out the wrong way is dropped.
        while True:
            self.slopes, self.intercept, self.held_out = _ridge(design, fence_wild_targets(rows))
            is_wrong = self.slopes * signs < 0
            if not is_wrong.any():
                break
            design[:, is_wrong], signs[is_wrong] = 0, 0

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.encoder.transform(X.copy(order="F")) @ self.slopes + self.intercept


def _ridge(design: np.ndarray, rows: Rows) -> tuple[np.ndarray, float, np.ndarray]:
    """Slopes, intercept and leave-one-out predictions: residual / (1 - leverage) is exact."""
    weights = rows.weights / rows.weights.mean()
    x_mean, y_mean = weights @ design / len(weights), weights @ rows.y / len(weights)
    centred = design - x_mean
    variances, axes = np.linalg.eigh(centred.T @ (weights[:, None] * centred))
    rotated = centred @ axes
    shrinkage = 1 / np.add.outer(np.maximum(variances, 0), PENALTIES)
    paths = shrinkage * ((weights * (rows.y - y_mean)) @ rotated)[:, None]
    leverage = weights[:, None] * (rotated**2 @ shrinkage + 1 / len(weights))
    errors = ((rows.y - y_mean)[:, None] - rotated @ paths) / np.maximum(1 - leverage, 1e-9)
    best = np.argmin(weights @ np.abs(errors))
    slopes = axes @ paths[:, best] * design.any(axis=0)
    return slopes, y_mean - x_mean @ slopes, rows.y - errors[:, best]
