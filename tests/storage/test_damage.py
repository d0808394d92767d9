import io
import json
import pickle
import struct
import subprocess
import sys
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from numpy.lib import format as npy

import qmodels
from qmodels import InputError
from qmodels.storage import archive

HERE = Path(__file__).parent
CONSTANT = HERE / "fixtures" / "v1" / "constant.qmodel"
MIB = 2**20


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_foreign_files_are_refused_and_no_pickle_runs(unpack, path):
    trap, other_zip = Trap(path.parent / "ran"), io.BytesIO()
    np.savez(other_zip, np.arange(3))
    for content in (pickle.dumps(trap), b"x,y\n1,2\n", other_zip.getvalue()):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a model file"):
            qmodels.load(path)
    file = unpack("constant")
    file.arrays[0] = np.array([trap])
    with pytest.raises(InputError, match="damaged"):
        qmodels.load(file.write(path))
    assert not trap.path.exists()


def test_a_missing_file_and_a_folder_are_refused(path):
    for absent in (path, path.parent):
        with pytest.raises(InputError, match="There is no file"):
            qmodels.load(absent)


def test_a_file_cut_anywhere_is_refused(path):
    data = CONSTANT.read_bytes()
    for size in [*range(0, len(data), 41), len(data) - 1]:
        path.write_bytes(data[:size])
        with pytest.raises(InputError, match="cut short"):
            qmodels.load(path)


def test_one_wrong_bit_in_an_array_is_noticed(unpack, path):
    file = unpack("constant")
    values = file.array(file.state("constant")["values_"]).tobytes()
    data = bytearray(file.write(path).read_bytes())
    data[data.index(values) + 16] ^= 1
    path.write_bytes(data)
    with pytest.raises(InputError, match="CRC"):
        qmodels.load(path)


def test_a_newer_file_asks_for_an_upgrade(unpack, path):
    file = unpack("constant")
    file.manifest = {"format": "qmodels", "version": 2}
    with pytest.raises(InputError, match=r"format version 2.*upgrade quantile-models"):
        qmodels.load(file.write(path))


@pytest.mark.parametrize("origin", ["core", "helper", "scikit-learn", "user", "module"])
def test_a_file_cannot_ask_for_an_import(origin, unpack, path):
    file = unpack("constant")
    file.manifest["classes"].append({"origin": origin, "name": "this.s", "of": 0})
    with pytest.raises(InputError, match=r"the class 'this\.s'"):
        qmodels.load(file.write(path))
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("model", "owner", "keys", "value", "message"),
    [
        ("forest", "Forest", ["trees", "members_low"], 120, "members has an index"),
        ("forest", "Forest", ["trees", "members_high"], 1, "members has an index"),
        ("forest", "Forest", ["trees", "column"], 200, "column has an index"),
        ("forest", "Forest", ["trees", "middle"], 120, "nodes do not fit"),
        ("forest", "Forest", ["trees", "has_children"], False, "nodes do not fit"),
        ("forest", "Forest", ["trees", "starts"], 1, "trees overlap"),
        ("forest", "Forest", ["training", "order"], -1, "order has an index"),
        ("forest", "Forest", ["training", "neighbours", "weights"], np.inf, "not positive"),
        ("boosting", "BoostedLocation", ["steps", "middle"], 99, "nodes do not fit"),
        ("linear", "Data", ["X"], np.nan, "not finite"),
        ("linear", "linear", ["levels_"], 0.99, "rising"),
        ("conformal", "Conformal", ["members_"], 1, "calibration rows"),
    ],
)
def test_a_wrong_number_under_valid_checksums(model, owner, keys, value, message, unpack, path):
    file = unpack(model)
    file.array(file.state(owner)[keys[0]], *keys[1:]).flat[0] = value
    with pytest.raises(InputError, match=message):
        qmodels.load(file.write(path))


def test_a_sparse_index_beyond_the_columns_is_refused(unpack, path):
    file = unpack("linear-sparse")
    file.array(file.state("Data")["X"]["sparse"][-2])[0] = 2
    with pytest.raises(InputError, match="damaged"):
        qmodels.load(file.write(path))


def test_a_trial_prediction_finds_parts_that_do_not_fit(unpack, path):
    file = unpack("online-conformal")
    for offsets in ([0.0, 0.0], [[0.0]] * 3):
        file.state("OnlineConformal")["offsets_"] = offsets
        with pytest.raises(InputError, match="damaged"):
            qmodels.load(file.write(path))


