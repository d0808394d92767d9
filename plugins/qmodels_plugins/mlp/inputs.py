"""Features as the network takes them: bounded numbers, and slots in a table of embeddings."""

from typing import Any, NamedTuple

import numpy as np

from qmodels import Feature, MatrixEncoder, tamed_sizes, typical_deviation

# Up to this many categories, one-hot columns are the better embedding.
FEW_CATEGORIES = 12
# Rarer categories share a slot with unseen ones: an embedding of their own would memorise them.
MIN_CATEGORY_ROWS = 3
# Numbers are bent smoothly to stay within this many typical deviations.
CLIP = 4.0


class Inputs(NamedTuple):
    """Arrays or tensors, with any leading dimensions."""

    numbers: Any  # The continuous columns come first.
    slots: Any

    def take(self, rows: Any) -> Inputs:
        return Inputs(self.numbers[rows], self.slots[rows])


class InputEncoder:
    def __init__(
        self, X: np.ndarray, weights: np.ndarray, features: list[Feature], embeddings: bool
    ) -> None:
        is_embedded = np.array([len(feature.categories) > FEW_CATEGORIES for feature in features])
        is_embedded &= embeddings
        self.plain = np.flatnonzero(~is_embedded)
        self.matrix = MatrixEncoder().fit(
            X[:, self.plain], weights, [features[position] for position in self.plain]
        )
        columns = self._encode(X).T
        is_continuous = np.array([len(np.unique(column)) > 4 for column in columns], dtype=bool)
        self.order, self.n_continuous = np.argsort(~is_continuous, stable=True), is_continuous.sum()
        # The encoder's own scale would let one wild value flatten the rest of its column.
        self.scales = np.ones(len(columns))
        for position in np.flatnonzero(is_continuous).tolist():
            sizes = tamed_sizes(columns[position], weights)
            self.scales[position] = typical_deviation(sizes, weights)

        self.slots: dict[int, np.ndarray] = {}
        self.n_slots = 0
        for position in np.flatnonzero(is_embedded).tolist():
            counts = np.bincount(
                _codes(X[:, position]), None, len(features[position].categories) + 1
            )
            is_common = counts >= MIN_CATEGORY_ROWS
            self.slots[position] = self.n_slots + np.cumsum(is_common) * is_common
            self.n_slots += int(is_common.sum()) + 1

    def transform(self, X: np.ndarray) -> Inputs:
        numbers = (self._encode(X) / self.scales)[:, self.order]
        numbers /= np.hypot(1, numbers / CLIP)
        slots = np.empty((len(X), len(self.slots)), np.int64)
        for out, (position, slot_of_code) in zip(slots.T, self.slots.items(), strict=True):
            out[:] = slot_of_code[_codes(X[:, position])]
        return Inputs(numbers, slots)

    def _encode(self, X: np.ndarray) -> np.ndarray:
        return self.matrix.transform(X[:, self.plain])


def _codes(column: np.ndarray) -> np.ndarray:
    """Category codes from 1, with 0 for an unseen one."""
    return np.nan_to_num(column + 1).astype(np.intp)
