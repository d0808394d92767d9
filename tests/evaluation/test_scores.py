import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import linprog
from sklearn import metrics
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qmodels import InputError, create, evaluate
from qmodels.evaluation import Forecast, Scorer, decompose_loss

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def noisy_forecast(seed, n_rows=60):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n_rows)
    return y, np.sort(y[:, None] / 2 + rng.normal(size=(n_rows, len(LEVELS))), axis=1)


@pytest.mark.parametrize("weights", [None, np.arange(60.0)])
def test_scores_agree_with_scikit_learn(weights):
    y, predictions = noisy_forecast(0)
    scores = evaluate(y, predictions, LEVELS, sample_weight=weights)
    by_level = {
        f"pinball_{level}": metrics.mean_pinball_loss(y, column, alpha=level, sample_weight=weights)
        for level, column in zip(LEVELS, predictions.T, strict=True)
    }
    median = predictions[:, 2]
    expected = by_level | {
        "pinball": np.mean(list(by_level.values())),
        "rmse": metrics.root_mean_squared_error(y, median, sample_weight=weights),
        "mae": metrics.mean_absolute_error(y, median, sample_weight=weights),
        "r2": metrics.r2_score(y, median, sample_weight=weights),
    }
    assert scores[list(expected)].to_dict() == pytest.approx(expected)


def test_skill_at_the_median_is_scikit_learns_d2():
    y, predictions = noisy_forecast(1)
    expected = metrics.d2_absolute_error_score(y, predictions[:, 2])
    assert evaluate(y, predictions[:, 2], [0.5])["skill"] == pytest.approx(expected)


@pytest.mark.parametrize(("y", "expected"), [(10, 4), (13, 14), (6, 24)])
def test_interval_score_adds_a_penalty_for_each_miss(y, expected):
    scores = evaluate([y], [[8, 10, 12]], [0.1, 0.5, 0.9])
    assert scores[["nominal_coverage", "width"]].tolist() == [0.8, 4]
    assert scores["interval_score"] == pytest.approx(expected)


@pytest.mark.parametrize("y", [[0, 10], [[0], [10]], pd.DataFrame({"y": [0, 10]})])
def test_a_column_of_targets_is_not_broadcast(y):
    scores = evaluate(y, [[0, 0, 0], [10, 10, 10]], [0.05, 0.5, 0.95])
    assert scores[["pinball", "coverage"]].tolist() == [0, 1]


def test_the_true_distribution_of_many_zeros_is_calibrated():
    rng = np.random.default_rng(0)
    y = rng.uniform(size=20_000) * (rng.uniform(size=20_000) > 0.7)
    scores = evaluate(y, np.tile([0, 1 / 6], (len(y), 1)), [0.25, 0.75])
    assert scores["coverage"] == pytest.approx(0.75, abs=0.01)
    assert scores["coverage_error"] == 0


def test_without_ties_the_coverage_error_is_the_plain_gap():
    scores = evaluate(*noisy_forecast(2), LEVELS)
    assert scores["coverage_error"] == pytest.approx(abs(scores["coverage"] - 0.9))


def test_scores_that_the_levels_cannot_give_are_nan():
    scores = evaluate([1, 2], [2, 2], [0.9])
    assert scores["pinball"] == pytest.approx(0.05)
    assert scores[["coverage", "width", "rmse", "r2"]].isna().all()


def test_a_constant_target_has_no_skill_or_r2():
    assert evaluate([0.1] * 7, [0.2] * 7, [0.5])[["skill", "r2"]].isna().all()


def test_columns_labelled_with_levels_are_matched_by_label():
    y, predictions = noisy_forecast(3)
    backwards = pd.DataFrame(predictions, columns=LEVELS).iloc[:, ::-1]
    pd.testing.assert_series_equal(evaluate(y, backwards, LEVELS), evaluate(y, predictions, LEVELS))


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 999), st.permutations(range(len(LEVELS))))
def test_the_order_of_levels_is_free_and_weights_act_like_repeated_rows(seed, order):
    y, predictions = noisy_forecast(seed)
    counts = np.random.default_rng(seed).integers(0, 4, len(y))
    weighted = evaluate(y, predictions[:, order], np.take(LEVELS, order), sample_weight=counts)
    repeated = evaluate(y.repeat(counts), predictions.repeat(counts, axis=0), LEVELS)
    pd.testing.assert_series_equal(weighted, repeated)


@pytest.mark.parametrize(
    ("y", "predictions", "levels", "message"),
    [
        ([1, 2, 3], np.ones((2, 3)), [0.1, 0.9], r"shape \(2, 3\), not \(3, 2\)"),
        ([1, 2], [1, np.nan], [0.5], "NaN or infinite in 1 of 2 rows"),
        ([1, np.nan], [1, 2], [0.5], "target y is missing"),
        ([1, 2], ["a", "b"], [0.5], "table of numbers"),
        ([1, 2], [1, 2], [95], "write 0.95"),
        ([1], [[1, 1]], [0.5, 0.5], "0.5 twice"),
        ([1], pd.DataFrame({0.1: [1]}), [0.9], r"no column for \[0.9\]"),
        ([], [], [0.5], "no rows"),
    ],
)
def test_bad_input_is_named(y, predictions, levels, message):
    with pytest.raises(InputError, match=message):
        evaluate(y, predictions, levels)


