import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import qmodels
from qmodels.cli import predicting

FIT = "fit homes.csv --target rent --model linear --quantiles 0.1,0.9 --no-check --out m.qmodel"
PREDICT = "predict m.qmodel new.csv --out"
LEVELS = ["q0.1", "q0.9"]


@pytest.fixture
def expected(command, homes):
    command(FIT)
    homes.to_csv("new.csv", index=False)
    return qmodels.load("m.qmodel").predict_quantiles(homes)


@pytest.mark.parametrize("name", ["p.csv", "p.tsv", "p.xlsx", "p.parquet"])
def test_rows_keep_their_order_and_kept_columns(command, homes, expected, name, monkeypatch):
    monkeypatch.setattr(predicting, "MAX_CELLS", 80)
    shuffled = homes.assign(ref=[f"{row:04}" for row in homes.index]).iloc[:, ::-1]
    shuffled.rename(columns={"area": " AREA"}).to_csv("new.csv", sep=";", decimal=",", index=False)
    command(f"{PREDICT} {name} --keep ref --keep Rent --keep listed")
    written = qmodels.read_table(name)
    assert list(written) == ["ref", "rent", "listed", *LEVELS, "outside_range"]
    np.testing.assert_allclose(written[LEVELS], expected)
    np.testing.assert_allclose(written["rent"], homes["rent"])
    assert written["ref"].tolist() == shuffled["ref"].tolist()
    assert (pd.to_datetime(written["listed"]) == homes["listed"]).all()


def test_new_rows_are_read_as_the_training_columns_were(command, homes):
    homes["city"] = np.resize(["007", "7", "A1"], len(homes))
    homes["rent"] += 500 * (homes["city"] == "7")
    training = homes.assign(area=homes["area"].mask(homes.index == 0, "T"))
    training.to_csv("homes.csv", index=False, date_format="%d/%m/%Y")
    command(f"{FIT} --missing T")
    Path("new.csv").write_text("area,city,listed\n50,7,01/02/2024\nT,007,03/04/2024\n")
    command(f"{PREDICT} p.csv")
    meant = {"area": [50, None], "city": ["7", "007"], "listed": ["2024-02-01", "2024-04-03"]}
    expected = qmodels.load("m.qmodel").predict_quantiles(meant)
    np.testing.assert_allclose(pd.read_csv("p.csv")[LEVELS], expected)


def test_a_model_that_was_saved_in_python_predicts(command, homes):
    homes["city"] = homes["city"].replace({"a": "Lyon ", "b": "NA", "c": "N/A"})
    homes.to_csv("homes.csv", index=False)
    X = homes.drop(columns="rent").assign(ref=[f"A{row}" for row in homes.index])
    model = qmodels.Conformal("linear").fit(X, homes["rent"])
    qmodels.save(model, "m.qmodel")
    command("predict m.qmodel homes.csv --out p.csv --quantiles 0.9,0.1")
    expected = model.predict_quantiles(X, [0.9, 0.1])
    np.testing.assert_allclose(pd.read_csv("p.csv").iloc[:, :2], expected)


def test_codes_that_lost_their_spelling_are_still_known(command, homes):
    homes["city"] = np.resize(["007", "012", "120"], len(homes))
    homes.to_csv("homes.csv", index=False)
    command(FIT)
    expected = qmodels.load("m.qmodel").predict_quantiles(homes)
    homes.assign(city=homes["city"].astype(int)).to_excel("new.xlsx", index=False)
    homes.assign(city=homes["city"].astype(float)).to_csv("new.csv", index=False)
    for name in ("new.xlsx", "new.csv"):
        command(f"predict m.qmodel {name} --out p.csv")
        np.testing.assert_allclose(pd.read_csv("p.csv")[LEVELS], expected)


def test_a_model_with_a_formula_predicts(command, homes):
    command(f"{FIT} --set formula=log(area)+city")
    command("predict m.qmodel homes.csv --out p.csv")
    expected = qmodels.load("m.qmodel").predict_quantiles(homes)
    np.testing.assert_allclose(pd.read_csv("p.csv")[LEVELS], expected)


@pytest.mark.usefixtures("expected")
@pytest.mark.parametrize(
    ("cell", "kept"), [("50.5", 50.5), ("050", "050"), ("9007199254740993", "9007199254740993")]
)
def test_a_kept_feature_is_a_number_only_if_nothing_is_lost(command, cell, kept):
    Path("new.csv").write_text(f"area,city,listed\n{cell},a,2024-02-01\n")
    command(f"{PREDICT} p.parquet --keep area")
    assert pd.read_parquet("p.parquet")["area"].tolist() == [kept]


