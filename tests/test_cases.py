"""Small cases on which other libraries fail, each on all the models that it applies to.

These cases are tested elsewhere:

Scale of y               linear/test_model.py, and test_rules.py for every model
Monotone ignored         trees/test_residuals.py, spline/test_spline.py
Conformal rank           combine/test_conformal.py
CV+ memory               combine/test_ranks.py
Broadcast, many zeros    evaluation/test_scores.py
Time order               test_comparison.py, and test_rules.py for every model
Coverage of wrappers     combine/test_conformal.py, combine/test_adapters.py
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge

import qmodels
from qmodels.testing.samples import mostly_zero, repeated_measures, sloped
from qmodels.testing.subject import coverage

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BUILT_IN = {name: qmodels.create(name) for name in qmodels.available_models()}
WRAPPERS = {
    "conformal": qmodels.Conformal("forest"),
    "online": qmodels.OnlineConformal("forest"),
    "residual-adapter": qmodels.ResidualAdapter(Ridge(alpha=1e-12)),
}
MODELS = BUILT_IN | WRAPPERS
# These adjust nothing on held-out rows, so on a few rows there is one right answer.
TEXTBOOK = {name: MODELS[name] for name in ("constant", "linear")} | {
    "forest": qmodels.create("forest", calibrate=False, bootstrap=False, min_samples_leaf=1)
}


def on(models, but=()):
    names = [name for name in models if name not in but]
    return pytest.mark.parametrize("model", [models[name] for name in names], ids=names)


def seeded(model, **parameters):
    return clone(model).set_params(random_state=0, **parameters)


def featureless(model, y, levels, weights=None):
    fitted = seeded(model, quantiles=levels).fit(np.zeros((len(y), 1)), y, weights)
    return fitted.predict_quantiles([[0]])[0].tolist()


@on(TEXTBOOK, but=["constant"])
def test_collinear_dummies(model):
    X, y = np.eye(3).repeat(3, axis=0), [1, 2, 3, 11, 12, 13, 21, 22, 23]
    assert seeded(model).fit(X, y).predict(np.eye(3)) == pytest.approx([2, 12, 22])


@on(TEXTBOOK)
def test_a_large_offset_in_the_target(model):
    assert featureless(model, 1e9 + np.arange(11), [0.1, 0.9]) == [1e9 + 1, 1e9 + 9]


@on(MODELS)
@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_heavy_row_is_the_median(model, unit):
    weights = unit * np.array([1, 1, 1, 1, 10])
    assert featureless(model, [1, 2, 3, 4, 100], [0.5], weights) == pytest.approx([100])


@on(MODELS)
def test_unit_weights_change_nothing(model):
    y = [0, 1, 100, 101]
    assert featureless(model, y, [0.5], np.ones(4)) == featureless(model, y, [0.5])


@on(TEXTBOOK)
def test_a_weightless_row_has_no_effect(model):
    assert featureless(model, [1, 2, 3, 1000], [0.9], [1, 1, 1, 0]) == pytest.approx([3])


@on(MODELS, but=["constant"])
def test_missing_is_information(model):
    x, y = np.append(np.arange(100.0), np.full(100, np.nan)), np.repeat([0, 5], 100)
    assert seeded(model).fit(x[:, None], y).predict([[np.nan]]) == 5


@on(BUILT_IN)
@pytest.mark.parametrize("n_features", [1, 5], ids=["leaves of one row", "training residuals"])
def test_pure_noise_is_covered(model, n_features):
    rng = np.random.default_rng(n_features)
    X, y = rng.random((5200, n_features)), rng.normal(size=5200)
    fits = (seeded(model).fit(X[start : start + 300], y[start : start + 300]) for start in (0, 300))
    shares = [coverage(fit, X[600:], y[600:]) for fit in fits]
    assert np.mean(shares) == pytest.approx(0.9, abs=0.04)


@on(BUILT_IN, but=["constant"])
def test_width_follows_the_noise(model):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 12_000)
    X, y = x[:, None], 2 * x + rng.normal(0, x)
    fitted = seeded(model).fit(X[:2000], y[:2000])
    for part in (x < 2, x > 8):
        part[:2000] = False
        assert coverage(fitted, X[part], y[part]) == pytest.approx(0.9, abs=0.05)


@on(MODELS)
def test_close_levels_never_cross(model):
    X, y = sloped(100)
    fitted = seeded(model, quantiles=(0.4, 0.5, 0.6)).fit(X, y)
    assert (np.diff(fitted.predict_quantiles(np.vstack([X, 1e3 * X]))) >= 0).all()


@on(MODELS, but=["constant"])
def test_ties_do_not_stall_a_fit(model):
    x = np.repeat([0, 1], 50)
    fitted = seeded(model, quantiles=[0.9]).fit(x[:, None], 10 * x)
    assert fitted.predict_quantiles([[0], [1]]).tolist() == [[0], [10]]


@on(MODELS)
def test_a_constant_target_is_predicted_exactly(model):
    X, _ = sloped(60)
    assert (seeded(model).fit(X, np.full(60, 5)).predict_quantiles(X) == 5).all()


@pytest.mark.parametrize(
    "wrap",
    [qmodels.Conformal, qmodels.OnlineConformal, lambda one: qmodels.AutoQuantiles(models=[one])],
    ids=["conformal", "online", "auto"],
)
def test_a_model_in_a_wrapper_sees_the_frame(wrap):
    class ByTown:
        def fit(self, X, y):
            self.medians = pd.Series(y).groupby(X["town"].str.upper().to_numpy()).median()

        def predict_quantiles(self, X, quantiles):
            return np.add.outer(self.medians[X["town"].str.upper()].to_numpy(), quantiles)

    table = pd.DataFrame({"town": ["oslo", "lima"] * 100})
    fitted = seeded(wrap(ByTown())).fit(table, np.tile([0, 10], 100) + sloped(200)[1] / 10)
    assert fitted.predict(table[:2]) == pytest.approx([0, 10], abs=0.6)


@on(MODELS)
def test_many_zeros_give_exact_zeros_and_a_floor(model):
    X, y = mostly_zero(2000)
    predictions = seeded(model).fit(X[:1500], y[:1500]).predict_quantiles(X[1500:])
    assert predictions.min() == 0
    assert (predictions[:, :4] == 0).mean() > 0.98
    assert (predictions[:, -1] > 0).all()


@on(BUILT_IN)
def test_new_groups_are_covered(model):
    X, y, subject = repeated_measures(2200, 8)
    seen = subject < 200
    fitted = seeded(model).fit(X[seen], y[seen], groups=subject[seen])
    assert coverage(fitted, X[~seen], y[~seen]) == pytest.approx(0.9, abs=0.05)
