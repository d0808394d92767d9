import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qmodels

FIT = "fit homes.csv --target rent --out homes.qmodel"
LINEAR = f"{FIT} --model linear --drop listed"


def figure(name, output):
    return float(re.search(rf"{name} ([\d.]*\d)", output)[1])


def test_the_saved_model_is_the_librarys_on_all_rows(command, homes):
    command(f"{LINEAR} --set alpha=0.1 --set bounds=300,None --quantiles 0.9,0.1")
    X = homes[["area", "city"]]
    twin = qmodels.create("linear", quantiles=(0.1, 0.9), alpha=0.1, bounds=(300, None))
    expected = twin.fit(X, homes["rent"]).predict_quantiles(X)
    np.testing.assert_allclose(qmodels.load("homes.qmodel").predict_quantiles(X), expected)


def test_the_default_is_auto(command):
    command(f"{FIT} --set models=linear,constant --no-check")
    assert list(qmodels.load("homes.qmodel").weights_.index) == ["linear", "constant"]


def test_a_setting_may_be_one_word_infinite_or_a_formula(command):
    command(f"{FIT} --set models=linear --set bounds=0,inf --no-check")
    model = qmodels.load("homes.qmodel")
    assert (list(model.weights_.index), model.bounds) == (["linear"], [0, np.inf])
    command(LINEAR, "--set", "formula=~ log(area)")
    assert list(qmodels.load("homes.qmodel").coef_names_) == ["log(area)"]


def test_the_scores_are_out_of_sample(command, homes):
    """Leaves of one row have a far lower loss on their own rows."""
    settings = {"min_samples_leaf": 1, "calibrate": False}
    options = "--model forest --set min_samples_leaf=1 --set calibrate=false --drop listed"
    output = command(f"{FIT} {options}").stdout
    model, X = qmodels.create("forest", **settings), homes[["area", "city"]]
    scores = qmodels.compare(X, homes["rent"], [model], quantiles=model.quantiles).leaderboard
    assert figure("Pinball loss", output) == pytest.approx(scores.loc["forest", "pinball"], 1e-2)
    assert figure("Coverage", output) == pytest.approx(100 * scores.loc["forest", "coverage"], 2e-2)
    assert figure("Pinball loss", output) > -1.5 * qmodels.load("homes.qmodel").score(
        X, homes["rent"]
    )


def test_a_long_series_is_scored_on_its_latest_rows_only(command):
    pd.DataFrame({"day": range(9000), "rent": np.arange(9000.0) % 7}).to_csv("homes.csv")
    output = command(f"{FIT} --model constant --time day").stdout
    assert "3,000 of 9,000 rows, 7 levels, 2 folds forward in time" in output


def test_it_says_how_it_read_each_column(command, homes):
    homes = homes.sort_values("rent").assign(ID=range(150), blank=None)
    homes["note"] = [f"viewed by agent {number}" for number in homes.index]
    homes.loc[::2, "note"] = None
    homes.iloc[-2:, 3] = np.nan
    homes.to_csv("homes.csv", sep=";", decimal=",", index=False)
    output = command("fit homes.csv --target RENT --model linear --out homes.qmodel").stdout
    assert re.search(r"area: feature, numbers.*comma", output)
    assert "listed: feature, dates" in output
    assert "ID: left out: identifier" in output
    assert "note: left out: identifier or free text" in output
    assert "Left out 2 rows with no 'rent'" in output
    assert list(qmodels.load("homes.qmodel").feature_names_in_) == ["area", "city", "listed"]


@pytest.mark.parametrize(
    ("name", "is_feature"),
    [(name, False) for name in ("id", "customer_id", "OrderID", "Row No", "rownames")]
    + [(name, True) for name in ("day", "paid", "humid", "price index", "COVID")],
)
def test_distinct_whole_numbers_are_an_identifier_only_by_name(command, homes, name, is_feature):
    homes.assign(**{name: range(150)}).to_csv("homes.csv", index=False)
    command(f"{LINEAR} --no-check")
    assert (name in qmodels.load("homes.qmodel").feature_names_in_) == is_feature


def test_a_counter_of_rows_sorted_by_the_target_gets_a_warning(command, homes):
    homes.sort_values("rent").assign(n=range(150)).to_csv("homes.csv", index=False)
    assert "--drop 'n'" in command(LINEAR).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model forrest", "Did you mean 'forest'?"),
        ("--model forest --set n_estimator=5", "Did you mean 'n_estimators'?"),
        ("--model forest --set n_estimators=many", "n_estimators='many'"),
        ("--model linear --set fit_intercept=off", "must be one of True, False"),
        ("--model linear --set bounds=a,b", "must be a pair"),
        ("--model linear --set formula=rent~area", "Remove 'rent' from the formula"),
        ("--set quantiles=0", "strictly between"),
        ("--set time_limit", "needs a value"),
        ("--set quantiles=5,95", "write 0.05"),
        ("--set quantiles=0.5 --quantiles 0.5", "Keep one"),
        ("--weights aera", "Did you mean 'area'?"),
        ("--out ./homes.csv", "is the input file"),
    ],
)
def test_a_mistake_gives_one_line_and_leaves_the_old_model(command, options, message):
    Path("homes.qmodel").write_text("old")
    (line,) = command(f"{FIT} {options}", status=1).stderr.splitlines()
    assert message in line
    assert Path("homes.qmodel").read_text() == "old"
