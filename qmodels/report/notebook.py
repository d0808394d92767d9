"""Results as a notebook shows them: words and one table, in the notebook's own style."""

from qmodels.evaluation.benchmark.standings import Standings
from qmodels.evaluation.harness.results import Results
from qmodels.report import summary, tables
from qmodels.report.looks import assign_looks
from qmodels.report.templating import render


def render_comparison(results: Results) -> str:
    return render(
        "notebook.html",
        opening=summary.opening(results),
        table=tables.leaderboard_text(results),
        looks=assign_looks(results.runs),
        notes=[f"{summary.setting(results)}.", *summary.notices(results)],
    )


def render_standings(standings: Standings) -> str:
    return render(
        "notebook.html",
        opening=[],
        table=tables.standings_text(standings),
        looks=assign_looks(standings.models),
        notes=[summary.workload(standings), *summary.benchmark_notices(standings)],
    )
