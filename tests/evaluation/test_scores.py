import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from qmodels import InputError, evaluate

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
