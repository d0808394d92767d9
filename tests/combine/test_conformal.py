import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import qmodels
from qmodels import ExtrapolationWarning, InputError, SmallSampleWarning
from qmodels.combine.conformal import Conformal

METHODS = ["split", "cv+"]


class Zero:
    """Predicts 0, so that a score is y or its size."""

    def fit(self, X, y):
        return self

    def predict_quantiles(self, X, quantiles=None):
        return np.zeros((len(X), len(quantiles)))


class Nearest:
    """Makes no error on its own rows, and claims to make none on others."""

    def fit(self, X, y):
        self.x, self.y = np.asarray(X)[:, 0], y
        return self

    def predict_quantiles(self, X, quantiles=None):
        nearest = np.abs(np.asarray(X)[:, :1] - self.x).argmin(axis=1)
        return np.tile(self.y[nearest, None], len(quantiles))


class Spy(Zero):
    def fit(self, X, y, sample_weight=None, groups=None, time=None):
        self.X, self.sample_weight, self.groups, self.time = X, sample_weight, groups, time
        return self


class Lines:
    """scikit-learn's linear quantile regression, which MAPIE can wrap too."""

    def fit(self, X, y):
        self.lines = {
            q: QuantileRegressor(quantile=q, alpha=0).fit(X, y) for q in (0.05, 0.5, 0.95)
        }
        return self

    def predict_quantiles(self, X, quantiles=None):
        return np.column_stack([self.lines[level].predict(X) for level in quantiles])


def zeros(n):
    return np.zeros((n, 1))


def calibrated(y, **settings):
    return Conformal(Zero(), prefit=True, **settings).fit(zeros(len(y)), y)


def noisy_line(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n, 1))
    return X, 3 * X[:, 0] + rng.exponential(size=n)


def shops(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(size=n), "kind": rng.choice(["a", "b"], n, p=[0.8, 0.2])})
    return X, X["x"].to_numpy() + np.where(X["kind"] == "a", 1, 10) * rng.normal(size=n)


def covered(interval, y):
    return (interval[:, 0] <= y) & (y <= interval[:, 1])


@pytest.mark.parametrize(
    ("n", "coverage", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (99, 0.9, 90), (24, 0.56, 14)]
)
def test_the_rank_is_exact(n, coverage, rank):
    model = calibrated(np.arange(1, n + 1))
    assert model.predict_interval(zeros(1), coverage).tolist() == [[-rank, rank]]
    assert model.predict_bound(zeros(1), coverage).tolist() == [rank]
    assert calibrated(-np.arange(1, n + 1)).predict_bound(zeros(1), coverage, "lower") == -rank


@pytest.mark.parametrize(("symmetric", "n"), [(True, 8), (False, 18)])
def test_too_few_rows_give_infinite_bounds_and_say_how_many_are_needed(symmetric, n):
    model = calibrated(np.arange(1, n + 1), symmetric=symmetric)
    with pytest.warns(SmallSampleWarning, match=f"least {n + 1} calibration rows.* {n}") as caught:
        assert model.predict_interval(zeros(2)).tolist() == [[-np.inf, np.inf]] * 2
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        assert np.isfinite(model.predict_interval(zeros(1), 0.8)).all()
    with pytest.raises(InputError, match="needs at least"):
        model.predict_cdf(zeros(1), 0)


def test_small_data_holds_out_enough_for_a_finite_interval():
    X, y = noisy_line(20)
    assert np.isfinite(Conformal("constant").fit(X, y).predict_interval(X)).all()


def test_leaving_each_row_out_in_turn_covers_exactly_the_guaranteed_share():
    y = np.random.default_rng(0).normal(size=20)
    inside, above, below = 0, 0, 0
    for row in range(20):
        others = np.delete(y, row)
        inside += covered(calibrated(others).predict_interval(zeros(1)), y[row])[0]
        low, high = calibrated(others, symmetric=False).predict_interval(zeros(1))[0]
        above, below = above + (y[row] > high), below + (y[row] < low)
    assert (inside, above, below) == (18, 1, 1)


@pytest.mark.parametrize(("method", "most"), [("split", 0.92), ("cv+", 0.97)])
def test_an_overfitted_model_covers_in_simulation(method, most):
    shares = []
    for seed in range(120):
        X, y = noisy_line(276, seed)
        model = Conformal(Nearest(), quantiles=[0.05], method=method, cv=3, random_state=seed)
        shares.append(covered(model.fit(X[:76], y[:76]).predict_interval(X[76:]), y[76:]).mean())
    assert 0.88 < np.mean(shares) < most


