import inspect
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import qmodels
from qmodels_plugins.linear import LinearQuantiles

pytestmark = pytest.mark.filterwarnings("ignore::qmodels.SmallSampleWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_collinear_dummies_are_fitted_and_the_last_is_named():
    X = pd.DataFrame(np.eye(3)[np.repeat([0, 1, 2], 3)], columns=["a", "b", "c"])
    model = LinearQuantiles([0.5]).fit(X, [1, 2, 3, 11, 12, 13, 21, 22, 23])
    np.testing.assert_allclose(model.predict(X[::3]), [2, 12, 22], rtol=1e-12)
    assert model.aliased_ == ["c"]
    assert model.coef_[0, 2] == 0


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1, 1e9])
def test_scale_of_the_target_does_not_matter(rng, scale):
    x = rng.uniform(size=50)
    y = 1 + 2 * x + rng.normal(size=50)
    model = LinearQuantiles([0.9]).fit(x[:, None], scale * y)
    plane = np.append(model.intercept_, model.coef_) / scale
    np.testing.assert_allclose(plane, [1.63519, 3.28781], atol=1e-5)


@pytest.mark.parametrize("n_rows", [101, 5001])
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_of_a_feature_do_not_matter(rng, n_rows, scale, shift):
    X = rng.normal(size=(n_rows, 2))
    y = rng.normal(X.sum(axis=1))
    moved = X * [scale, 1] + [shift, 0]
    np.testing.assert_allclose(
        LinearQuantiles().fit(moved, y).predict_quantiles(moved),
        LinearQuantiles().fit(X, y).predict_quantiles(X),
        atol=1e-5,
    )


def test_large_offset_in_the_target():
    model = LinearQuantiles([0.1, 0.9]).fit(np.zeros((11, 1)), 1e9 + np.arange(11))
    assert model.predict_quantiles([[0]]).tolist() == [[1e9 + 1, 1e9 + 9]]


@pytest.mark.parametrize(
    ("y", "weights", "level", "expected"),
    [
        ([1, 2, 3, 4, 100], [1, 1, 1, 1, 10], 0.5, 100),
        ([1, 2, 3, 4, 100], [0.01, 0.01, 0.01, 0.01, 0.1], 0.5, 100),
        ([1, 2, 3, 1000], [1, 1, 1, 0], 0.9, 3),
        ([5, 5, 5, 5], None, 0.3, 5),
    ],
)
def test_weighted_sample_quantiles_are_exact(y, weights, level, expected):
    model = LinearQuantiles([level]).fit(np.zeros((len(y), 1)), y, weights)
    assert model.predict_quantiles([[0]])[0, 0] == pytest.approx(expected, rel=1e-13)


def test_weights_act_like_repeated_rows_where_the_optimum_is_not_unique():
    X, y, repeats = np.zeros((4, 1)), np.array([0, 1, 100, 101]), [1, 3, 2, 2]
    weighted = LinearQuantiles().fit(X, y, repeats)
    repeated = LinearQuantiles().fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    np.testing.assert_allclose(weighted.intercept_, repeated.intercept_, atol=1e-3)


def test_missing_values_get_a_coefficient_of_their_own():
    x = np.append(np.arange(100), np.full(100, np.nan))
    model = LinearQuantiles().fit(pd.DataFrame({"x": x}), np.repeat([0, 5], 100))
    assert model.predict(pd.DataFrame({"x": [np.nan, 3]})).tolist() == [5, 0]
    assert model.coef_names_ == ["x", "x is missing"]


def test_ties_do_not_stall_the_fit():
    x = np.repeat([0, 1], 50)
    model = LinearQuantiles([0.9]).fit(x[:, None], 10 * x)
    assert model.predict_quantiles([[0], [1]]).tolist() == [[0], [10]]


def test_quantiles_do_not_cross(rng):
    X = rng.normal(size=(100, 2))
    model = LinearQuantiles([0.4, 0.5, 0.6]).fit(X, rng.normal(X[:, 0]))
    with pytest.warns(qmodels.ExtrapolationWarning):
        assert (np.diff(model.predict_quantiles(100 * X)) >= 0).all()


