"""Scores, diagnostics and cross-validation: numbers only."""

from qmodels.evaluation.breaches import (
    backtest_breaches,
    christoffersen,
    kupiec,
    rolling_breach_rate,
)
from qmodels.evaluation.curves import centile_table, timeline
from qmodels.evaluation.decomposition import decompose_loss
from qmodels.evaluation.diagnostics import (
    calibration_by_level,
    coverage_by_feature,
    coverage_by_group,
    coverage_by_interval,
    coverage_by_prediction,
    coverage_by_time,
    loss_by_time,
    rank_histogram,
)
from qmodels.evaluation.forecast import Forecast
from qmodels.evaluation.importance import permutation_importance
from qmodels.evaluation.scorers import Scorer
from qmodels.evaluation.scores import evaluate
from qmodels.evaluation.significance import loss_differences
from qmodels.evaluation.splitting import Backtest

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
