import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import qmodels
from qmodels.combine.blend import convex_weights

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LEVELS = np.array([0.1, 0.5, 0.9])


def auto(**parameters):
    return qmodels.create("auto", random_state=0, **parameters)


def plane(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, X.sum(axis=1) + rng.normal(size=n_rows) / 3


class TwoMethods:
    """A plugin that is only the protocol, and that needs the text column as text."""

    def fit(self, X, y):
        self.by_town = pd.Series(y).groupby(X["town"].str.upper().to_numpy())

    def predict_quantiles(self, X, quantiles):
        return self.by_town.quantile(quantiles).unstack().loc[X["town"].str.upper()].to_numpy()


def test_the_weights_reach_the_linear_programs_loss():
    rng = np.random.default_rng(0)
    y = rng.normal(size=150)
    quantiles = (y + rng.normal(size=(3, 150)) * [[1], [2], [3]])[..., None] + [-1, 0, 1]
    rows = qmodels.Rows.check(150, y)
    weights = convex_weights(quantiles, rows, LEVELS)

    levels, identity = np.tile(LEVELS, 150), np.eye(450)
    equations = np.c_[quantiles.reshape(3, -1).T, identity, -identity]
    exact = linprog(
        np.r_[0, 0, 0, levels, 1 - levels] / 450,
        A_eq=np.vstack([equations, np.arange(903) < 3]),
        b_eq=np.append(y.repeat(3), 1),
    )
    loss = qmodels.mean_pinball(y, np.tensordot(weights, quantiles, 1), LEVELS, rows.weights)
    assert loss == pytest.approx(exact.fun, rel=1e-3)


def test_the_right_member_gets_the_weight():
    model = auto(models=["forest", "linear"]).fit(*plane(1000))
    assert model.weights_["linear"] > 0.85
    assert model.weights_.sum() == pytest.approx(1)


@pytest.mark.parametrize("name", ["forest", "forest-residual", "boosting", "mlp"])
@pytest.mark.parametrize("timed", [False, True])
def test_members_with_held_out_quantiles_are_fitted_once(name, timed, monkeypatch):
    X, y = plane(1200)
    kind, calls = type(qmodels.create(name)), []
    fit = kind._fit
    monkeypatch.setattr(kind, "_fit", lambda *arguments: calls.append(fit(*arguments)))
    time = np.random.default_rng(0).permutation(700) if timed else None
    model = auto(models=[name]).fit(X[:700], y[:700], time=time)
    assert len(calls) == 1
    low, high = model.predict_interval(X[700:]).T
    assert np.mean((low <= y[700:]) & (y[700:] <= high)) == pytest.approx(0.9, abs=0.07)


def test_a_plugin_member_sees_the_frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"town": rng.choice(["oslo", "lima"], 400)})
    y = 10 * (table["town"] == "oslo") + rng.normal(size=400)
    model = auto(models={"mine": TwoMethods(), "flat": "constant"}).fit(table, y)
    assert model.weights_["mine"] > 0.95
    assert model.predict(pd.DataFrame({"town": ["oslo"]})) == pytest.approx(10, abs=0.4)


def test_it_works_without_torch(monkeypatch):
    monkeypatch.setattr("qmodels_plugins.mlp.model.find_spec", lambda name: None)
    assert list(auto().fit(*plane(100)).weights_.index) == ["forest", "boosting", "linear"]


def test_thirty_rows_beat_the_baseline():
    (X, y), new = plane(30), plane(1000, seed=1)
    assert auto().fit(X, y).score(*new) > 0.5 * qmodels.create("constant").fit(X, y).score(*new)


@pytest.mark.parametrize(
    ("per_row", "fewest", "most"), [(1e-6, 50_000, 50_000), (3e-4, 6000, 25_000)]
)
def test_a_time_limit_sets_the_rows(per_row, fewest, most, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])

    class Slow(type(qmodels.create("constant"))):
        def _fit(self, X, rows):
            for _ in qmodels.track(range(len(X) // 100), "Working"):
                clock[0] += 100 * per_row / 4
            super()._fit(X, rows)

    model = auto(models=[Slow()], time_limit=10).fit(*plane(50_000))
    assert clock[0] <= 10
    assert fewest <= model.n_rows_used_ <= most


def test_a_member_that_would_overrun_is_stopped(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])

    class Endless(qmodels.BaseQuantileModel):
        def _fit(self, X, rows):
            for _ in qmodels.track(range(10**9), "Working"):
                clock[0] += 0.1

    model = auto(models=["constant", Endless()], time_limit=10).fit(*plane(200))
    assert clock[0] <= 10
    assert list(model.members_) == ["constant"]


@pytest.mark.parametrize("parameters", [{"models": 3}, {"models": []}, {"time_limit": -1}], ids=str)
def test_a_bad_parameter_is_named(parameters):
    with pytest.raises(qmodels.InputError, match=next(iter(parameters))):
        auto(**parameters).fit(*plane(50))


@pytest.mark.filterwarnings("ignore::qmodels.SmallSampleWarning")
@pytest.mark.parametrize(
    "models",
    ["forest", "boosting", "linear", "constant", ["forest", "boosting", "linear"]],
    ids=str,
)
def test_a_heavy_row_is_the_median_whatever_the_members(models):
    model = qmodels.create("auto", models=models, random_state=0)
    model.fit(np.zeros((5, 1)), [1, 2, 3, 4, 100], sample_weight=[1, 1, 1, 1, 10])
    assert model.predict([[0]]) == pytest.approx([100])
