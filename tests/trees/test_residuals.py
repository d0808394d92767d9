import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor

import qmodels

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def boosting(**parameters):
    return qmodels.create("boosting", random_state=0, **parameters)


@pytest.mark.parametrize("bootstrap", [True, False])
def test_constant_width_is_the_mean_plus_held_out_residuals(bootstrap):
    rng = np.random.default_rng(0)
    X, y = rng.random((3300, 5)), rng.normal(size=3300)
    model = qmodels.create("forest-residual", width="constant", min_samples_leaf=1, random_state=0)
    model.set_params(bootstrap=bootstrap).fit(X[:300], y[:300])
    offsets = model.predict_interval(X[300:]) - model.predict_mean(X[300:])[:, None]
    assert np.ptp(offsets, axis=0).max() < 1e-12
    # Training residuals of one-row leaves would give less than half of this.
    np.testing.assert_allclose(offsets[0], [-1.75, 1.75], atol=0.3)


@pytest.mark.parametrize("name", ["forest-residual", "boosting"])
@pytest.mark.parametrize("counts", [False, True])
def test_the_cdf_inverts_the_quantiles_and_has_tails(name, counts):
    rng = np.random.default_rng(0)
    X = rng.random((1000, 2))
    y = rng.poisson(3 * X[:, 0]) if counts else X[:, 0] * rng.normal(size=1000)
    model = qmodels.create(name, random_state=0).fit(X, y)
    for level in (0.02, 0.5, 0.9):
        quantiles = model.predict_quantiles(X, [level])[:, 0]
        assert (model.predict_cdf(X, quantiles) >= level - 1e-9).all()
        assert (model.predict_cdf(X, quantiles - 1e-7) < level).all()
    values = np.linspace(-5, 15, 400)
    chances = model.predict_cdf(X[[0] * 400], values)
    assert (np.diff(chances) >= 0).all()
    if not counts:
        beyond = model.predict_cdf(X, model.predict_quantiles(X, [1e-9])[:, 0] - 0.01)
        assert 0 < np.median(beyond) <= beyond.max() <= 0.001


@pytest.mark.parametrize("name", ["forest-residual", "boosting"])
@pytest.mark.parametrize("seed", range(3))
def test_heavy_rows_hold_their_own_levels(name, seed):
    y = np.append(np.random.default_rng(seed).normal(size=6), [-50, 80])
    model = qmodels.create(name, random_state=seed).fit(np.zeros((8, 1)), y, [1] * 6 + [10, 10])
    assert model.predict_quantiles([[0]], [0.15, 0.85])[0] == pytest.approx([-50, 80])


def test_boosting_is_as_accurate_as_scikit_learns():
    X, y = make_friedman1(4000, noise=1, random_state=0)
    ours, theirs = (
        np.abs(model.fit(X[:2000], y[:2000]).predict(X[2000:]) - y[2000:]).mean()
        for model in (boosting(), HistGradientBoostingRegressor())
    )
    assert ours < theirs


def test_boosting_stops_early_on_noise_only():
    X, y = make_friedman1(1000, random_state=0)
    assert boosting().fit(X, y).n_estimators_ > 100
    assert boosting().fit(X, np.random.default_rng(0).permutation(y)).n_estimators_ <= 15
    assert boosting(n_estimators=7).fit(X, y).n_estimators_ == 7


def test_a_falling_target_constrained_to_rise_never_falls():
    x = np.arange(60.0)
    table = pd.DataFrame({"x": x})
    model = boosting(monotone={"x": 1}).fit(table, 5 * np.random.default_rng(0).normal(size=60) - x)
    assert (np.diff(model.predict_quantiles(table), axis=0) >= 0).all()


@settings(max_examples=20)
@given(
    st.integers(0, 999), st.sampled_from([1, -1]), st.sampled_from([None, "linear"]), st.booleans()
)
def test_monotone_holds_at_every_level(seed, direction, trend, whole):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 3))
    y = rng.normal() * X[:, 0] + np.sin(3 * X[:, 0] * X[:, 1]) - X[:, 2]
    y += np.exp(rng.normal() * X[:, 0]) * rng.normal(size=300)
    X[:20, 0] = np.nan
    model = boosting(monotone={0: direction, 2: -1}, trend=trend).fit(X, y.round() if whole else y)
    for column, sign in model.monotone.items():
        lines = np.repeat(rng.normal(size=(5, 3)), 80, axis=0)
        lines[:, column] = np.tile(np.linspace(-4, 4, 80), 5)
        quantiles = model.predict_quantiles(lines, [0.001, 0.2, 0.5, 0.83, 0.999]).reshape(5, 80, 5)
        assert (sign * np.diff(quantiles, axis=1) >= -1e-12).all()


def test_width_still_follows_a_monotone_feature():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 2000)
    model = boosting(monotone={0: 1}).fit(x[:, None], 2 * x + rng.normal(0, x))
    np.testing.assert_allclose(np.diff(model.predict_interval([[2], [8]]))[:, 0], [6.6, 26.3], 0.25)


@pytest.mark.parametrize(
    ("monotone", "message"),
    [
        ({"areas": 1}, "'areas'"),
        ({"area": 2}, "Use 1, -1"),
        ({"town": 1}, "no order"),
        ([1], "map"),
    ],
)
def test_a_bad_monotone_is_explained(monotone, message):
    with pytest.raises(qmodels.InputError, match=message):
        boosting(monotone=monotone).fit(pd.DataFrame({"area": [1, 2], "town": ["a", "b"]}), [1, 2])
