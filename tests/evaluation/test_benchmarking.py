import importlib
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean

from qmodels import InputError, compare, create
from qmodels.comparison import benchmark
from qmodels.evaluation.benchmark import provenance, store

LEVELS = [0.1, 0.5, 0.9]


def make_data(seed, slope=3):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=100)})
    return X, slope * X["x"] + rng.normal(size=100)


DATASETS = {"steep": make_data(0), "flat": make_data(1, slope=0)}


@pytest.fixture
def run(tmp_path):
    def run(datasets=DATASETS, models=("linear",), **options):
        settings = {"quantiles": LEVELS, "cv": 2, "cache": tmp_path / "cache"} | options
        return benchmark(datasets, models, **settings)

    return run


def scaled_baseline(factor):
    class Scaled:
        def fit(self, X, y):
            self.y = y

        def predict_quantiles(self, X, quantiles):
            return np.tile(factor * np.quantile(self.y, quantiles), (len(X), 1))

    return Scaled()


def test_the_summary_is_that_of_separate_comparisons(run):
    found = run(cache=None)
    boards = [compare(*data, ["linear"], quantiles=LEVELS, cv=2) for data in DATASETS.values()]
    losses = pd.DataFrame([board.leaderboard["pinball"] for board in boards], list(DATASETS))
    pd.testing.assert_frame_equal(found.losses, losses, check_like=True, check_names=False)
    linear = found.summary.loc["linear"]
    assert linear["ratio_to_baseline"] == pytest.approx(gmean(losses.linear / losses.constant))
    assert linear["ratio_to_best"] == pytest.approx(gmean(losses.linear / losses.min(axis=1)))
    assert linear[["mean_rank", "wins", "clear_wins"]].tolist() == [1.5, 1, 1]
    assert json.loads(found.to_json())["winners"] == {"steep": "linear", "flat": None}
    assert "To baseline" in found._repr_html_()


def test_a_failure_ranks_last_cannot_flatter_a_ratio_and_is_tried_again(run):
    class Fussy(type(create("linear"))):
        def fit(self, X, y):
            if y.std() < 2:
                raise ValueError("too flat")
            return super().fit(X, y)

    for _ in range(2):
        with pytest.warns(UserWarning, match="On flat: Fussy failed: ValueError: too flat"):
            found = run(models=["linear", Fussy()])
    fussy, linear = (found.summary.loc[name] for name in ("Fussy", "linear"))
    assert fussy[["mean_rank", "failures"]].tolist() == [2.25, 1]
    assert fussy["ratio_to_baseline"] == linear["ratio_to_baseline"]
    assert found.n_reused == 10


def test_an_interrupted_run_resumes_where_it_stopped(run, monkeypatch):
    write, written = store.Store.write, []

    def write_three(self, key, trial):
        if len(written) == 3:
            raise KeyboardInterrupt
        written.append(write(self, key, trial))

    with monkeypatch.context() as patch:
        patch.setattr(store.Store, "write", write_three)
        with pytest.raises(KeyboardInterrupt):
            run()
    resumed = run()
    assert (resumed.n_reused, resumed.n_fitted) == (3, 5)
    pd.testing.assert_frame_equal(resumed.losses, run(cache=None).losses)


def nudged(data):
    X, y = data
    return X.assign(x=X["x"] + 1e-12 * (X.index == 50)), y


@pytest.mark.parametrize(
    ("change", "n_fitted"),
    [
        ({}, 0),
        ({"models": {"renamed": "linear"}}, 0),
        ({"models": [create("linear", alpha=0.1)]}, 4),
        ({"datasets": DATASETS | {"flat": nudged(DATASETS["flat"])}}, 4),
        ({"datasets": {"flat": (DATASETS["flat"][0], -DATASETS["flat"][1])}}, 4),
        ({"quantiles": [0.2, 0.5, 0.8]}, 8),
        ({"random_state": 1}, 8),
    ],
)
def test_only_what_changed_is_fitted_again(run, change, n_fitted):
    run()
    assert run(**change).n_fitted == n_fitted


def test_a_new_version_is_not_served_old_results(run, monkeypatch):
    run()
    monkeypatch.setitem(provenance.versions(), "quantile-models", "99")
    assert run().n_reused == 0


def test_the_code_of_a_scripts_model_is_part_of_its_key(run):
    assert [run(models=[scaled_baseline(factor)]).n_fitted for factor in (1, 1, 2)] == [8, 0, 4]


def test_the_source_of_an_imported_model_is_part_of_its_key(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    digests = set()
    for body in ("return 1", "return 2"):
        (tmp_path / "edited.py").write_text(f"class Model:\n    def fit(self): {body}")
        provenance._package_digest.cache_clear()
        digests.add(provenance.model_digest(importlib.import_module("edited").Model()))
    assert len(digests) == 2


def test_damaged_files_are_fitted_again(run, tmp_path):
    first = run()
    empty, cut, garbled, *_ = (tmp_path / "cache").iterdir()
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:300])
    garbled.write_bytes(b"not an archive")
    again = run()
    assert again.n_fitted == 3
    pd.testing.assert_frame_equal(again.losses, first.losses)


@pytest.mark.parametrize(
    ("datasets", "message"),
    [
        ({}, "at least one data set"),
        ({"a": [1, 2, 3]}, "'a': It must be a pair"),
        ({"a": {"X": [[1]], "y": [1], "grops": [1]}}, "Did you mean 'groups'"),
        ({"a": ([[1], [2]], [1, np.nan])}, "'a': The target y is missing"),
    ],
)
def test_a_bad_data_set_is_named(run, datasets, message):
    with pytest.raises(InputError, match=message):
        run(datasets)
