"""The harness's own speed: scoring, the share of reporting in a comparison, and two workers.

    python -m benchmarks.harness scoring | reporting | workers [--rows N] [--models a,b]

Set OMP_NUM_THREADS=1 first, so that BLAS and torch use one core.
"""

import argparse
import warnings

import numpy as np
from sklearn.metrics import mean_pinball_loss

import qmodels
from benchmarks.datasets import friedman
from benchmarks.isolation import timed
from qmodels.evaluation.harness.candidates import label_models
from qmodels.evaluation.harness.cross_validation import COMPARISON_LEVELS

N_FEATURES = 10


def scoring(n_rows, _models):
    """All of `evaluate` against scikit-learn's pinball loss alone, in both memory layouts."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=n_rows)
    drawn = np.sort(rng.normal(size=(n_rows, len(COMPARISON_LEVELS))), axis=1)
    for layout in "CF":
        table = np.asarray(drawn, order=layout)
        columns = list(zip(table.T, COMPARISON_LEVELS, strict=True))
        ours, our_seconds = timed(lambda t=table: qmodels.evaluate(y, t, COMPARISON_LEVELS), 5)
        theirs, their_seconds = timed(
            lambda c=columns: [mean_pinball_loss(y, q, alpha=level) for q, level in c], 5
        )
        print(
            f"{layout} order: evaluate {our_seconds:.3f} s, scikit-learn {their_seconds:.3f} s, "
            f"{their_seconds / our_seconds:.1f} times; "
            f"losses differ by {abs(ours['pinball'] - np.mean(theirs)):.0e}"
        )


def reporting(n_rows, models):
    X, y = friedman(n_rows, N_FEATURES)
    result, fitting = timed(lambda: qmodels.compare(X, y, models))
    page, rest = timed(result.to_html)
    print(
        f"{', '.join(result.leaderboard.index)}: fitting {fitting:.1f} s; scores, diagnostics and "
        f"page {rest:.1f} s, {rest / (fitting + rest):.1%} of all; page {len(page) / 1e6:.2f} MB"
    )


def workers(n_rows, models):
    """The first run on two workers pays for starting them. The second finds them running."""
    X, y = friedman(n_rows, N_FEATURES)
    # By default the trees use every core even in one worker, which would leave nothing to gain.
    models = {name: _on_one_thread(model) for name, model in label_models(models).items()}
    qmodels.compare(X[:500], y[:500], models)
    serial = None
    for name, n_jobs in (("One worker", 1), ("Two, from cold", 2), ("Two, running", 2)):
        result, seconds = timed(lambda n=n_jobs: qmodels.compare(X, y, models, n_jobs=n))
        serial = serial or seconds
        # Fits that are slower side by side point to the machine; idle workers, to the harness.
        in_models = result.leaderboard.filter(like="seconds").sum(axis=None) * len(
            result.plan.folds
        )
        print(
            f"{name}: {seconds:.1f} s, {serial / seconds:.2f} times; {in_models:.1f} s in models, "
            f"workers busy {in_models / (n_jobs * seconds):.0%}"
        )


def _on_one_thread(name):
    model = qmodels.create(name)
    return model.set_params(n_jobs=1) if "n_jobs" in model.get_params() else model


MEASURES = {
    "scoring": (scoring, 1_000_000),
    "reporting": (reporting, 50_000),
    "workers": (workers, 50_000),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--models", type=lambda names: names.split(","))
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    measure, default_rows = MEASURES[options.measure]
    measure(options.rows or default_rows, options.models)
