import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, PoissonRegressor, QuantileRegressor, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

import qmodels
from qmodels import ExtrapolationWarning, InputError
from qmodels.combine.adapters import QuantileAdapter, ResidualAdapter
from qmodels.combine.conformal import Conformal

LEVELS = (0.05, 0.5, 0.95)


def quantile_adapter(estimator=None, **settings):
    if estimator is None:
        estimator = GradientBoostingRegressor(n_estimators=5, learning_rate=0.5, subsample=0.8)
    return QuantileAdapter(
        estimator, **{"quantiles": LEVELS, "cv": 2, "random_state": 0} | settings
    )


def residual_adapter(estimator=None, **settings):
    return ResidualAdapter(estimator or Ridge(), quantiles=LEVELS, random_state=0, **settings)


both = pytest.mark.parametrize("adapter", [quantile_adapter, residual_adapter])


def fan(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, n)
    return x[:, None], 2 * x + rng.normal(0, x)


def coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return ((low <= y) & (y <= high)).mean()


@pytest.mark.parametrize(
    ("estimator", "parameter", "name"),
    [
        (GradientBoostingRegressor(n_estimators=10), None, "alpha"),
        (HistGradientBoostingRegressor(max_iter=10), None, "quantile"),
        (QuantileRegressor(alpha=0), None, "quantile"),
        (GradientBoostingRegressor(loss="quantile", n_estimators=10), "alpha", "alpha"),
        (QuantileRegressor(), lambda level: {"quantile": level, "alpha": 0}, "quantile"),
    ],
)
def test_each_level_gets_a_copy_with_the_quantile_loss(estimator, parameter, name):
    X, y = fan(200)
    model = quantile_adapter(estimator, parameter=parameter, calibrate=False).fit(X, y)
    assert tuple(getattr(fitted, name) for fitted in model.estimators_) == LEVELS
    assert 0.85 < coverage(model, X, y) < 0.95
    assert not hasattr(estimator, "n_features_in_")


def test_uncalibrated_it_is_the_estimator_itself():
    X, y = fan(101)
    model = quantile_adapter(QuantileRegressor(alpha=0), calibrate=False).fit(X, y)
    lines = [QuantileRegressor(quantile=level, alpha=0).fit(X, y).predict(X) for level in LEVELS]
    np.testing.assert_allclose(model.predict_quantiles(X), np.sort(np.transpose(lines)), atol=1e-6)


def test_overfitted_regressors_cover_new_rows():
    rng = np.random.default_rng(0)
    X, y = rng.uniform(size=(3600, 5)), rng.normal(size=3600)
    deep = GradientBoostingRegressor(n_estimators=20, max_depth=8, learning_rate=0.5)
    raw, *calibrated = (
        coverage(model.fit(X[:600], y[:600]), X[600:], y[600:])
        for model in (
            quantile_adapter(deep, calibrate=False),
            quantile_adapter(deep, cv=3),
            residual_adapter(DecisionTreeRegressor()),
        )
    )
    assert raw < 0.8
    np.testing.assert_allclose(calibrated, 0.9, atol=0.035)


def test_width_follows_the_noise_unless_it_is_constant():
    (X, y), (new, truth) = fan(2000), fan(5000, seed=1)
    ends = new[:, 0] < 2, new[:, 0] > 8
    local, constant = (residual_adapter(width=width).fit(X, y) for width in ("local", "constant"))
    np.testing.assert_allclose([coverage(local, new[at], truth[at]) for at in ends], 0.9, atol=0.04)
    assert coverage(constant, new[ends[1]], truth[ends[1]]) < 0.78


def test_grouped_rows_cover_new_subjects():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(900), 4)
    X = rng.uniform(size=(900, 2))[groups]
    y = rng.normal(size=900)[groups] + 0.2 * rng.normal(size=3600)
    model = residual_adapter(KNeighborsRegressor(1), width="constant")
    assert coverage(model.fit(X[:1200], y[:1200]), X[1200:], y[1200:]) < 0.5
    model.fit(X[:1200], y[:1200], groups=groups[:1200])
    assert coverage(model, X[1200:], y[1200:]) == pytest.approx(0.9, abs=0.04)


def test_with_times_residuals_come_from_forecasts():
    time = np.random.default_rng(0).permutation(120)
    model = residual_adapter(KNeighborsRegressor(1), width="constant")
    assert (model.fit(time[:, None], time, time=time).predict_quantiles([[119]]) > 119).all()


