"""`linear` against pyqreg2, scikit-learn and statsmodels: seconds, and the objective reached.

    python -m benchmarks.linear [--data FOLDER] [--cases 100000x20,diamonds] [--peers pyqreg2]

Ours is timed through `fit`, from the raw table. Peers are handed a finished design matrix.
"""

import argparse
import tracemalloc
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

import qmodels
from benchmarks.datasets import real
from benchmarks.isolation import isolated, timed

SAME_OBJECTIVE = 1e-8


class Case(NamedTuple):
    source: str | tuple[int, int]
    levels: tuple[float, ...] = (0.1, 0.5, 0.9)
    alpha: float = 0.0
    n_draws: int = 0


CASES = {
    "1000x5": Case((1_000, 5)),
    "10000x10": Case((10_000, 10)),
    "100000x20": Case((100_000, 20)),
    "1000000x20": Case((1_000_000, 20)),
    "99-levels": Case((100_000, 20), tuple(np.arange(1, 100) / 100)),
    "5000x300": Case((5_000, 300)),
    "penalised": Case((10_000, 50), alpha=0.01),
    "penalised-wide": Case((200, 2_000), alpha=0.03),
    "bootstrap": Case((10_000, 10), (0.5,), n_draws=200),
    **{name: Case(name) for name in ("cps1988", "diamonds", "car_claims", "flights")},
}


def load(case, folder):
    """The table, its design matrix with a leading column of ones, and the target."""
    if isinstance(case.source, str):
        X, y = real(folder, case.source)
        columns = pd.get_dummies(X, drop_first=True).to_numpy(float)
    else:
        rng = np.random.default_rng(0)
        X = columns = rng.normal(size=case.source)
        slopes = rng.normal(size=X.shape[1]) * (np.arange(X.shape[1]) < 20)
        y = X @ slopes + (1 + 0.5 * np.abs(X[:, 0])) * rng.standard_t(5, len(X))
    return X, np.asfortranarray(np.c_[np.ones(len(y)), columns]), y


def run_ours(case, X, y):
    model = qmodels.create("linear", quantiles=case.levels, alpha=case.alpha).fit(X, y)
    if case.n_draws:
        model.summary("bootstrap", n_draws=case.n_draws)
    return model


def pyqreg(case, design, y, level, preprocess):
    from pyqreg import QuantReg

    if case.alpha:  # |b| = pinball(b) + pinball(-b), so the penalty can be written as rows.
        rows = case.alpha * len(y) * np.eye(design.shape[1])[1:]
        design, y = np.vstack([design, rows, -rows]), np.append(y, np.zeros(2 * len(rows)))
    model = QuantReg(y, design)
    if preprocess:
        return model.fit_preproc_ipm(level, np.random.default_rng(0))
    return model.fit_ipm(level)


def scikit_learn(case, design, y, level):
    from sklearn.linear_model import QuantileRegressor

    model = QuantileRegressor(quantile=level, alpha=case.alpha).fit(design[:, 1:], y)
    return np.append(model.intercept_, model.coef_)


def statsmodels(case, design, y, level):
    from statsmodels.api import QuantReg

    if case.alpha:
        raise NotImplementedError("no penalty")
    return QuantReg(y, design).fit(level).params


PEERS = {
    "pyqreg2 preprocessing": lambda *problem: pyqreg(*problem, preprocess=True),
    "pyqreg2 plain": lambda *problem: pyqreg(*problem, preprocess=False),
    "scikit-learn": scikit_learn,
    "statsmodels": statsmodels,
}


def run_peer(solve, case, design, y):
    rng = np.random.default_rng(0)
    for _ in range(case.n_draws):
        rows = rng.integers(len(y), size=len(y))
        for level in case.levels:
            solve(case, design[rows], y[rows], level)
    return np.array([solve(case, design, y, level) for level in case.levels])


def measure(contestant, case, folder):
    warnings.simplefilter("ignore")
    X, design, y = load(case, folder)

    def work():
        if contestant == "qmodels":
            return run_ours(case, X, y)
        return run_peer(PEERS[contestant], case, design, y)

    result, seconds = timed(work)
    if seconds < 5 or contestant == "qmodels":  # The first run paid for imports.
        seconds = timed(work)[1]
        seconds = min(seconds, timed(work, repeats=int(np.clip(2 / seconds, 1, 200)))[1])
    if contestant != "qmodels":
        return {
            "seconds": seconds,
            "objective": objective(case, y, design @ result.T, result[:, 1:]),
        }
    # Planes are scored as fitted: `predict_quantiles` would sort them where they cross.
    planes = result.planes_[np.isin(result.levels_, case.levels)]
    fitted = np.column_stack([result.data_.fitted(plane) for plane in planes])
    fitted = fitted * result.target_.scale + result.target_.centre
    return {
        "seconds": seconds,
        "objective": objective(case, y, fitted, result.coef_),
        "memory": 1 + peak_bytes(work) / design[:, 1:].nbytes,
    }


def objective(case, y, fitted, slopes):
    loss = qmodels.mean_pinball(y, fitted, np.array(case.levels), np.ones(len(y)))
    return loss + case.alpha * np.abs(slopes).sum(axis=1).mean()


def peak_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def report(name, folder, peers, seconds):
    own = isolated(measure, "qmodels", CASES[name], folder)
    print(f"{name}\n  {'qmodels':22}{own['seconds']:10.4f} s  peak memory {own['memory']:.1f} x X")
    for peer in peers:
        result = isolated(measure, peer, CASES[name], folder, seconds=seconds)
        if "failed" in result:
            print(f"  {peer:22}{result['failed']}", flush=True)
            continue
        excess = result["objective"] / own["objective"] - 1
        print(
            f"  {peer:22}{result['seconds']:10.4f} s {result['seconds'] / own['seconds']:7.1f} x "
            f"ours, objective {excess:+.0e}{'' if abs(excess) < SAME_OBJECTIVE else ' (differs)'}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder of CSV files and index.json, for the real cases")
    parser.add_argument("--cases", default=",".join(CASES))
    parser.add_argument("--peers", default="pyqreg2,scikit-learn,statsmodels")
    parser.add_argument("--seconds", type=int, default=120, help="the time limit for each peer")
    arguments = parser.parse_args()
    peers = [peer for peer in PEERS if peer.startswith(tuple(arguments.peers.split(",")))]
    for name in arguments.cases.split(","):
        if arguments.data or not isinstance(CASES[name].source, str):
            report(name, arguments.data, peers, arguments.seconds)


if __name__ == "__main__":
    main()
