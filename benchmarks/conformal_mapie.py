"""Conformal against MAPIE on the same models and rows: python -m benchmarks.conformal_mapie"""

import logging
import warnings
from time import perf_counter
from tracemalloc import get_traced_memory, start, stop

import numpy as np
from mapie.regression import ConformalizedQuantileRegressor, CrossConformalRegressor
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.model_selection import PredefinedSplit

from benchmarks.datasets import friedman
from qmodels.combine.conformal import Conformal

LEVELS = (0.05, 0.95, 0.5)  # In MAPIE's order.


class Lines:
    def fit(self, X, y):
        self.lines = {q: QuantileRegressor(quantile=q, alpha=0).fit(X, y) for q in LEVELS}
        return self

    def predict_quantiles(self, X, quantiles):
        return np.column_stack([self.lines[level].predict(X) for level in quantiles])


class Point:
    """Least squares at every level, so that the scores are absolute residuals as in MAPIE's CV+."""

    def fit(self, X, y):
        self.line = LinearRegression().fit(X, y)
        return self

    def predict_quantiles(self, X, quantiles):
        return np.tile(self.line.predict(X)[:, None], len(quantiles))


def split(symmetric, sizes=range(20, 201)):
    X, y = load_diabetes(return_X_y=True)
    lines, new = Lines().fit(X[:200], y[:200]), X[400:]
    ours = Conformal(lines, prefit=True, symmetric=symmetric, quantiles=LEVELS)
    differing = []
    for n in sizes:
        held_out = X[200 : 200 + n], y[200 : 200 + n]
        theirs = ConformalizedQuantileRegressor(list(lines.lines.values()), 0.9, prefit=True)
        theirs.conformalize(*held_out)
        expected = theirs.predict_interval(new, symmetric_correction=symmetric)[1][..., 0]
        if not np.allclose(ours.fit(*held_out).predict_interval(new), expected, 1e-12):
            differing.append(n)
    print(f"split, {symmetric=}: of {len(sizes)} calibration sizes, these differ: {differing}")
    print(f"  MAPIE's first interval at {n} rows: {expected[0]}")


def cv_plus(n_rows, n_new):
    X, y = friedman(n_rows + n_new, 6)
    X, new, y = X[:n_rows], X[n_rows:], y[:n_rows]
    ours = Conformal(Point(), method="cv+", quantiles=LEVELS, random_state=0).fit(X, y)
    folds = np.empty(n_rows)
    folds[np.argsort(y)] = ours.members_[np.argsort(ours.held_out_.y)]
    theirs = CrossConformalRegressor(LinearRegression(), 0.9, cv=PredefinedSplit(folds))
    theirs.fit_conformalize(X, y)
    interval, our_cost = measured(lambda: ours.predict_interval(new))
    expected, their_cost = measured(lambda: theirs.predict_interval(new)[1][..., 0])
    print(
        f"CV+, {n_rows} x {n_new} rows: largest gap {np.abs(interval - expected).max():.1e}; "
        f"ours {our_cost}, MAPIE {their_cost}"
    )


def measured(predict):
    began = perf_counter()
    predict()
    seconds = perf_counter() - began
    start()
    result, peak = predict(), get_traced_memory()[1]
    stop()
    return result, f"{seconds:.2f} s and {peak / 1e6:.1f} MB"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    split(symmetric=True)
    split(symmetric=False)
    for n_rows in (99, 100, 105, 4000):
        cv_plus(n_rows, n_rows)
