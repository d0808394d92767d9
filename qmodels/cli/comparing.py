"""From a comparison's options to its results, and from the results to its outputs."""

from pathlib import Path
from typing import Any

from qmodels.cli.inputs import read_levels, split_list
from qmodels.cli.outputs import Outputs, writing
from qmodels.cli.tables import show_leaderboard, show_standings
from qmodels.cli.terminal import say
from qmodels.comparison import Benchmark, Comparison, benchmark, compare
from qmodels.evaluation.benchmark.suite import read_suite
from qmodels.evaluation.harness.candidates import label_models
from qmodels.report.features import check_feature
from qmodels.tables.reading import match_column


def check_settings(models: list[str] | None, quantiles: list[str] | None = None) -> dict[str, Any]:
    """The models and levels as `compare` takes them, checked before any file is read."""
    return {
        "models": label_models(split_list(models) if models else None),
        "quantiles": read_levels(quantiles),
    }


def compare_and_report(outputs: Outputs, feature: str | None = None, **arguments: Any) -> None:
    """Run `compare(**arguments)`, print the leaderboard and write the files."""
    if feature is not None:
        check_feature(arguments["X"], match_column(feature, arguments["X"].columns))
    report(compare(**arguments), outputs, feature)


def report(comparison: Comparison, outputs: Outputs, feature: str | None) -> None:
    feature = feature and match_column(feature, comparison.features.columns)
    say("")
    show_leaderboard(comparison)
    _export(comparison, outputs)
    if outputs.out is not None:
        with writing(outputs.out):
            comparison.to_html(outputs.out, feature)
        say(f"Report: {outputs.out.absolute()}")


def run_suite(path: Path, outputs: Outputs, **arguments: Any) -> None:
    """Run `benchmark` on a suite, print the standings and write the files."""
    suite = read_suite(path)
    outputs.check(suite.files)
    standings = benchmark(suite.datasets, **suite.settings, **arguments)
    show_standings(standings)
    _export(standings, outputs)


def _export(result: Comparison | Benchmark, outputs: Outputs) -> None:
    for path, write in ((outputs.json, result.to_json), (outputs.csv, result.to_csv)):
        if path is not None:
            with writing(path):
                write(path)
            say(f"Scores: {path.absolute()}")