@pytest.mark.parametrize(
    ("owner", "attribute", "change"),
    [("MatrixEncoder", "parts", lambda parts: parts[:-1]), ("linear", "n_rows_", str)],
)
def test_faults_that_leave_the_right_shape_are_found(owner, attribute, change, unpack, path):
    file = unpack("linear")
    file.state(owner)[attribute] = change(file.state(owner)[attribute])
    with pytest.raises(InputError, match="damaged"):
        qmodels.load(file.write(path))


def test_fuzzing_finds_only_input_errors():
    run = subprocess.run([sys.executable, HERE / "fuzz.py", "150"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "used" in run.stdout
    assert "refused" in run.stdout


def test_a_model_that_compresses_like_a_bomb_still_saves(path, monkeypatch):
    monkeypatch.setattr(archive, "ALLOWANCE", 0)
    model = qmodels.load(CONSTANT)
    model.padding_ = np.zeros(MIB)
    qmodels.save(model, path)
    assert len(qmodels.load(path).padding_) == MIB


def test_a_model_past_the_limit_is_refused_before_it_is_written(path):
    model = qmodels.load(CONSTANT)
    model.padding_ = np.broadcast_to(0.0, 2**31 + 1)
    with pytest.raises(InputError, match="limit of 16,384 MiB"):
        qmodels.save(model, path)
    assert not list(path.parent.iterdir())


def header(shape, dtype="<f8"):
    written = io.BytesIO()
    npy.write_array_header_1_0(written, {"descr": dtype, "fortran_order": False, "shape": shape})
    return written.getvalue()


def write_with(path, name, chunks, compression=ZIP_DEFLATED, stated_size=None):
    """The constant's file, with other content for one member, which comes last."""
    with ZipFile(CONSTANT) as source, ZipFile(path, "w", compression, compresslevel=1) as zipped:
        for other in set(source.namelist()) - {name}:
            zipped.writestr(other, source.read(other))
        with zipped.open(name, "w") as member:
            member.writelines(chunks)
    if stated_size is not None:
        data = bytearray(path.read_bytes())
        struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, stated_size)
        path.write_bytes(data)


LOAD_UNDER_CAPS = """
import json, os, resource, sys, qmodels, qmodels.storage
qmodels.load(sys.argv[1])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 100 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(os.times()[:2])) + 10,) * 2)
errors = {}
for name in os.listdir():
    try:
        qmodels.load(name)
    except qmodels.InputError as error:
        errors[name] = str(error)
print(json.dumps(errors))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_bombs_and_lying_sizes_are_refused_under_caps_on_memory_and_time(unpack, tmp_path):
    array, manifest, zeros = "arrays/0.npy", "manifest.json", [bytes(MIB)] * 256
    cases = {
        "bomb": ("above the limit", array, [header((32 * MIB,)), *zeros]),
        "json bomb": ("above the limit", manifest, [b"[", b"[]," * 10**7, b"[]]"]),
        "understated bomb": ("CRC", manifest, zeros, ZIP_DEFLATED, 100),
        "overstated": ("above the limit", array, [header((2**28,))], ZIP_DEFLATED, 2**31 + 128),
        "bzip2": ("kind of compression", array, zeros[:1], ZIP_BZIP2),
        "long": ("size that its header", array, [header((10**12,)), bytes(8)]),
        "negative": ("size that its header", array, [header((-1, -1)), bytes(8)]),
        "wide": ("size that its header", array, [header((1,), "<U500000000"), bytes(8)]),
        "hollow": ("far more memory", array, [header((10**12, 0))]),
        "long header": ("version 1.0", array, [b"\x93NUMPY\x02\x00\xff\xff\xff\xff"]),
        "deep": ("RecursionError", manifest, [b"[" * 10**5]),
    }
    for name, (_, *content) in cases.items():
        write_with(tmp_path / name, *content)
    expected = {name: message for name, (message, *_) in cases.items()}

    file = unpack("constant")
    for last in range(len(file.manifest["objects"]) - 1, 100):
        twice = {"name": [{"object": last}] * 2}
        file.manifest["objects"].append(file.manifest["objects"][0] | {"state": twice})
    file.write(tmp_path / "doubling")
    expected["doubling"] = "too many times"

    for name, values in {
        "uses": [{"array": len(file.arrays)}] * 1000,
        "ranges": {"multi-index": [{"range": [0, 10**8, 1]}]},
    }.items():
        file = unpack("constant")
        file.arrays.append(np.zeros(MIB // 4))
        file.state("constant")["values_"] = values
        file.write(tmp_path / name)
        expected[name] = "far more memory"

    command = [sys.executable, "-c", LOAD_UNDER_CAPS, CONSTANT]
    errors = json.loads(subprocess.check_output(command, cwd=tmp_path, timeout=300))
    for name, message in expected.items():
        assert message in errors[name]
