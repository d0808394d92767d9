"""A linear part, which lets trees follow a trend out of the training range."""

import numpy as np

from qmodels import Feature, MatrixEncoder, Rows, fence_wild_targets, make_folds

# In rows' worth of weight, on columns at unit scale.
PENALTIES = 10.0 ** np.arange(-4, 7)
N_FOLDS = 10


class NoTrend:
    held_out = np.zeros(1)  # It broadcasts to any number of rows.

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.zeros(len(X))


class LinearTrend:
    """Ridge regression. Leaving out rows, or groups, picks the penalty and gives `held_out`."""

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
    """Slopes, intercept and held-out predictions, at the penalty with the least held-out error."""
    slopes, intercepts, leverage = _ridge_path(design, rows)
    # Without one row, its residual is exactly this much larger.
    errors = (rows.y[:, None] - design @ slopes - intercepts) / np.maximum(1 - leverage, 1e-9)
    if rows.groups is not None:
        for train, test in make_folds(rows._replace(time=None), N_FOLDS, np.random.default_rng(0)):
            fold_slopes, fold_intercepts, _ = _ridge_path(design[train], rows.take(train))
            errors[test] = rows.y[test, None] - design[test] @ fold_slopes - fold_intercepts
    best = np.argmin(rows.weights @ np.abs(errors))
    return slopes[:, best], intercepts[best], rows.y - errors[:, best]


def _ridge_path(design: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Slopes, intercepts and the rows' leverages, with a column for each of PENALTIES."""
    weights = rows.weights / rows.weights.mean()
    x_mean, y_mean = weights @ design / len(weights), weights @ rows.y / len(weights)
    centred = design - x_mean
    variances, axes = np.linalg.eigh(centred.T @ (weights[:, None] * centred))
    rotated = centred @ axes
    shrinkage = 1 / np.add.outer(np.maximum(variances, 0), PENALTIES)
    slopes = axes @ (shrinkage * ((weights * (rows.y - y_mean)) @ rotated)[:, None])
    slopes[~design.any(axis=0)] = 0
    leverage = weights[:, None] * (rotated**2 @ shrinkage + 1 / len(weights))
    return slopes, y_mean - x_mean @ slopes, leverage