def test_coefficients_follow_the_order_asked(rng):
    X = rng.uniform(size=(300, 1))
    model = LinearQuantiles([0.9, 0.1]).fit(X, X[:, 0] * rng.normal(size=300))
    assert model.coef_[0, 0] > 0 > model.coef_[1, 0]
    np.testing.assert_allclose(
        model.predict_quantiles([[0.7]])[0], model.intercept_ + 0.7 * model.coef_[:, 0]
    )


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_and_dense_tables_are_interchangeable(rng, layout):
    X = rng.normal(size=(301, 5)) * (rng.random((301, 5)) < 0.3)
    y = rng.normal(X.sum(axis=1))
    models = [LinearQuantiles().fit(table, y) for table in (X, layout(X))]
    for model in models:
        for table in (X, layout(X)):
            np.testing.assert_allclose(model.predict(table), models[0].predict(X), atol=1e-9)
    pd.testing.assert_frame_equal(*(model.summary() for model in models), rtol=1e-6)
    assert sparse.issparse(models[1].data_.X)


def test_a_gap_in_a_sparse_table_is_refused_by_column():
    with pytest.raises(qmodels.InputError, match="Column 1 has a missing value"):
        LinearQuantiles().fit(sparse.csr_array([[0, np.nan], [1, 0]]), [1, 2])


def test_too_many_columns_are_met_by_a_remedy_that_works(rng):
    X = rng.normal(size=(2300, 60)) * np.logspace(-4, 4, 60)
    y = rng.normal(X[:, 0] * 1e4 + X[:, -1] * 1e-4)
    with pytest.warns(qmodels.SmallSampleWarning, match='too few .* alpha="cv"'):
        plain = LinearQuantiles().fit(X[:300], y[:300])
    tuned = LinearQuantiles(alpha="cv", random_state=0).fit(X[:300], y[:300])
    low, high = tuned.predict_interval(X[300:]).T
    assert 0.85 < np.mean((low <= y[300:]) & (y[300:] <= high)) < 0.97
    assert tuned.score(X[300:], y[300:]) > 0.9 * plain.score(X[300:], y[300:])
    assert (tuned.coef_[3, [0, -1]] > 0).all()
    assert np.mean(tuned.coef_ == 0) > 0.5


@pytest.mark.parametrize(
    "setting", [{"alpha": -1}, {"alpha": "auto"}, {"alpha": np.nan}, {"solver": "simplex"}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(qmodels.InputError, match=next(iter(setting))):
        LinearQuantiles(**setting).fit([[0], [1]], [0, 1])


def test_listing_the_plugins_loads_no_heavy_library():
    code = """import sys, qmodels_plugins.linear, qmodels_plugins.spline
print(*{"numba", "statsmodels", "formulaic", "matplotlib"} & set(sys.modules), end="")"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == ""


def test_many_categories_stay_sparse_and_give_the_dense_answer():
    rng = np.random.default_rng(0)
    codes = (300 * rng.random(8001) ** 2).astype(int)
    X = pd.DataFrame({"x": rng.normal(size=len(codes)), "code": [f"c{code}" for code in codes]})
    X.loc[::50, "x"] = np.nan
    model = LinearQuantiles([0.5]).fit(X, rng.normal(np.sin(codes)))
    assert sparse.issparse(model.data_.X)
    new = pd.concat([X] * 3, ignore_index=True)
    new.loc[::7, "code"] = "unseen"
    assert sparse.issparse(model._read(new))
    assert not sparse.issparse(model._read(new[:500]))
    np.testing.assert_allclose(model.predict(new)[:500], model.predict(new[:500]), atol=1e-12)
    assert model.summary(se="kernel")["std_err"].notna().all()


@pytest.mark.parametrize("method", ["test_equal_slopes", "plot_coefficients"])
def test_signatures_can_be_inspected(method):
    assert "se" in inspect.signature(getattr(qmodels.create("linear"), method)).parameters
