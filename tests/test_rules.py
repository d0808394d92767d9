"""Every built-in model and wrapper passes `check_model`, and does better than it demands."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import qmodels
from qmodels.testing import abilities, checks_for, rules
from qmodels.testing.samples import mixed_table, sloped
from qmodels.testing.subject import coverage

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


WRAPPERS = {
    "conformal": qmodels.Conformal("linear"),
    "cv+": qmodels.Conformal("linear", method="cv+", cv=2),
    "online": qmodels.OnlineConformal("linear"),
    "quantile-adapter": qmodels.QuantileAdapter(
        GradientBoostingRegressor(n_estimators=3, learning_rate=0.7), calibrate=False
    ),
    "residual-adapter": qmodels.ResidualAdapter(Ridge(), cv=2),
}


@pytest.mark.parametrize(
    "check",
    [
        pytest.param(check, id=f"{label}-{check}")
        for label, model in ({name: quick(name) for name in NAMES} | WRAPPERS).items()
        for check in checks_for(model)
    ],
)
def test_check_model_passes_with_less_slack_than_plugins_get(check, monkeypatch):
    monkeypatch.setattr(rules, "UNITS_SLACK", 0.01)
    monkeypatch.setattr(abilities, "CDF_SLACK", 0.02)
    check()


@every_model
def test_the_models_own_levels_keep_their_order_and_gain_the_median(name):
    X, y = sloped(100)
    model = quick(name, quantiles=(0.9, 0.1)).fit(X, y)
    high, median, low = model.predict_quantiles(X, [0.9, 0.5, 0.1]).T
    np.testing.assert_array_equal(model.predict_quantiles(X), np.c_[high, low])
    np.testing.assert_array_equal(model.predict(X), median)
    assert model.predict_quantiles(X[:0]).shape == (0, 2)
    if not model.any_level:
        with pytest.raises(ValueError, match=r"quantiles=\[0.1, 0.37, 0.5, 0.9\]"):
            model.predict_quantiles(X, [0.37])


@every_learner
def test_a_dataframe_is_learnt_well(name):
    (table, y), new = mixed_table(600), mixed_table(500, seed=1)
    scores = [default(one).fit(table, y).score(*new) for one in (name, "constant")]
    assert scores[0] > 0.5 * scores[1]


@pytest.mark.parametrize("name", [name for name in NAMES if hasattr(default(name), "n_jobs")])
def test_threads_change_no_digit(name):
    X, y = sloped(2500)
    fits = (quick(name, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    np.testing.assert_array_equal(*(model.predict_quantiles(X) for model in fits))


@every_model
def test_weights_move_the_tails_too(name):
    rng = np.random.default_rng(0)
    X, y = rng.random((1500, 1)), rng.random(1500)
    model = default(name, quantiles=(0.1, 0.5, 0.9)).fit(
        X, y, sample_weight=np.where(y > 0.5, 4, 1)
    )
    np.testing.assert_allclose(
        model.predict_quantiles(X).mean(0), [0.25, 0.6875, 0.9375], atol=0.04
    )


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
    model = quick(name, quantiles=[0.5])
    if hasattr(model, "n_estimators"):
        model.n_estimators = 5  # These checks fit dozens of times.
    check_estimator(model, expected_failed_checks=None if name in EXACT else resampling)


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
