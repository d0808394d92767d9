"""Predicting a long table a block of rows at a time, which bounds the memory of any model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qmodels.data.schema import take_rows

BLOCK_ROWS = 1 << 15


def in_blocks(predict: Callable[..., np.ndarray], X: Any, *by_row: np.ndarray) -> np.ndarray:
    """`predict(X, *by_row)`, for a function that answers each row by itself."""
    n_rows = X.shape[0]
    if n_rows <= BLOCK_ROWS:
        return predict(X, *by_row)
    for start in range(0, n_rows, BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        block = take_rows(X, rows)
        if isinstance(block, np.ndarray):
            block = block.copy(order="K")  # Compiled code gets the layout of a short table.
        found = predict(block, *(values[rows] for values in by_row))
        if start == 0:
            answers = np.empty((n_rows, *found.shape[1:]))
        answers[rows] = found
    return answers
