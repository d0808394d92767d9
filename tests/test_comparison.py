import io
import json
import os
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from qmodels import InputError, MissingDependencyError, compare, create, evaluate
from qmodels.evaluation.harness import candidates, trial
from qmodels.registry import Registration, registrations

LEVELS = [0.05, 0.5, 0.95]
N_ROWS = 240


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(size=N_ROWS), "day": rng.permutation(N_ROWS) // 2})
    X["site"] = rng.integers(0, 12, N_ROWS)
    X.index = [f"row {number}" for number in range(N_ROWS)]
    return X, (5 * X["x"] + rng.normal(size=N_ROWS)).rename("level")


class Plain:
    """A model with the protocol's two methods and nothing else."""

    def fit(self, X, y):
        self.X, self.y = X, y

    def predict_quantiles(self, X, quantiles=None):
        return np.tile(np.quantile(self.y, quantiles), (len(X), 1))


def plain_with(**methods):
    return type("Custom", (Plain,), methods)()


def raising(error):
    def method(*_):
        raise error

    return method


def test_the_leaderboard_scores_the_predictions(data):
    X, y = data
    result = compare(X, y, ["linear"])
    assert result.leaderboard.index.tolist() == ["linear", "constant"]
    assert result.winner == "linear"
    assert result.predictions.index.equals(X.index)
    levels = result.predictions["linear"].columns
    assert levels.tolist() == pytest.approx([0.025, *np.arange(1, 20) / 20, 0.975])
    expected = evaluate(y, result.predictions["linear"], levels).drop("skill")
    assert result.leaderboard.loc["linear", expected.index].tolist() == pytest.approx(
        list(expected)
    )
    best, baseline = result.leaderboard["pinball"]
    assert result.leaderboard["skill"].tolist() == pytest.approx([1 - best / baseline, 0])


def test_predictions_match_a_loop_over_the_folds_in_the_order_of_levels_asked(data):
    X, y = data
    levels = [0.9, 0.1, 0.5]
    expected = np.empty((N_ROWS, 3))
    for train, test in KFold(3).split(X):
        model = create("linear", quantiles=levels).fit(X.iloc[train], y.iloc[train])
        expected[test] = model.predict_quantiles(X.iloc[test])
    result = compare(X, y, "linear", quantiles=levels, cv=KFold(3))
    assert result.predictions["linear"].columns.tolist() == levels
    np.testing.assert_allclose(result.predictions["linear"], expected)


def test_every_registered_model_runs_by_default_unless_it_opts_out(data, monkeypatch):
    slow = Registration(type("Slow", (Plain,), {"compared_by_default": False}), "tests")
    monkeypatch.setitem(registrations(), "slow", slow)
    monkeypatch.setattr(candidates, "available_models", lambda: ["constant", "linear", "slow"])
    assert "slow" in compare(*data, ["slow"], quantiles=LEVELS).leaderboard.index
    assert set(compare(*data, quantiles=LEVELS).leaderboard.index) == {"constant", "linear"}


def test_folds_and_models_are_seeded(data):
    def predict_at_random(self, X, quantiles):
        return np.random.default_rng(self.random_state).normal(size=(len(X), len(quantiles)))

    model = plain_with(random_state=None, predict_quantiles=predict_at_random)
    first, again, other = (
        compare(*data, [model], random_state=seed).predictions for seed in (0, 0, 1)
    )
    assert first.equals(again)
    assert not first["constant"].equals(other["constant"])


def test_the_steps_of_a_pipeline_are_seeded(data):
    model = make_pipeline(RBFSampler(n_components=2), create("linear"))
    first, again = (compare(*data, [model], quantiles=LEVELS).predictions for _ in range(2))
    assert first.equals(again)


@pytest.mark.parametrize("method", ["check_available", "fit", "predict_quantiles"])
def test_a_model_that_exits_fails_alone(data, method):
    models = {
        "quitter": plain_with(**{method: lambda *_: sys.exit("no licence")}),
        "kept": "linear",
    }
    with pytest.warns(UserWarning, match="no licence"):
        result = compare(*data, models, quantiles=LEVELS)
    assert result.failures == {"quitter": "failed: SystemExit: no licence"}
    assert "kept" in result.leaderboard.index


