"""Fitting a model so that weights, groups and times reach every part that splits or learns."""

import warnings
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRequest

from qmodels.data.rows import Rows
from qmodels.data.schema import Table
from qmodels.data.splits import Fold, make_folds
from qmodels.errors import SmallSampleWarning
from qmodels.evaluation.harness.splitting import find_leak
from qmodels.evaluation.scoring.scorers import Scorer
from qmodels.model.wrappers import innermost, is_pipeline, layers


def fit(model: Any, X: Table, rows: Rows, structure: dict[str, Any]) -> None:
    """Fit `model` in place. `structure` has these rows' weights, groups and times as given."""
    *wrappers, inner = layers(model)
    accepted = signature(inner.fit).parameters
    keywords = {role: of for role, of in structure.items() if _is_usable(role, rows, accepted)}
    searches = [part for part in wrappers if hasattr(part, "cv")]
    if rows.groups is not None or rows.time is not None:
        for search in searches:
            search.cv = _inner_folds(search.cv, X, rows)
    if searches and keywords and hasattr(inner, "set_fit_request"):
        _fit_routed(model, searches, X, rows.y, keywords)
    else:
        steps = (part.steps[-1][0] for part in wrappers if is_pipeline(part))
        prefix = "".join(f"{step}__" for step in steps)
        model.fit(X, rows.y, **{prefix + role: values for role, values in keywords.items()})


def _is_usable(role: str, rows: Rows, accepted: Any) -> bool:
    if role not in accepted:
        if role == "sample_weight":
            warnings.warn(
                "Its fit takes no sample_weight, so only scores are weighted.", stacklevel=1
            )
        return False
    if role == "sample_weight" or getattr(rows, role).any():
        return True
    warnings.warn(
        f"A fold's training rows all have one value of {role}, so it was fitted without "
        f"{role} and its intervals may be too narrow.",
        SmallSampleWarning,
        stacklevel=1,
    )
    return False


def _inner_folds(cv: Any, X: Table, rows: Rows) -> list[Fold]:
    """A search's own folds if they leak nothing, or else as many that do not."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        own = [Fold(*pair) for pair in check_cv(cv).split(X, rows.y, rows.groups)]
    if not any(find_leak(fold, rows) for fold in own):
        return own
    return make_folds(rows, max(len(own), 2), np.random.default_rng(0)) or own


def _fit_routed(
    model: Any, searches: list[Any], X: Table, y: np.ndarray, keywords: dict[str, Any]
) -> None:
    """A search keeps `groups` for its splitter unless the model asks for them by routing."""
    # Under aliases, the values do not trouble steps that have parameters of the same names.
    aliases = {role: f"row_{role}" for role in keywords}
    inner = innermost(model)
    for search in searches if "sample_weight" in aliases else ():
        if search.scoring is None or isinstance(search.scoring, Scorer):
            search.scoring = _WeightedScoring(search.scoring, aliases["sample_weight"])
    with config_context(enable_metadata_routing=True):
        inner.set_fit_request(**aliases)
        if hasattr(inner, "set_score_request"):
            inner.set_score_request(sample_weight=True)
        model.fit(X, y, **{aliases[role]: values for role, values in keywords.items()})


@dataclass
class _WeightedScoring:
    """A `Scorer`, or with None the model's own score, that asks for the weights by their alias."""

    scorer: Scorer | None
    alias: str

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if self.scorer is None:
            return float(estimator.score(X, y, sample_weight=sample_weight))
        return self.scorer(estimator, X, y, sample_weight)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=self.alias)
        return request
