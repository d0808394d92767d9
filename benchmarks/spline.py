"""`spline`, `linear` and `linear` with alpha="cv" on real tables, and centile curves by age.

    python -m benchmarks.spline FOLDER [--sets dutch_boys,loans] [--plot centiles.png]

Up to 10,000 shuffled rows are split three to one, and the loss is the mean over seven levels.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import qmodels
from benchmarks.datasets import friedman, real
from benchmarks.isolation import isolated, timed

SETS = "dutch_boys,munich_rent,cps1988,california,community,loans"
MODELS = {
    "spline": ("spline", {}),
    "linear": ("linear", {}),
    "linear cv": ("linear", {"alpha": "cv"}),
}
CENTILES = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
AGE_BANDS = (0, 0.5, 1, 2, 5, 10, 13, 16, 22)


def score(folder, name, label):
    warnings.simplefilter("ignore")
    X, y = real(folder, name)
    X, y, cut = X[:10_000], y[:10_000], min(len(y), 10_000) * 3 // 4
    model = qmodels.create(MODELS[label][0], random_state=0, **MODELS[label][1])
    model.warm_up()
    _, seconds = timed(lambda: model.fit(X[:cut], y[:cut]))
    low, high = model.predict_interval(X[cut:]).T
    coverage = np.mean((low <= y[cut:]) & (y[cut:] <= high))
    return {"pinball": -model.score(X[cut:], y[cut:]), "coverage": coverage, "seconds": seconds}


def time_many_levels():
    X, y = friedman(50_000, 10)
    model = qmodels.create("spline", quantiles=np.r_[0.025, np.arange(1, 20) / 20, 0.975])
    model.warm_up()
    return {"seconds": round(timed(lambda: model.fit(X, y))[1], 2)}


def tails_by_age(X, y):
    """The share of children outside each outer centile, from ten-fold predictions."""
    predictions, folds = np.empty((len(y), len(CENTILES))), np.arange(len(y)) % 10
    for fold in range(10):
        model = qmodels.create("spline", quantiles=CENTILES, random_state=0)
        model.fit(X[folds != fold], y[folds != fold])
        predictions[folds == fold] = model.predict_quantiles(X[folds == fold])
    outside = pd.DataFrame({"below": y < predictions[:, 0], "above": y > predictions[:, -1]})
    bands = outside.groupby(pd.cut(X["age"].to_numpy(), AGE_BANDS))
    table = bands.mean().assign(rows=bands.size())
    return table.assign(two_errors=2 * np.sqrt(0.03 * 0.97 / table["rows"]))


def plot_centiles(X, y, path):
    from matplotlib.figure import Figure

    model = qmodels.create("spline", quantiles=CENTILES, random_state=0).fit(X, y)
    ages = pd.DataFrame({"age": np.linspace(X["age"].min(), X["age"].max(), 500)})
    figure = Figure(figsize=(8, 5), layout="constrained")
    panel = figure.subplots()
    panel.plot(X["age"], y, ".", color="0.75", markersize=2)
    panel.plot(ages["age"], model.predict_quantiles(ages), color="#2166ac")
    panel.set(xlabel="Age", ylabel="Body mass index", title="3rd to 97th centiles")
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a folder of CSV files and index.json")
    parser.add_argument("--sets", default=SETS)
    parser.add_argument("--plot", help="where to draw the centiles of dutch_boys")
    arguments = parser.parse_args()
    scores = {
        (name, label): isolated(score, arguments.folder, name, label)
        for name in arguments.sets.split(",")
        for label in MODELS
    }
    print(pd.DataFrame(scores).T.to_string(float_format="{:.5g}".format))
    print("spline, 50,000 x 10, 21 levels:", isolated(time_many_levels))
    X, y = real(arguments.folder, "dutch_boys")
    print(tails_by_age(X, y).round(3))
    if arguments.plot:
        plot_centiles(X, y, arguments.plot)


if __name__ == "__main__":
    main()
