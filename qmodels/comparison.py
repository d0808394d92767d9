"""Comparing models on the same folds, and the result with its ways out."""

import json
import warnings
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qmodels.errors import InputError
from qmodels.evaluation.candidates import BASELINE, label_models
from qmodels.evaluation.cross_validation import cross_validate
from qmodels.evaluation.dataset import Dataset
from qmodels.evaluation.forecast import check_distinct_levels
from qmodels.evaluation.results import Results
from qmodels.files import write_whole
from qmodels.model.parameters import check_number
from qmodels.report import summary

COMPARISON_LEVELS = (0.025, *(step / 20 for step in range(1, 20)), 0.975)


class Comparison(Results):
    """What `compare` returns: `leaderboard`, `predictions`, `winner`, `failures`, `warnings`."""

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
        board = self.leaderboard
        scores = board.astype(object).where(np.isfinite(board), None)
        content = {
            "leaderboard": scores.reset_index().to_dict("records"),
            "winner": self.winner,
            "contenders": self.contenders,
            "failures": self.failures,
            "warnings": self.warnings,
            "target": self.data.target_name,
            "quantiles": self.quantiles.tolist(),
            "rows": len(self.data.table),
            "rows_tested": len(self.tested),
            "folds": len(self.folds),
        }
        return _write_or_return(json.dumps(content, indent=2, allow_nan=False) + "\n", path)

    def __repr__(self) -> str:
        table = summary.leaderboard_text(self, brief=True).rename_axis(None).to_string()
        return "\n".join([table, summary.verdict(self), *summary.notices(self)])


def compare(
    X: Any,
    y: Any,
    models: Any = None,
    *,
    quantiles: Sequence[float] | None = None,
    cv: Any = 5,
    groups: Any = None,
    time: Any = None,
    n_jobs: int | None = None,
    random_state: int | None = 0,
) -> Comparison:
    """Cross-validate models on the same folds. One that fails is listed, and the others go on.

    Parameters
    ----------
    models : names, instances, or a mapping from label to either. By default, every registered
        model. Instances are copied, never changed. The baseline `constant` is always added.
    quantiles : the levels to score. By default 0.025, 0.05 to 0.95 in steps of 0.05, and 0.975.
    cv : a number of folds, a scikit-learn splitter, or pairs of train and test positions.
    groups : a label for each row, or the name of a column of X, which is then not a feature.
        No group is split between training and test.
    time : a moment for each row, or the name of a column of X. Each period is predicted from
        earlier ones only, so the first has no predictions.
    n_jobs : how many worker processes fit folds at once; -1 is one for each core.
    random_state : the seed of the folds, and of each model that has none of its own.
    """
    levels = check_distinct_levels(COMPARISON_LEVELS if quantiles is None else quantiles)
    if n_jobs == 0 or not isinstance(n_jobs, int | np.integer | None):
        raise InputError(f"n_jobs={n_jobs!r} must be a number of workers, or -1 for every core.")
    if random_state is not None:
        check_number("random_state", random_state, 0, whole=True)
    labelled = label_models(models)
    data = Dataset.check(X, y, groups, time)
    folds = data.folds(cv, random_state)
    runs = cross_validate(labelled, data, folds, np.sort(levels), random_state, n_jobs)
    if failure := runs[BASELINE].failure:
        raise InputError(f"Nothing can be compared, because even the baseline {failure}")
    comparison = Comparison(data, folds, levels, runs)
    for notice in summary.notices(comparison):
        warnings.warn(notice, stacklevel=2)
    return comparison


def _write_or_return(text: str, path: str | Path | None) -> str | None:
    if path is None:
        return text
    write_whole(path, text)
    return None
