"""The split of the pinball loss into miscalibration, discrimination and uncertainty."""

import numpy as np
import pandas as pd

from qmodels.evaluation.scoring.forecast import Forecast
from qmodels.evaluation.scoring.scores import loss_of_own_quantiles


def decompose_loss(forecast: Forecast) -> pd.DataFrame:
    """By level, pinball = miscalibration - discrimination + uncertainty (Gneiting and Resin, 2023).

    Miscalibration is what the best rising function of the predictions would save; lower is
    better. Discrimination is what that function saves over one prediction for all rows; higher
    is better. Uncertainty is the loss of that one prediction, which no model changes.
    """
    rows, levels = forecast.rows, forecast.levels
    values, ranks = np.unique(rows.y, return_inverse=True)
    ranks = ranks.astype(np.int32)  # Each level passes over them once for each of their bits.
    recalibrated = np.column_stack(
        [
            values[_isotonic_ranks(predicted, ranks, rows.weights, level)]
            for predicted, level in zip(forecast.predictions.T, levels, strict=True)
        ]
    )
    loss, uncertainty = forecast.loss_by_level(), loss_of_own_quantiles(rows, levels)
    least = forecast._replace(predictions=recalibrated).loss_by_level()
    parts = {
        "pinball": loss,
        "miscalibration": np.maximum(loss - least, 0),
        "discrimination": np.maximum(uncertainty - least, 0),
        "uncertainty": uncertainty,
    }
    return pd.DataFrame(parts, pd.Index(levels, name="level"))


def _isotonic_ranks(
    x: np.ndarray, ranks: np.ndarray, weights: np.ndarray, level: float
) -> np.ndarray:
    """The isotonic quantile regression of whole `ranks` on `x`, found one bit at a time.

    Rows whose fits agree in the bits so far form a run along x. Raising a row past the run's next
    threshold gains `level`, less 1 if its rank is below that. So each run sets the next bit after
    its lowest running total of gains.
    """
    order = np.argsort(x)
    ranks, weights = ranks[order], weights[order]
    cuts = _possible_cuts(x[order], ranks)
    raised = level * np.r_[0, np.cumsum(weights)][cuts]
    edges, floors = np.array([0, len(cuts) - 1]), np.zeros(1, dtype=ranks.dtype)
    weight_below = np.zeros(len(x) + 1)
    for bit in reversed(range(int(ranks.max()).bit_length())):
        thresholds = floors + (1 << bit)
        is_below = ranks < thresholds.repeat(np.diff(cuts[edges]))
        np.cumsum(weights * is_below, out=weight_below[1:])
        best = _lowest_in_each(raised - weight_below[cuts], edges)
        best = np.where(thresholds > ranks.max(), edges[1:], best)
        starts = np.column_stack([edges[:-1], best]).ravel()
        is_filled = np.diff(starts, append=edges[-1]) > 0
        floors = np.column_stack([floors, thresholds]).ravel()[is_filled]
        edges = np.append(starts[is_filled], edges[-1])
    fitted = np.empty_like(ranks)
    fitted[order] = floors.repeat(np.diff(cuts[edges]))
    return fitted


def _possible_cuts(x: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Where the fit may step up along sorted `x`, and both ends.

    Rows with equal x share a fit. So do neighbours of which the first is nowhere below the second.
    """
    starts = np.flatnonzero(np.r_[True, x[1:] != x[:-1]])
    rises = np.minimum.reduceat(ranks, starts)[:-1] < np.maximum.reduceat(ranks, starts)[1:]
    return np.r_[0, starts[1:][rises], len(x)]


def _lowest_in_each(totals: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The position of the lowest total from each edge to the next, both included."""
    lowest = np.minimum.reduceat(totals[:-1], edges[:-1])
    hits = np.flatnonzero(totals[:-1] == lowest.repeat(np.diff(edges)))
    return np.where(totals[edges[1:]] <= lowest, edges[1:], hits[np.searchsorted(hits, edges[:-1])])
