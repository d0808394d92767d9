"""Each command as a user runs it, start-up included: python -m benchmarks.commands [PART ...]"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.datasets import SHAPES, unseen
from benchmarks.speed import figure

QMODELS = Path(sys.executable).with_name("qmodels")
FOREST = "--target y --model forest --no-check --out forest.qmodel"


def run(line, label="", repeats=1, **variables):
    """Print the fastest time of a command, and its peak memory."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen([QMODELS, *line.split()], env=os.environ | variables, **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        times.append(time.perf_counter() - start)
        if status:
            sys.exit(f"qmodels {line} failed.")
    cells = f"`{line.split()[0]}`", label, figure(min(times)), figure(usage.ru_maxrss / 1024)
    print("|", " | ".join(cells), "|", flush=True)


def write(name, n_rows, shape, seed=0):
    """In parts, because a child's peak memory starts from its parent's."""
    with Path(name).open("w") as file:
        for start in range(0, n_rows, 20_000):
            X, y = unseen(min(n_rows - start, 20_000), shape, seed + start)
            X.assign(y=y.round(4)).to_csv(file, header=start == 0, index=False)
    return name


def starts():
    run("--help", repeats=5)
    run("models", repeats=2)
    train, new = write("train.csv", 20_000, "categories"), write("new.csv", 1000, "categories", 1)
    with tempfile.TemporaryDirectory() as cache:
        run(f"fit {train} {FOREST}", "forest, 20,000 rows, first ever", NUMBA_CACHE_DIR=cache)
    run(f"fit {train} {FOREST}", "the same, later", repeats=2)
    run(f"predict forest.qmodel {new} --out p.csv", "1,000 rows from that forest", repeats=5)
    run("demo")


def streams():
    train = write("train.csv", 2000, "categories")
    run(f"fit {train} --target y --model linear --out m.qmodel", "linear, 2,000 rows")
    for n_rows, endings in {10**5: ["xlsx"], 10**6: ["csv", "parquet"], 10**7: ["csv"]}.items():
        new = write("new.csv", n_rows, "categories", 1)
        for ending in endings:
            line = f"predict m.qmodel {new} --keep y --out p.{ending}"
            run(line, f"{n_rows:,} rows from it to .{ending}")
        if "parquet" in endings:
            run("evaluate p.csv --target y --out report.html", f"{n_rows:,} rows, with the report")


def fits(sizes=(200, 5000, 20_000), shapes=SHAPES):
    for n_rows in sizes:
        for shape in shapes:
            train, label = write("train.csv", n_rows, shape), f"{n_rows:,} rows, {shape}"
            run(f"compare {train} --target y", label)
            run(f"fit {train} --target y --out m.qmodel", label)


def large_fits():
    fits([200_000], ["narrow"])


def main():
    parts = {part.__name__: part for part in (starts, streams, fits, large_fits)}
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    print("| Command | Case | Seconds | Peak, MB |\n|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
