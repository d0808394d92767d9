"""Breach rates on two drifting series, with and without updates: python -m benchmarks.online DATA

Each model is fitted once, on the first third of its series, and forecasts the rest.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import qmodels
from benchmarks.datasets import real
from qmodels.combine.conformal import Conformal
from qmodels.combine.online import OnlineConformal

# The levels, the rows forecast at once, a long delay in such batches, and the rows of a window.
SERIES = {
    "vic_elec": ((0.05, 0.5, 0.95), 48, 7, 48 * 91),
    "sp500": ((0.01, 0.05, 0.5, 0.95), 1, 20, 1000),
}


def follow(model, X, y, batch, delay):
    """The forecasts for X, when each batch's outcomes arrive `delay` batches late."""
    issued = []
    for step, start in enumerate(range(0, len(y), batch)):
        issued.append(model.predict_quantiles(X[start : start + batch]))
        if step >= delay:
            known = start - delay * batch
            model.update(None, y[known : known + batch], issued[step - delay])
    return np.concatenate(issued)


def summarise(y, forecasts, levels, window):
    below = y[:, None] < forecasts
    inside = pd.Series(below[:, levels.index(0.95)] & ~below[:, levels.index(0.05)])
    shares = inside.rolling(window).mean()
    return {
        **{f"below {q}": 100 * share for q, share in zip(levels, below.mean(axis=0), strict=True)},
        "90% covers": 100 * inside.mean(),
        "worst window": 100 * shares.min(),
        "pinball": qmodels.mean_pinball(y, forecasts, np.array(levels), np.ones(len(y))),
    }


def run(folder, name, model_name):
    levels, batch, long_delay, window = SERIES[name]
    X, y = real(folder, name)
    X, y = X.sort_index().to_numpy(), y[np.argsort(X.index)]  # Back into time order.
    n = len(y) // 3
    model, past = qmodels.create(model_name, quantiles=levels, random_state=0), (X[:n], y[:n])
    forecasts = {
        "split": Conformal(model, symmetric=False).fit(*past, time=np.arange(n)),
        "alone": model.fit(*past, time=np.arange(n)),
    }
    forecasts = {label: fitted.predict_quantiles(X[n:]) for label, fitted in forecasts.items()}
    default, advised = OnlineConformal.learning_rate, 1 / (batch * (long_delay + 1))
    for delay, rate in [(0, default), (long_delay, default), (long_delay, min(default, advised))]:
        online = OnlineConformal(model, learning_rate=rate).fit(*past)
        forecasts[f"online, {delay} late, rate {rate:.4f}"] = follow(
            online, X[n:], y[n:], batch, delay
        )
    table = {label: summarise(y[n:], values, levels, window) for label, values in forecasts.items()}
    print(
        f"\n{name}, {model_name}, {len(y) - n} rows\n{pd.DataFrame(table).T.round(4).to_string()}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--model", default="forest")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", qmodels.ExtrapolationWarning)
    for series in SERIES:
        run(arguments.folder, series, arguments.model)
