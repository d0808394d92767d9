"""Holding rows out from a wrapped model."""

from math import ceil
from numbers import Real
from typing import Any

import numpy as np

from qmodels.data.rows import Rows
from qmodels.data.splits import Fold, make_folds
from qmodels.errors import InputError
from qmodels.model.parameters import check_number

AUTO_SHARE = 0.25


def split_once(
    rows: Rows, size: Any, wanted: int, rng: np.random.Generator, strata: np.ndarray | None = None
) -> Fold:
    """Hold out a share of the rows in each stratum, or of the groups, or the latest moments.

    With `size="auto"` it is a quarter, or as many more as make `wanted`, up to half. With groups
    and times, the held-out rows are later than the training rows and also from other groups.
    """
    if size != "auto" and not (isinstance(size, Real) and 0 < float(size) < 1):
        raise InputError(f"calibration_size={size!r} must be 'auto', or a share such as 0.25.")

    def held_out(n_units: int) -> np.ndarray:
        """A mask of the last units."""
        if size == "auto":
            count = min(max(ceil(AUTO_SHARE * n_units), wanted), n_units // 2)
        else:
            count = min(max(round(size * n_units), 1), n_units - 1)
        return np.arange(n_units) >= n_units - count

    masks = []
    if rows.groups is not None:
        masks.append(rng.permutation(held_out(rows.groups.max() + 1))[rows.groups])
    if rows.time is not None:
        masks.append(held_out(rows.time.max() + 1)[rows.time])
    if not masks:
        strata = np.zeros(len(rows.y)) if strata is None else strata
        masks.append(np.zeros(len(rows.y), dtype=bool))
        for stratum in np.unique(strata):
            members = np.flatnonzero(strata == stratum)
            masks[0][members] = rng.permutation(held_out(len(members)))
    fold = Fold(np.flatnonzero(~np.any(masks, axis=0)), np.flatnonzero(np.all(masks, axis=0)))
    if not (len(fold.train) and len(fold.test)):
        raise _nothing_held_out(rows, "" if strata is None or not strata.any() else "category")
    return fold


def split_folds(rows: Rows, cv: Any, rng: np.random.Generator) -> list[Fold]:
    """Up to `cv` folds, and at least one."""
    check_number("cv", cv, 2, whole=True)
    if folds := make_folds(rows, cv, rng):
        return folds
    raise _nothing_held_out(rows)


def _nothing_held_out(rows: Rows, stratum: str = "") -> InputError:
    splits = {"groups": rows.groups, "times": rows.time}
    given = " and ".join(name for name, codes in splits.items() if codes is not None)
    lacking = f"distinct {given}" if given else f"rows of each {stratum}" if stratum else "rows"
    return InputError(
        f"{len(rows.y)} sample(s) cannot be split into some to fit and some to calibrate on. "
        f"That takes more {lacking}."
    )
