import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from qmodels import InputError, compare, create, evaluation, report


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(size=900), r"$\bad{$": rng.choice(["$1-$2", "b"], 900)})
    y = 4 * X["x"] + rng.normal(size=900)
    options = {"groups": np.arange(900) % 90, "time": pd.date_range("2020-01-01", periods=900)}
    return compare(X, y, ["linear"], quantiles=[0.05, 0.5, 0.95], cv=2, **options)


@pytest.fixture(scope="module")
def tables(result):
    """The tables that each plot takes."""
    forecast = result.forecast("linear")
    model = create("linear").fit(result.data.table, result.data.rows.y)
    coverages = [
        evaluation.coverage_by_prediction(forecast),
        evaluation.coverage_by_feature(forecast, result.feature(r"$\bad{$")),
        evaluation.coverage_by_group(forecast),
        evaluation.coverage_by_time(forecast, level=0.95),
    ]
    return {
        "plot_breaches": [evaluation.backtest_breaches(forecast)],
        "plot_calibration_by_level": [evaluation.calibration_by_level(forecast)],
        "plot_centiles": [evaluation.centile_table(model, {"x": [0.2, 0.8], r"$\bad{$": "b"})],
        "plot_coverage": coverages,
        "plot_coverage_by_interval": [evaluation.coverage_by_interval(forecast)],
        "plot_decomposition": [evaluation.decompose_loss(forecast)],
        "plot_differences": [result.differences],
        "plot_importance": [result.importance("linear")],
        "plot_loss_by_time": [evaluation.loss_by_time(forecast)],
        "plot_rank_histogram": [evaluation.rank_histogram(forecast)],
        "plot_rolling_breach_rate": [evaluation.rolling_breach_rate(forecast, 0.95)],
        "plot_timeline": [evaluation.timeline(forecast)],
    }


@pytest.mark.parametrize("name", [name for name in dir(report) if name.startswith("plot_")])
def test_each_plot_draws_on_the_axes_given_and_returns_them(tables, name):
    for table in tables[name]:
        ax = Figure().subplots()
        assert getattr(report, name)(table, ax) is ax
        assert ax.has_data()
        assert ax.get_xlabel()
        ax.figure.savefig(io.BytesIO(), format="svg")


def test_rings_are_on_the_flagged_bins_and_a_plot_can_make_its_own_axes(tables):
    table = tables["plot_coverage"][0]
    ax = report.plot_coverage(table.assign(flagged=table.index == 2))
    pyplot.close(ax.figure)
    (ring,) = ax.lines[-1].get_xydata()
    assert ring.tolist() == table.loc[2, ["place", "tie_aware_coverage"]].tolist()


def test_a_long_rolling_rate_is_thinned_but_keeps_its_peak():
    y = np.random.default_rng(0).normal(size=50_000)
    forecast = evaluation.Forecast.check(y, np.full(50_000, 1.645), [0.95])
    table = evaluation.rolling_breach_rate(forecast, 0.95, 100)
    drawn = report.plot_rolling_breach_rate(table, Figure().subplots()).lines[0].get_ydata()
    assert len(drawn) <= 400
    assert drawn.max() == table["rate"].max()


def test_a_timeline_marks_only_the_breaches_of_its_outermost_levels():
    predictions = np.tile([-2.0, -1, 1, 2], (5, 1))
    forecast = evaluation.Forecast.check(
        [-3, -2, 1.5, 2, 4], predictions, [0.05, 0.25, 0.75, 0.95], time=range(5)
    )
    ax = report.plot_timeline(evaluation.timeline(forecast), Figure().subplots())
    drawn = {line.get_label(): line.get_xydata().tolist() for line in ax.lines}
    assert (drawn["below 0.05"], drawn["above 0.95"]) == ([[0, -3]], [[4, 4]])


def test_centile_curves_are_labelled_and_need_one_varying_feature():
    index = pd.MultiIndex.from_product([["boy"], [2, 1]], names=["sex", "age"])
    table = pd.DataFrame([[5, 6], [3, 4]], index, [0.03, 0.5])
    ax = report.plot_centiles(table.loc["boy"], Figure().subplots())
    assert [(text.get_text(), text.xy) for text in ax.texts] == [("3%", (2, 5)), ("50%", (2, 6))]
    with pytest.raises(InputError, match=r"table.loc\['boy'\]"):
        report.plot_centiles(table, ax)
