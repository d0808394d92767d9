"""The quantiles themselves as labelled tables: along a feature, and through time."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from qmodels.errors import InputError
from qmodels.evaluation.scoring.forecast import Forecast
from qmodels.model.levels import check_distinct_levels
from qmodels.model.wrappers import innermost, predict_quantiles

OBSERVED = "observed"


def centile_table(
    model: Any, grid: Mapping[Hashable, Any], quantiles: Sequence[float] | None = None
) -> pd.DataFrame:
    """A fitted model's quantiles at every combination of the values in `grid`.

    `grid` gives each feature one value or several, such as {"sex": "girl", "age": range(2, 19)}.
    Those with several label the rows. The columns are `quantiles`, or else the model's own levels.
    """
    axes = {name: [of] if np.ndim(of) == 0 else of for name, of in grid.items()}
    varied = [name for name, values in grid.items() if np.ndim(values) > 0]
    if not varied or not all(map(len, axes.values())):
        raise InputError(
            "grid needs a value for each feature and a list of values for at least one, "
            'such as {"sex": "girl", "age": range(2, 19)}.'
        )
    X = pd.MultiIndex.from_product(list(axes.values()), names=list(axes)).to_frame(index=False)
    levels = check_distinct_levels(_own_levels(model) if quantiles is None else quantiles)
    predictions = predict_quantiles(model, X, levels.tolist())
    return pd.DataFrame(predictions, X.set_index(varied).index, pd.Index(levels, name="level"))


def timeline(forecast: Forecast) -> pd.DataFrame:
    """Each row's quantiles and its `observed` target, indexed by time and in that order."""
    if forecast.moments is None:
        raise InputError("A timeline needs the time of each row. Pass time=.")
    table = pd.DataFrame(
        forecast.predictions, pd.Index(forecast.moments, name="time"), forecast.levels.tolist()
    )
    return table.assign(**{OBSERVED: forecast.rows.y}).sort_index(kind="stable")


def _own_levels(model: Any) -> Any:
    inner = innermost(model)
    for name in ("quantiles", "levels_"):
        if (levels := getattr(inner, name, None)) is not None:
            return levels
    raise InputError(f"{type(inner).__name__} does not say what its levels are. Pass quantiles=.")
