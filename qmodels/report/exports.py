"""Results as JSON and CSV, with what is needed to repeat them."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from qmodels.evaluation.benchmark.provenance import versions
from qmodels.evaluation.benchmark.standings import Standings
from qmodels.evaluation.harness.backtest import Backtest
from qmodels.evaluation.harness.results import Results
from qmodels.report import summary

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def comparison_json(results: Results) -> str:
    return _json(
        leaderboard=_records(results.leaderboard),
        winner=results.winner,
        contenders=results.contenders,
        summary=summary.opening(results),
        differences=_records(results.differences),
        failures=results.failures,
        warnings=results.warnings,
        data_warnings=results.data_warnings,
        target=results.data.target_name,
        quantiles=results.plan.quantiles.tolist(),
        rows=len(results.data.table),
        rows_tested=len(np.unique(results.tested)),
        folds=len(results.plan.folds),
        run=recipe(results),
    )


def standings_json(standings: Standings) -> str:
    return _json(
        summary=_records(standings.summary),
        scores=_records(standings.scores),
        winners=standings.winners,
        failures=standings.failures,
        warnings=standings.warnings,
        fitted=standings.n_fitted,
        reused=standings.n_reused,
        versions=versions(),
    )


def csv(table: pd.DataFrame) -> str:
    """A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    guarded = table.rename(index=lambda name: "'" * name.startswith(_FORMULA_STARTS) + name)
    return str(guarded.to_csv(lineterminator="\n"))


def recipe(results: Results) -> dict[str, Any]:
    """What is needed to repeat a comparison, and to check that the data is the same."""
    plan, data = results.plan, results.data
    is_rule = isinstance(plan.cv, int | np.integer | Backtest) or hasattr(plan.cv, "get_n_splits")
    return {
        "features": [str(name) for name in pd.DataFrame(data.table).columns],
        "data_sha256": data.fingerprint(),
        "given": data.role_names,
        "cv": _settings(plan.cv) if is_rule else "the test rows given",
        "random_state": None if plan.random_state is None else int(plan.random_state),
        "models": {label: _settings(model) for label, model in plan.models.items()},
        "versions": versions(),
    }


def _settings(thing: Any) -> str:
    if isinstance(thing, str):
        return f"qmodels.create({thing!r})"
    return re.sub(r" at 0x[0-9a-f]+", "", " ".join(repr(thing).split()))


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """JSON has no NaN or infinity."""
    return list(
        table.astype(object).where(np.isfinite(table), None).reset_index().to_dict("records")
    )


def _json(**content: Any) -> str:
    return json.dumps(content, indent=2, allow_nan=False) + "\n"
