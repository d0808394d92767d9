import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import qmodels
from qmodels.cli import app
from qmodels.evaluation.benchmark.provenance import versions
from qmodels.registry import discover, installed, registrations
from qmodels.testing.samples import sloped

REPOSITORY = Path(__file__).parents[1]
BUILT_IN = {"auto", "boosting", "constant", "forest", "forest-residual", "linear", "mlp", "spline"}
PLUGIN = '''
import sys
import numpy as np
import qmodels

class Model:
    """Two methods, and [bold]no more."""

    def fit(self, X, y):
        self.y = y

    def predict_quantiles(self, X, quantiles=None):
        return np.tile(np.quantile(self.y, quantiles), (len(X), 1))

    def check_available(self):
        {available}

@qmodels.hookimpl
def qmodels_models():
    return {offer}
'''
FOREIGN_STATE = """
from dataclasses import dataclass
import numpy as np
import qmodels
from sklearn.neighbors import NearestNeighbors

@dataclass(eq=False, repr=False, kw_only=True)
class Model(qmodels.BaseQuantileModel):
    def _fit(self, X, rows):
        self.index_, self.y_ = NearestNeighbors(n_neighbors=20).fit(X), rows.y

    def _predict(self, X, levels):
        return np.quantile(self.y_[self.index_.kneighbors(X)[1]], levels, axis=1).T

@qmodels.hookimpl
def qmodels_models():
    return {"foreign": Model}
"""


def offering(offer, available="pass"):
    return PLUGIN.format(offer=offer, available=available)


# For each name: the plugin's source, its status, and words of the reason.
UNLOADABLE = {
    "importer": ("import absent_library", "broken", "No module named 'absent_library'"),
    "typo": ("def (", "broken", "SyntaxError"),
    "quitter": ("import sys; sys.exit(2)", "broken", "SystemExit: 2"),
    "hookless": ("", "broken", "no qmodels_models"),
    "raiser": (offering("1 / 0"), "broken", "ZeroDivisionError"),
    "number": (offering("{'number': 3}"), "broken", "must map names to classes"),
    "listed": (offering("[Model]"), "broken", "must map names to classes"),
    "constant": (offering("{'constant': Model}"), "name taken", "quantile-models already has"),
}
UNUSABLE = {
    "needy": (
        offering("{'needy': Model}", "raise qmodels.MissingDependencyError('pip install heavy')"),
        "unavailable",
        "pip install heavy",
    ),
    "fussy": (offering("{'fussy': Model}", "open('/')"), "broken", "Error"),
    "methodless": (offering("{'methodless': object}"), "broken", "needs the methods fit and"),
    "demanding": (offering("{'demanding': lambda k: Model()}"), "broken", "argument: 'k'"),
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay a plugin out as pip would, as the distribution `a-NAME`, which sorts before ours."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(name, source):
        (tmp_path / f"plugin_{name}.py").write_text(source)
        metadata = tmp_path / f"a_{name}-1.0.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Name: a-{name}\nVersion: 1.0\n")
        (metadata / "entry_points.txt").write_text(f"[qmodels]\n{name} = plugin_{name}\n")
        monkeypatch.delitem(sys.modules, f"plugin_{name}", raising=False)
        installed.cache_clear()

    yield write
    installed.cache_clear()
    versions.cache_clear()


@pytest.fixture
def every_fault(install):
    for name, (source, *_) in (UNLOADABLE | UNUSABLE).items():
        install(name, source)
    install("plain", offering("{'plain': Model}"))


def listing():
    outcome = CliRunner().invoke(app, "models", env={"COLUMNS": "80"}, catch_exceptions=False)
    assert (outcome.exit_code, outcome.stderr) == (0, "")
    return outcome.stdout


def test_built_ins_come_through_entry_points():
    assert discover(entry_points(group="qmodels")).models.keys() >= BUILT_IN
    assert discover([]).models == {}


@pytest.mark.usefixtures("every_fault")
def test_each_plugin_that_is_left_out_gives_one_warning_and_spoils_nothing_else():
    with pytest.warns(UserWarning, match="is left out") as caught:
        names = {*qmodels.available_models(), *qmodels.available_models()}
    assert sorted(str(one.message).split("'")[1] for one in caught) == sorted(UNLOADABLE)
    assert names >= {*BUILT_IN, *UNUSABLE, "plain"}
    assert registrations()["constant"].provider == "quantile-models"


