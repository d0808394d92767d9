"""`forest` against quantile-forest: python -m benchmarks.forest [--data FOLDER] [CASE ...]

A case is a table and its training rows, such as synthetic:100000 or flights:10000. Both libraries
get the same numeric matrix, with categories as codes, and predict 10,000 other rows.
"""

import argparse
import pickle
import warnings

import numpy as np
import pandas as pd

from benchmarks.datasets import friedman, real
from benchmarks.isolation import isolated, peak_megabytes, timed

LEVELS = [0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95]
N_TEST = 10_000
EQUAL = {"n_estimators": 100, "min_samples_leaf": 5, "max_features": 1 / 3}
FULL_LEAVES = EQUAL | {"max_samples_leaf": None}
CONTESTANTS = {
    "ours, equal": ("ours", EQUAL),
    "ours, equal, uncalibrated": ("ours", EQUAL | {"calibrate": False}),
    "peer, equal": ("peer", EQUAL),
    "peer, full leaves": ("peer", FULL_LEAVES),
    "ours, defaults": ("ours", {}),
    "peer, defaults": ("peer", {}),
}


def fit_ratio(*case):
    """Short fits alone, in turns, since one pause of a shared machine can double any of them."""
    labels = ["ours, equal", "peer, equal", "ours, equal"] * (2 if case[-1] <= 10_000 else 1)
    runs = [(label, isolated(measure, *CONTESTANTS[label], *case)["fit s"]) for label in labels]
    ours, peer = (min(seconds for name, seconds in runs if name == label) for label in labels[:2])
    return f"{ours:.3g} s against {peer:.3g} s: {peer / ours:.3g} times"


def load(folder, name, n_rows):
    if name == "synthetic":
        X, y = friedman(n_rows + N_TEST, 21)
    else:
        table, y = real(folder, name)
        for column in table.select_dtypes(exclude="number"):
            table[column] = table[column].astype("category").cat.codes
        X = table.to_numpy(float)
    return X[N_TEST:][:n_rows], y[N_TEST:][:n_rows], X[:N_TEST], y[:N_TEST]


def measure(library, settings, folder, name, n_rows):
    warnings.simplefilter("ignore")
    X, y, X_test, y_test = load(folder, name, n_rows)
    if library == "ours":
        import qmodels

        model = qmodels.create("forest", quantiles=LEVELS, n_jobs=1, random_state=0, **settings)
        model.warm_up()
        predict = model.predict_quantiles
    else:
        from quantile_forest import RandomForestQuantileRegressor

        model = RandomForestQuantileRegressor(n_jobs=1, random_state=0, **settings)

        def predict(rows):
            return model.predict(rows, LEVELS, weighted_leaves=settings == FULL_LEAVES)

    _, fit_seconds = timed(lambda: model.fit(X, y))
    predictions, predict_seconds = timed(lambda: predict(X_test), repeats=2)
    gaps = y_test[:, None] - predictions
    return {
        "fit s": fit_seconds,
        "predict s": predict_seconds,
        "pinball": np.mean(gaps * (LEVELS - 1.0 * (gaps < 0))),
        "peak MB": peak_megabytes(),
        "model MB": len(pickle.dumps(model)) / 2**20,
    }


def ratios(table):
    """The peer's figure over ours, but for the loss, which is ours over the peer's."""
    ours, peer, full = (
        table.loc[row] for row in ("ours, equal", "peer, equal", "peer, full leaves")
    )
    total = table["fit s"] + table["predict s"]
    return {
        "fit": peer["fit s"] / ours["fit s"],
        "loss": ours["pinball"] / peer["pinball"],
        "predict": full["predict s"] / ours["predict s"],
        "defaults": total["peer, defaults"] / total["ours, defaults"],
        "memory": full["peak MB"] / ours["peak MB"],
        "size": full["model MB"] / ours["model MB"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["synthetic:10000", "synthetic:100000"])
    parser.add_argument("--data", help="the folder of real tables")
    parser.add_argument("--fit-only", action="store_true", help="the best of several equal fits")
    options = parser.parse_args()
    for case in options.cases:
        name, n_rows = case.split(":")
        if options.fit_only:
            print(case, fit_ratio(options.data, name, int(n_rows)), flush=True)
            continue
        results = {
            label: isolated(measure, *contestant, options.data, name, int(n_rows))
            for label, contestant in CONTESTANTS.items()
        }
        table = pd.DataFrame.from_dict(results, orient="index")
        print(f"\n{case}\n{table.to_string(float_format='{:.4g}'.format)}")
        print(", ".join(f"{key} {ratio:.3g}" for key, ratio in ratios(table).items()), flush=True)


if __name__ == "__main__":
    main()
