"""How other libraries' regressors are set to a quantile level. None of them is imported."""

from collections.abc import Callable, Mapping
from typing import Any

from sklearn.base import clone

from qmodels.errors import InputError, unknown_name
from qmodels.model.wrappers import is_pipeline

type LevelSettings = Callable[[float], Mapping[str, Any]]

KNOWN_REGRESSORS: dict[str, LevelSettings] = {
    "CatBoostRegressor": lambda level: {"loss_function": f"Quantile:alpha={level}"},
    "GradientBoostingRegressor": lambda level: {"loss": "quantile", "alpha": level},
    "HistGradientBoostingRegressor": lambda level: {"loss": "quantile", "quantile": level},
    "LGBMRegressor": lambda level: {"objective": "quantile", "alpha": level},
    "QuantileRegressor": lambda level: {"quantile": level},
    "XGBRegressor": lambda level: {"objective": "reg:quantileerror", "quantile_alpha": level},
}


def at_level(estimator: Any, parameter: str | LevelSettings | None, level: float) -> Any:
    """An unfitted copy that estimates `level`. In a Pipeline, the last step is the one set."""
    fresh = regressor = clone(estimator, safe=False)
    while is_pipeline(regressor):
        regressor = regressor[-1]
    settings = _known_settings(regressor) if parameter is None else parameter
    if isinstance(settings, str):
        # LightGBM and XGBoost take any name in silence, so a slip would fit one level throughout.
        if settings not in regressor.get_params():
            kind = f"parameter of {type(regressor).__name__}"
            raise unknown_name(kind, settings, regressor.get_params())
        regressor.set_params(**{settings: level})
    elif callable(settings):
        regressor.set_params(**settings(level))
    else:
        raise InputError(f"parameter={parameter!r} must be a name, or a function of the level.")
    return fresh


def _known_settings(regressor: Any) -> LevelSettings:
    for kind in type(regressor).__mro__:
        if kind.__name__ in KNOWN_REGRESSORS:
            return KNOWN_REGRESSORS[kind.__name__]
    raise InputError(
        f"The quantile parameter of {type(regressor).__name__} is not known. Name it, as in "
        "parameter='alpha'. If it has none, use ResidualAdapter."
    )
