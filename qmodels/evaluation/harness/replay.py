"""A test period lived through step by step, for models that learn from outcomes as they arrive."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qmodels.data.rows import Rows
from qmodels.data.schema import Table, take_rows
from qmodels.evaluation.scoring.forecast import check_predictions
from qmodels.model.wrappers import innermost, predict_quantiles, reach_fitted


class Step(NamedTuple):
    """Positions among a fold's test rows: outcomes that have just arrived, and rows to predict."""

    arrived: np.ndarray
    due: np.ndarray


def predict_in_steps(
    model: Any, X: Table, rows: Rows, levels: np.ndarray, steps: Sequence[Step]
) -> np.ndarray:
    """The quantiles issued for the test rows. A model with no `update` gets them all at once."""

    def predict(table: Table) -> np.ndarray:
        predictions = predict_quantiles(model, table, levels.tolist())
        return check_predictions(predictions, len(table), levels)

    if not steps or not hasattr(innermost(model), "update"):
        return predict(X)
    issued = np.empty((len(X), len(levels)))
    for arrived, due in steps:
        if len(counted := arrived[rows.weights[arrived] > 0]):
            learner, table = reach_fitted(model, take_rows(X, counted))
            learner.update(table, rows.y[counted], issued[counted])
        issued[due] = predict(take_rows(X, due))
    return issued
