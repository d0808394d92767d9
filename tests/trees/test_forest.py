import multiprocessing
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor

import qmodels
from qmodels_plugins.trees.growing import LEAF
from qmodels_plugins.trees.threads import on_threads

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LEVELS = [0.05, 0.3, 0.5, 0.77, 0.95]


def forest(**parameters):
    return qmodels.create("forest", random_state=0, **parameters)


def coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def leaves_of(model, X):
    """The (trees, rows) path of each row, walked in plain Python."""
    trees, codes = model.forest_.trees, model.forest_.training.binner.transform(X)

    def path(nodes, row):
        position, turns = 0 if len(nodes) else LEAF, ""
        while position != LEAF:
            side = int(row[nodes[position]["column"]] > nodes[position]["cut"])
            position, turns = nodes[position]["children"][side], turns + str(side)
        return turns

    return np.array(
        [[path(n, row) for row in codes] for n in np.split(trees.nodes, trees.starts[1:-1])]
    )


def weight_matrix(model, X, X_new, weights):
    shared = (leaves_of(model, X_new)[:, :, None] == leaves_of(model, X)[:, None, :]) * weights
    return (shared / shared.sum(axis=2, keepdims=True)).mean(axis=0)


@settings(max_examples=30)
@given(
    seed=st.integers(0, 999),
    n_rows=st.integers(2, 150),
    leaf=st.sampled_from([1, 3, 70]),
    decimals=st.sampled_from([0, 6]),
    bootstrap=st.booleans(),
    weighted=st.booleans(),
)
def test_uncalibrated_is_meinshausens_estimator(seed, n_rows, leaf, decimals, bootstrap, weighted):
    rng = np.random.default_rng(seed)
    X, X_new = rng.normal(size=(n_rows, 3)).round(decimals), rng.normal(size=(12, 3))
    y = (X[:, 0] + rng.normal(size=n_rows)).round(decimals)
    X[rng.random(n_rows) < 0.2, 1] = X_new[:3, 1] = np.nan
    weights = rng.uniform(0.1, 3, n_rows) if weighted else np.ones(n_rows)
    model = forest(n_estimators=5, min_samples_leaf=leaf, bootstrap=bootstrap, calibrate=False)
    model.set_params(bounds=(None, None)).fit(X, y, sample_weight=weights)

    matrix, order = weight_matrix(model, X, X_new, weights), np.argsort(y)
    cumulative = matrix[:, order].cumsum(axis=1)
    expected = y[order][(cumulative[:, :, None] >= np.array(LEVELS) - 1e-11).argmax(axis=1)]
    np.testing.assert_array_equal(model.predict_quantiles(X_new, LEVELS), expected)
    np.testing.assert_allclose(model.predict_mean(X_new), matrix @ y, atol=1e-9)
    np.testing.assert_allclose(model.predict_cdf(X_new, y[0]), matrix @ (y <= y[0]), atol=1e-12)


def test_samples_of_large_leaves_give_nearly_the_exact_distribution():
    rng = np.random.default_rng(0)
    X, y = rng.random((4000, 2)), rng.normal(size=4000)
    model = forest(min_samples_leaf=300).fit(X, y)
    sampled = np.array([model.predict_cdf(X[:200], value) for value in (-2, 0, 1)])
    assert model.forest_.leaf_limit < 300
    model.forest_.leaf_limit = len(y)
    errors = sampled - [model.predict_cdf(X[:200], value) for value in (-2, 0, 1)]
    assert np.abs(errors).max() < 0.02
    assert np.abs(errors.mean(axis=1)).max() < 0.005


@pytest.mark.parametrize("name", ["forest", "forest-residual", "boosting"])
def test_a_row_is_read_alike_in_any_batch_and_on_any_threads(name):
    rng = np.random.default_rng(0)
    X, y = rng.random((1500, 3)), rng.normal(size=1500)
    model = qmodels.create(name, n_jobs=1, random_state=0).fit(X[:600], X[:600, 0] * y[:600])
    threaded = clone(model).set_params(n_jobs=3).fit(X[:600], X[:600, 0] * y[:600])
    quantiles, chances = model.predict_quantiles(X), model.predict_cdf(X, y)
    for rows in (np.s_[7:8], np.s_[::-1]):
        np.testing.assert_array_equal(threaded.predict_quantiles(X[rows]), quantiles[rows])
        np.testing.assert_array_equal(threaded.predict_cdf(X[rows], y[rows]), chances[rows])


def test_a_stump_cuts_where_scikit_learns_does():
    rng = np.random.default_rng(0)
    X, y = rng.integers(8, size=(28, 4)).astype(float), rng.normal(size=28)
    ours = forest(n_estimators=1, max_depth=1, min_samples_leaf=2, max_features=None)
    ours.set_params(bootstrap=False, calibrate=False).fit(X, y)
    theirs = DecisionTreeRegressor(max_depth=1, min_samples_leaf=2).fit(X, y)
    np.testing.assert_allclose(ours.predict_mean(X), theirs.predict(X))


