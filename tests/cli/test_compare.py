import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import qmodels
from qmodels.cli import app, comparing
from qmodels.comparison import benchmark
from qmodels.evaluation.sources import Source
from qmodels.registry import Registration, registrations

COMPARE = ("compare", "homes.csv", "--target", "rent", "--models", "linear")


@pytest.fixture
def unavailable_model(monkeypatch):
    class Heavy(qmodels.BaseQuantileModel):
        """Needs [bold]more."""

        @classmethod
        def check_available(cls):
            raise qmodels.MissingDependencyError("Install quantile-models[heavy].")

    monkeypatch.setitem(registrations(), "heavy", Registration(Heavy, "tests"))


def run(*arguments):
    return CliRunner().invoke(app, arguments, env={"COLUMNS": "80"}, catch_exceptions=False)


def scores():
    return json.loads(Path("scores.json").read_text(), parse_constant=pytest.fail)


@pytest.mark.filterwarnings("ignore:linear", "ignore:The table looks like")
def test_compare_prints_and_writes_what_the_library_finds(homes):
    outcome = run(*COMPARE, "--json", "scores.json")
    expected = qmodels.compare(homes.drop(columns="rent"), homes["rent"], ["linear"]).leaderboard
    assert outcome.exit_code == 0
    assert "linear wins" in outcome.stdout
    assert "…" not in outcome.stdout
    assert str(Path("report.html").absolute()) in outcome.stdout
    assert "<h2>Leaderboard</h2>" in Path("report.html").read_text(encoding="utf-8")
    found = pd.DataFrame(scores()["leaderboard"]).set_index("model")
    pd.testing.assert_series_equal(found["pinball"], expected["pinball"])


def test_options_reach_the_comparison(homes):
    homes.loc[:2, "rent"] = np.nan
    homes["leak"] = [*homes["rent"][:-1], "ask us"]
    homes.rename(columns={"rent": "[/b] :100:"}).to_csv("homes.csv", sep=";", index=False)
    outcome = run(
        *("compare", "homes.csv", "--target", "[/b] :100:", "--models", "constant"),
        *("--drop", "leak", "--drop", "listed", "--time", "listed", "--groups", "city"),
        *("--quantiles", "0.1,0.9", "--cv", "2", "--json", "scores.json"),
    )
    assert "Left out 3 rows" in outcome.stdout
    assert "[/b] :100:: " in outcome.stdout
    assert "2 folds forward in time with groups kept whole" in outcome.stdout
    assert "central 80% interval" in outcome.stdout
    assert (scores()["rows"], scores()["quantiles"]) == (147, [0.1, 0.9])


def test_a_name_that_the_console_cannot_show_does_not_stop_the_run(homes):
    homes.rename(columns={"rent": "租金"}).to_csv("homes.csv", index=False)
    arguments = ["compare", "homes.csv", "--target", "租金", "--models", "constant"]
    outcome = CliRunner(charset="cp1252").invoke(app, arguments, catch_exceptions=False)
    assert "??: 150 rows" in outcome.stdout


@pytest.mark.usefixtures("unavailable_model")
def test_the_demo_lists_a_model_that_cannot_run_and_ranks_the_rest():
    outcome = run("demo", "--models", "linear,heavy", "--out", "d.html", "--json", "scores.json")
    assert outcome.exit_code == 0
    assert "heavy skipped: Install quantile-models[heavy]." in outcome.stderr
    assert (scores()["winner"], list(scores()["failures"])) == ("linear", ["heavy"])
    assert Path("d.html").exists()


@pytest.mark.usefixtures("unavailable_model")
def test_models_lists_provider_status_and_remedy():
    listing = " ".join(run("models").stdout.split())
    assert "linear quantile-models ready Exact linear" in listing
    assert "heavy tests unavailable Needs [bold]more." in listing
    assert "Install quantile-models[heavy]." in listing


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv --target rent", "Cannot read absent.csv"),
        ("empty.csv --target rent", "is empty"),
        ("homes.csv --target rnt", "Did you mean 'rent'?"),
        ("homes.csv --target city", "'city' must hold numbers"),
        ("homes.csv --target listed", "'listed' must hold numbers"),
        ("homes.csv --target rent --drop cty", "Did you mean 'city'?"),
        ("homes.csv --target rent --time lsted", "Did you mean 'listed'?"),
        ("homes.csv --target rent --feature aera", "Did you mean 'area'?"),
        ("homes.csv --target rent --groups rent", "is the target"),
        ("homes.csv --target rent --drop area --drop city --drop listed", "No column"),
        ("homes.csv --target rent --quantiles 5,95", "write 0.05"),
        ("homes.csv --target rent --quantiles low", "must be numbers"),
        ("homes.csv --target rent --models linaer", "Did you mean 'linear'?"),
        ("homes.csv --target rent --out nowhere/report.html", "Cannot write"),
        ("homes.csv --target rent --out .", "is a folder"),
        ("homes.csv --target rent --json ./homes.csv", "is the input file"),
        ("homes.csv --target rent --json report.html", "its own path"),
        ("homes.csv --target rent --time listed --ordered", "Keep one"),
        ("homes.csv --target rent --test empty.csv --csv empty.csv", "is the input file"),
    ],
)
def test_a_mistake_gives_one_line_before_any_fit(arguments, message, monkeypatch):
    monkeypatch.setattr(comparing, "compare", lambda **_: pytest.fail("The comparison started."))
    Path("empty.csv").touch()
    outcome = run("compare", *arguments.split())
    assert outcome.exit_code == 1
    (line,) = outcome.stderr.splitlines()
    assert message in line
    assert sorted(path.name for path in Path().iterdir()) == ["empty.csv", "homes.csv"]


