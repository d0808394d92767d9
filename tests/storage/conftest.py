import io
import json
import runpy
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import numpy as np
import pytest

FIXTURES = Path(__file__).parent / "fixtures"
EXAMPLES = SimpleNamespace(**runpy.run_path(str(FIXTURES / "write.py")))
fit_once = cache(EXAMPLES.fit)


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES


@pytest.fixture(params=list(EXAMPLES.models()))
def name(request):
    return request.param


@pytest.fixture
def fitted(name):
    if name == "mlp" and find_spec("torch") is None:
        pytest.skip("fitting needs torch")
    return fit_once(name)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.qmodel"


class Unpacked:
    """A file's manifest and arrays, to change and write again with valid checksums."""

    def __init__(self, source):
        with ZipFile(source) as zipped:
            self.manifest = json.loads(zipped.read("manifest.json"))
            members = zipped.namelist()[1:]
            self.arrays = [np.load(io.BytesIO(zipped.read(member))) for member in members]

    def state(self, class_name):
        """That of the first object of the class."""
        names = [entry["name"] for entry in self.manifest["classes"]]
        records = self.manifest["objects"]
        return next(one["state"] for one in records if names[one["class"]] == class_name)

    def array(self, node, *keys):
        """The array that `keys` lead to, through the dicts in `node`."""
        for key in keys:
            node = dict(node["dict"])[key]
        return self.arrays[node["array"]]

    def write(self, path):
        with ZipFile(path, "w") as zipped:
            zipped.writestr("manifest.json", json.dumps(self.manifest))
            for number, array in enumerate(self.arrays):
                with zipped.open(f"arrays/{number}.npy", "w") as member:
                    np.save(member, array)
        return path


@pytest.fixture
def unpack():
    """Takes a fixture's name, or a path."""
    return lambda one: Unpacked(one if isinstance(one, Path) else FIXTURES / f"v1/{one}.qmodel")
