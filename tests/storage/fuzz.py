"""Damage the fixtures at random, and use what loads: python tests/storage/fuzz.py ROUNDS [SEED]

Only an InputError may come of it. Run it as a program, so that a crash has an exit status.
"""

import faulthandler
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import nullcontext, suppress
from pathlib import Path
from random import Random

import numpy as np
from conftest import EXAMPLES, FIXTURES, Unpacked
from sklearn.pipeline import Pipeline

import qmodels

ODD_VALUES = [None, True, 0, 1, -1, 2, 10**9, -(10**9), 10**30, 0.5, 1e300, "", "x", [], [0], {}]
ODD_VALUES += [{"float": ["nan"]}, {"tuple": []}, {"dict": []}, {"range": [0, 10**12, 1]}]
DTYPES = ["?", "u1", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">f8", "c16", "U3", "O"]


def damage_bytes(source, target, random):
    data = bytearray(source.read_bytes())
    # The end holds the zip's directory, which no checksum covers.
    at = random.randrange(random.choice([0, len(data) * 9 // 10]), len(data))
    size = random.choice([1, 1, 4, 50])
    data[at : at + size] = random.choice([random.randbytes(size), b"\xff" * size, b""])
    target.write_bytes(data[:at] if random.random() < 0.1 else data)


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def damage_manifest(source, target, random):
    file = Unpacked(source)
    holder, key = random.choice(list(places(file.manifest)))
    if random.random() < 0.2:
        del holder[key]
    else:
        array = {"array": random.randrange(len(file.arrays))}
        other = {"object": random.randrange(len(file.manifest["objects"]))}
        near = holder[key] + random.choice([-1, 1]) if type(holder[key]) is int else [holder[key]]
        holder[key] = random.choice([array, other, near, *random.sample(ODD_VALUES, 3)])
    file.write(target)


def damage_array(source, target, random):
    file = Unpacked(source)
    number = random.randrange(len(file.arrays))
    array = np.array(file.arrays[number], ndmin=1, order="C")
    if array.size and random.random() < 0.5:
        cells = array.reshape(-1).view(np.uint8)
        for at in random.choices(range(len(cells)), k=random.choice([1, 1, 3, len(cells)])):
            cells[at] = random.choice([0, 1, 127, 255, random.randrange(256)])
    else:
        changes = [array[:-1], array[:0], array[::-1], array.T, array[None], array[..., None]]
        changes += [np.concatenate([array, array]), np.zeros_like(array), array.ravel()]
        changes += [] if array.dtype.names else [array.astype(random.choice(DTYPES))] * 4
        array = random.choice(changes)
    file.arrays[number] = array
    file.write(target)


def use(path, X):
    model = qmodels.load(path)
    # A bare Pipeline has no columns to make a trial from, so scikit-learn's errors are its own.
    with suppress(Exception) if isinstance(model, Pipeline) else nullcontext():
        qmodels.predict_quantiles(model, X)
    if hasattr(model, "predict_cdf"):
        model.predict_cdf(X, 5.0)
    # These reach kernels with state that predictions do not read. They must only not crash.
    for method in ("held_out_quantiles", "oob_quantiles", "summary"):
        with suppress(Exception):
            getattr(model, method)()


def fuzz(n_rounds, seed, target):
    outcomes, sources = Counter(), sorted(FIXTURES.glob("v*/*.qmodel"))
    for number in range(n_rounds):
        random = Random(f"{seed} {number}")
        source = random.choice(sources)
        damage = random.choice([damage_bytes, *[damage_manifest, damage_array] * 2])
        damage(source, target, random)
        faulthandler.dump_traceback_later(120, exit=True)
        try:
            use(target, EXAMPLES.inputs(source.stem))
            outcomes["used"] += 1
        except qmodels.InputError:
            outcomes["refused"] += 1
        except Exception:
            outcomes["failed"] += 1
            print(f"Round {number}: {damage.__name__}, {source.name}", traceback.format_exc(-2))
    return outcomes


if __name__ == "__main__":
    faulthandler.enable()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        outcomes = fuzz(int(sys.argv[1]), "".join(sys.argv[2:]), Path(folder) / "damaged.qmodel")
    print(dict(outcomes))
    sys.exit(outcomes["failed"] > 0)
