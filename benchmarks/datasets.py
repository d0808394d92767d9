"""The data that benchmarks run on: synthetic tables, and real ones from a folder."""

import json
from pathlib import Path

import numpy as np
import pandas as pd


def real(folder, name):
    """Features and target of `name`.csv, shuffled. The folder's index.json names each target."""
    target = json.loads((Path(folder) / "index.json").read_text())[name]["target"]
    table = pd.read_csv(Path(folder) / f"{name}.csv")
    # The reference figures were measured on this generator's order.
    table = table.iloc[np.random.RandomState(0).permutation(len(table))]
    return table.drop(columns=target), table[target].to_numpy(float)


def friedman(n_rows, n_features, seed=0):
    """Friedman's first function of five uniform features, with noise that grows along a sixth."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, n_features))
    mean = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    mean += 10 * X[:, 3] + 5 * X[:, 4]
    return X, mean + (1 + 2 * X[:, 5]) * rng.normal(size=n_rows)
