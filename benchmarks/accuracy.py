"""The accuracy suite on `benchmark`: our models beside other libraries' recorded losses.

    python -m benchmarks.accuracy DATA_FOLDER PEERS_JSON [--models a,b] [--sets a,b]

It follows the protocol that PEERS_JSON states. An interrupted run resumes.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean, norm

from benchmarks.datasets import real
from qmodels import benchmark
from qmodels.comparison import DEFAULT_CACHE

MAX_ROWS = 10_000


def held_out_quarter(folder, name):
    X, y = real(folder, name)
    n_rows = min(len(y), MAX_ROWS)
    return {"X": X[:n_rows], "y": y[:n_rows], "test": np.arange(n_rows * 3 // 4, n_rows)}


def peer_losses(recorded):
    """The pinball loss by data set and peer."""
    losses = {
        name: {
            peer: scores["pinball"] for peer, scores in peers.items() if isinstance(scores, dict)
        }
        for name, peers in recorded.items()
    }
    return pd.DataFrame(losses).T


def show_ratios(losses, peers):
    summaries = {
        "Geometric mean of our loss over each peer's": gmean,
        "The same without each model's best set": lambda ratios: gmean(np.sort(ratios)[1:]),
        "Sets on which our loss is lower": lambda ratios: (ratios < 1).sum(),
    }
    for title, summary in summaries.items():
        table = {peer: losses.div(peers[peer], axis=0).apply(summary) for peer in peers}
        print(f"\n{title}:\n{pd.DataFrame(table).T.round(3).to_string()}")


def show_coverage(scores, n_tested):
    """Errors count ties in the model's favour. A set is low if a one-sided test says so at 1%."""
    errors, coverage = (scores[column].unstack() for column in ("coverage_error", "coverage"))
    least = 0.9 - norm.ppf(0.99) * np.sqrt(0.9 * 0.1 / n_tested)
    for model in errors:
        low = list(coverage.index[coverage[model] < least[coverage.index]])
        points = 100 * errors[model].abs().mean()
        print(f"{model}: mean coverage error {points:.2f} points, low on {low}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peers", type=Path)
    for option in ("--models", "--sets"):
        parser.add_argument(option, type=lambda names: names.split(","))
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--cache", default=DEFAULT_CACHE)
    options = parser.parse_args()
    reference = json.loads(options.peers.read_text())
    names = options.sets or list(reference["sets"])
    datasets = {name: held_out_quarter(options.data, name) for name in names}
    result = benchmark(
        datasets,
        options.models,
        quantiles=reference["protocol"]["levels"],
        cache=options.cache,
        n_jobs=options.jobs,
    )
    peers = peer_losses(reference["sets"]).loc[names].dropna(axis=1)
    n_tested = pd.Series({name: len(dataset["test"]) for name, dataset in datasets.items()})
    print(result)
    show_ratios(result.losses, peers)
    show_coverage(result.scores, n_tested)


if __name__ == "__main__":
    main()
