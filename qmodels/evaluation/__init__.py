"""Scores, diagnostics and cross-validation: numbers only."""

from qmodels.evaluation.diagnostics.breaches import (
    backtest_breaches,
    christoffersen,
    kupiec,
    rolling_breach_rate,
)
from qmodels.evaluation.diagnostics.calibration import (
    calibration_by_level,
    coverage_by_feature,
    coverage_by_group,
    coverage_by_interval,
    coverage_by_prediction,
    coverage_by_time,
    loss_by_time,
    rank_histogram,
)
from qmodels.evaluation.diagnostics.curves import centile_table, timeline
from qmodels.evaluation.diagnostics.importance import permutation_importance
from qmodels.evaluation.harness.backtest import Backtest
from qmodels.evaluation.scoring.decomposition import decompose_loss
from qmodels.evaluation.scoring.forecast import Forecast
from qmodels.evaluation.scoring.scorers import Scorer
from qmodels.evaluation.scoring.scores import evaluate
from qmodels.evaluation.scoring.significance import loss_differences

__all__ = [
    "Backtest",
    "Forecast",
    "Scorer",
    "backtest_breaches",
    "calibration_by_level",
    "centile_table",
    "christoffersen",
    "coverage_by_feature",
    "coverage_by_group",
    "coverage_by_interval",
    "coverage_by_prediction",
    "coverage_by_time",
    "decompose_loss",
    "evaluate",
    "kupiec",
    "loss_by_time",
    "loss_differences",
    "permutation_importance",
    "rank_histogram",
    "rolling_breach_rate",
    "timeline",
]
