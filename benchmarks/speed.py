"""Every model and wrapper through every method: python -m benchmarks.speed [--models A,B] ..."""

import argparse
import tempfile
import warnings
from itertools import product
from pathlib import Path

from sklearn.ensemble import HistGradientBoostingRegressor

import qmodels
from benchmarks.datasets import SHAPES, unseen
from benchmarks.isolation import isolated, peak_megabytes, timed

ROWS = (200, 20_000, 200_000)
BATCH = 10_000
#: A million rows are predicted by the models of this size and shape.
MILLION_AT = (20_000, "narrow")
NAMES = ("constant", "linear", "spline", "forest", "forest-residual", "boosting", "mlp", "auto")
WRAPPERS = {
    "Conformal": lambda: qmodels.Conformal("forest"),
    "Conformal, CV+": lambda: qmodels.Conformal("linear", method="cv+"),
    "OnlineConformal": lambda: qmodels.OnlineConformal("linear"),
    "QuantileAdapter": lambda: qmodels.QuantileAdapter(HistGradientBoostingRegressor()),
    "ResidualAdapter": lambda: qmodels.ResidualAdapter(HistGradientBoostingRegressor()),
}
COLUMNS = {
    "fit": "Fit, s",
    "one": "One row, ms",
    "batch": "10,000 rows, s",
    "cdf": "Their CDF, s",
    "million": "A million rows, s",
    "save": "Save, s",
    "load": "Load, s",
    "file": "File, MB",
    "peak": "Peak, MB",
}


def make(name):
    model = WRAPPERS[name]() if name in WRAPPERS else qmodels.create(name)
    threads = {"n_jobs": 1} if hasattr(model, "n_jobs") else {}
    return model.set_params(random_state=0, **threads)


def measure(name, n_rows, shape):
    warnings.simplefilter("ignore")
    (X, y), (new, new_y) = unseen(n_rows, shape), unseen(BATCH, shape, seed=1)
    model = make(name)
    model.warm_up()
    found = {"fit": timed(lambda: model.fit(X, y))[1]}
    row = new[:1]
    found["one"] = 1000 * timed(lambda: model.predict_quantiles(row), repeats=10)[1]
    found["batch"] = timed(lambda: model.predict_quantiles(new))[1]
    found["cdf"] = timed(lambda: model.predict_cdf(new, new_y))[1]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        found["save"] = timed(lambda: qmodels.save(model, path))[1]
        found["load"] = timed(lambda: qmodels.load(path))[1]
        found["file"] = path.stat().st_size / 1e6
    if (n_rows, shape) == MILLION_AT:
        million = unseen(1_000_000, shape, seed=2)[0]
        found["million"] = timed(lambda: model.predict_quantiles(million))[1]
    return found | {"peak": peak_megabytes()}


def figure(value):
    return "" if value is None else f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=[*NAMES, *WRAPPERS])
    parser.add_argument("--rows", nargs="+", type=int, default=ROWS)
    parser.add_argument("--shapes", nargs="+", default=SHAPES)
    parser.add_argument("--seconds", type=int, default=600, help="The cap on each line.")
    options = parser.parse_args()
    print("| Model | Rows | Shape |", " | ".join(COLUMNS.values()), "|")
    print("|---|--:|---|" + "--:|" * len(COLUMNS))
    for name, n_rows, shape in product(options.models, options.rows, options.shapes):
        found = isolated(measure, name, n_rows, shape, seconds=options.seconds)
        cells = [found["failed"]] if "failed" in found else map(figure, map(found.get, COLUMNS))
        print(f"| {name} | {n_rows:,} | {shape} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
