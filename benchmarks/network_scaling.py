"""Time and memory at ten times the rows: python -m benchmarks.network_scaling [DATA_FOLDER]"""

import sys

import qmodels
from benchmarks.datasets import friedman, real
from benchmarks.isolation import isolated, peak_megabytes, timed


def fit(name, parameters, n_rows, folder=None):
    X, y = friedman(n_rows, 20) if folder is None else real(folder, "flights")
    model = qmodels.create(name, random_state=0, **parameters)
    model.warm_up()
    _, seconds = timed(lambda: model.fit(X[:n_rows], y[:n_rows]))
    used = getattr(model, "n_rows_used_", model.n_rows_)
    return {"seconds": round(seconds, 1), "peak MB": round(peak_megabytes()), "rows used": used}


def main():
    cases = [("mlp", {}, 100_000), ("mlp", {}, 1_000_000)]
    cases += [
        ("mlp", {}, n_rows, folder) for folder in sys.argv[1:] for n_rows in (32_700, 327_000)
    ]
    cases += [("auto", {"time_limit": 30, "n_jobs": 1}, 1_000_000)]
    for case in cases:
        print(case, isolated(fit, *case), flush=True)


if __name__ == "__main__":
    main()