def test_a_model_without_column_names_is_refused(command, homes):
    qmodels.save(qmodels.create("constant").fit(np.ones((150, 1)), homes["rent"]), "m.qmodel")
    assert "names and kinds" in command("predict m.qmodel homes.csv --out p.csv", status=1).stderr


@pytest.mark.usefixtures("expected")
def test_rows_outside_the_training_range_are_marked(command):
    rows = ["50,a,2024-02-01", "91,a,2024-02-01", ",b,2024-02-01", "5000,zz,2025-02-01"]
    Path("new.csv").write_text("\n".join(["area,city,listed", *rows]))
    outcome = command(f"{PREDICT} p.csv")
    marks = pd.read_csv("p.csv")["outside_range"].fillna("")
    assert marks.tolist() == ["", "area", "", "area; city; listed"]
    assert "2 rows, by area (2), city (1), listed (1)" in outcome.stdout


@pytest.mark.usefixtures("expected")
def test_formulas_stay_text(command, homes):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "-5", "https://example.com", "{=1+1}"]
    homes[:7].assign(**{"=note": notes}).to_csv("new.csv", index=False)
    for name in ("p.csv", "p.xlsx"):
        command(f"{PREDICT} {name} --keep =note")
    assert pd.read_csv("p.csv")["'=note"].tolist() == [f"'{one}" for one in notes[:4]] + notes[4:]
    cells = openpyxl.load_workbook("p.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(a, "s") for a in ["=note", *notes]]


@pytest.mark.usefixtures("expected")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{PREDICT} new.csv", "is the input file"),
        (f"{PREDICT} m.qmodel", "is the input file"),
        (f"{PREDICT} p.xls", ".xlsx or .parquet"),
        (f"{PREDICT} p.csv --keep cty", "Did you mean 'city'?"),
        (f"{PREDICT} p.csv --quantiles 0.3", "was not fitted at [0.3]"),
        ("predict m.qmodel short.csv --out p.csv", "'city'"),
        ("predict m.qmodel late.csv --out p.csv", "'big'"),
        ("predict homes.csv new.csv --out p.csv", "homes.csv"),
    ],
)
def test_a_mistake_gives_one_line_and_leaves_the_old_file(command, homes, line, message):
    homes.drop(columns="city").to_csv("short.csv", index=False)
    pd.concat([homes, homes[:1].assign(area="big")]).to_csv("late.csv", index=False)
    Path("p.csv").write_text("old")
    before = sorted(Path().iterdir())
    (error,) = command(line, status=1).stderr.splitlines()
    assert message in error
    assert (Path("p.csv").read_text(), sorted(Path().iterdir())) == ("old", before)


def in_a_process(setup, name):
    script = f"{setup}\nfrom qmodels.cli import app\napp()"
    arguments = [sys.executable, "-B", "-c", script, *PREDICT.split(), name]
    return subprocess.run(arguments, capture_output=True, text=True)


@pytest.mark.skipif(os.name != "posix", reason="It takes POSIX limits and signals.")
@pytest.mark.usefixtures("expected")
@pytest.mark.parametrize("name", ["p.csv", "p.xlsx", "p.parquet"])
def test_a_full_disk_leaves_the_old_file(name):
    Path(name).write_text("old")
    process = in_a_process("import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (999, 999))", name)
    assert process.stderr == f"Error: Cannot write {name}: File too large.\n"
    assert (Path(name).read_text(), list(Path().glob(".*"))) == ("old", [])


@pytest.mark.skipif(os.name != "posix", reason="It takes POSIX limits and signals.")
@pytest.mark.usefixtures("expected")
def test_being_stopped_midway_leaves_the_old_file_and_no_draft():
    Path("p.csv").write_text("old")
    setup = "import os, signal; os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)"
    assert in_a_process(setup, "p.csv").returncode == 130
    assert (Path("p.csv").read_text(), list(Path().glob(".*"))) == ("old", [])


def test_predicting_from_a_forest_imports_nothing_that_it_does_not_need(command, homes):
    command(FIT.replace("linear", "forest"))
    homes.to_csv("new.csv", index=False)
    process = in_a_process(
        "import atexit, sys; atexit.register(lambda: print(*sys.modules))", "p.csv"
    )
    imported = set(process.stdout.split())
    assert {"Predicted", "numba"} <= imported
    assert not imported & {
        "scipy.stats",
        "scipy.optimize",
        "scipy.interpolate",
        "matplotlib",
        "statsmodels",
        "torch",
        "qmodels.evaluation",
    }
