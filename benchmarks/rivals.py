"""Other libraries on the accuracy suite. Each fits, then returns (rows, levels) test quantiles."""

import tempfile

import numpy as np
import pandas as pd

LEVELS = [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]


def lightgbm(X, y, X_test):
    """A model for each level, stopped on a fifth of the rows."""
    import lightgbm

    X, X_test = _with_categories(X, X_test)
    cut = len(y) * 4 // 5

    def at(level):
        model = lightgbm.LGBMRegressor(objective="quantile", alpha=level, n_jobs=1, verbose=-1)
        model.set_params(n_estimators=1000, learning_rate=0.05)
        stop = lightgbm.early_stopping(30, verbose=False)
        model.fit(X[:cut], y[:cut], eval_set=[(X[cut:], y[cut:])], callbacks=[stop])
        return model.predict(X_test)

    return np.column_stack([at(level) for level in LEVELS])


def realmlp(X, y, X_test):
    from pytabkit import RealMLP_TD_Regressor

    X, X_test = _one_hot(X, X_test)
    loss = f"multi_pinball({','.join(map(str, LEVELS))})"
    model = RealMLP_TD_Regressor(
        train_metric_name=loss, val_metric_name=loss, n_threads=1, device="cpu", random_state=0
    )
    return model.fit(X, y).predict(X_test)


def autogluon(X, y, X_test):
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor(
            "target", "quantile", quantile_levels=LEVELS, path=folder, verbosity=0
        )
        model.fit(X.assign(target=y), time_limit=60, num_cpus=1, excluded_model_types=["FASTAI"])
        return model.predict(X_test).to_numpy()


def mapie(X, y, X_test):
    """Conformalised boosting at 90%, calibrated on a quarter. It has no inner levels."""
    from mapie.regression import ConformalizedQuantileRegressor
    from sklearn.ensemble import HistGradientBoostingRegressor

    X, X_test = _one_hot(X, X_test)
    cut = len(y) * 3 // 4
    model = ConformalizedQuantileRegressor(HistGradientBoostingRegressor(loss="quantile"), 0.9)
    model.fit(X[:cut], y[:cut]).conformalize(X[cut:], y[cut:])
    bounds = model.predict_interval(X_test)[1][..., 0]
    return np.c_[bounds.min(axis=1), np.full((len(X_test), 5), np.nan), bounds.max(axis=1)]


def _with_categories(X, X_test):
    both = pd.concat([X, X_test]).set_axis(range(X.shape[1]), axis=1)
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    return both[: len(X)], both[len(X) :]


def _one_hot(X, X_test):
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.preprocessing import OneHotEncoder

    one_hot = OneHotEncoder(handle_unknown="ignore", max_categories=50, sparse_output=False)
    encoder = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=one_hot,
    )
    return encoder.fit_transform(X), encoder.transform(X_test)


RIVALS = {rival.__name__: rival for rival in (lightgbm, realmlp, autogluon, mapie)}
# Imported before the clock starts.
MODULES = {
    "lightgbm": "lightgbm",
    "realmlp": "pytabkit",
    "autogluon": "autogluon.tabular",
    "mapie": "mapie.regression",
}
