"""Checks on the scikit-learn state that compiled code uses as indices, and so never checks."""

from typing import Any

import numpy as np

LEAF = -1
_MAX_COLUMNS = 2**24
_TREES = ("DecisionTreeRegressor", "ExtraTreeRegressor")


def restore_tree(kind: Any, state: dict[str, Any]) -> Any:
    from sklearn.tree._tree import NODE_DTYPE

    n_features, n_outputs, nodes = state["n_features"], state["values"].shape[1], state["nodes"]
    _require(n_outputs > 0 and state["node_count"] == len(nodes), "a tree has the wrong size")
    _require(n_features <= _MAX_COLUMNS, "a tree has too many columns")
    n_categories = np.full(n_features, -1)  # Only fitting reads them.
    tree = kind(n_features, np.ones(n_outputs, np.intp), n_outputs, n_categories)
    tree.__setstate__(state | {"nodes": _in_layout(nodes, NODE_DTYPE)})
    children = np.array([tree.children_left, tree.children_right])
    _check_splits(children[0] != LEAF, children, tree.feature, n_features)
    return tree


def check_tree_model(model: Any) -> None:
    tree = model.tree_
    vars(model).setdefault("is_categorical_", None)  # Files from scikit-learn 1.9 lack it.
    _require(type(tree).__name__ == "Tree", "a tree is missing")
    _require(tree.n_features == model.n_features_in_, "a tree has other columns than its model")


def check_ensemble(model: Any) -> None:
    """An ensemble checks the width of X once, and not for each tree."""
    for member in np.ravel(model.estimators_):
        _require(type(member).__name__ in _TREES, "an ensemble holds something other than trees")
        check_tree_model(member)
        _require(member.n_features_in_ == model.n_features_in_, "the trees' columns differ")


def check_boosting(model: Any) -> None:
    check_ensemble(model)
    _require(
        model.estimators_.shape[1:] == (model.n_trees_per_iteration_,) == (1,), "no one target"
    )
    start = model.init_
    is_constant = type(start).__name__ == "DummyRegressor" and start.n_outputs_ == 1
    _require(is_constant or start == "zero", "only boosting with the default init is supported")


def restore_histogram_trees(model: Any) -> None:
    """Turn the arrays of nodes in `_predictors` back into predictors."""
    from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
    from sklearn.ensemble._hist_gradient_boosting.predictor import TreePredictor

    is_numeric = model._preprocessor is None and not np.any(model._bin_mapper.is_categorical_)
    _require(is_numeric, "histogram boosting is supported only without categorical_features")
    _require(not hasattr(model, "_in_fit") and model.n_trees_per_iteration_ == 1, "no one target")
    no_categories, predictors = np.zeros((0, 8), np.uint32), []
    for saved in model._predictors:
        nodes = _in_layout(saved, PREDICTOR_RECORD_DTYPE)
        children = np.array([nodes["left"], nodes["right"]])
        _check_splits(nodes["is_leaf"] == 0, children, nodes["feature_idx"], model.n_features_in_)
        _require(not nodes["is_categorical"].any(), "a tree splits on categories")
        predictors.append([TreePredictor(nodes, no_categories, no_categories)])
    model._predictors = predictors


def check_one_hot(encoder: Any) -> None:
    """It builds a sparse matrix from these, whose indices SciPy takes on trust."""
    widths = np.array([len(categories) for categories in encoder.categories_])
    if encoder._infrequent_enabled:
        for position, merged in enumerate(encoder._default_to_infrequent_mappings):
            if merged is not None:
                _require(merged.dtype.kind == "i" and merged.min() >= 0, "a category has no column")
                widths[position] = merged.max() + 1
    if (dropped := encoder._drop_idx_after_grouping) is not None:
        pairs = list(zip(dropped, widths, strict=True))
        _require(all(at is None or at in range(n) for at, n in pairs), "an unknown one is dropped")
        widths -= [at is not None for at in dropped]
    _require(widths.tolist() == encoder._n_features_outs, "a category has no column")


def _in_layout(saved: np.ndarray, layout: np.dtype) -> np.ndarray:
    """Nodes as this scikit-learn lays them out. A field that it has since added is left at zero."""
    nodes = np.zeros(len(saved), layout)
    for field in saved.dtype.names or ():
        np.copyto(nodes[field], saved[field])
    return nodes


def _check_splits(
    is_split: np.ndarray, children: np.ndarray, features: np.ndarray, n_features: int
) -> None:
    """Children come after their parents, so that every walk ends."""
    _require(is_split.ndim == 1 and len(is_split) > 0, "a tree has no nodes")
    parents = np.flatnonzero(is_split)
    children, features = children[:, parents], features[parents]
    _require(((children > parents) & (children < len(is_split))).all(), "a tree's links are wrong")
    _require(((features >= 0) & (features < n_features)).all(), "a tree reads an absent column")


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
