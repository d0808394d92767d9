"""Comparing models on one data set or on many, and the results with their ways out."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from qmodels.evaluation.benchmark.running import make_plans, run_plans
from qmodels.evaluation.benchmark.standings import Standings
from qmodels.evaluation.benchmark.store import Store
from qmodels.evaluation.benchmark.suite import read_suite
from qmodels.evaluation.harness.cross_validation import Plan, cross_validate
from qmodels.evaluation.harness.results import Results
from qmodels.files import write_whole
from qmodels.report import exports, summary, tables
from qmodels.report.notebook import render_comparison, render_standings

DEFAULT_CACHE = ".qmodels-cache"


class Comparison(Results):
    """What `compare` returns: `leaderboard`, `predictions`, `winner`, `differences` and more."""

    def to_html(
        self, path: str | Path | None = None, feature: Hashable | None = None
    ) -> str | None:
        """Write the report as one self-contained page or, with no `path`, return it.

        `feature` names the column for the fan charts. By default it is the most informative one.
        """
        from qmodels.report.page import render_page  # matplotlib is slow to import.

        return _write_or_return(render_page(self, feature), path)

    def to_json(self, path: str | Path | None = None) -> str | None:
        """Write the scores and the verdict as JSON or, with no `path`, return them."""
        return _write_or_return(exports.comparison_json(self), path)

    def to_csv(self, path: str | Path | None = None) -> str | None:
        """Write the leaderboard and the differences as CSV or, with no `path`, return them."""
        return _write_or_return(exports.csv(self.leaderboard.join(self.differences)), path)

    def __repr__(self) -> str:
        table = tables.leaderboard_text(self, brief=True).rename_axis(None).to_string()
        return "\n".join([table, *summary.opening(self), *summary.notices(self)])

    def _repr_html_(self) -> str:
        return render_comparison(self)


class Benchmark(Standings):
    """What `benchmark` returns: `summary`, `losses`, `scores`, `winners`, `failures`."""

    def to_json(self, path: str | Path | None = None) -> str | None:
        """Write the summary and every score as JSON or, with no `path`, return them."""
        return _write_or_return(exports.standings_json(self), path)

    def to_csv(self, path: str | Path | None = None) -> str | None:
        """Write every score by data set and model as CSV or, with no `path`, return them."""
        return _write_or_return(exports.csv(self.scores), path)

    def __repr__(self) -> str:
        table = tables.standings_text(self).rename_axis(None).to_string()
        return "\n".join([table, summary.workload(self), *summary.benchmark_notices(self)])

    def _repr_html_(self) -> str:
        return render_standings(self)


def compare(
    X: Any,
    y: Any,
    models: Any = None,
    *,
    quantiles: Sequence[float] | None = None,
    cv: Any = 5,
    test: Any = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    scheduler: Any = None,
    random_state: int | None = 0,
) -> Comparison:
    """Cross-validate models on the same folds. One that fails is listed, and the others go on.

    Parameters
    ----------
    models : names, instances, or a mapping from label to either. By default, every registered
        model but those whose class sets `compared_by_default = False`. Instances are copied, never
        changed. The baseline `constant` is always added.
    quantiles : the levels to score. By default 0.025, 0.05 to 0.95 in steps of 0.05, and 0.975.
    cv : a number of folds, a `Backtest`, a scikit-learn splitter, or pairs of train and test rows.
    test : a fixed test set in place of folds: positions, or True or False for each row.
    groups : a label for each row, or the name of a column of X, which is then not a feature.
        No group is split between training and test.
    time : a moment for each row, or the name of a column of X. Each period is predicted from
        earlier ones only, so the first has no predictions.
    sample_weight : a weight for each row, or the name of a column of X, which is then not a
        feature. It reaches every fit and score.
    n_jobs : how many worker processes fit at once; -1 is one for each core.
    scheduler : a Dask address, cluster or client. An active client is used unless `n_jobs` is set.
    random_state : the seed of the folds, and of each model that has none of its own.
    """
    plan = Plan.check(X, y, models, quantiles, cv, test, groups, time, sample_weight, random_state)
    comparison = Comparison(plan, cross_validate(plan, n_jobs, scheduler))
    for notice in summary.notices(comparison):
        warnings.warn(notice, stacklevel=2)
    return comparison


def benchmark(
    datasets: str | Path | Mapping[str, Any],
    models: Any = None,
    *,
    quantiles: Sequence[float] | None = None,
    cv: Any = None,
    random_state: int | None = None,
    cache: str | Path | None = DEFAULT_CACHE,
    n_jobs: int | None = None,
    scheduler: Any = None,
) -> Benchmark:
    """Compare models on many data sets. Work that `cache` already holds is not done again.

    Parameters
    ----------
    datasets : the path of a suite in TOML, or a mapping from name to (X, y) or to keywords of
        `compare`, such as {"X": X, "y": y, "time": "day"}.
    models, quantiles, cv, random_state : as in `compare`. Those given overrule a suite's own.
    cache : the folder for finished fits, or None to keep none.
    n_jobs, scheduler : as in `compare`.
    """
    given = {"models": models, "quantiles": quantiles, "cv": cv, "random_state": random_state}
    settings = {name: value for name, value in given.items() if value is not None}
    if isinstance(datasets, str | Path):
        suite = read_suite(Path(datasets), cv)
        datasets, settings = suite.datasets, suite.settings | settings
    plans = make_plans(datasets, settings)
    with TemporaryDirectory() if cache is None else nullcontext(cache) as folder:
        found = run_plans(plans, Store(folder), n_jobs, scheduler)
    result = Benchmark(found.findings, found.n_fitted, found.n_reused)
    for notice in summary.benchmark_notices(result):
        warnings.warn(notice, stacklevel=2)
    return result


def _write_or_return(text: str, path: str | Path | None) -> str | None:
    if path is None:
        return text
    write_whole(path, text)
    return None
