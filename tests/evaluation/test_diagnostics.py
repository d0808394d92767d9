import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter

from qmodels import InputError
from qmodels.evaluation import (
    Forecast,
    calibration_by_level,
    coverage_by_feature,
    coverage_by_group,
    coverage_by_interval,
    coverage_by_prediction,
    coverage_by_time,
    loss_by_time,
    rank_histogram,
)
from qmodels.evaluation.diagnostics.bins import equal_bins

LEVELS = np.array([0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975])
Z = stats.norm.ppf(LEVELS)


@pytest.fixture
def widening():
    """A feature, and a target whose spread grows with it."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0.1, 10, 10_000)
    return x[:, None], 2 * x + rng.normal(0, x)


def test_the_true_quantiles_cover_as_they_should(widening):
    x, y = widening
    table = coverage_by_interval(Forecast.check(y, 2 * x + x * Z, LEVELS))
    assert table["nominal"].tolist() == [0.5, 0.9, 0.95]
    assert table["coverage_error"].max() < 0.015
    assert table["width"][1] == pytest.approx(2 * 1.644854 * x.mean())


def test_ties_on_a_bound_do_not_look_like_miscalibration():
    y = np.random.default_rng(0).poisson(0.4, 5000)
    forecast = Forecast.check(y, np.tile(stats.poisson.ppf(LEVELS, 0.4), (len(y), 1)), LEVELS)
    table = coverage_by_interval(forecast)
    assert table["coverage"][0] > 0.9
    assert table["tie_aware_coverage"].tolist() == [0.5, 0.9, 0.95]


def test_bins_expose_a_constant_width_that_is_right_on_average(widening):
    x, y = widening
    residuals = np.quantile(y - 2 * x[:, 0], LEVELS)
    table = coverage_by_prediction(Forecast.check(y, 2 * x + residuals, LEVELS))
    assert table["rows"].tolist() == [1000] * 10
    assert table["low"].iloc[0] > 0.9 > table["high"].iloc[-1]


def test_error_bars_are_wilsons(widening):
    x, y = widening
    first = coverage_by_prediction(Forecast.check(y, 2 * x + x * Z, LEVELS)).iloc[0]
    expected = stats.binomtest(round(first["coverage"] * 1000), 1000).proportion_ci(method="wilson")
    assert (first["low"], first["high"]) == pytest.approx(expected)


def test_copies_within_a_group_do_not_shrink_the_error_bars():
    y = np.random.default_rng(0).normal(size=200)
    alone = Forecast.check(y, np.tile(Z, (200, 1)), LEVELS)
    copies = alone._replace(rows=alone.rows._replace(groups=np.arange(200)))
    copies = copies.take(np.arange(200).repeat(10))
    bars = [coverage_by_prediction(forecast)["low"].item() for forecast in (alone, copies)]
    assert bars[1] == pytest.approx(bars[0], abs=0.002)


def test_levels_that_form_no_interval_give_empty_tables():
    forecast = Forecast.check([1, 2], [1, 2], [0.9])
    assert coverage_by_interval(forecast).empty
    assert coverage_by_prediction(forecast).empty


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([4, 3, 2, 1], [1, 1, 0, 0]),
        ([0, 0, 0, 1], [0, 0, 0, 1]),
        ([0, 1, 1, 1], [0, 1, 1, 1]),
        ([5, 5, 5, 5], [0, 0, 0, 0]),
    ],
)
def test_bins_never_part_equal_values(values, expected):
    assert equal_bins(np.array(values), 2).tolist() == expected


def standard(y, **structure):
    """The forecast that is right for a standard normal target."""
    return Forecast.check(y, np.tile(Z, (len(y), 1)), LEVELS, **structure)


def rain(n_rows=5000):
    """A target that is 0 in 70% of rows, and its true quantiles."""
    rng = np.random.default_rng(0)
    y = rng.uniform(size=n_rows) * (rng.uniform(size=n_rows) > 0.7)
    return y, np.tile(np.maximum(LEVELS - 0.7, 0) / 0.3, (n_rows, 1))


def test_the_true_distribution_of_many_zeros_is_calibrated_and_flat():
    forecast = Forecast.check(*rain(), LEVELS)
    table = calibration_by_level(forecast)
    assert table.loc[3, ["below", "share", "at_or_below"]].tolist() == pytest.approx(
        [0, 0.5, 0.7], abs=0.02
    )
    assert not table["flagged"].any()
    histogram = rank_histogram(forecast)
    assert histogram["share"].to_numpy() == pytest.approx(np.diff([0, *LEVELS, 1]), abs=0.01)


def test_negative_rain_is_miscalibrated_even_where_its_interval_covers_as_it_should():
    y, quantiles = rain()
    quantiles[:, :2], quantiles[:, -2] = -1, 2 / 3
    forecast = Forecast.check(y, quantiles, LEVELS)
    assert coverage_by_interval(forecast).set_index("nominal").loc[0.9, "coverage_error"] < 0.01
    assert calibration_by_level(forecast).query("flagged")["level"].tolist() == [0.025, 0.05, 0.95]


def test_without_ties_the_rank_histogram_is_that_of_the_probability_integral_transform():
    y = np.random.default_rng(0).normal(0, 2, 2000)
    weights = np.arange(2000.0)
    expected, _ = np.histogram(stats.norm.cdf(y), [0, *LEVELS, 1], weights=weights, density=True)
    found = rank_histogram(standard(y, sample_weight=weights))["density"]
    assert found.to_numpy() == pytest.approx(expected)


def test_p_values_are_the_exact_binomials():
    table = coverage_by_group(
        standard(np.random.default_rng(0).normal(0, 1.2, 600), groups=np.arange(600) % 3)
    )
    covered = stats.binom(200, 0.9).cdf((table["coverage"] * 200).round())
    assert table["p_value"].to_numpy() == pytest.approx(2 * covered)


def test_the_worst_of_28_groups_looks_bad_but_is_rarely_flagged():
    rng = np.random.default_rng(0)
    groups = np.arange(28).repeat(9)
    draws = (rng.normal(size=len(groups)) for _ in range(200))
    tables = [coverage_by_group(standard(y, groups=groups)) for y in draws]
    assert np.median([table["coverage"].min() for table in tables]) == pytest.approx(0.67, abs=0.01)
    assert np.mean([table["flagged"].any() for table in tables]) < 0.05


def test_a_bad_group_is_flagged_by_name():
    groups = np.array(["north", "south", "east"]).repeat(300)
    y = np.random.default_rng(0).normal(0, np.where(groups == "south", 2, 1))
    assert coverage_by_group(standard(y, groups=groups)).query("flagged")["bin"].tolist() == [
        "south"
    ]


def test_a_persistent_series_is_rarely_flagged_once_its_time_is_known():
    time = np.arange(3000)
    series = lfilter([0.19**0.5], [1, -0.9], np.random.default_rng(0).normal(size=(100, 3000)))
    blind = [coverage_by_feature(standard(y), time, 24)["flagged"].any() for y in series]
    aware = [coverage_by_time(standard(y, time=time))["flagged"].any() for y in series]
    assert np.mean(blind) > 0.9
    assert np.mean(aware) < 0.1


def test_shared_effects_of_groups_are_rarely_taken_for_those_of_a_feature():
    rng, groups = np.random.default_rng(0), np.arange(100).repeat(20)
    draws = (0.8 * rng.normal(size=100)[groups] + 0.6 * rng.normal(size=2000) for _ in range(100))
    tables = [coverage_by_feature(standard(y, groups=groups), groups) for y in draws]
    assert np.mean([table["flagged"].any() for table in tables]) < 0.1


def test_one_bad_month_is_found_behind_a_good_overall_rate():
    time = pd.date_range("2023-01-01", "2024-12-31", freq="3h")
    y = np.random.default_rng(0).normal(np.where((time.year == 2024) & (time.month == 2), 0.9, 0))
    forecast = standard(y, time=time)
    table = coverage_by_time(forecast, level=0.95)
    assert np.mean(y > Z[-2]) < 0.06
    assert table.query("flagged")["bin"].tolist() == ["2024-02"]
    assert table["coverage"].min() == pytest.approx(0.77, abs=0.05)
    losses = loss_by_time(forecast).set_index("bin")["pinball"]
    assert (len(losses), losses.idxmax()) == (24, "2024-02")


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (["b", "a", None] * 40, ["(missing)", "a", "b"]),
        ([1, 0, np.nan] * 40, ["0", "1", "(missing)"]),
        (np.arange(120.0) + 1e6, [f"{1000000 + n} to {1000029 + n}" for n in (0, 30, 60, 90)]),
        (pd.date_range("2024-01-01", periods=120), ["2024-01", "2024-02", "2024-03", "2024-04"]),
    ],
)
def test_features_of_every_kind_are_binned_with_no_row_left_out(values, labels):
    table = coverage_by_feature(standard(np.zeros(120)), values)
    assert (table["bin"].tolist(), table["rows"].sum()) == (labels, 120)


def test_weights_act_like_repeated_rows_and_an_empty_bin_is_left_out():
    rng = np.random.default_rng(0)
    y, groups = rng.normal(size=300), np.arange(300) % 3
    counts = rng.integers(1, 4, 300) * (groups > 0)
    weighted = coverage_by_group(standard(y, sample_weight=counts, groups=groups))
    repeated = coverage_by_group(standard(y.repeat(counts), groups=groups.repeat(counts)))
    pd.testing.assert_frame_equal(weighted[["bin", "coverage"]], repeated[["bin", "coverage"]])


@pytest.mark.parametrize(
    ("diagnose", "message"),
    [
        (coverage_by_group, "Pass groups="),
        (coverage_by_time, "Pass time="),
        (lambda forecast: coverage_by_feature(forecast, [1, 2]), "one value for each row"),
        (lambda forecast: coverage_by_prediction(forecast, level=0.8), "no predictions at level"),
        (lambda forecast: coverage_by_prediction(forecast, 0), "n_bins=0"),
    ],
)
def test_what_a_diagnostic_lacks_is_named(diagnose, message):
    with pytest.raises(InputError, match=message):
        diagnose(standard(np.zeros(5)))


def test_a_period_can_be_chosen_where_the_times_are_dates():
    dates = pd.date_range("2023-12-30", "2024-02-01")
    y = 2.0 * (dates.month == 1)
    forecast = Forecast.check(y, np.ones(len(y)), [0.9], time=dates)
    months = coverage_by_time(forecast, "month", level=0.9)
    assert months[["bin", "rows", "coverage"]].to_numpy().tolist() == [
        ["2023-12", 2, 1],
        ["2024-01", 31, 0],
        ["2024-02", 1, 1],
    ]
    assert loss_by_time(forecast, "year")["bin"].tolist() == ["2023", "2024"]
    with pytest.raises(InputError, match=r"period.*month"):
        coverage_by_time(forecast, "M")
    with pytest.raises(InputError, match="needs dates"):
        coverage_by_time(Forecast.check(y, y, [0.9], time=range(len(y))), "month")