@both
def test_a_frame_works_as_it_is(adapter):
    rng = np.random.default_rng(0)
    kind, x = rng.choice(["a", "b"], 200), np.where(rng.random(200) < 0.2, np.nan, 1)
    X = pd.DataFrame({"kind": kind, "x": x, "day": pd.date_range("2024-01-01", periods=200)})
    model = adapter().fit(X, 10 * (kind == "b") + rng.normal(size=200))
    medians = model.predict(X[:3].assign(kind=["a", "b", "new"]).iloc[:, ::-1])
    np.testing.assert_allclose(medians[:2], [0, 10], atol=1.5)
    assert np.isfinite(medians[2])


@pytest.mark.parametrize(
    ("adapter", "regressor"),
    [(quantile_adapter, QuantileRegressor(alpha=0)), (residual_adapter, Ridge())],
)
def test_a_pipeline_sees_the_frame(adapter, regressor):
    X = pd.DataFrame({"kind": ["a", "b"] * 50})
    y = np.tile([0, 10], 50) + np.random.default_rng(0).normal(size=100)
    pipeline = make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), regressor)
    np.testing.assert_allclose(adapter(pipeline).fit(X, y).predict(X[:2]), [0, 10], atol=0.6)


@both
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_do_not_matter(adapter, scale, shift):
    X, y = fan(80)
    regressor = QuantileRegressor(alpha=0.01) if adapter is quantile_adapter else Ridge()
    expected = adapter(regressor).fit(X, y).predict_quantiles(X)
    moved = adapter(regressor).fit(scale * X + shift, scale * y + shift)
    predictions = (moved.predict_quantiles(scale * X + shift) - shift) / scale
    np.testing.assert_allclose(predictions, expected, atol=1e-3)


@both
def test_ties_are_exact(adapter):
    X, y = fan(300)
    assert (adapter().fit(X, np.full(300, 5.0)).predict_quantiles(X) == 5).all()
    rain = np.abs(y) * (np.arange(300) % 10 < 2)
    assert (adapter().fit(X, rain).predict(X) == 0).mean() > 0.9


@both
def test_weights_count_and_zero_weights_do_not(adapter):
    X, y = fan(200)
    expected = adapter().fit(X[:150], y[:150]).predict_quantiles(X)
    dropped = adapter().fit(X, y, sample_weight=np.arange(200) < 150)
    np.testing.assert_array_equal(dropped.predict_quantiles(X), expected)
    is_high = np.arange(200) % 4 == 0
    weighted = adapter().fit(X, y + 100 * is_high, sample_weight=1 + 29 * is_high)
    assert weighted.predict([[5]]) > 90


def test_quantiles_never_cross_far_out():
    model = quantile_adapter(QuantileRegressor(alpha=0)).fit(*fan(100))
    with pytest.warns(ExtrapolationWarning) as caught:
        assert (np.diff(model.predict_quantiles([[-1000], [1000]])) >= 0).all()
    assert len(caught) == 1


def test_the_seed_reaches_the_steps_of_a_pipeline():
    X, y = fan(100)
    model = residual_adapter(make_pipeline(ExtraTreeRegressor(max_depth=2)), width="constant")
    np.testing.assert_array_equal(model.fit(X, y).predict(X), model.fit(X, y).predict(X))


def test_a_regressor_that_needs_the_raw_target_is_told_how_to_get_it():
    X, y = fan(100)
    with pytest.raises(ValueError, match="encode=False"):
        residual_adapter(PoissonRegressor()).fit(X, np.abs(y))
    model = residual_adapter(PoissonRegressor(), encode=False).fit(X, np.abs(y))
    assert model.predict([[5]]) == pytest.approx(10, abs=3)


def test_adapters_are_compared_and_conformalised_like_any_model():
    models = {"point": residual_adapter(), "sure": Conformal(quantile_adapter(calibrate=False))}
    result = qmodels.compare(*fan(400), models, quantiles=LEVELS, cv=2)
    assert not result.failures
    assert result.leaderboard.index[-1] == "constant"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (QuantileAdapter(LinearRegression()), "use ResidualAdapter"),
        (QuantileAdapter(QuantileRegressor(), parameter="quantil"), "Did you mean 'quantile'"),
        (QuantileAdapter(QuantileRegressor(), parameter=0.5), "must be a name"),
        (ResidualAdapter(Ridge), "Pass an instance"),
        (ResidualAdapter(OneHotEncoder()), "fit and predict"),
        (ResidualAdapter(Ridge(), width="wide"), "width='wide'"),
        (ResidualAdapter(Ridge(), cv=1), "cv=1"),
        (ResidualAdapter(Ridge(), encode=False, clip_percentiles=(1, 99)), "encode=True"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*fan(50))


def test_a_heavy_row_acts_like_its_copies():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 1)), np.append(30, rng.normal(size=199))
    counts = np.append(400, np.ones(199, int))
    weighted = residual_adapter(width="constant").fit(X, y, counts)
    repeated = residual_adapter(width="constant").fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.predict(X[:1]) == pytest.approx(repeated.predict(X[:1]), abs=0.1)
