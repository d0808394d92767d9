"""Time `read_table` against `pandas.read_csv` on CSV files of several shapes.

python -m benchmarks.reading [--rows 1000000] [--threads 1] [--cpu] [--shapes floats,mixed]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from qmodels import read_table


class Shape(NamedTuple):
    """The columns, and what pandas must be told in order to write and read them."""

    columns: tuple[str, ...]
    dialect: dict[str, str]
    dates: tuple[str, ...] = ()


MIXED = ("float", "price", "count", "gappy", "city", "id", "day", "time")
SHAPES = {
    "floats": Shape(("float",) * 8, {}),
    "prices": Shape(("price",) * 8, {}),
    "counts": Shape(("count",) * 8, {}),
    "mixed": Shape(MIXED, {}, ("day", "time")),
    "german": Shape(MIXED, {"sep": ";", "decimal": ","}, ("day", "time")),
}


def make_column(kind: str, n_rows: int, rng: np.random.Generator) -> Any:
    start = np.datetime64("2020-01-01")
    makers: dict[str, Callable[[], Any]] = {
        "float": lambda: rng.normal(size=n_rows),
        "price": lambda: rng.lognormal(4, size=n_rows).round(2),
        "count": lambda: rng.poisson(200, n_rows),
        "gappy": lambda: np.where(rng.random(n_rows) < 0.1, np.nan, rng.random(n_rows).round(4)),
        "city": lambda: rng.choice(["Köln", "New York", "Paris", "São Paulo"], n_rows),
        "id": lambda: np.char.add("id-", rng.permutation(n_rows).astype(str)),
        "day": lambda: start + rng.integers(1500, size=n_rows).astype("m8[D]"),
        "time": lambda: start + rng.integers(10**8, size=n_rows).astype("m8[s]"),
    }
    return makers[kind]()


def best_seconds(
    readers: list[Callable[[], object]], repeats: int, clock: Callable[[], float]
) -> list[float]:
    """The readers take turns, so that a busy moment falls on all alike."""
    best = [np.inf] * len(readers)
    for _ in range(repeats):
        for place, reader in enumerate(readers):
            start = clock()
            reader()
            best[place] = min(best[place], clock() - start)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, help="for both; limiting pandas needs 3.1")
    parser.add_argument("--shapes", default=",".join(SHAPES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="where to keep the files for the next run")
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter
    if arguments.threads:
        pa.set_cpu_count(arguments.threads)
        pd.set_option("mode.max_threads", arguments.threads)
    print("| Shape | MB | `read_table` | `read_csv` | `read_csv`, parsing dates |")
    with TemporaryDirectory() as temporary:
        for name in arguments.shapes.split(","):
            shape = SHAPES[name]
            path = (arguments.folder or Path(temporary)) / f"{name}-{arguments.rows}.csv"
            if not path.exists():
                write(shape, arguments.rows, path)
            pandas = partial(pd.read_csv, path, **shape.dialect)
            readers: list[Callable[[], object]] = [partial(read_table, path), pandas]
            if shape.dates:
                dates = [shape.columns.index(kind) for kind in shape.dates]
                readers.append(partial(pandas, parse_dates=dates))
            best = best_seconds(readers, arguments.repeats, clock)
            cells = [f"{seconds:.2f} s" for seconds in best]
            print(f"| {name} | {path.stat().st_size / 1e6:.0f} | {' | '.join(cells)} |")


def write(shape: Shape, n_rows: int, path: Path) -> None:
    rng = np.random.default_rng(0)
    columns = {
        f"{kind}{place}": make_column(kind, n_rows, rng) for place, kind in enumerate(shape.columns)
    }
    pd.DataFrame(columns).to_csv(path, index=False, na_rep="NA", **shape.dialect)


if __name__ == "__main__":
    main()
