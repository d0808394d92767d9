"""How the default `forest` scales, and how long it compiles: python -m benchmarks.forest_scaling"""

import os
import tempfile

import qmodels
from benchmarks.datasets import friedman
from benchmarks.isolation import isolated, peak_megabytes, timed


def fit(n_rows, n_jobs):
    X, y = friedman(n_rows, 20)
    model = qmodels.create("forest", n_jobs=n_jobs, random_state=0)
    model.warm_up()
    return {
        "fit s": timed(lambda: model.fit(X, y))[1],
        "one row ms": 1000 * timed(lambda: model.predict_quantiles(X[:1]), repeats=20)[1],
        "peak MB": peak_megabytes(),
        "sum of quantiles": model.predict_quantiles(X[:1000]).sum(),
    }


def first_use(name):
    return {"first use s": timed(qmodels.create(name).warm_up)[1]}


def show(label, result):
    print(label, {key: f"{value:.10}" for key, value in result.items()}, flush=True)


def main():
    for name in ("forest", "boosting"):
        with tempfile.TemporaryDirectory() as cache:
            os.environ["NUMBA_CACHE_DIR"] = cache
            show(f"{name}, compiling:", isolated(first_use, name))
            show(f"{name}, from the cache:", isolated(first_use, name))
    del os.environ["NUMBA_CACHE_DIR"]
    for n_rows, n_jobs in [(100_000, 1), (100_000, 2), (1_000_000, 1)]:
        show(f"{n_rows} rows, {n_jobs} threads:", isolated(fit, n_rows, n_jobs))


if __name__ == "__main__":
    main()
