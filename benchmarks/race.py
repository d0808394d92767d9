"""One of our models against a rival, set by set, in one run on one thread each.

    python -m benchmarks.race DATA_FOLDER MODEL RIVAL SET [SET ...] [--python RIVALS_PYTHON]

RIVALS_PYTHON is the interpreter of an environment that has the rival.
"""

import argparse
import json
import subprocess
import sys
import warnings
from importlib import import_module

import numpy as np
import pandas as pd

from benchmarks.datasets import real
from benchmarks.isolation import isolated, timed
from benchmarks.rivals import LEVELS, MODULES, RIVALS


def measure(contestant, folder, name):
    warnings.simplefilter("ignore")
    X, y = (part[:10_000] for part in real(folder, name))
    cut = len(y) * 3 // 4
    import_module(MODULES.get(contestant, "qmodels"))
    run = RIVALS.get(contestant) or ours(contestant)
    quantiles, seconds = timed(lambda: run(X[:cut], y[:cut], X[cut:]))
    gaps = y[cut:, None] - np.sort(quantiles)
    return {
        "seconds": seconds,
        "pinball": np.mean(gaps * (LEVELS - 1.0 * (gaps < 0))),
        "width": width_at_equal_coverage(y[cut:], quantiles[:, 0], quantiles[:, -1]),
    }


def ours(name):
    import qmodels

    model = qmodels.create(name, quantiles=LEVELS, random_state=0)
    if "n_jobs" in model.get_params():
        model.set_params(n_jobs=1)
    model.warm_up()
    return lambda X, y, X_test: model.fit(X, y).predict_quantiles(X_test)


def width_at_equal_coverage(y, low, high):
    """The mean width once all intervals are padded, or trimmed, alike to hold 90% of the rows."""
    padding = np.quantile(np.maximum(low - y, y - high), 0.9, method="inverted_cdf")
    return np.maximum(high - low + 2 * padding, 0).mean()


def measure_with(python, *arguments):
    script = (
        "import json, sys; from benchmarks.race import isolated, measure;"
        "print(json.dumps(isolated(measure, *sys.argv[1:])))"
    )
    output = subprocess.check_output([python, "-c", script, *arguments], text=True)
    return json.loads(output.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("model")
    parser.add_argument("rival", choices=RIVALS)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    mine, theirs = {}, {}
    for name in options.sets:
        mine[name] = isolated(measure, options.model, options.data, name)
        theirs[name] = measure_with(options.python, options.rival, options.data, name)
    mine, theirs = (pd.DataFrame.from_dict(side, orient="index") for side in (mine, theirs))
    print(pd.concat({options.model: mine, options.rival: theirs}, axis=1).to_string())
    print(f"Seconds: {mine['seconds'].sum():.1f} against {theirs['seconds'].sum():.1f}")
    for score in ("pinball", "width"):
        ratios = mine[score] / theirs[score]
        print(f"{score}, ours over theirs: median {ratios.median():.3f}, mean {ratios.mean():.3f}")


if __name__ == "__main__":
    main()