@pytest.mark.parametrize("method", METHODS)
def test_each_side_and_one_side_hold_under_skew(method):
    X, y = noisy_line(24_000)
    model = Conformal(Zero(), method=method, symmetric=False, random_state=0)
    model.fit(X[:20_000], y[:20_000] - 10)
    X, y = X[20_000:], y[20_000:] - 10
    below = (y[:, None] <= model.predict_quantiles(X)).mean(axis=0)
    np.testing.assert_allclose(below, [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95], atol=0.025)
    assert (y >= model.predict_bound(X, 0.8, "lower")).mean() == pytest.approx(0.8, abs=0.02)


def test_cv_plus_is_its_definition():
    X, y = noisy_line(60)
    model = Conformal("linear", quantiles=[0.05, 0.95], method="cv+", random_state=0).fit(X, y)
    lows, highs = [], []
    for member in range(5):
        own = np.isin(y, model.held_out_.y[model.members_ == member])
        fitted = qmodels.create("linear", quantiles=[0.05, 0.95]).fit(X[~own], y[~own])
        (low, high), new = fitted.predict_quantiles(X[own]).T, fitted.predict_quantiles(X[:5])
        for score in np.maximum(low - y[own], y[own] - high):
            lows.append(new[:, 0] - score)
            highs.append(new[:, 1] + score)
    expected = np.c_[np.sort(lows, axis=0)[5], np.sort(highs, axis=0)[54]]
    np.testing.assert_allclose(model.predict_interval(X[:5]), expected)


