import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from joblib import cpu_count
from threadpoolctl import threadpool_info
from typer.testing import CliRunner

from qmodels import InputError, compare
from qmodels.cli import app
from qmodels.comparison import benchmark
from qmodels.evaluation.harness.capture import recorded_warnings

SETTINGS = {"quantiles": [0.1, 0.5, 0.9], "cv": 3}


def make_data(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=150), "kind": rng.choice(["a", "b"], 150)})
    return X, 2 * X["x"] + rng.normal(size=150)


DATASETS = {"first": make_data(0), "second": make_data(1)}


def model_that(act):
    """A model that calls `act(self)` as it is fitted. Its class travels by value."""

    class Acting:
        n_jobs = -1

        def fit(self, X, y):
            self.level = act(self) or np.median(y)

        def predict_quantiles(self, X, quantiles):
            return np.full((len(X), len(quantiles)), self.level)

    return Acting()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    folder = str(tmp_path_factory.mktemp("dask"))
    with LocalCluster(n_workers=2, threads_per_worker=2, local_directory=folder, **options) as made:
        yield made


def assert_same_scores(found, expected):
    scores = [result.scores.filter(regex="^(?!.*seconds)") for result in (found, expected)]
    pd.testing.assert_frame_equal(*scores)


def test_joblib_gives_the_serial_result_and_shares_out_the_cores():
    def count_threads(self):
        return max(self.n_jobs, *(pool["num_threads"] for pool in threadpool_info()))

    result = compare(*DATASETS["first"], [model_that(count_threads)], n_jobs=2, **SETTINGS)
    assert (result.predictions["Acting"] == max(cpu_count() // 2, 1)).all(axis=None)
    runs = (benchmark(DATASETS, ["linear"], cache=None, n_jobs=n, **SETTINGS) for n in (1, 2))
    assert_same_scores(*runs)


def test_an_active_client_gives_the_serial_result_and_gets_each_data_set_once(cluster, monkeypatch):
    models = ["linear", model_that(lambda _: None)]
    serial = benchmark(DATASETS, models, cache=None, **SETTINGS)
    pickled = []

    def counting(frame):
        pickled.append(len(frame))
        return pd.core.generic.NDFrame.__getstate__(frame)

    with Client(cluster):
        monkeypatch.setattr(pd.DataFrame, "__getstate__", counting)
        assert_same_scores(benchmark(DATASETS, models, cache=None, **SETTINGS), serial)
        n_for_three_folds = len(pickled)
        benchmark(DATASETS, models, cache=None, **SETTINGS | {"cv": 6})
        assert len(pickled) == 2 * n_for_three_folds > 0
        where = compare(*DATASETS["first"], [model_that(lambda _: os.getpid())], **SETTINGS)
    assert os.getpid() not in where.predictions["Acting"].to_numpy()


def test_the_command_runs_on_a_scheduler(cluster, tmp_path):
    X, y = DATASETS["first"]
    X.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    suite = tmp_path / "suite.toml"
    suite.write_text('models = ["linear"]\n[data.only]\npath = "data.csv"\ntarget = "y"')
    arguments = ["benchmark", str(suite), "--scheduler", cluster.scheduler_address]
    before = cluster.scheduler.n_tasks
    assert "10 fits made" in CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert cluster.scheduler.n_tasks - before == 11
    reused = benchmark(suite, cache=tmp_path / ".qmodels-cache")
    assert_same_scores(reused, benchmark(suite, cache=None))


def test_a_lost_worker_changes_nothing(cluster, tmp_path):
    fuse = tmp_path / "fuse"

    def die_once(_):
        try:
            fuse.unlink()
        except FileNotFoundError:
            return
        os._exit(1)

    models = ["linear", model_that(die_once)]
    serial = benchmark(DATASETS, models, cache=None, **SETTINGS)
    fuse.touch()
    survived = benchmark(DATASETS, models, cache=None, scheduler=cluster, **SETTINGS)
    assert not fuse.exists()
    assert_same_scores(survived, serial)


def test_without_dask_a_scheduler_is_refused_with_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"Install dask\[distributed\]"):
        compare(*DATASETS["first"], [], scheduler="an address")


def test_threads_that_fit_at_once_each_get_their_own_warnings():
    barrier, show = Barrier(2), warnings.showwarning

    def warn(text):
        with recorded_warnings() as caught:
            barrier.wait()
            warnings.warn(text, stacklevel=1)
            barrier.wait()
        return [str(one) for one in caught]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(warn, "ab")) == [["a"], ["b"]]
    assert warnings.showwarning is show
