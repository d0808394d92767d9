import numpy as np
import pandas as pd
import pytest

from qmodels import InputError
from qmodels.evaluation import (
    Forecast,
    backtest_breaches,
    christoffersen,
    kupiec,
    rolling_breach_rate,
)

RUN = np.r_[[-1.0] * 8, 1, 2, 7, 1, [-1] * 8]


def against_zero(y, level, **structure):
    return Forecast.check(y, np.zeros(len(y)), [level], **structure)


def backtest(y, level, **structure):
    return backtest_breaches(against_zero(y, level, **structure)).iloc[0]


def evenly(n_breaches, n_rows):
    y = -np.ones(n_rows)
    y[np.linspace(0, n_rows - 1, n_breaches).astype(int)] = 1
    return y


@pytest.mark.parametrize(
    ("n_breaches", "expected"), [(0, (5.025168, 0.024982)), (5, (1.956810, 0.161855))]
)
def test_kupiec(n_breaches, expected):
    assert kupiec(n_breaches, 250, 0.01) == pytest.approx(expected, abs=1e-6)
    found = backtest(evenly(n_breaches, 250), 0.99)
    assert (found["kupiec"], found["kupiec_p"]) == pytest.approx(expected, abs=1e-6)


def test_christoffersen():
    assert christoffersen(RUN > 0) == pytest.approx((7.710238, 0.005491), abs=1e-6)
    assert christoffersen(np.zeros(9)) == (0, 1)


@pytest.mark.parametrize(("sign", "level", "side"), [(1, 0.9, "above"), (-1, 0.1, "below")])
def test_either_tail_is_tested_in_time_order(sign, level, side):
    time = np.random.default_rng(0).permutation(20)
    found = backtest(sign * RUN[time], level, time=time)
    columns = ["side", "breaches", "longest_run", "worst_shortfall"]
    assert found[columns].tolist() == [side, 4, 4, 7]
    assert found["christoffersen"] == pytest.approx(7.710238, abs=1e-6)


@pytest.mark.parametrize(
    ("y", "verdict"),
    [
        (evenly(0, 250), "too little data"),
        (evenly(3, 250), "too little data"),
        (evenly(15, 250), "too many"),
        (evenly(20, 2000), "passed"),
        (evenly(40, 2000), "too many"),
        (evenly(4, 2000), "too few"),
        (np.sort(evenly(20, 2000)), "not independent"),
        (np.sort(evenly(40, 2000)), "too many, not independent"),
    ],
)
def test_verdicts(y, verdict):
    assert backtest(y, 0.99)["verdict"] == verdict


def test_a_right_model_usually_passes():
    draws = np.random.default_rng(0).normal(-1.644854, size=(200, 1000))
    assert 0.85 < np.mean([backtest(y, 0.95)["verdict"] == "passed" for y in draws]) < 0.97


def test_a_floor_that_the_target_often_touches_is_not_too_cautious():
    y = np.random.default_rng(0).poisson(0.4, 2000)
    assert backtest(y, 0.05)[["breaches", "verdict"]].tolist() == [0, "passed"]
    assert (rolling_breach_rate(against_zero(y, 0.05), 0.05)["rate"] == 0.05).all()


def test_runs_stay_within_a_group_and_are_unknown_without_an_order():
    y, time = np.array([-1, 1, 1, 1, 1, -1]), [0, 0, 1, 1, 2, 2]
    assert backtest(y, 0.9, time=time, groups=[0, 1] * 3)["longest_run"] == 2
    assert backtest(y, 0.9, time=time)[["longest_run", "christoffersen_p"]].isna().all()


def test_the_rolling_rate_is_pandas_rolling_mean():
    y, time = np.random.default_rng(0).normal(size=90), pd.date_range("2024-01-01", periods=90)
    forecast = against_zero(y[::-1], 0.8, time=time[::-1])
    found = rolling_breach_rate(forecast, 0.8, 10).set_index("time")["rate"]
    assert found.to_dict() == pd.Series(y > 0, time).rolling(10).mean().dropna().to_dict()
    with pytest.raises(InputError, match="longer than the 90 moments"):
        rolling_breach_rate(forecast, 0.8, 91)
