"""Scores in the form that scikit-learn's searches take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qmodels.errors import InputError, unknown_name
from qmodels.evaluation.scoring.scores import evaluate
from qmodels.model.levels import format_levels
from qmodels.model.wrappers import innermost, predict_quantiles

_LOSSES = ("pinball", "crps", "wis", "interval_score", "coverage_error", "width", "rmse", "mae")
_GAINS = ("skill", "r2")


@dataclass(frozen=True)
class Scorer:
    """One of `evaluate`'s scores for `scoring=`, negated where needed so that higher is better.

    `quantiles` are the levels to score; by default, the model's own.
    """

    name: str = "pinball"
    quantiles: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.name not in _LOSSES + _GAINS:
            raise unknown_name("score to tune by", self.name, _LOSSES + _GAINS)

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        levels = self.quantiles
        if levels is None:
            model = innermost(getattr(estimator, "best_estimator_", estimator))
            if (levels := getattr(model, "quantiles", None)) is None:
                raise InputError(f"{type(model).__name__} has no quantiles. Give them to Scorer.")
        value = evaluate(y, predict_quantiles(estimator, X, levels), levels, sample_weight)
        if np.isnan(value[self.name]) and self.name in _LOSSES:
            raise InputError(
                f"The levels {format_levels(np.ravel(levels))} cannot give {self.name}. "
                "Choose another score, or other quantiles."
            )
        return float(value[self.name] if self.name in _GAINS else -value[self.name])