def test_long_tables_are_scored_in_blocks_to_the_same_result():
    y, predictions = noisy_forecast(0, 20_001)
    expected = metrics.mean_pinball_loss(y, predictions[:, 0], alpha=LEVELS[0])
    assert evaluate(y, predictions, LEVELS)["pinball_0.05"] == pytest.approx(expected)


def test_the_weighted_interval_score_needs_a_median_and_central_intervals():
    assert evaluate([10], [[8, 10, 12]], [0.1, 0.5, 0.9])["wis"] == pytest.approx(
        0.266667, abs=1e-6
    )
    # y = 13 is 3 from the median, and the 80% interval scores 14.
    expected = (3 / 2 + 0.2 / 2 * 14) / 1.5
    assert evaluate([13], [[8, 10, 12]], [0.1, 0.5, 0.9])["wis"] == pytest.approx(expected)
    assert np.isnan(evaluate([10], [[8, 10, 12]], [0.1, 0.5, 0.8])["wis"])


@pytest.mark.parametrize(
    ("levels", "tolerance"),
    [(np.arange(1, 200) / 200, 0.001), (np.r_[0.025, np.arange(1, 20) / 20, 0.975], 0.005)],
)
def test_crps_matches_the_normals_closed_form(levels, tolerance):
    y = np.random.default_rng(0).normal(size=2000)
    exact = y * (2 * stats.norm.cdf(y) - 1) + 2 * stats.norm.pdf(y) - np.pi**-0.5
    found = evaluate(y, np.tile(stats.norm.ppf(levels), (2000, 1)), levels)["crps"]
    assert found == pytest.approx(exact.mean(), rel=tolerance)


def test_few_levels_give_no_crps():
    assert np.isnan(evaluate(*noisy_forecast(0), LEVELS)["crps"])


def test_the_decomposition_of_a_worked_example():
    parts = decompose_loss(Forecast.check([1, 3, 2, 6], [2, 3, 4, 5], [0.5])).loc[0.5]
    assert parts.to_dict() == pytest.approx(
        {"pinball": 0.5, "miscalibration": 0.375, "discrimination": 0.625, "uncertainty": 0.75}
    )


def least_isotonic_loss(x, y, weights, level):
    """By linear programming: a fit for each distinct x, and each row's two slacks."""
    cells = np.unique(x, return_inverse=True)[1]
    fits, slack = np.eye(cells.max() + 1), np.eye(len(y))
    rising = np.hstack([-np.diff(fits, axis=0), np.zeros((len(fits) - 1, 2 * len(y)))])
    costs = np.r_[np.zeros(len(fits)), level * weights, (1 - level) * weights] / weights.sum()
    bounds = [(None, None)] * len(fits) + [(0, None)] * 2 * len(y)
    equal = np.hstack([fits[cells], slack, -slack])
    return linprog(costs, rising, np.zeros(len(rising)), equal, y, bounds).fun


@pytest.mark.parametrize("seed", range(12))
def test_the_recalibrated_loss_is_the_linear_programmes_under_ties_and_weights(seed):
    y, predictions = (part.round(seed % 3) for part in noisy_forecast(seed))
    weights = np.random.default_rng(seed).integers(0, 4, len(y)) if seed % 2 else np.ones(len(y))
    parts = decompose_loss(Forecast.check(y, predictions, LEVELS, weights))
    columns = zip(predictions.T, LEVELS, strict=True)
    least = [least_isotonic_loss(x, y, weights, level) for x, level in columns]
    assert (parts["pinball"] - parts["miscalibration"]).tolist() == pytest.approx(least)
    assert (parts["uncertainty"] - parts["discrimination"]).tolist() == pytest.approx(least)


@pytest.fixture
def line():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 1))
    return X, 3 * X[:, 0] + rng.normal(size=120)


@pytest.mark.parametrize("name", ["pinball", "wis", "interval_score", "skill", "mae"])
def test_a_search_tunes_a_pipeline_by_any_scorer(line, name):
    model = make_pipeline(StandardScaler(), create("linear"))
    grid = {f"{model.steps[-1][0]}__alpha": [9, 0]}
    search = GridSearchCV(model, grid, scoring=Scorer(name), cv=2, error_score="raise").fit(*line)
    assert search.best_index_ == 1


def test_the_pinball_scorer_is_the_models_own_score_also_with_weights(line):
    model, weights = create("linear").fit(*line), np.arange(120)
    assert Scorer()(model, *line, weights) == pytest.approx(model.score(*line, weights))
    assert cross_val_score(model, *line, scoring=Scorer()) == pytest.approx(
        cross_val_score(model, *line)
    )


def test_a_scorer_that_cannot_work_says_why(line):
    with pytest.raises(InputError, match="Did you mean 'crps'"):
        Scorer("crsp")
    with pytest.raises(InputError, match="cannot give crps"):
        Scorer("crps")(create("linear").fit(*line), *line)