def test_leaves_keep_their_least_size_and_depth():
    X = np.random.default_rng(0).random((300, 2))
    model = forest(n_estimators=4, min_samples_leaf=9, max_depth=4, bootstrap=False).fit(X, X[:, 0])
    for paths in leaves_of(model, X):
        assert np.unique(paths, return_counts=True)[1].min() >= 9
        assert max(map(len, paths)) == 4


def test_leaf_size_follows_the_noise():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 3))
    assert forest().fit(X, np.sin(9 * X[:, 0]) * X[:, 1]).min_samples_leaf_ <= 2
    assert forest().fit(X, rng.normal(size=2000)).min_samples_leaf_ >= 32


def test_a_feature_that_changes_only_the_spread_is_found():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 20))
    is_wide = X[:, 0] > 0.5
    model = forest().fit(X[:4000], (rng.normal(size=6000) * (1 + is_wide))[:4000])
    widths = np.diff(model.predict_interval(X[4000:]))
    assert widths[is_wide[4000:]].mean() / widths[~is_wide[4000:]].mean() > 1.8


def test_a_feature_that_changes_only_the_skew_is_found():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 20))
    sign = np.where(X[:, 0] > 0.5, 1, -1)
    model = forest().fit(X[:4000], (sign * (rng.exponential(size=6000) - 1))[:4000])
    low, median, high = model.predict_quantiles(X[4000:], [0.05, 0.5, 0.95]).T
    # The true value is 1.66.
    assert np.mean(sign[4000:] * (high + low - 2 * median)) > 1.2


@pytest.mark.parametrize("name", ["forest", "forest-residual", "boosting"])
def test_thousands_of_categories_teach_without_leaking(name):
    rng = np.random.default_rng(0)
    shop = rng.integers(1000, size=12_000)
    table = pd.DataFrame({"shop": shop, "id": rng.integers(9000, size=12_000)}).astype(str)
    y = 3 * rng.normal(size=1000)[shop] + rng.normal(size=12_000)
    model = qmodels.create(name, random_state=0).fit(table[:8000], y[:8000])
    assert np.abs(model.predict(table[8000:]) - y[8000:]).mean() < 1.0
    assert coverage(model, table[8000:], y[8000:]) == pytest.approx(0.9, abs=0.03)


def test_more_distinct_values_than_codes():
    x = np.random.default_rng(0).random((70_000, 1))
    model = forest(n_estimators=4, min_samples_leaf=5).fit(x, x[:, 0])
    assert np.abs(model.predict(x[:500]) - x[:500, 0]).max() < 1e-3


@pytest.mark.parametrize("name", ["forest", "forest-residual", "boosting"])
def test_a_linear_trend_is_followed_into_the_future(name):
    rng = np.random.default_rng(0)
    step = np.arange(1500)
    X, y = np.c_[step, rng.random(1500)], step / 50 + rng.normal(size=1500)

    def future_coverage(trend):
        model = qmodels.create(name, trend=trend, random_state=0)
        return coverage(model.fit(X[:1000], y[:1000], time=step[:1000]), X[1000:], y[1000:])

    assert future_coverage("linear") == pytest.approx(0.9, abs=0.05)
    assert future_coverage(None) < 0.85


@pytest.mark.parametrize(
    "parameters",
    [
        {"n_estimators": 0},
        {"max_depth": 1.5},
        {"min_samples_leaf": "big"},
        {"max_features": 1.5},
        {"bootstrap": "no"},
        {"trend": "cubic"},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(parameters):
    with pytest.raises(qmodels.InputError, match=next(iter(parameters))):
        forest(**parameters).fit([[1], [2]], [1, 2])


@pytest.mark.parametrize("grouped", [False, True])
def test_out_of_bag_quantiles_do_not_know_their_rows(grouped):
    rng = np.random.default_rng(0)
    groups = np.arange(1000).repeat(2) if grouped else np.arange(1000)
    X, y = rng.random((1000, 3))[groups], rng.normal(size=1000)[groups]
    model = forest(min_samples_leaf=1, calibrate=False)
    model.fit(X, y, sample_weight=groups > 0, groups=groups if grouped else None)
    medians = model.oob_quantiles([0.5])[:, 0]
    assert np.array_equal(np.isnan(medians), groups == 0)
    assert abs(np.corrcoef(medians[2:], y[2:])[0, 1]) < 0.1
    assert np.corrcoef(model.predict(X), y)[0, 1] > 0.8


def test_a_trend_does_not_leak_across_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(600).repeat(10)
    X = rng.normal(size=(600, 30))[groups]
    y = X[:, 0] + rng.normal(size=600)[groups] + rng.normal(size=6000) / 3
    model = forest(trend="linear").fit(X[:600], y[:600], groups=groups[:600])
    assert coverage(model, X[600:], y[600:]) > 0.83


def test_threads_work_inside_a_worker_process(monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    meeting = threading.Barrier(2, timeout=10)
    assert sorted(on_threads(lambda _: meeting.wait(), range(2), n_jobs=2)) == [0, 1]