def test_instances_are_labelled_apart_and_left_unchanged(data):
    given = create("linear", quantiles=[0.3], alpha=0.1)
    result = compare(*data, [given, "linear", Plain(), Plain()], quantiles=LEVELS)
    assert set(result.leaderboard.index) == {"linear", "linear-2", "Plain", "Plain-2", "constant"}
    assert given.quantiles == [0.3]
    assert not hasattr(given, "coef_")


def test_pipelines_and_searches_get_the_levels_and_the_groups(data):
    models = {
        "plain": "linear",
        "scaled": make_pipeline(StandardScaler(), create("linear")),
        "tuned": GridSearchCV(create("linear"), {"alpha": [0, 9]}, cv=GroupKFold(2)),
    }
    result = compare(*data, models, quantiles=[0.2, 0.8], groups="site", cv=2)
    for label in ("scaled", "tuned"):
        np.testing.assert_allclose(
            result.predictions[label], result.predictions["plain"], atol=1e-5
        )


def test_twins_have_no_winner(data):
    result = compare(*data, {"one": "linear", "other": "linear"}, quantiles=LEVELS)
    assert result.winner is None
    assert "cannot tell one from other" in repr(result)


def test_no_row_is_predicted_by_a_model_that_saw_a_later_one(data):
    X, y = data
    latest_seen = plain_with(predict_quantiles=lambda self, X, _: [self.X["day"].max()] * len(X))
    result = compare(X, y, [latest_seen], quantiles=[0.5], time="day")
    seen = result.predictions["Custom", 0.5]
    assert seen.isna().tolist() == (X["day"] < 20).tolist()
    assert (seen.dropna() < X["day"][seen.notna()]).all()


def test_groups_stay_whole_and_are_not_a_feature(data):
    X, y = data

    def fit(self, X, y, groups):
        assert "site" not in X
        self.seen = set(groups)
        assert self.seen == set(data[0]["site"][X.index])

    def count_known_groups(self, X, _):
        return [site in self.seen for site in data[0]["site"][X.index]]

    model = plain_with(fit=fit, predict_quantiles=count_known_groups)
    model = make_pipeline(FunctionTransformer(), model)
    result = compare(X, y, [model], quantiles=[0.5], groups="site")
    assert (result.predictions["Custom", 0.5] == 0).all()


def test_a_single_training_group_is_withheld_with_a_warning(data):
    with pytest.warns(UserWarning, match="one value of groups"):
        result = compare(*data, ["linear"], quantiles=LEVELS, groups=np.arange(N_ROWS) % 2)
    assert not result.failures


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (plain_with(fit=raising(KeyError("lost"))), "failed: KeyError: 'lost'"),
        (plain_with(predict_quantiles=lambda self, X, _: np.ones(len(X))), "shape (48,)"),
        (plain_with(predict_quantiles=lambda self, X, _: np.full((len(X), 3), np.nan)), "NaN"),
        (plain_with(fit=raising(MissingDependencyError("Install it."))), "skipped: Install it."),
        (LinearRegression(), "needs the methods fit and predict_quantiles"),
    ],
)
def test_a_failing_model_is_listed_and_the_others_go_on(data, model, reason):
    with pytest.warns(UserWarning, match="^bad "):
        result = compare(*data, {"bad": model, "linear": "linear"}, quantiles=LEVELS)
    assert reason in result.failures["bad"]
    assert result.leaderboard.index.tolist() == ["linear", "constant"]


def test_a_warning_is_shown_once_however_many_folds_raise_it(data):
    def fit(self, X, y):
        warnings.warn(f"The mean is {y.mean()}.", stacklevel=1)
        self.y = y

    with pytest.warns(UserWarning, match="Custom: The mean is") as shown:
        result = compare(*data, [plain_with(fit=fit)], quantiles=LEVELS)
    assert len(shown) == len(result.warnings["Custom"]) == 1


def test_warming_up_is_not_timed(data, monkeypatch):
    ticks = []
    monkeypatch.setattr(trial, "perf_counter", lambda: len(ticks))
    model = plain_with(warm_up=lambda self: ticks.append("warm"))
    result = compare(*data, [model], quantiles=LEVELS, cv=2)
    assert (len(ticks), result.leaderboard.loc["Custom", "fit_seconds"]) == (2, 0)


