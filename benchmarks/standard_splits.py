"""The median's RMSE on the UCI sets' published splits.

python -m benchmarks.standard_splits DATA_FOLDER SET [SET ...] [--model auto]
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

import qmodels


def errors_by_split(folder, name, model):
    X = pd.read_csv(folder / f"{name}.csv")
    y = X.pop(json.loads((folder / "index.json").read_text())[name]["target"]).to_numpy()
    for test in json.loads((folder / "splits" / f"{name}.json").read_text()):
        train = np.setdiff1d(np.arange(len(y)), test)
        predictions = model.fit(X.iloc[train], y[train]).predict(X.iloc[test])
        yield np.sqrt(np.mean((predictions - y[test]) ** 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--model", default="auto")
    options = parser.parse_args()
    model = qmodels.create(options.model, random_state=0)
    for name in options.sets:
        errors = pd.Series(errors_by_split(options.data, name, model))
        print(
            f"{name}: {errors.mean():.4g} ± {errors.sem():.2g} over {len(errors)} splits",
            flush=True,
        )


if __name__ == "__main__":
    main()