def test_help_imports_nothing_heavy():
    command = Path(sys.executable).with_name("qmodels")
    process = subprocess.run(
        [sys.executable, "-X", "importtime", command, "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "compare" in process.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "matplotlib"}


def test_dated_rows_without_time_get_a_warning():
    outcome = run("compare", "homes.csv", "--target", "rent", "--models", "constant")
    assert "Warning: The table looks like a time series" in outcome.stderr
    assert "looks like a time series" in Path("report.html").read_text(encoding="utf-8")


def test_a_backtest_takes_its_spans():
    outcome = run(
        *COMPARE,
        *("--time", "listed", "--window", "60D", "--gap", "2", "--refit-every", "50D"),
        *("--quantiles", "0.5", "--csv", "scores.csv"),
    )
    assert "3 folds forward in time, a sliding window of 60D, a gap of 2" in outcome.stdout
    assert "beyond the training range of 'listed'" in outcome.stdout
    assert "far outside" not in outcome.stderr
    assert pd.read_csv("scores.csv")["model"].tolist() == ["linear", "constant"]


def test_a_second_file_is_a_fixed_test_set(homes):
    homes[:100].to_csv("homes.csv", index=False)
    homes[100:].iloc[:, ::-1].to_csv("later.csv", index=False)
    options = ("--test", "later.csv", "--ordered", "--weights", "area", "--quantiles", "0.5")
    outcome = run(*COMPARE, *options)
    assert "50 of 150 rows, weighted, 1 level, a fixed test set forward in time" in outcome.stdout


SUITE = """
quantiles = [0.1, 0.5, 0.9]
cv = 2
[models]
linear = {}
shrunk = { model = "linear", alpha = 5 }
[data.by-city]
path = "../homes.csv"
target = "rent"
groups = "city"
drop = ["listed"]
[data.by-day]
path = "../homes.csv"
target = "rent"
time = "listed"
gap = "3D"
"""


def run_suite(text, *options):
    Path("suites").mkdir(exist_ok=True)
    Path("suites/suite.toml").write_text(text)
    return run("benchmark", "suites/suite.toml", *options)


@pytest.mark.filterwarnings("ignore:On by-day")
def test_benchmark_ranks_a_suite_and_shares_its_cache_with_the_library():
    outcome = run_suite(SUITE, "--json", "scores.json", "--csv", "scores.csv")
    assert "2 data sets: 12 fits made, 0 reused." in outcome.stdout
    assert "…" not in outcome.stdout
    assert [row["model"] for row in scores()["summary"]] == ["linear", "shrunk", "constant"]
    twin = benchmark("suites/suite.toml", cache="suites/.qmodels-cache")
    assert (twin.n_fitted, twin.to_csv()) == (0, Path("scores.csv").read_text())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cv = 2", "cv = ", "Cannot read suites/suite.toml as a suite"),
        ("cv = 2", "cvs = 2", "Did you mean 'cv'?"),
        ("alpha", "alfa", "Did you mean 'alpha'?"),
        ('["listed"]', '"listed"', "drop = 'listed' must be of type list"),
        ('target = "rent"', "", "Data set 'by-city': The setting target is missing"),
        ('"3D"', '"soon"', "Data set 'by-day': gap='soon' must be"),
        ("../homes", "../flats", "Cannot read"),
    ],
)
def test_a_mistake_in_a_suite_gives_one_line(old, new, message):
    outcome = run_suite(SUITE.replace(old, new))
    (line,) = outcome.stderr.splitlines()
    assert outcome.exit_code == 1
    assert message in line


def test_benchmark_does_not_write_over_its_data():
    assert "is the input file" in run_suite(SUITE, "--csv", "homes.csv").stderr


def test_a_test_file_is_read_like_the_training_file(homes):
    homes["code"] = np.resize(["007", "120"], len(homes))
    homes[:100].to_csv("homes.csv", index=False)
    homes[101::2].drop(columns="city").to_csv("later.csv", index=False)
    loaded = Source(Path("homes.csv"), "rent", ["city"], test=Path("later.csv")).load().arguments
    assert set(loaded["X"]["code"]) == {"007", "120"}
    assert loaded["test"].sum() == 25


def test_text_in_a_test_files_column_of_numbers_is_refused(homes):
    homes.assign(area="large").to_csv("later.csv", index=False)
    assert "'large'" in run(*COMPARE, "--test", "later.csv").stderr


def test_test_rows_that_were_left_in_the_training_file_are_refused(homes):
    homes[-30:].to_csv("later.csv", index=False)
    assert "Every row of later.csv is also in" in run(*COMPARE, "--test", "later.csv").stderr


def test_rows_that_repeat_by_nature_may_be_in_both_files():
    pd.DataFrame({"area": [1, 2] * 20, "rent": [3, 4] * 20}).to_csv("few.csv", index=False)
    assert (
        Source(Path("few.csv"), "rent", test=Path("few.csv")).load().arguments["test"].sum() == 40
    )


def test_a_suites_reading_options_are_checked():
    Path("suite.toml").write_text('[data.a]\npath = "homes.csv"\ntarget = "rent"\nencoding = 1252')
    assert "encoding = 1252 must be of type str" in run("benchmark", "suite.toml").stderr