def test_workers_give_the_same_result_and_a_crash_is_one_models_failure(data):
    models = {"linear": "linear", "crash": plain_with(fit=lambda *_: os._exit(1))}
    with pytest.warns(UserWarning, match="crash failed"):
        parallel = compare(*data, models, quantiles=LEVELS, n_jobs=2)
    serial = compare(*data, ["linear"], quantiles=LEVELS)
    pd.testing.assert_frame_equal(parallel.predictions, serial.predictions)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_progress_bar_is_for_terminals_only(data, capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    compare(*data, ["linear"], quantiles=LEVELS)
    shown = capsys.readouterr().err
    assert "Comparing" in shown if is_terminal else shown == ""


def test_json_has_null_for_scores_that_the_levels_cannot_give(data):
    text = compare(*data, ["linear"], quantiles=[0.9]).to_json()
    content = json.loads(text, parse_constant=pytest.fail)
    assert content["winner"] == content["leaderboard"][0]["model"] == "linear"
    assert content["leaderboard"][0]["coverage"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["linaer"]}, "Did you mean 'linear'"),
        ({"models": [Plain]}, r"Plain\(\)"),
        ({"models": {"constant": "linear"}}, "baseline"),
        ({"quantiles": [5, 95]}, "write 0.05"),
        ({"cv": 1}, "at least 2"),
        ({"n_jobs": 0}, "n_jobs=0"),
        ({"groups": "stie"}, "Did you mean 'site'"),
        ({"groups": np.ones(N_ROWS)}, "same value in every row"),
        ({"cv": KFold(), "time": "day"}, "later than those it tests"),
        ({"cv": KFold(), "groups": "site"}, "splits a group"),
        ({"test": [999]}, "positions below 240"),
        ({"test": [0], "time": "day"}, "test trains on rows later"),
        ({"sample_weight": -np.ones(N_ROWS)}, "negative"),
        ({"cv": [([0, 1], [1, 2])]}, "also trains on"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_bad_settings_are_named(data, options, message):
    with pytest.raises(InputError, match=message):
        compare(*data, **options)


def test_weights_reach_each_fit_and_score(data):
    X, y = data
    X = X.assign(weight=np.arange(N_ROWS) % 4)
    is_test = np.arange(N_ROWS) >= 160
    result = compare(X, y, ["linear"], quantiles=LEVELS, test=is_test, sample_weight="weight")
    weights, X = X["weight"], X.drop(columns="weight")
    model = create("linear", quantiles=LEVELS).fit(X[:160], y[:160], weights[:160])
    expected = evaluate(y[160:], model.predict_quantiles(X[160:]), LEVELS, weights[160:]).drop(
        "skill"
    )
    np.testing.assert_allclose(result.leaderboard.loc["linear", expected.index], expected)


def test_a_model_that_cannot_take_weights_says_so(data):
    with pytest.warns(UserWarning, match="Plain: Its fit takes no sample_weight"):
        compare(*data, [Plain()], quantiles=LEVELS, sample_weight=np.arange(N_ROWS))


@pytest.mark.parametrize("role", ["groups", "time"])
@pytest.mark.parametrize("is_piped", [False, True])
def test_groups_and_time_govern_a_searchs_own_folds_and_reach_its_model(data, role, is_piped):
    X, y = data
    values, fits = X["site" if role == "groups" else "day"], []

    class Spy(type(create("constant"))):
        def fit(self, X, y, sample_weight=None, groups=None, time=None):
            given = {"groups": groups, "time": time}[role]
            assert given.tolist() == values[X.index].tolist()
            assert len(sample_weight) == len(y)
            self.seen_ = given
            fits.append(len(y))
            return super().fit(X, y)

        def predict_quantiles(self, X, quantiles=None):
            assert not np.isin(values[X.index], self.seen_).any()
            assert role == "groups" or values[X.index].min() > self.seen_.max()
            return super().predict_quantiles(X, quantiles)

        def score(self, X, y, sample_weight=None):
            assert len(sample_weight) == len(y)
            return super().score(X, y, sample_weight)

    model = make_pipeline(FunctionTransformer(), Spy()) if is_piped else Spy()
    search = GridSearchCV(model, {}, cv=2, error_score="raise")
    options = {role: values, "sample_weight": np.ones(N_ROWS)}
    result = compare(X[["x"]], y, [search], quantiles=[0.25, 0.75], cv=2, **options)
    assert (result.failures, len(fits)) == ({}, 6)


def test_a_clock_among_the_features_is_no_warning_but_other_wild_values_are(data):
    X, y = data
    X = X.assign(year=X["day"] // 30)
    result = compare(X, y, ["linear"], quantiles=LEVELS, time="day")
    assert (result.all_warnings(), result.data.clocks) == ([], ("day", "year"))
    X.loc[X["day"].idxmax(), "x"] = 1000
    with pytest.warns(UserWarning, match=r"^Some rows lie far outside .* \['x'\]") as shown:
        compare(X, y, ["linear"], quantiles=LEVELS, time="day")
    assert len(shown) == 1


def test_refitted_models_that_are_equally_good_rarely_have_a_winner():
    def line_on(column):
        def fit(self, X, y):
            self.line = np.polynomial.Polynomial.fit(X[:, column], y, 1)

        return plain_with(fit=fit, predict_quantiles=lambda self, X, _: self.line(X[:, column]))

    rng, models = np.random.default_rng(0), [line_on(0), line_on(1)]
    tables = rng.normal(size=(60, 200, 3))
    winners = [compare(t[:, :2], t.sum(axis=1), models, quantiles=[0.5]).winner for t in tables]
    assert sum(winner is not None for winner in winners) <= 5


def test_the_opening_says_where_the_leader_fails():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(size=3000), "shop": rng.choice([*"abcdefghij"], 3000)})
    y = np.maximum(6 * X["x"] + rng.normal(0, np.where(X["shop"] == "c", 2, 0.5)), 0).rename(
        "sales"
    )
    blind = plain_with(predict_quantiles=lambda self, X, _: 6 * X[["x"]].to_numpy() + [-1, 0, 1])
    result = compare(X, y, [blind], quantiles=LEVELS)
    assert result.weak_spots("Custom").loc[0, ["by", "bin"]].tolist() == ["shop", "c"]
    assert "where shop is c, 5" in repr(result)
    assert "below 0 in 17% of rows, though sales is never negative" in repr(result)


