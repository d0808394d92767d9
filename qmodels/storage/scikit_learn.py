"""The scikit-learn classes that a file may hold, and the checks on what their kernels will read.

A class is listed only if it predicts with NumPy, which checks its indices, or is handled below.
"""

from importlib import import_module
from typing import Any

_CLASSES = {
    "compose": "ColumnTransformer TransformedTargetRegressor",
    "cross_decomposition": "PLSRegression",
    "decomposition": "PCA TruncatedSVD",
    "dummy": "DummyRegressor",
    "ensemble": "ExtraTreesRegressor GradientBoostingRegressor HistGradientBoostingRegressor "
    "RandomForestRegressor",
    "feature_selection": "VarianceThreshold",
    "impute": "MissingIndicator SimpleImputer",
    "linear_model": "ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars Lasso "
    "LassoCV LassoLars LinearRegression QuantileRegressor Ridge RidgeCV TheilSenRegressor",
    "model_selection": "GridSearchCV GroupKFold KFold RandomizedSearchCV ShuffleSplit "
    "TimeSeriesSplit",
    "neighbors": "KNeighborsRegressor NearestNeighbors",
    "pipeline": "FeatureUnion Pipeline",
    "preprocessing": "FunctionTransformer KBinsDiscretizer MaxAbsScaler MinMaxScaler OneHotEncoder "
    "OrdinalEncoder PolynomialFeatures PowerTransformer QuantileTransformer RobustScaler "
    "SplineTransformer StandardScaler TargetEncoder",
    "tree": "DecisionTreeRegressor ExtraTreeRegressor",
}
_MODULES = {name: module for module, names in _CLASSES.items() for name in names.split()}


def owns(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "sklearn"


def find(name: str) -> type | None:
    return getattr(import_module(f"sklearn.{_MODULES[name]}"), name) if name in _MODULES else None


def export_state(estimator: Any) -> dict[str, Any]:
    return dict(estimator.__getstate__())


def restore(kind: Any, state: dict[str, Any]) -> Any:
    estimator = object.__new__(kind)
    estimator.__setstate__(state)
    return estimator