@pytest.mark.usefixtures("every_fault")
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sound_plugins_are_compared_among_broken_ones(install):
    install("foreign", FOREIGN_STATE)
    result = qmodels.compare(*sloped(200), ["plain", "foreign", *UNUSABLE], cv=2)
    assert set(result.leaderboard.index) == {"constant", "plain", "foreign"}
    assert (result.winner, set(result.failures)) == ("foreign", set(UNUSABLE))


@pytest.mark.usefixtures("every_fault")
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", sorted((UNLOADABLE | UNUSABLE).keys() - BUILT_IN))
def test_fitting_a_faulty_plugin_gives_its_reason_in_one_line(name):
    line = f"fit absent.csv --target y --model {name} --out m.qmodel"
    outcome = CliRunner().invoke(app, line, catch_exceptions=False)
    assert outcome.exit_code == 1
    assert (UNLOADABLE | UNUSABLE)[name][2] in outcome.stderr.splitlines()[-1]


def test_a_model_of_two_methods_keeps_its_levels(install, tmp_path, monkeypatch):
    install("plain", offering("{'plain': Model}"))
    monkeypatch.chdir(tmp_path)
    X, y = sloped(100)
    pd.DataFrame({"x": X[:, 0], "y": y}).to_csv("rows.csv", index=False)
    for line in (
        "fit rows.csv --target y --model plain --quantiles 0.2,0.8 --out m.qmodel",
        "predict m.qmodel rows.csv --out p.csv",
    ):
        assert CliRunner().invoke(app, line, catch_exceptions=False).exit_code == 0
    assert list(pd.read_csv("p.csv")) == ["q0.2", "q0.8"]


@pytest.mark.usefixtures("every_fault")
def test_the_listing_gives_each_provider_status_and_reason():
    text = listing()
    words = " ".join(text.split())
    assert "plain a-plain ready Two methods, and [bold]no" in words
    assert "constant quantile-models ready" in words
    for name, (_, status, reason) in (UNLOADABLE | UNUSABLE).items():
        assert f"{name} a-{name} {status}" in words
        (line,) = (line for line in text.splitlines() if line.startswith(f"{name} (a-{name}): "))
        assert reason in line


def test_the_listing_gives_capabilities_whole_within_80_columns(install):
    install("plain", offering("{'plain': Model, 'a-long-name-' * 4: Model}"))
    lines = listing().splitlines()
    assert max(map(len, lines)) <= 80
    assert "…" not in "".join(lines)
    rows = [" ".join(line.split()) for line in lines]
    assert "Model weights groups time cdf any level sparse monotone" in rows
    assert "boosting yes yes yes yes yes - yes" in rows
    assert "linear yes yes yes yes - yes -" in rows
    assert "plain - - - - - - -" in rows


def test_a_model_that_exits_when_asked_is_listed_as_broken(install):
    install("leaver", offering("{'leaver': Model}", "sys.exit('No licence.')"))
    assert "leaver (a-leaver): SystemExit: No licence." in listing()


def test_of_two_plugins_with_one_name_the_same_one_always_keeps_it(install):
    for name in ("first", "second"):
        install(name, offering("{'shared': Model}"))
    points = list(entry_points(group="qmodels"))
    for order in (points, points[::-1]):
        with pytest.warns(UserWarning, match="'shared' of a-second is left out: a-first already"):
            assert discover(order).models["shared"].provider == "a-first"


def test_the_tutorial_shows_the_example_plugin():
    tutorial = (REPOSITORY / "docs/plugins.md").read_text()
    for name in ("qmodels_knn.py", "pyproject.toml"):
        assert (REPOSITORY / "examples/plugins/knn" / name).read_text() in tutorial


def test_misspellings_get_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'forest'"):
        qmodels.create("forrest")
    with pytest.raises(ValueError, match="Did you mean 'max_depth'"):
        qmodels.create("forest", maxdepth=3)


def test_listing_models_loads_no_heavy_library_and_checking_one_no_pytest():
    script = """
import sys, qmodels
qmodels.available_models()
loaded = {"torch", "numba", "matplotlib", "statsmodels"} & sys.modules.keys()
assert not loaded, loaded
qmodels.testing.check_model("constant")
assert "pytest" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_public_name_resolves():
    assert all(getattr(qmodels, name) is not None for name in qmodels.__all__)
