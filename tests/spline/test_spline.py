import numpy as np
import pandas as pd
import pytest
from scipy import stats

from qmodels import InputError
from qmodels_plugins.spline import SplineQuantiles
from qmodels_plugins.spline.basis import Basis

pytestmark = pytest.mark.filterwarnings(
    "ignore::qmodels.ExtrapolationWarning", "error::sklearn.exceptions.ConvergenceWarning"
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(X, y, settings=None, **data):
    return SplineQuantiles(random_state=0, **settings or {}).fit(X, y, **data)


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return (low <= y) & (y <= high)


def test_curves_follow_the_location_the_spread_and_the_skew(rng):
    x, grid = rng.uniform(size=(6000, 1)), np.linspace(0.05, 0.95, 50)[:, None]

    def quantile(x, level):
        return np.sin(6 * x) - x * np.log(1 - level) / 2 + (1 - x) * np.log(level) / 2

    model = fit(x, quantile(x[:, 0], rng.uniform(size=6000)))
    errors = model.predict_quantiles(grid) - quantile(grid, model.levels_)
    assert np.abs(errors).mean() < 0.03


def test_a_straight_line_is_not_bent_and_goes_on(rng):
    x = rng.uniform(size=(2000, 1))
    grid = np.linspace(-0.5, 1.5, 41)
    median = fit(x, rng.normal(3 * x[:, 0], 0.3)).predict(grid[:, None])
    np.testing.assert_allclose(median, 3 * grid, atol=0.12)


def test_the_width_follows_the_noise(rng):
    x = rng.uniform(0, 10, (12_000, 1))
    y = rng.normal(2 * x[:, 0], x[:, 0])
    inside, new = covered(fit(x[:2000], y[:2000]), x[2000:], y[2000:]), x[2000:, 0]
    assert [inside[new < 2].mean(), inside[new > 8].mean()] == pytest.approx([0.9, 0.9], abs=0.04)


@pytest.mark.parametrize("n_columns", [1, 40])
def test_few_rows_stay_calibrated_among_useless_columns(rng, n_columns):
    X = rng.uniform(size=(4000, n_columns))
    y = rng.normal(np.sin(5 * X[:, 0]))
    models = [fit(X[start : start + 300], y[start : start + 300]) for start in range(0, 1500, 300)]
    coverage = np.mean([covered(model, X[1500:], y[1500:]) for model in models])
    assert coverage == pytest.approx(0.9, abs=0.025)


def test_new_subjects_are_covered_when_groups_are_given(rng):
    subjects = np.arange(2000).repeat(10)
    X = rng.uniform(size=(2000, 5))[subjects]
    y = rng.normal(size=2000)[subjects] + rng.normal(0, 0.3, len(subjects))
    model = fit(X[:2000], y[:2000], groups=subjects[:2000])
    assert covered(model, X[2000:], y[2000:]).mean() == pytest.approx(0.9, abs=0.04)


def test_later_rows_of_a_trend_are_covered(rng):
    day = np.arange(2200)
    y = rng.normal(day / 100)
    model = fit(day[:2000, None], y[:2000], time=day[:2000])
    assert covered(model, day[2000:, None], y[2000:]).mean() == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize(("by", "differs"), [("auto", True), (["sex"], True), (None, False)])
def test_categories_get_their_own_curves(rng, by, differs):
    X = pd.DataFrame({"age": rng.uniform(0, 6, 1500), "sex": rng.choice(["f", "m"], 1500)})
    model = fit(X, rng.normal(np.sin(X.age) * (X.sex == "m"), 0.2), {"by": by})
    gap = model.predict(X.assign(sex="m")) - model.predict(X.assign(sex="f"))
    assert np.abs(gap - np.sin(X.age)).mean() < 0.05 if differs else np.ptp(gap) < 1e-9


@pytest.mark.parametrize("n_rows", [60, 6000])
def test_monotone_holds_against_the_data(rng, n_rows):
    x = np.linspace(0, 59, n_rows)[:, None]
    model = fit(x, rng.normal(-x[:, 0], 5), {"monotone": {0: 1}})
    assert (
        np.diff(model.predict_quantiles(np.linspace(-50, 110, 999)[:, None]), axis=0).min() > -1e-9
    )


@pytest.mark.parametrize(("direction", "n_rows"), [(1, 500), (-1, 1000)])
def test_monotone_holds_in_every_category_and_keeps_the_shape(rng, direction, n_rows):
    X = pd.DataFrame({"x": rng.uniform(-2, 2, n_rows), "z": rng.uniform(-2, 2, n_rows)})
    X["kind"] = rng.choice(["a", "b"], n_rows)
    truth = direction * np.maximum(X.x, 0) * (1 + (X.kind == "b")) + X.z**2
    model = fit(X, rng.normal(truth, 0.3), {"monotone": {"x": direction}})
    assert np.abs(model.predict(X) - truth).mean() < 0.1
    for kind in ("a", "b", "unseen"):
        grid = pd.DataFrame({"x": np.linspace(-4, 4, 999), "z": 1, "kind": kind})
        assert (direction * np.diff(model.predict_quantiles(grid), axis=0)).min() > -1e-9


def test_ties_are_exact(rng):
    x = rng.uniform(size=(2000, 2))
    y = rng.lognormal(x[:, 0]) * (rng.random(2000) < 0.3)
    assert (fit(x, y).predict_quantiles(x, [0.1, 0.5]) == 0).all()
    assert (fit(x, np.full(2000, 5)).predict_quantiles(x) == 5).all()
    step = np.repeat([0, 1], 50)
    assert fit(step[:, None], 10 * step).predict_quantiles([[0], [1]], [0.9]).tolist() == [
        [0],
        [10],
    ]


@pytest.mark.parametrize(("floor", "bounds"), [(0, None), (3, (3, None))])
def test_curves_dive_below_a_floor_instead_of_hovering_over_it(rng, floor, bounds):
    x, grid = rng.uniform(-3, 3, (2000, 1)), np.linspace(-2.8, 2.8, 50)[:, None]
    model = fit(x, floor + np.maximum(rng.normal(x[:, 0]), 0), {"bounds": bounds})
    truth = floor + np.maximum(grid + stats.norm.ppf(model.levels_), 0)
    assert np.abs(model.predict_quantiles(grid) - truth).mean() < 0.05
    chances = model.predict_cdf(grid, floor)
    assert np.abs(chances - stats.norm.cdf(-grid[:, 0])).mean() < 0.12


def test_the_seed_hardly_moves_the_curves_of_a_small_table(rng):
    x, grid = rng.uniform(size=(200, 1)), np.linspace(0, 1, 20)[:, None]
    y = rng.normal(np.sin(4 * x[:, 0]), 0.5 + x[:, 0] / 2)
    models = [SplineQuantiles(random_state=seed).fit(x, y) for seed in range(6)]
    widths = np.array([np.diff(model.predict_interval(grid, 0.8)) for model in models])
    assert (widths.std(axis=0) / widths.mean(axis=0)).max() < 0.05


def test_fitted_values_are_those_of_the_expanded_columns(rng):
    X = np.c_[rng.normal(size=(5000, 2)), rng.integers(2, size=5000)]
    basis = Basis.learn(X[:500], np.ones(500), np.arange(3), np.zeros(3), None)
    slopes = rng.normal(size=(len(basis.terms), 3))
    np.testing.assert_allclose(basis.fitted(X, slopes), basis.expand(X) @ slopes, atol=1e-9)


def test_the_curves_of_a_very_wide_table_are_lines(rng):
    X = rng.normal(size=(50, 600))
    basis = Basis.learn(X, np.ones(50), np.arange(600), np.zeros(600), None)
    np.testing.assert_array_equal(basis.expand(X), X)


def test_missing_values_are_a_signal():
    x = np.append(np.arange(100), np.full(100, np.nan))[:, None]
    assert fit(x, np.repeat([0, 5], 100)).predict([[np.nan], [3]]).tolist() == [5, 0]


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(rng, unit):
    X = rng.uniform(size=(400, 2))
    y = rng.normal(np.sin(5 * X[:, 0]))
    scaled = fit(X * [unit, 1], y / unit).predict_quantiles(X * [unit, 1]) * unit
    np.testing.assert_allclose(scaled, fit(X, y).predict_quantiles(X), atol=1e-6)


def test_a_wild_target_does_not_bend_the_curves(rng):
    x = rng.uniform(size=(1000, 1))
    y = np.append([1e12] * 3, rng.normal(np.sin(6 * x[3:, 0]), 0.2))
    assert np.abs(fit(x, y).predict(x) - np.sin(6 * x[:, 0])).mean() < 0.04


@pytest.mark.filterwarnings("ignore::qmodels.SmallSampleWarning")
@pytest.mark.parametrize("X", [[[1]], [[0]] * 5, [[0], [1], [2]]])
def test_the_smallest_tables_fit(X):
    assert fit(X, np.full(len(X), 2)).predict(X).tolist() == [2] * len(X)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"by": "age"}, "not a category"),
        ({"by": ["Sex"]}, "Did you mean 'sex'"),
        ({"monotone": {"sex": 1}}, "no order"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        fit(pd.DataFrame({"age": [1, 2, 3], "sex": ["f", "m", "f"]}), [1, 2, 3], settings)
