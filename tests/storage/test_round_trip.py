import json
import pickle
import subprocess
import sys
from copy import deepcopy
from pathlib import Path
from zipfile import ZipFile

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.base import clone

import qmodels
from qmodels import InputError, create, predict_quantiles
from qmodels.storage import read_model_file

V1 = Path(__file__).parent / "fixtures" / "v1"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def reloaded(model, path):
    qmodels.save(model, path)
    return qmodels.load(path)


def test_files_of_the_first_format_still_open(name, examples):
    model = qmodels.load(V1 / f"{name}.qmodel")
    predictions = predict_quantiles(model, examples.inputs(name, 8))
    assert_allclose(predictions, np.loadtxt(V1 / f"{name}.txt"), rtol=1e-7, atol=1e-9)


def test_every_built_in_model_has_a_fixture():
    built_in = {
        "constant",
        "linear",
        "spline",
        "forest",
        "forest-residual",
        "boosting",
        "mlp",
        "auto",
    }
    assert built_in <= {path.stem for path in V1.glob("*.qmodel")} & set(qmodels.available_models())


def test_every_method_answers_as_before(name, fitted, examples, path):
    X, loaded = examples.inputs(name), reloaded(reloaded(fitted, path), path)
    assert_array_equal(predict_quantiles(loaded, X), predict_quantiles(fitted, X))
    assert repr(clone(loaded)) == repr(fitted)
    calls = {"predict_cdf": (X, 7.0), "sample": (X, 2), "predict_mean": (X,), "predict_bound": (X,)}
    calls |= dict.fromkeys(["held_out_quantiles", "oob_quantiles", "summary", "pseudo_r2"], ())
    for method in filter(lambda method: hasattr(fitted, method), calls):
        assert_array_equal(*(getattr(one, method)(*calls[method]) for one in (loaded, fitted)))


def test_pickle_and_joblib_work(name, fitted, examples, path):
    X = examples.inputs(name)
    joblib.dump(fitted, path)
    copies = [pickle.loads(pickle.dumps(fitted)), joblib.load(path), joblib.load(path, "r")]
    for copy in [*copies, reloaded(copies[-1], path.with_suffix(".again"))]:
        assert_array_equal(predict_quantiles(copy, X), predict_quantiles(fitted, X))
        if hasattr(fitted, "summary"):
            assert_frame_equal(copy.summary(), fitted.summary())


def test_a_new_process_predicts_the_same_and_a_forest_imports_little(examples, tmp_path):
    names = sorted(examples.models(), key=lambda name: name != "forest")
    jobs = [(V1 / f"{name}.qmodel", examples.inputs(name)) for name in names]
    models = [qmodels.load(path) for path, _ in jobs]
    for model, name in zip(models, names, strict=True):
        qmodels.save(model, tmp_path / name)
    joblib.dump([(tmp_path / name, examples.inputs(name)) for name in names], tmp_path / "jobs")
    script = """
import sys, joblib, qmodels
jobs = joblib.load("jobs")
answers = [(qmodels.predict_quantiles(qmodels.load(p), X), set(sys.modules)) for p, X in jobs]
joblib.dump(answers, "answers")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    answers = joblib.load(tmp_path / "answers")
    for model, (_, X), (predictions, _) in zip(models, jobs, answers, strict=True):
        assert_array_equal(predictions, predict_quantiles(model, X))
    assert not answers[0][1] & {"formulaic", "matplotlib", "statsmodels", "qmodels.evaluation"}
    assert "torch" not in answers[-1][1]


@pytest.mark.parametrize("name", ["online-conformal"])
def test_online_calibration_goes_on_where_it_stopped(fitted, examples, path):
    X, model = examples.table(), deepcopy(fitted).update(examples.table(5), np.arange(5))
    joblib.dump(model, path.with_suffix(".joblib"))
    copies = [reloaded(model, path), joblib.load(path.with_suffix(".joblib"), "r")]
    before = model.predict_quantiles(X)
    after = model.update(X[:9], np.full(9, 50)).predict_quantiles(X)
    assert (after > before).all()
    for copy in copies:
        assert_array_equal(copy.update(X[:9], np.full(9, 50)).predict_quantiles(X), after)


@pytest.mark.parametrize("extra", ["groups", "time"])
@pytest.mark.parametrize("model", ["linear", "forest", "forest-residual", "boosting"])
def test_groups_times_and_zero_weights_survive(model, extra, examples, path):
    X, row = examples.table(), np.arange(examples.N_ROWS)
    fitted = create(model, random_state=np.random.default_rng(1))
    fitted.fit(X, X["size"] + np.sin(row), row % 5, **{extra: row // 4})
    loaded = reloaded(fitted, path)
    assert_array_equal(loaded.predict_quantiles(X), fitted.predict_quantiles(X))
    assert_array_equal(loaded.held_out_quantiles(), fitted.held_out_quantiles())
    if model == "linear":
        assert_frame_equal(*(one.summary("bootstrap", n_draws=3) for one in (loaded, fitted)))


@pytest.mark.parametrize("n_rows", [1, 2, 70_000])
def test_forests_of_no_split_and_of_more_rows_than_16_bits_count(n_rows, path):
    X = np.random.default_rng(0).normal(size=(n_rows, 1))
    fitted = create("forest", n_estimators=2, min_samples_leaf=50).fit(X, X[:, 0])
    assert_array_equal(reloaded(fitted, path).predict(X[:500]), fitted.predict(X[:500]))


@pytest.mark.parametrize(
    "names",
    [
        [0, 7, -1],
        [("a", 1), ("a", 2), ("b", 1)],
        ["1", 1, (1, None)],
        ["价格", 'a "b"\n\0', "../x"],
        list(pd.date_range("2024", periods=3, tz="Europe/Paris")),
        [0.5, np.float32(2), "x"],
    ],
)
def test_columns_may_have_any_name(names, examples, path):
    X = examples.table().iloc[:, :3].set_axis(names, axis=1)
    fitted = qmodels.Conformal("linear", by=names[2]).fit(X, X.iloc[:, 0] ** 2)
    assert_array_equal(reloaded(fitted, path).predict(X.iloc[:, ::-1]), fitted.predict(X))


@pytest.mark.parametrize("name", ["forest"])
def test_a_prefit_model_is_stored_once(fitted, examples, path):
    X = examples.table()
    loaded = reloaded(qmodels.Conformal(fitted, prefit=True).fit(X, X["size"]), path)
    assert loaded.model is loaded.models_[0]


@pytest.mark.parametrize("name", ["constant"])
def test_the_manifest_has_the_version_columns_libraries_and_notes(fitted, examples, path):
    notes = {"reading": {"decimal": ",", "codes": ["007"]}, "array": 0}
    qmodels.save(fitted, path, notes=notes)
    with ZipFile(path) as zipped:
        manifest = json.loads(zipped.read("manifest.json"))
    assert manifest["version"] == 1
    assert manifest["columns"] == list(examples.table())
    assert manifest["libraries"]["numpy"] == np.__version__
    assert read_model_file(path).notes == notes
    with pytest.raises(InputError, match="notes must be"):
        qmodels.save(fitted, path, notes={"when": object()})


def test_no_file_names_a_module(name, unpack):
    assert "qmodels" not in json.dumps(
        [unpack(name).manifest[key] for key in ("classes", "objects")]
    )


def test_only_a_fitted_model_is_saved(path):
    with pytest.raises(InputError, match="not fitted"):
        qmodels.save(create("forest"), path)
    with pytest.raises(InputError, match=r"save\(model, path\)"):
        qmodels.save(path, create("forest"))
    assert not path.exists()
