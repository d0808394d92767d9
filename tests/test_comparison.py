import json
import os
import sys
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from qmodels import InputError, MissingDependencyError, compare, create, evaluate
from qmodels.evaluation import candidates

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


def test_every_registered_model_runs_by_default(data, monkeypatch):
    monkeypatch.setattr(candidates, "available_models", lambda: ["constant", "linear"])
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


@pytest.mark.filterwarnings("ignore:.*outside the training range")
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


def test_warming_up_is_not_timed(data):
    model = plain_with(warm_up=lambda self: time.sleep(0.2))
    start = time.perf_counter()
    result = compare(*data, [model], quantiles=LEVELS, cv=2)
    assert time.perf_counter() - start > 0.2
    assert result.leaderboard.loc["Custom", "fit_seconds"] < 0.1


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
        ({"cv": ShuffleSplit(random_state=0)}, "more than once"),
        ({"cv": [([0, 1], [1, 2])]}, "also trains on"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_bad_settings_are_named(data, options, message):
    with pytest.raises(InputError, match=message):
        compare(*data, **options)
