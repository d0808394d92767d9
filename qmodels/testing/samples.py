"""Seeded data that any sound model can learn, down to a straight line or nearest neighbours."""

import numpy as np
import pandas as pd

Sample = tuple[np.ndarray, np.ndarray]


def sloped(n_rows: int, seed: int = 0, slope: float = 1) -> Sample:
    """Two normal features, and a target that is `slope` x the first plus unit noise."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 2))
    return X, slope * X[:, 0] + rng.normal(size=n_rows)


def repeated_measures(n_subjects: int, n_visits: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, targets and subjects. A subject's rows are consecutive, and nearly alike."""
    rng = np.random.default_rng(0)
    subject = np.arange(n_subjects).repeat(n_visits)
    X = rng.normal(size=(n_subjects, 3))[subject] + rng.normal(size=(len(subject), 3)) / 100
    y = X[:, 0] + rng.normal(size=n_subjects)[subject] + rng.normal(size=len(subject)) / 4
    return X, y, subject


def mostly_zero(n_rows: int) -> Sample:
    """A target that is exactly 0 in 70% of the rows, and otherwise positive."""
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 2))
    return X, (rng.random(n_rows) < 0.3) * rng.exponential(1 + X[:, 0])


def mixed_table(n_rows: int, seed: int = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """Every kind of column. The target follows `size`, its gaps, and `town`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "town": rng.choice(np.array(["Zürich", "Oslo", None]), n_rows),
            "grade": pd.Categorical(rng.choice(list("abcdefghijklmnop"), n_rows)),
            "flag": rng.random(n_rows) < 0.5,
            "count": pd.array(rng.integers(5, size=n_rows), dtype="Int64"),
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(300, size=n_rows), "D"),
            "empty": np.nan,
        }
    )
    y = table["size"].fillna(3) + 4 * (table["town"] == "Oslo") + rng.normal(size=n_rows) / 2
    return table, y.to_numpy(float)