def test_the_opening_names_the_worst_period_of_a_run_of_breaches():
    time = pd.date_range("2023-01-01", periods=2400, freq="6h")
    y = np.random.default_rng(0).normal(3.0 * (time.strftime("%Y-%m") == "2024-02"))
    fixed = plain_with(
        predict_quantiles=lambda self, X, _: np.tile([-1.645, 0, 1.645], (len(X), 1))
    )
    result = compare(np.zeros((2400, 1)), y, [fixed], quantiles=LEVELS, time=time)
    worst = np.mean(y[time.strftime("%Y-%m") == "2024-02"] > 1.645)
    assert f"0.95 quantile overall, but {worst:.0%} in its worst period, 2024-02." in repr(result)


def test_importance_is_the_same_for_a_model_that_has_to_be_fitted_again(data):
    local = type("Local", (type(create("linear")),), {})()
    result = compare(*data, ["linear", local], quantiles=LEVELS)
    assert result.runs["Local"].trials[-1].pickled_model is None
    assert result.importance("linear").index[0] == "x"
    pd.testing.assert_frame_equal(result.importance("Local"), result.importance("linear"))


def test_csv_and_the_notebook_keep_names_as_text(data):
    result = compare(*data, {"=<b>1": "linear"}, quantiles=LEVELS)
    table = pd.read_csv(io.StringIO(result.to_csv()), index_col="model")
    assert table.index.tolist() == ["'=<b>1", "constant"]
    assert table["pinball"].tolist() == pytest.approx(result.leaderboard["pinball"].tolist())
    assert table.loc["constant", "low"] > 0
    assert "=&lt;b&gt;1 wins" in result._repr_html_()
    assert "<b>" not in result._repr_html_()
