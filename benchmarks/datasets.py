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


#: The numbers of numeric columns, and of the values in each text column.
SHAPES = {"narrow": (8, ()), "wide": (100, ()), "categories": (4, (3, 7, 12, 50, 300, 5000))}


def unseen(n_rows, shape, seed=0):
    """A table on which no default was tuned: correlated and skewed, with gaps and rare labels."""
    n_numbers, label_counts = SHAPES[shape]
    truth, rng = np.random.default_rng(99), np.random.default_rng(seed)
    numbers = rng.normal(size=(n_rows, n_numbers)) + 0.5 * rng.normal(size=(n_rows, 1))
    mean = np.tanh(numbers) @ (truth.normal(size=n_numbers) / np.arange(1, n_numbers + 1))
    mean += np.abs(numbers[:, 1]) * (numbers[:, 2] > 0)
    spread = np.exp(0.3 * numbers[:, 3])
    numbers[:, ::3] = np.exp(numbers[:, ::3])
    numbers[rng.random(n_rows) < 0.05, 1] = np.nan
    X = pd.DataFrame(numbers.round(4)).add_prefix("x")
    for count in label_counts:
        codes = (count * rng.random(n_rows) ** 3).astype(int)
        mean += 0.4 * truth.normal(size=count)[codes]
        X[f"one of {count}"] = np.array([f"label {code}" for code in range(count)], object)[codes]
    return X, mean + spread * rng.gumbel(size=n_rows) / 2
