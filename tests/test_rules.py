"""The rules that every model keeps, and the small cases on which other libraries fail."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import qmodels

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = qmodels.available_models()
LEARNERS = [name for name in NAMES if name != "constant"]
EXACT = ["constant", "linear"]
# Settings for tests that fit many times and do not look at accuracy.
QUICK = {
    "auto": {"models": ("linear", "forest")},
    "boosting": {"n_estimators": 15},
    "forest": {"n_estimators": 20},
    "forest-residual": {"n_estimators": 20},
    "mlp": {"max_epochs": 4, "hidden_layer_sizes": (16,)},
}

every_model = pytest.mark.parametrize("name", NAMES)
every_learner = pytest.mark.parametrize("name", LEARNERS)


def default(name, **parameters):
    return qmodels.create(name, random_state=0, **parameters)


def quick(name, **parameters):
    return default(name, **QUICK.get(name, {}) | parameters)


def sloped(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    return X, X[:, 0] + rng.normal(size=n_rows)


def mixed_table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "town": rng.choice(["Zürich", "Oslo", None], n_rows),
            "grade": pd.Categorical(rng.choice(list("abcdefghijklmnop"), n_rows)),
            "flag": rng.random(n_rows) < 0.5,
            "count": pd.array(rng.integers(5, size=n_rows), dtype="Int64"),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(300, size=n_rows), "D"),
            "empty": np.nan,
        }
    )
    y = table["size"].fillna(3) + 4 * (table["town"] == "Oslo") + rng.normal(size=n_rows) / 2
    return table, y.to_numpy(float)


def coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


@every_model
def test_quantiles_never_cross_however_far_out(name):
    X, y = sloped(100)
    model = quick(name, quantiles=(0.4, 0.5, 0.6)).fit(X, y)
    predictions = model.predict_quantiles(np.vstack([X, 1e3 * X, -1e12 * X]))
    assert predictions.dtype == np.float64
    assert (np.diff(predictions) >= 0).all()


@every_model
def test_levels_come_in_the_order_asked_whatever_is_beside_them(name):
    X, y = sloped(100)
    model = quick(name, quantiles=(0.9, 0.1, 0.3)).fit(X, y)
    all_three = model.predict_quantiles(X)
    assert (all_three[:, 0] > all_three[:, 1]).mean() > 0.9
    np.testing.assert_array_equal(
        model.predict_quantiles(X, [0.1 + 0.2, 0.9]), all_three[:, [2, 0]]
    )
    np.testing.assert_array_equal(model.predict(X), model.predict_quantiles(X, [0.5])[:, 0])


@every_model
def test_an_unfitted_level_is_served_or_refused_with_the_remedy(name):
    X, y = sloped(100)
    model = quick(name, quantiles=(0.1, 0.9)).fit(X, y)
    if model.any_level:
        assert (np.diff(model.predict_quantiles(X, [0.1, 0.37, 0.9])) >= 0).all()
    else:
        with pytest.raises(ValueError, match=r"quantiles=\[0.1, 0.37, 0.5, 0.9\]"):
            model.predict_quantiles(X, [0.37])


@every_model
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_do_not_matter(name, scale, shift):
    X, y = (np.round(values * 4096) / 4096 for values in sloped(200))  # Exact when shifted.
    expected = quick(name).fit(X, y).predict_quantiles(X)
    moved = X * scale + shift
    actual = (quick(name).fit(moved, y * scale + shift).predict_quantiles(moved) - shift) / scale
    assert np.abs(actual - expected).mean() < 0.01


@every_learner
def test_a_dataframe_works_as_it_is(name):
    (table, y), (new, new_y) = mixed_table(600), mixed_table(500, seed=1)
    model = default(name).fit(table, y)
    assert model.score(new, new_y) > 0.5 * default("constant").fit(table, y).score(new, new_y)
    reordered = new[new.columns[::-1]].assign(extra="ignored")
    np.testing.assert_array_equal(model.predict(reordered), model.predict(new))
    assert np.isfinite(model.predict_quantiles(new.assign(town="Lima", grade="z", flag=None))).all()
    assert model.predict_quantiles(new[:0]).shape == (0, 7)
    with pytest.raises(ValueError, match="town"):
        model.predict(new.drop(columns="town"))


@every_learner
def test_missing_is_information(name):
    x = np.append(np.arange(100.0), np.full(100, np.nan))[:, None]
    assert default(name).fit(x, np.repeat([0, 5], 100)).predict([[np.nan]]) == 5


@every_model
def test_unit_weights_and_weightless_rows_change_nothing(name):
    X, y = sloped(120)
    expected = quick(name).fit(X[:100], y[:100]).predict_quantiles(X)
    y[100:] = 1e6
    weighted = quick(name).fit(X, y, sample_weight=np.arange(120) < 100)
    np.testing.assert_array_equal(weighted.predict_quantiles(X), expected)


@pytest.mark.parametrize("name", [*EXACT, "forest"])
@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_heavy_row_is_the_median(name, unit):
    model = default(name, **({"calibrate": False} if name == "forest" else {}))
    model.fit(np.zeros((5, 1)), [1, 2, 3, 4, 100], sample_weight=unit * np.array([1, 1, 1, 1, 10]))
    assert model.predict([[0]]) == pytest.approx(100)


@every_model
def test_weights_act_like_repeated_rows(name):
    rng = np.random.default_rng(0)
    X, y = rng.random((1500, 1)), rng.random(1500)
    model = default(name, quantiles=(0.1, 0.5, 0.9)).fit(
        X, y, sample_weight=np.where(y > 0.5, 4, 1)
    )
    np.testing.assert_allclose(
        model.predict_quantiles(X).mean(0), [0.25, 0.6875, 0.9375], atol=0.04
    )


@every_model
def test_a_constant_target_is_predicted_exactly(name):
    X, _ = sloped(60)
    assert (default(name).fit(X, np.full(60, 5)).predict_quantiles(X) == 5).all()


@every_learner
def test_ties_do_not_stall_a_fit(name):
    x = np.repeat([0, 1], 50)[:, None]
    model = default(name, quantiles=[0.9]).fit(x, 10 * x[:, 0])
    assert model.predict_quantiles([[0], [1]]).tolist() == [[0], [10]]


@every_model
def test_many_zeros_give_exact_zeros_and_a_floor(name):
    rng = np.random.default_rng(0)
    X = rng.random((1500, 2))
    y = (rng.random(1500) < 0.3) * rng.exponential(1 + X[:, 0])
    predictions = default(name).fit(X, y).predict_quantiles(rng.random((500, 2)))
    assert predictions.min() == 0
    assert (predictions[:, :4] == 0).mean() > 0.98
    assert (predictions[:, -1] > 0).all()


@every_model
def test_bounds_confine_predictions(name):
    X, y = sloped(100)
    predictions = quick(name, bounds=(-0.5, 0.25)).fit(X, y).predict_quantiles(X)
    assert (predictions.min(), predictions.max()) == (-0.5, 0.25)


@every_model
@pytest.mark.parametrize("n_features", [1, 5])
def test_pure_noise_is_covered(name, n_features):
    rng = np.random.default_rng(n_features)
    X, y = rng.random((5200, n_features)), rng.normal(size=5200)
    fits = (default(name).fit(X[start : start + 300], y[start : start + 300]) for start in (0, 300))
    assert np.mean([coverage(fit, X[600:], y[600:]) for fit in fits]) == pytest.approx(
        0.9, abs=0.04
    )


@every_learner
def test_width_follows_the_noise(name):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 12_000)
    X, y = x[:, None], 2 * x + rng.normal(0, x)
    model = default(name).fit(X[:2000], y[:2000])
    for part in (x < 2, x > 8):
        part[:2000] = False
        assert coverage(model, X[part], y[part]) == pytest.approx(0.9, abs=0.05)


@every_model
def test_new_groups_are_covered(name):
    rng = np.random.default_rng(0)
    subject = np.arange(2200).repeat(8)
    X = rng.normal(size=(2200, 3))[subject] + rng.normal(size=(len(subject), 3)) / 100
    y = X[:, 0] + rng.normal(size=2200)[subject] + rng.normal(size=len(subject)) / 4
    seen = subject < 200
    model = default(name).fit(X[seen], y[seen], groups=subject[seen])
    assert coverage(model, X[~seen], y[~seen]) == pytest.approx(0.9, abs=0.05)


@every_learner
def test_time_order_is_accepted_and_covered(name):
    X, y = sloped(6000)
    model = default(name).fit(X[:3000], y[:3000], time=np.arange(3000))
    assert coverage(model, X[3000:], y[3000:]) == pytest.approx(0.9, abs=0.05)


@every_learner
def test_one_wild_target_spoils_nothing(name):
    X, y = sloped(2500)
    clean = default(name).fit(X[:500], y[:500]).score(X[500:], y[500:])
    y[0] = 1e9
    wild = default(name).fit(X[:500], y[:500]).predict_quantiles(X[500:])
    losses = qmodels.evaluate(y[500:], wild.clip(-10, 10), default(name).quantiles)
    assert losses["pinball"] < -1.25 * clean


@every_model
@pytest.mark.parametrize("n_rows", [1, 2, 7])
@pytest.mark.parametrize("key", ["sample_weight", "groups", "time"])
def test_a_few_rows_give_finite_answers(name, n_rows, key):
    X, y = sloped(n_rows)
    model = quick(name).fit(X, y, **{key: 1 + np.arange(n_rows) // 2})
    assert np.isfinite(model.predict_quantiles(X)).all()


@every_model
def test_a_seed_repeats_on_any_threads_and_leaves_global_state(name):
    X, y = sloped(2500)
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    models = [quick(name), quick(name)]
    if "n_jobs" in models[0].get_params():
        models = [quick(name, n_jobs=1), quick(name, n_jobs=3)]
    np.testing.assert_array_equal(*(model.fit(X, y).predict_quantiles(X) for model in models))
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@every_model
@pytest.mark.parametrize("level", [0, 1, 95, float("nan")])
def test_a_bad_level_is_refused_by_name(name, level):
    with pytest.raises(ValueError, match=f"has {level:g},"):
        default(name, quantiles=[0.5, level]).fit(*sloped(30))


@every_learner
def test_each_doubt_gives_one_warning(name):
    X, y = sloped(200)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        quick(name, quantiles=[0.001, 0.5]).fit(X, y).predict(X + 100)
    kinds = [warning.category for warning in caught]
    assert kinds.count(qmodels.SmallSampleWarning) == 1
    assert kinds.count(qmodels.ExtrapolationWarning) == 1


@every_model
def test_the_cdf_inverts_the_quantiles(name):
    X, y = sloped(400)
    model = quick(name).fit(X, y)
    assert np.median(model.predict_cdf(X, model.predict_quantiles(X, [0.75])[:, 0])) == (
        pytest.approx(0.75, abs=0.02)
    )
    assert model.predict_cdf(X, -1e6).max() < 1e-6
    assert model.predict_cdf(X, 1e6).min() > 1 - 1e-6


@every_model
def test_scikit_learn_can_clone_chain_and_tune(name):
    X, y = sloped(120)
    with pytest.raises(NotFittedError):
        clone(quick(name).fit(X, y)).predict(X)
    pipeline = make_pipeline(StandardScaler(), quick(name))
    grid = {f"{pipeline.steps[-1][0]}__bounds": [(5, 6), None]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(X, y)
    assert list(search.best_params_.values()) == [None]
    assert qmodels.predict_quantiles(search, X, [0.1, 0.9]).shape == (120, 2)


@every_model
def test_scikit_learn_checks_pass(name):
    # As in scikit-learn's own forests, weights equal repeats only in distribution.
    resampling = {"check_sample_weight_equivalence_on_dense_data": "The model draws random rows."}
    check_estimator(quick(name), expected_failed_checks=None if name in EXACT else resampling)


@every_model
def test_samples_are_seeded_and_follow_the_cdf(name):
    X, y = sloped(400)
    model = quick(name).fit(X, y)
    draws = model.sample(X[:2], 20_000, random_state=1)
    np.testing.assert_array_equal(draws, model.sample(X[:2], 20_000, random_state=1))
    for value in np.quantile(draws[0], [0.02, 0.3, 0.6, 0.98]):
        expected = model.predict_cdf(X[:2], value)
        np.testing.assert_allclose((draws <= value).mean(axis=1), expected, atol=0.015)


@every_model
def test_a_point_mass_stays_in_the_distribution(name):
    rng = np.random.default_rng(0)
    X, y = rng.random((1000, 1)), (rng.random(1000) < 0.4) * rng.exponential(size=1000)
    model = default(name, quantiles=np.arange(1, 20) / 20).fit(X, y)
    assert model.predict_cdf(X, 0).mean() == pytest.approx(np.mean(y == 0), abs=0.07)
    assert (model.sample(X, 10) == 0).mean() == pytest.approx(np.mean(y == 0), abs=0.07)


@every_model
def test_copies_of_rows_do_not_narrow_intervals(name):
    X, y = sloped(3300)
    model = default(name).fit(X[:300].repeat(4, axis=0), y[:300].repeat(4))
    assert coverage(model, X[300:], y[300:]) == pytest.approx(0.9, abs=0.05)


@every_model
def test_a_column_that_was_empty_may_hold_anything(name):
    X, y = sloped(60)
    table = pd.DataFrame({"x": X[:, 0], "note": None})
    model = quick(name).fit(table, y)
    np.testing.assert_array_equal(model.predict(table.assign(note="rare")), model.predict(table))


@every_learner
@pytest.mark.parametrize(
    "structure",
    [
        {"time": np.arange(2000) // 1000},
        {"time": np.arange(2000), "groups": np.arange(2000) // 200},
    ],
    ids=["two moments", "groups in turn"],
)
def test_coarse_times_and_groups_are_covered(name, structure):
    X, y = sloped(5000)
    model = default(name).fit(X[:2000], y[:2000], **structure)
    assert coverage(model, X[2000:], y[2000:]) == pytest.approx(0.9, abs=0.045)


@pytest.mark.parametrize("name", ["auto", "boosting", "forest", "forest-residual", "mlp"])
def test_a_binary_target_gets_binary_quantiles(name):
    X, y = sloped(600)
    assert np.unique(quick(name).fit(X, y > 0).predict_quantiles(X)).tolist() == [0, 1]


@pytest.mark.parametrize("name", ["auto", "mlp"])
def test_seven_levels_give_the_chance_of_zero(name):
    rng = np.random.default_rng(0)
    X = rng.random((3000, 1))
    y = (rng.random(3000) < 0.3 + 0.6 * X[:, 0]) * rng.exponential(size=3000)
    assert default(name).fit(X, y).predict_cdf(X, 0).mean() == pytest.approx(0.4, abs=0.04)


@pytest.mark.parametrize("name", ["auto", "boosting", "forest", "mlp"])
def test_one_very_heavy_row_does_not_decide_the_calibration(name):
    X, y = sloped(3600)
    weights = np.append(100, np.ones(599))
    model = default(name).fit(X[:600], y[:600], sample_weight=weights)
    assert coverage(model, X[600:], y[600:]) > 0.84
