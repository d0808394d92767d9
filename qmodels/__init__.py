"""Quantile models behind one protocol, with one harness to compare them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qmodels import testing
    from qmodels.combine.adapters import QuantileAdapter, ResidualAdapter
    from qmodels.combine.auto import AutoQuantiles
    from qmodels.combine.conformal import Conformal
    from qmodels.combine.online import OnlineConformal
    from qmodels.comparison import Benchmark, Comparison, benchmark, compare
    from qmodels.data.columns import Feature
    from qmodels.data.empirical import LEVEL_SLACK, typical_deviation, weighted_quantile
    from qmodels.data.encoding import MatrixEncoder
    from qmodels.data.rows import Rows
    from qmodels.data.splits import make_folds
    from qmodels.errors import (
        ExtrapolationWarning,
        InputError,
        MissingDependencyError,
        SmallSampleWarning,
        unknown_name,
    )
    from qmodels.evaluation.harness.backtest import Backtest
    from qmodels.evaluation.scoring.scorers import Scorer
    from qmodels.evaluation.scoring.scores import evaluate
    from qmodels.model.base import BaseQuantileModel
    from qmodels.model.correction import Correction, averaging_gain
    from qmodels.model.loss import mean_pinball
    from qmodels.model.parameters import check_choice, check_number, read_directions
    from qmodels.model.protocol import QuantileModel
    from qmodels.model.scaling import TargetScale, fence_wild_targets, tamed_sizes
    from qmodels.model.wrappers import predict_quantiles
    from qmodels.progress import track
    from qmodels.registry import available_models, create, hookimpl
    from qmodels.storage import load, save
    from qmodels.tables.reading import read_table
    from qmodels.threads import one_thread

# Names load on first use, so that `qmodels --help` does not wait for scikit-learn.
_HOMES = {
    "AutoQuantiles": "combine.auto",
    "Backtest": "evaluation.harness.backtest",
    "BaseQuantileModel": "model.base",
    "Benchmark": "comparison",
    "Comparison": "comparison",
    "Conformal": "combine.conformal",
    "Correction": "model.correction",
    "ExtrapolationWarning": "errors",
    "Feature": "data.columns",
    "InputError": "errors",
    "LEVEL_SLACK": "data.empirical",
    "MatrixEncoder": "data.encoding",
    "MissingDependencyError": "errors",
    "OnlineConformal": "combine.online",
    "QuantileAdapter": "combine.adapters",
    "QuantileModel": "model.protocol",
    "ResidualAdapter": "combine.adapters",
    "Rows": "data.rows",
    "Scorer": "evaluation.scoring.scorers",
    "SmallSampleWarning": "errors",
    "TargetScale": "model.scaling",
    "available_models": "registry",
    "averaging_gain": "model.correction",
    "benchmark": "comparison",
    "check_choice": "model.parameters",
    "check_number": "model.parameters",
    "compare": "comparison",
    "create": "registry",
    "evaluate": "evaluation.scoring.scores",
    "fence_wild_targets": "model.scaling",
    "hookimpl": "registry",
    "load": "storage",
    "make_folds": "data.splits",
    "mean_pinball": "model.loss",
    "one_thread": "threads",
    "predict_quantiles": "model.wrappers",
    "read_directions": "model.parameters",
    "read_table": "tables.reading",
    "save": "storage",
    "tamed_sizes": "model.scaling",
    "track": "progress",
    "typical_deviation": "data.empirical",
    "unknown_name": "errors",
    "weighted_quantile": "data.empirical",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "testing":
        return import_module("qmodels.testing")
    if name not in _HOMES:
        raise AttributeError(f"module 'qmodels' has no attribute {name!r}")
    return getattr(import_module(f"qmodels.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
