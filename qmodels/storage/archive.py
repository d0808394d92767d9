"""The zip around a manifest and its arrays, and the limits on what it may unpack to."""

import json
import zlib
from math import prod
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
from numpy.lib import format as npy

from qmodels.errors import InputError

MANIFEST = "manifest.json"
MIB = 2**20
MAX_UNPACKED = 16 * 1024 * MIB
# A small file must not claim much memory: it unpacks to at most ALLOWANCE + MAX_RATIO x its size.
ALLOWANCE, MAX_RATIO = 128 * MIB, 50
# Parsed, JSON can take this many times the room of its text.
MANIFEST_GROWTH = 30
SAMPLE_CELLS = 2**14


class Refusal(InputError):
    """Why a file cannot be loaded, where the reason is not damage."""


def write_archive(path: Path, manifest: dict[str, Any], arrays: list[np.ndarray]) -> None:
    text = json.dumps(manifest, separators=(",", ":"))
    unpacked = MANIFEST_GROWTH * len(text) + sum(array.nbytes for array in arrays)
    _check_size(unpacked, MAX_UNPACKED, "Fit fewer trees, or on fewer rows.")
    for compress in (True, False) if path.is_file() else (False,):  # A pipe gives one try.
        with ZipFile(
            path, "w", ZIP_DEFLATED if compress else ZIP_STORED, compresslevel=1
        ) as zipped:
            with zipped.open(MANIFEST, "w") as member:
                member.write(text.encode())
            for number, array in enumerate(arrays):
                zipped.compression = ZIP_DEFLATED if compress and _shrinks(array) else ZIP_STORED
                with zipped.open(_member(number), "w", force_zip64=True) as member:
                    npy.write_array(member, array, version=(1, 0), allow_pickle=False)
        # A model that shrank so far that it would pass for a zip bomb is written again, as it is.
        if _unpacked_size(zipped) <= _room_for(path):
            return


class Archive:
    """Reads an open zip, each size checked before anything of that size is made."""

    def __init__(self, zipped: ZipFile, path: Path) -> None:
        self.zipped, self._arrays = zipped, dict[int, np.ndarray]()
        self._room = 2 * _room_for(path)  # Twice, since an array counts wherever it is used.
        if {member.compress_type for member in zipped.infolist()} - {ZIP_STORED, ZIP_DEFLATED}:
            raise ValueError("it has an unknown kind of compression")
        remedy = "qmodels.save writes no such file, so do not trust it."
        _check_size(_unpacked_size(zipped), _room_for(path), remedy)

    def manifest(self) -> Any:
        with self.zipped.open(MANIFEST) as member:
            # Without a count, zipfile would inflate all there is before it cut to the stated size.
            return json.loads(member.read(self.zipped.getinfo(MANIFEST).file_size))

    def array(self, number: int) -> np.ndarray:
        """The same array each time. Every use counts against the limit, since it may be copied."""
        if number not in self._arrays:
            self._arrays[number] = self._read_array(number)
        array = self._arrays[number]
        # The shape (n, 0) takes no room, but whatever is computed for each of its rows does.
        self.claim(array.nbytes or 8 * prod(filter(None, array.shape)))
        return array

    def claim(self, n_bytes: int) -> None:
        self._room -= n_bytes
        if self._room < 0:
            raise Refusal("Its arrays would take far more memory than a file of its size may.")

    def _read_array(self, number: int) -> np.ndarray:
        entry = self.zipped.getinfo(_member(number))
        with self.zipped.open(entry) as member:
            if npy.read_magic(member) != (1, 0):
                raise ValueError(f"{entry.filename} is not in version 1.0 of the .npy format")
            shape, _, dtype = npy.read_array_header_1_0(member)
            n_bytes = prod(shape) * dtype.itemsize
            if n_bytes != entry.file_size - member.tell() or min(shape, default=0) < 0:
                raise ValueError(f"{entry.filename} has not the size that its header states")
        with self.zipped.open(entry) as member:
            array = npy.read_array(member, allow_pickle=False)
        return array if dtype.isnative else array.astype(dtype.newbyteorder("="))


def _member(number: int) -> str:
    return f"arrays/{number:d}.npy"


def _shrinks(array: np.ndarray) -> bool:
    """Whether compression halves a sample. Less is not worth several times the wait."""
    start = max(array.size - SAMPLE_CELLS, 0) // 2
    sample = (array.T if array.flags.f_contiguous else array).flat[start : start + SAMPLE_CELLS]
    return array.size <= SAMPLE_CELLS or len(zlib.compress(sample.tobytes(), 1)) < sample.nbytes / 2


def _unpacked_size(zipped: ZipFile) -> int:
    return sum(
        member.file_size * (MANIFEST_GROWTH if member.filename == MANIFEST else 1)
        for member in zipped.infolist()
    )


def _room_for(path: Path) -> int:
    return min(ALLOWANCE + MAX_RATIO * path.stat().st_size, MAX_UNPACKED)


def _check_size(unpacked: int, limit: int, remedy: str) -> None:
    if unpacked > limit:
        raise Refusal(
            f"The model would unpack to {unpacked / MIB:,.0f} MiB, "
            f"above the limit of {limit / MIB:,.0f} MiB. {remedy}"
        )
