"""Weighted quantiles of row numbers, without sorting them all.

Rows are dealt into buckets by their high bits. Only a bucket that holds a quantile is put in order.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from qmodels import LEVEL_SLACK
from qmodels_plugins.trees.compiled import inner, lowest_set_bit

_BUCKET_BITS = 8


class Tally(NamedTuple):
    """Entries of a row and a mass, chained by bucket. A row may have several."""

    shift: int  # A row's bucket is row >> shift.
    rows: np.ndarray
    masses: np.ndarray
    previous: np.ndarray  # The entry before this one in its bucket. They count from 1.
    last: np.ndarray  # Each bucket's last entry, or 0.
    bucket_masses: np.ndarray
    row_masses: np.ndarray  # Within one bucket.
    touched: np.ndarray  # A bit for each row that has mass.


def make_tally(n_rows: int, n_entries: int) -> Tally:
    shift = max(n_rows.bit_length() - _BUCKET_BITS, 0)
    n_buckets, bucket_rows = (n_rows >> shift) + 1, 1 << shift
    return Tally(
        shift,
        np.empty(n_entries + 1, np.uint32),
        np.empty(n_entries + 1),
        np.empty(n_entries + 1, np.uint32),
        np.zeros(n_buckets, np.uint32),
        np.zeros(n_buckets),
        np.zeros(bucket_rows),
        np.zeros((bucket_rows + 63) // 64, np.uint64),
    )


@inner
def enter(tally: Tally, entry: int, row: int, mass: float) -> None:
    bucket = uint64(row) >> uint64(tally.shift)
    tally.rows[entry], tally.masses[entry] = row, mass
    tally.previous[entry], tally.last[bucket] = tally.last[bucket], entry
    tally.bucket_masses[bucket] += mass


@inner
def find_quantiles(
    tally: Tally, total: int, y: np.ndarray, levels: np.ndarray, out: np.ndarray
) -> None:
    """Write the y of the row at each level, and leave the tally empty."""
    row_masses, touched = tally.row_masses, tally.touched
    cumulative, n_found = 0.0, 0
    # Short of 1 by more than rounding, so that the last level is always reached.
    wanted = (levels[0] - LEVEL_SLACK) * total
    for bucket in range(len(tally.last)):
        entry, bucket_mass = tally.last[bucket], tally.bucket_masses[bucket]
        tally.last[bucket] = tally.bucket_masses[bucket] = 0
        if cumulative + bucket_mass < wanted:
            cumulative += bucket_mass
            continue
        first_row = bucket << tally.shift
        while entry:
            offset = uint64(tally.rows[entry] - first_row)
            row_masses[offset] += tally.masses[entry]
            touched[offset >> uint64(6)] |= uint64(1) << (offset & uint64(63))
            entry = tally.previous[entry]
        # The bit set yields the rows in order, with no sort.
        for block in range(len(touched)):
            while touched[block]:
                place = 64 * block + lowest_set_bit(touched[block])
                touched[block] &= touched[block] - uint64(1)
                cumulative += row_masses[place]
                row_masses[place] = 0
                while cumulative >= wanted:
                    out[n_found] = y[first_row + place]
                    n_found += 1
                    is_done = n_found == len(levels)
                    wanted = np.inf if is_done else (levels[n_found] - LEVEL_SLACK) * total
