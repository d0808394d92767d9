"""Coverage and width of 90% intervals on real data: python -m benchmarks.conformal DATA

Each set is cut to 2,000 rows and cross-validated in three folds. Libraries that are not installed
are left out.
"""

import argparse
import warnings
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

import qmodels
from benchmarks.datasets import real
from qmodels.combine.adapters import QuantileAdapter, ResidualAdapter
from qmodels.combine.conformal import Conformal

SETS = ("abalone", "california", "concrete", "diamonds", "innsbruck_rain", "munich_rent")
N_ROWS = 2000
LIBRARIES = {
    "lightgbm": ("LGBMRegressor", {"verbose": -1, "n_jobs": 1}),
    "xgboost": ("XGBRegressor", {"n_jobs": 1}),
    "catboost": (
        "CatBoostRegressor",
        {"iterations": 100, "verbose": 0, "thread_count": 1, "allow_writing_files": False},
    ),
}


def candidates():
    boosting = HistGradientBoostingRegressor()
    raw = QuantileAdapter(boosting, calibrate=False)
    models = {
        "uncalibrated": raw,
        "split": Conformal(raw),
        "split, each side": Conformal(raw, symmetric=False),
        "cv+": Conformal(raw, method="cv+"),
        "adapter": QuantileAdapter(boosting),
        "residuals of boosting": ResidualAdapter(boosting),
        "residuals of ridge": ResidualAdapter(Ridge()),
    }
    for library, (name, settings) in LIBRARIES.items():
        if find_spec(library):
            models[library] = QuantileAdapter(getattr(import_module(library), name)(**settings))
    return models


def scores(folder, name):
    X, y = real(folder, name)
    result = qmodels.compare(
        X[:N_ROWS], y[:N_ROWS], candidates(), quantiles=(0.05, 0.5, 0.95), cv=3
    )
    if result.failures:
        raise RuntimeError(result.failures)
    board = result.leaderboard
    relative = board[["width", "pinball"]] / board.loc["split", ["width", "pinball"]]
    return relative.assign(coverage=100 * board["coverage"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", UserWarning)
    by_model = pd.concat([scores(folder, name) for name in SETS]).groupby(level=0)
    coverage = by_model["coverage"].agg(["mean", "min", "max"]).round(1)
    relative = by_model[["width", "pinball"]].agg(lambda ratios: np.exp(np.log(ratios).mean()))
    print(coverage.join(relative.round(2)).loc[list(candidates())].to_string())
