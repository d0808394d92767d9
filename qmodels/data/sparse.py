"""Sparse tables, which stay sparse: their columns are numbers, scaled but never centred."""

from typing import Any, Self

import numpy as np
from scipy import sparse

from qmodels.data.columns import Feature
from qmodels.data.encoding import MatrixEncoder
from qmodels.errors import InputError

# Twice the columns of scikit-learn's hashing vectorisers. Each has a name and a coefficient.
MAX_SPARSE_COLUMNS = 1 << 21


def read_sparse(table: Any) -> sparse.csr_array:
    """A fresh float64 copy, whether or not `table` is sparse."""
    if table.dtype.kind not in "biuf":
        raise InputError(f"A model of sparse data takes real numbers, but X holds {table.dtype}.")
    if table.shape[1] > MAX_SPARSE_COLUMNS:
        raise InputError(
            f"The sparse X has {table.shape[1]:,} columns, and the limit is "
            f"{MAX_SPARSE_COLUMNS:,}. Drop the empty and the rare ones, or hash them into fewer."
        )
    values = sparse.csr_array(table, dtype=np.float64, copy=True)
    values.sum_duplicates()
    if np.isnan(values.data).any():
        raise InputError(
            f"Column {values.indices[np.isnan(values.data).argmax()]} has a missing value (NaN), "
            "which a model of sparse data cannot impute. Fill it in, or fit on a dense X."
        )
    return values


class SparseEncoder(MatrixEncoder):
    """Divides each column by its largest size."""

    def fit(self, values: Any, weights: np.ndarray, features: list[Feature]) -> Self:
        largest = abs(values).max(axis=0).toarray().ravel()
        self.names = [feature.name for feature in features]
        self.sources = np.arange(len(features))
        self.center, self.scale = np.zeros(len(features)), np.where(largest > 0, largest, 1)
        return self

    def transform(self, values: Any) -> Any:
        values.data /= self.scale[values.indices]
        return values
