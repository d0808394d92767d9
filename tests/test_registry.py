import subprocess
import sys
from importlib.metadata import EntryPoint, entry_points

import pytest

import qmodels
from qmodels.registry import discover

OFFERS = "import qmodels\n@qmodels.hookimpl\ndef qmodels_models():\n    return {}\n"


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def write(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.delitem(sys.modules, name, raising=False)
        return EntryPoint(name, name, "qmodels")

    return write


def test_built_ins_come_through_entry_points():
    found = discover(entry_points(group="qmodels"))
    assert {"constant", "linear", "forest", "forest-residual", "boosting", "mlp"} <= found.keys()
    assert discover([]) == {}


@pytest.mark.parametrize(
    "source", ["raise RuntimeError", "", OFFERS.format("1 / 0"), OFFERS.format("{'a': 3}")]
)
def test_a_broken_plugin_spoils_nothing_else(plugin, source):
    points = [plugin("a_broken", source), plugin("b_sound", OFFERS.format("{'knn': dict}"))]
    with pytest.warns(UserWarning, match="a_broken"):
        assert list(discover(points)) == ["knn"]


def test_a_plugin_cannot_replace_a_built_in(plugin):
    points = [
        plugin("a_rival", OFFERS.format("{'constant': dict}")),
        *entry_points(group="qmodels"),
    ]
    with pytest.warns(UserWarning, match="already has that name"):
        assert discover(points)["constant"].provider == "quantile-models"


def test_misspellings_get_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'forest'"):
        qmodels.create("forrest")
    with pytest.raises(ValueError, match="Did you mean 'max_depth'"):
        qmodels.create("forest", maxdepth=3)


def test_listing_models_loads_no_heavy_library():
    script = """
import sys, qmodels
qmodels.available_models()
loaded = {"torch", "numba", "matplotlib", "statsmodels"} & sys.modules.keys()
assert not loaded, loaded
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_public_name_resolves():
    assert all(getattr(qmodels, name) is not None for name in qmodels.__all__)
