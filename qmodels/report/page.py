"""The report: one HTML page that needs no other file and no network."""

from collections.abc import Hashable

from qmodels.evaluation.harness.results import Results
from qmodels.report import exports, summary, tables
from qmodels.report.charts import Chart, Charts
from qmodels.report.features import choose_feature
from qmodels.report.looks import assign_looks
from qmodels.report.plots.forecasts import fan_intervals, line_levels
from qmodels.report.templating import render
from qmodels.report.wording import percent

# Once its charts pass this, the page has only words on the models that are left: it stays < 3 MB.
CHART_BYTES = 2_300_000


def render_page(results: Results, feature_name: Hashable | None = None) -> str:
    leader = next(iter(results.forecasts.values()))
    feature = choose_feature(results.features, leader.predictions.mean(axis=1), feature_name)
    # In the order asked, not by rank, so that a model keeps its colour from one run to the next.
    looks = assign_looks(results.runs)
    charts, is_timed = Charts(results, looks, feature), leader.moments is not None
    shared = {
        "ranking": list(charts.ranking()),
        "overview": list(charts.overview()),
        "over_time": list(charts.over_time()) if is_timed else [],
    }
    band, target = leader.headline_interval(), results.data.target_name
    return render(
        "page.html",
        target=target,
        is_given=results.plan.is_given,
        setting=summary.setting(results),
        clock_note=summary.clock_note(results),
        opening=summary.opening(results),
        data_warnings=results.data_warnings,
        leaderboard=tables.leaderboard_text(results),
        more_scores=tables.more_scores_text(results),
        breaches=tables.breaches_text(results) if is_timed else None,
        contenders=results.contenders,
        interval_note=summary.interval_note(results),
        notices=summary.notices(results),
        looks=looks,
        **shared,
        details=_details(charts, sum(map(_size, shared.values()))),
        faults={name: summary.faults(audit, target) for name, audit in results.audits.items()},
        feature=feature,
        band=band and percent(band.nominal),
        fans=[percent(interval.nominal) for interval in fan_intervals(leader)],
        lines=[f"{level:g}" for level in leader.levels[line_levels(leader)]],
        levels=[f"{level:g}" for level in results.plan.quantiles],
        recipe=exports.recipe(results),
    )


def _details(charts: Charts, n_bytes: int) -> dict[str, list[Chart]]:
    details = {}
    for name in charts.results.forecasts:
        details[name] = list(charts.of_model(name)) if n_bytes < CHART_BYTES else []
        n_bytes += _size(details[name])
    return details


def _size(charts: list[Chart]) -> int:
    return sum(len(chart.source) for chart in charts)
