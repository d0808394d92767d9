import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.exceptions import NotFittedError

from qmodels import InputError, SmallSampleWarning
from qmodels_plugins.linear import LinearQuantiles

matplotlib.use("Agg")
METHODS = ["iid", "nid", "kernel", "bootstrap"]


def sample(n_rows=2001, fan=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(-1, 1, n_rows), "kind": rng.choice(["a", "b"], n_rows)})
    return X, rng.normal(2 * X.x, 1 + fan * X.x)


@pytest.mark.parametrize("method", METHODS)
def test_standard_errors_are_near_the_theory_for_normal_noise(method):
    models = [LinearQuantiles([0.5], random_state=0).fit(*sample(6001, seed=k)) for k in range(5)]
    errors = sum(model.summary(method, n_draws=40).std_err[0.5] for model in models) / len(models)
    assert list(errors.index) == ["Intercept", "x", "kind=b"]
    np.testing.assert_allclose(errors, np.sqrt(np.pi / 2 / 6001 * np.array([2, 3, 4])), rtol=0.15)


def test_the_interval_ends_where_the_p_value_says():
    model = LinearQuantiles([0.3]).fit(*sample())
    p_value = model.summary().p_value[0.3, "kind=b"]
    bounds = model.summary(confidence=1 - p_value).loc[(0.3, "kind=b"), ["lower", "upper"]]
    assert bounds.abs().min() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("method", [None, "bootstrap"])
def test_copies_of_a_row_within_a_group_add_no_certainty(method):
    X, y = sample(601)
    once = LinearQuantiles([0.5]).fit(X, y).summary("kernel").std_err
    rows = np.arange(601).repeat(9)
    model = LinearQuantiles([0.5], random_state=0).fit(X.iloc[rows], y[rows], groups=rows)
    np.testing.assert_allclose(model.summary(method, n_draws=100).std_err, once, rtol=0.3)
    assert (model.summary("kernel").std_err < once / 2).all()


@pytest.mark.parametrize("method", [*METHODS, "cluster"])
def test_equal_slopes_are_rejected_only_when_the_spread_changes(method):
    groups = np.arange(2001) // 4 if method == "cluster" else None
    same, fanning = (
        LinearQuantiles([0.2, 0.5, 0.8], random_state=0)
        .fit(*sample(fan=fan), groups=groups)
        .test_equal_slopes(method, n_draws=60)
        for fan in (0, 0.5)
    )
    assert same.df_numerator == 4
    assert same.p_value > 0.01
    assert fanning.p_value < 1e-4


@pytest.mark.parametrize("method", METHODS)
def test_errors_follow_the_units(method):
    X, y = sample(301)
    plain, scaled = (
        LinearQuantiles([0.4], random_state=0).fit(X.assign(x=X.x * unit), y / unit)
        for unit in (1, 1e9)
    )
    np.testing.assert_allclose(
        scaled.summary(method, n_draws=20).std_err * [1e9, 1e18, 1e9],
        plain.summary(method, n_draws=20).std_err,
        rtol=1e-6,
    )


def test_terms_without_an_error_leave_the_others_alone():
    X, y = sample()
    X = X.assign(twice=2 * X.x, single=np.arange(len(y)) == 0)
    with pytest.warns(SmallSampleWarning, match=r"\['single'\]"):
        errors = LinearQuantiles([0.5]).fit(X, y).summary().std_err[0.5]
    assert list(errors.index[errors.isna()]) == ["twice", "single"]


@pytest.mark.parametrize("method", ["iid", "nid", "kernel"])
def test_a_constant_target_has_no_errors(method):
    with pytest.warns(SmallSampleWarning, match="ties"):
        summary = LinearQuantiles([0.5]).fit(sample()[0], np.full(2001, 3)).summary(method)
    assert summary.coef.tolist() == [3, 0, 0]


def test_pseudo_r2_matches_statsmodels():
    X, y = sample()
    theirs = sm.QuantReg(y, sm.add_constant(X[["x"]])).fit(0.25).prsquared
    ours = LinearQuantiles([0.25]).fit(X[["x"]], y).pseudo_r2()
    assert ours.to_dict() == {0.25: pytest.approx(theirs, rel=1e-5)}


def test_the_plot_shows_estimates_a_band_and_least_squares():
    X, y = sample(fan=0.5)
    model = LinearQuantiles().fit(X[["x"]], y)
    assert [panel.get_title() for panel in model.plot_coefficients().axes] == ["Intercept", "x"]
    (panel,) = model.plot_coefficients(["x"]).axes
    np.testing.assert_allclose(panel.lines[0].get_xydata().T, [model.levels_, model.coef_[:, 0]])
    assert panel.lines[1].get_ydata()[0] == pytest.approx(np.polyfit(X.x, y, 1)[0])
    assert panel.collections[0].get_label() == "95% band"


def test_requests_that_cannot_be_met_say_why():
    X, y = sample()
    model = LinearQuantiles([0.5]).fit(X, y)
    for request, message in [
        (lambda: model.summary("robust"), "must be one of"),
        (lambda: model.summary("cluster"), "needs groups"),
        (lambda: model.summary(confidence=95), "between 0 and 1"),
        (lambda: model.plot_coefficients(["kind"]), "kind=b"),
        (model.test_equal_slopes, "two levels"),
        (LinearQuantiles(alpha=0.1).fit(X, y).summary, "alpha=0"),
        (LinearQuantiles().fit(X, y, groups=np.arange(2001) % 3).test_equal_slopes, "too few"),
    ]:
        with pytest.raises(InputError, match=message):
            request()
    with pytest.raises(NotFittedError):
        LinearQuantiles().summary()
