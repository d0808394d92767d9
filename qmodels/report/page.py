"""The report: one HTML page that needs no other file and no network."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from qmodels.data.schema import take_rows
from qmodels.evaluation.results import Results
from qmodels.evaluation.scores import loss_by_level
from qmodels.report import summary
from qmodels.report.canvas import Look, assign_looks, image
from qmodels.report.coverage_plots import (
    plot_calibration,
    plot_coverage_by_prediction,
    plot_loss_by_level,
    plot_widths,
)
from qmodels.report.features import BinnedFeature, choose_feature
from qmodels.report.forecast_plots import (
    TargetAxis,
    fan_intervals,
    line_levels,
    plot_band,
    plot_fan,
)

NARROWEST_PLOTTED = 0.5

_templates = Environment(
    loader=PackageLoader("qmodels.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class Chart(NamedTuple):
    title: str
    source: str


def render_page(results: Results, feature_name: Hashable | None = None) -> str:
    leader = next(iter(results.forecasts.values()))
    table = pd.DataFrame(take_rows(results.data.table, results.tested))
    feature = choose_feature(table, leader.predictions.mean(axis=1), feature_name)
    # In the order asked, not by rank, so that a model keeps its colour from one run to the next.
    looks = assign_looks(results.runs)
    band = leader.headline_interval()
    return _templates.get_template("page.html").render(
        target=results.data.target_name,
        setting=summary.setting(results),
        verdict=summary.verdict(results),
        leaderboard=summary.leaderboard_text(results),
        contenders=results.contenders,
        interval_note=summary.interval_note(results),
        notices=summary.notices(results),
        looks=looks,
        overview=_overview(results, looks),
        details=_details(results, looks, feature),
        feature=feature,
        band=band and summary.percent(band.nominal),
        fans=[summary.percent(interval.nominal) for interval in fan_intervals(leader)],
        lines=[f"{level:g}" for level in leader.levels[line_levels(leader)]],
    )


def _overview(results: Results, looks: Mapping[str, Look]) -> list[Chart]:
    """The charts that hold all models."""
    charts = []
    tables = {name: _plotted(results.coverage_by_interval(name)) for name in results.forecasts}
    if not any(table.empty for table in tables.values()):
        charts += [
            Chart("Nominal against actual coverage", image(plot_calibration, tables, looks)),
            Chart("Width of the intervals", image(plot_widths, tables, looks)),
        ]
    losses = pd.DataFrame(
        {name: loss_by_level(forecast) for name, forecast in results.forecasts.items()},
        sorted(results.quantiles),
    )
    return [*charts, Chart("Loss by level", image(plot_loss_by_level, losses, looks))]


def _plotted(intervals: pd.DataFrame) -> pd.DataFrame:
    wide = intervals[intervals["nominal"] >= NARROWEST_PLOTTED]
    return intervals if wide.empty else wide


def _details(
    results: Results, looks: Mapping[str, Look], feature: BinnedFeature | None
) -> dict[str, list[Chart]]:
    """Each model's own charts, on axes that all models share."""
    target = TargetAxis.spanning(results.data.target_name, results.forecasts.values())
    binned = {name: results.coverage_by_prediction(name) for name in results.forecasts}
    floor = min(table[["low", "nominal"]].to_numpy().min(initial=1) for table in binned.values())
    details = {}
    for name, forecast in results.forecasts.items():
        look = looks[name]
        charts = [Chart("Truth, median and band", image(plot_band, forecast, look, target))]
        if feature is not None:
            charts.append(Chart("Fan chart", image(plot_fan, forecast, feature, look, target)))
        if not binned[name].empty:
            source = image(plot_coverage_by_prediction, binned[name], look, target.name, floor)
            charts.append(Chart("Coverage by prediction", source))
        details[name] = charts
    return details
