"""The scikit-learn classes that a file may hold, and how each is taken apart.

A class is listed only if it predicts with NumPy, which checks its indices, or if what its compiled
code reads is checked or built anew on loading.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from inspect import signature
from typing import Any

from joblib import cpu_count

from qmodels.storage import scikit_kernels

_CLASSES = {
    "compose": "ColumnTransformer TransformedTargetRegressor",
    "cross_decomposition": "PLSRegression",
    "decomposition": "PCA TruncatedSVD",
    "dummy": "DummyRegressor",
    "ensemble": "ExtraTreesRegressor GradientBoostingRegressor HistGradientBoostingRegressor "
    "RandomForestRegressor",
    "ensemble._hist_gradient_boosting.binning": "_BinMapper",
    "feature_selection": "VarianceThreshold",
    "impute": "MissingIndicator SimpleImputer",
    "kernel_ridge": "KernelRidge",
    "linear_model": "ARDRegression BayesianRidge ElasticNet ElasticNetCV GammaRegressor "
    "HuberRegressor Lars Lasso LassoCV LassoLars LinearRegression PoissonRegressor "
    "QuantileRegressor Ridge RidgeCV SGDRegressor TheilSenRegressor TweedieRegressor",
    "model_selection": "GridSearchCV GroupKFold KFold RandomizedSearchCV ShuffleSplit "
    "TimeSeriesSplit",
    "neighbors": "KNeighborsRegressor NearestNeighbors",
    "neural_network": "MLPRegressor",
    "pipeline": "FeatureUnion Pipeline",
    "preprocessing": "FunctionTransformer KBinsDiscretizer MaxAbsScaler MinMaxScaler OneHotEncoder "
    "OrdinalEncoder PolynomialFeatures PowerTransformer QuantileTransformer RobustScaler "
    "SplineTransformer StandardScaler TargetEncoder",
    "tree": "DecisionTreeRegressor ExtraTreeRegressor",
    "tree._tree": "Tree",
}
_MODULES = {name: module for module, names in _CLASSES.items() for name in names.split()}


def owns(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "sklearn"


def find(name: str) -> type | None:
    return getattr(import_module(f"sklearn.{_MODULES[name]}"), name) if name in _MODULES else None


def export_state(estimator: Any) -> dict[str, Any]:
    state = dict(estimator.__getstate__())
    if type(estimator).__name__ == "Tree":
        return state | {"n_features": estimator.n_features}
    if "_predictors" in state:
        state["_predictors"] = [predictor.nodes for (predictor,) in state["_predictors"]]
    state.pop("_optimizer", None)  # Only partial_fit uses it, and makes one if there is none.
    return state | dict.fromkeys(state.keys() & _LEFT_OUT)


def restore(kind: Any, state: dict[str, Any]) -> Any:
    if kind.__name__ == "Tree":
        return scikit_kernels.restore_tree(kind, state)
    if state.get("n_jobs") is not None:  # A file does not get to start a thousand processes.
        state["n_jobs"] = min(state["n_jobs"], 4 * cpu_count())
    estimator = object.__new__(kind)
    getattr(estimator, "__setstate__", vars(estimator).update)(_defaults(kind) | state)
    for mark, finish in _FINISHES.get(kind.__name__, {}).items():
        if mark in state:
            finish(estimator)
    return estimator


@cache
def _defaults(kind: type) -> dict[str, Any]:
    """For parameters that scikit-learn has added since the file was saved."""
    parameters = signature(kind).parameters.values()
    return {one.name: one.default for one in parameters if one.default is not one.empty}


def _rebuild_loss(model: Any) -> None:
    model._loss = model._get_loss(sample_weight=None)


def _rebuild_base_loss(model: Any) -> None:
    model._base_loss = model._get_loss()


def _rebuild_scorer(search: Any) -> None:
    from sklearn.metrics import check_scoring

    scorer = check_scoring(search.estimator, search.scoring)
    search.scorer_ = scorer._scorers if search.multimetric_ else scorer


def _rebuild_neighbours(model: Any) -> None:
    names = {name: value for name, value in vars(model).items() if name == "feature_names_in_"}
    vars(model.fit(model._fit_X, getattr(model, "_y", None))).update(names)


def _for_each(names: str, **steps: Callable[[Any], None]) -> dict[str, Any]:
    return dict.fromkeys(names.split(), steps)


# Objects that only fitting needs, or that `_FINISHES` makes anew. They are saved as None.
_LEFT_OUT = {"_base_loss", "_loss", "_scorer", "_tree", "scorer_"}
# What to do with a restored estimator that has each attribute, and so is fitted.
_FINISHES = (
    _for_each("DecisionTreeRegressor ExtraTreeRegressor", tree_=scikit_kernels.check_tree_model)
    | _for_each(
        "ExtraTreesRegressor RandomForestRegressor", estimators_=scikit_kernels.check_ensemble
    )
    | _for_each(
        "GradientBoostingRegressor", estimators_=scikit_kernels.check_boosting, _loss=_rebuild_loss
    )
    | _for_each(
        "HistGradientBoostingRegressor",
        _predictors=scikit_kernels.restore_histogram_trees,
        _loss=_rebuild_loss,
    )
    | _for_each("GammaRegressor PoissonRegressor TweedieRegressor", _base_loss=_rebuild_base_loss)
    | _for_each("GridSearchCV RandomizedSearchCV", scorer_=_rebuild_scorer)
    | _for_each("KNeighborsRegressor NearestNeighbors", _fit_X=_rebuild_neighbours)
    | _for_each("OneHotEncoder", categories_=scikit_kernels.check_one_hot)
)