@pytest.mark.parametrize(
    ("symmetric", "expected"), [(True, [56.518624, 299.620005]), (False, [62.996925, 310.998801])]
)
def test_agrees_with_mapie(symmetric, expected):
    """MAPIE 1.6.0's ConformalizedQuantileRegressor, given the same three lines and rows."""
    X, y = load_diabetes(return_X_y=True)
    lines = Lines().fit(X[:200], y[:200])
    model = Conformal(lines, prefit=True, symmetric=symmetric, quantiles=[0.05, 0.95])
    interval = model.fit(X[200:400], y[200:400]).predict_interval(X[400:401])
    np.testing.assert_allclose(interval[0], expected, atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_each_category_has_its_own_coverage(method):
    (X, y), (new, truth) = shops(8000), shops(5000, seed=1)
    shares = {}
    for by in (None, "kind"):
        model = Conformal("constant", by=by, method=method, random_state=0).fit(X, y)
        hits = pd.Series(covered(model.predict_interval(new), truth))
        shares[by] = hits.groupby(new["kind"]).mean()
    assert shares[None]["b"] < 0.6
    np.testing.assert_allclose(shares["kind"], 0.9, atol=0.035)


def test_a_rare_or_unseen_category_is_infinite_and_named():
    X = pd.DataFrame({"kind": ["a"] * 19 + [None] * 9 + ["rare"] * 3})
    model = Conformal(Zero(), prefit=True, by="kind").fit(X, np.arange(1, 32))
    with pytest.warns(SmallSampleWarning, match="9 calibration rows.*unseen one: 0, 'rare': 3"):
        interval = model.predict_interval(pd.DataFrame({"kind": ["a", None, "rare", "new"]}))
    assert interval[:, 1].tolist() == [18, 28, np.inf, np.inf]


def test_categories_may_be_numbers_in_an_array():
    X = np.repeat([[0, 7], [0, 3]], 9, axis=0)
    model = Conformal(Zero(), prefit=True, by=1).fit(X, np.arange(1, 19))
    assert model.predict_bound([[0, 3.0], [0, 7.0]]).tolist() == [18, 9]


@pytest.mark.parametrize("method", METHODS)
def test_grouped_rows_cover_new_subjects(method):
    def subjects(n, rng):
        groups = np.repeat(np.arange(n), 5)
        y = rng.normal(size=n)[groups] + 0.2 * rng.normal(size=5 * n)
        return rng.uniform(size=(n, 1))[groups], y, groups

    shares = {"told": [], "not told": []}
    for seed in range(20):
        rng = np.random.default_rng(seed)
        (X, y, groups), (new, truth, _) = subjects(120, rng), subjects(100, rng)
        for case, given in zip(shares, (groups, None), strict=True):
            model = Conformal(Nearest(), quantiles=[0.05], method=method, random_state=seed)
            model.fit(X, y, groups=given)
            shares[case].append(covered(model.predict_interval(new), truth).mean())
    assert 0.88 < np.mean(shares["told"]) < 0.97
    assert np.mean(shares["not told"]) < 0.5


@pytest.mark.parametrize("method", METHODS)
def test_no_model_sees_a_row_later_than_those_it_is_judged_on(method):
    time = np.random.default_rng(0).permutation(120)
    model = Conformal(Spy(), method=method).fit(time[:, None], time, time=time)
    for member, spy in enumerate(model.models_):
        assert spy.X.max() < model.held_out_.y[model.members_ == member].min()
        np.testing.assert_array_equal(spy.time, np.arange(len(spy.X)))


def test_groups_and_weights_reach_the_end_of_a_pipeline():
    groups = np.arange(120) // 3
    model = Conformal(make_pipeline("passthrough", Spy()), random_state=0)
    spy = model.fit(groups[:, None], groups, 1 + groups % 2, groups).models_[0][-1]
    assert not np.isin(spy.X, model.held_out_.y).any()
    assert len(set(spy.groups)) == 30
    np.testing.assert_allclose(spy.sample_weight / spy.sample_weight.min(), 1 + spy.X[:, 0] % 2)


@pytest.mark.parametrize("method", METHODS)
def test_the_inner_model_sees_the_frame(method):
    X, y = shops(200)
    spy = Conformal(Spy(), method=method).fit(X, y).models_[0]
    pd.testing.assert_frame_equal(spy.X, X.loc[spy.X.index])
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = Conformal(make_pipeline(encoder, qmodels.create("linear")), method=method).fit(X, y)
    expected = model.predict_quantiles(X)
    np.testing.assert_array_equal(model.predict_quantiles(X.assign(z=1).iloc[:, ::-1]), expected)
    np.testing.assert_array_equal(model.predict_quantiles(X.to_numpy()), expected)


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("method", METHODS)
def test_bounds_never_invert_nor_depend_on_what_else_is_asked(method, symmetric):
    X, y = noisy_line(400)
    model = Conformal("linear", method=method, symmetric=symmetric, random_state=0).fit(X, y)
    far, levels = np.linspace(-50, 50, 41)[:, None], np.arange(2, 99, 3) / 100
    with pytest.warns(ExtrapolationWarning) as caught:
        quantiles = model.predict_quantiles(far, levels)
    assert len(caught) == 1
    assert (np.diff(quantiles) >= 0).all()
    with pytest.warns(ExtrapolationWarning):
        few = model.predict_quantiles(far, levels[[30, 1, 20]])
    np.testing.assert_array_equal(few, quantiles[:, [30, 1, 20]])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_units_do_not_matter(method, scale, shift):
    X, y = noisy_line(100)
    model = Conformal("constant", method=method, random_state=0)
    expected = model.fit(X, y).predict_quantiles(X)
    moved = model.fit(X, scale * y + shift).predict_quantiles(X)
    np.testing.assert_allclose((moved - shift) / scale, expected, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_equal_and_zero_weights_change_nothing(method):
    X, y = noisy_line(100)
    model = Conformal("constant", method=method, random_state=0)
    expected = model.fit(X[:80], y[:80]).predict_quantiles(X)
    model.fit(X, y, sample_weight=0.01 * (np.arange(100) < 80))
    np.testing.assert_array_equal(model.predict_quantiles(X), expected)


def test_weights_act_like_repeated_rows():
    y, weights = np.arange(1.0, 2001), np.repeat([9, 1], 1000)
    weighted = Conformal(Zero(), prefit=True).fit(zeros(2000), y, weights)
    repeated = calibrated(np.repeat(y, weights))
    np.testing.assert_allclose(
        weighted.predict_quantiles(zeros(1)), repeated.predict_quantiles(zeros(1)), rtol=0.01
    )


@pytest.mark.parametrize("method", METHODS)
def test_ties_are_exact(method):
    X, y = noisy_line(400)
    model = Conformal("linear", method=method, random_state=0)
    assert (model.fit(X, np.full(400, 5.0)).predict_quantiles(X) == 5).all()
    assert (model.fit(X, y * (np.arange(400) % 10 < 3)).predict_quantiles(X)[:, :4] == 0).all()


def test_the_models_own_settings_serve_by_default_and_it_is_left_alone():
    X, y = noisy_line(200)
    inner = qmodels.create("constant", quantiles=(0.9, 0.2), bounds=(1.5, 3), random_state=0)
    first, second = (Conformal(inner, method="cv+").fit(X, y) for _ in range(2))
    assert first.predict_quantiles(X[:1]).tolist() == [[3, 1.5]]
    np.testing.assert_array_equal(first.held_out_.y, second.held_out_.y)
    assert first.score(X, y) == -qmodels.mean_pinball(
        y, np.tile([3, 1.5], (200, 1)), np.array([0.9, 0.2]), np.ones(200)
    )
    assert inner.quantiles == (0.9, 0.2)
    assert not hasattr(inner, "levels_")


def test_a_prefit_model_survives_copying_and_serves_levels_that_it_lacks():
    X, y = noisy_line(6000)
    inner = qmodels.create("linear", quantiles=[0.8]).fit(X[:200], y[:200])
    model = clone(Conformal(inner, prefit=True, symmetric=False)).fit(X[200:3000], y[200:3000])
    assert model.models_ == [inner]
    interval = pickle.loads(pickle.dumps(model)).predict_interval(X[3000:], 0.95)
    assert covered(interval, y[3000:]).mean() == pytest.approx(0.95, abs=0.015)


def test_the_cdf_passes_through_the_quantiles():
    X, y = noisy_line(300)
    model = Conformal("linear", symmetric=False, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict_cdf(X, model.predict_quantiles(X, [0.75])), 0.75)


def test_sparse_features_and_clipping_pass_through():
    X, y = noisy_line(200)
    model = Conformal("linear", random_state=0)
    expected = model.fit(X, y).predict_interval(X)
    as_sparse = sparse.csr_array(X)
    np.testing.assert_allclose(model.fit(as_sparse, y).predict_interval(as_sparse), expected, 1e-5)
    low, lower = model.set_params(clip_percentiles=(20, 80)).fit(X, y).predict([[0.05], [0]])
    assert low == lower


def test_it_is_compared_and_tuned_like_any_model():
    X, y = noisy_line(400)
    models = {"split": Conformal("linear"), "cv+": Conformal(Nearest(), method="cv+", cv=2)}
    board = qmodels.compare(X, y, models, cv=2).leaderboard
    assert board.index[0] == "split"
    np.testing.assert_allclose(board.loc[list(models), "coverage"], 0.92, atol=0.05)
    model = Conformal(qmodels.create("linear"), random_state=0)
    assert GridSearchCV(model, {"model__alpha": [9, 0]}, cv=2).fit(X, y).best_index_ == 1


class Broken(Zero):
    def __init__(self, predictions):
        self.predictions = predictions

    def predict_quantiles(self, X, quantiles=None):
        return np.tile(self.predictions, (len(X), 1))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Conformal(LinearRegression()), "ResidualAdapter"),
        (Conformal(Zero), "Pass an instance"),
        (Conformal("forrest"), "Did you mean 'forest'"),
        (Conformal("linear", prefit=True), "needs a fitted model"),
        (Conformal(Zero(), prefit=True, method="cv+"), "cannot be prefit"),
        (Conformal(Zero(), method="jackknife"), "method='jackknife'"),
        (Conformal(Zero(), method="cv+", cv=1), "cv=1"),
        (Conformal(Zero(), calibration_size=25), "calibration_size=25"),
        (Conformal(Zero(), by="Kind"), "Did you mean 'kind'"),
        (Conformal(Zero(), by="x"), "more rows of each category"),
        (Conformal(Zero(), quantiles=[95]), "write 0.95"),
        (Conformal(Zero(), clip_percentiles=(1, 99)), "no clip_percentiles"),
        (Conformal(Broken([0, 1])), "a column for each level"),
        (Conformal(Broken([np.nan] * 7)), "infinite or NaN"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*shops(50))


def test_bad_calls_are_named():
    X, y = noisy_line(50)
    with pytest.raises(NotFittedError):
        Conformal("linear").predict(X)
    with pytest.raises(NotFittedError, match="fit the model first"):
        Conformal(qmodels.create("linear"), prefit=True).fit(X, y)
    with pytest.raises(InputError, match="more distinct groups"):
        Conformal("linear").fit(X, y, groups=np.ones(50))
    with pytest.raises(InputError, match=r"above 0\.5"):
        calibrated(y).predict_bound(zeros(1), 0.1)
    with pytest.raises(InputError, match="side='top'"):
        calibrated(y).predict_bound(zeros(1), side="top")


def test_rounding_never_leaves_out_a_row_that_ties_with_the_bound():
    for centre in np.arange(1, 30) / 10:
        inner = qmodels.create("constant").fit(zeros(20), np.full(20, centre))
        y = np.arange(99) / 10 + 4
        model = Conformal(inner, prefit=True).fit(zeros(99), y)
        (bounds,) = model.predict_quantiles(zeros(1), np.arange(101, 200) / 200)
        assert (bounds >= y).all()
        np.testing.assert_allclose(bounds, y)


def test_a_warning_from_every_fold_is_given_once():
    X, y = noisy_line(100)
    with pytest.warns(UserWarning, match="Zero takes no sample_weight") as caught:
        Conformal(Zero(), method="cv+").fit(X, y, sample_weight=y)
    assert len(caught) == 1
