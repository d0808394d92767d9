"""The accuracy suite on `benchmark`: our models beside other libraries' recorded losses.

    python -m benchmarks.accuracy DATA_FOLDER PEERS_JSON [--models a,b] [--sets a,b]

It follows the protocol that PEERS_JSON states. An interrupted run resumes.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.datasets import real
from qmodels.comparison import DEFAULT_CACHE, benchmark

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
    result = benchmark(
        {name: held_out_quarter(options.data, name) for name in names},
        options.models,
        quantiles=reference["protocol"]["levels"],
        cache=options.cache,
        n_jobs=options.jobs,
    )
    peers = peer_losses(reference["sets"]).loc[names].dropna(axis=1)
    ratios = {peer: result.losses.div(peers[peer], axis=0).apply(gmean) for peer in peers}
    print(result, "\nGeometric mean of our loss over each peer's:", sep="\n")
    print(pd.DataFrame(ratios).T.round(3).to_string())


if __name__ == "__main__":
    main()
