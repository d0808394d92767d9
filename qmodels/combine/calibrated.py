"""What the batch and the online calibration share: one model, fitted here or already."""

from collections.abc import Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from qmodels.combine.copies import resolve
from qmodels.combine.inner import predict_inner
from qmodels.combine.wrapper import WrapperModel
from qmodels.data.rows import Rows
from qmodels.data.schema import Table, take_rows
from qmodels.data.splits import Fold
from qmodels.errors import InputError
from qmodels.model.levels import TOLERANCE, check_levels, level_grid
from qmodels.model.parameters import check_choice
from qmodels.model.protocol import QuantileModel, call_if_present
from qmodels.model.wrappers import innermost


@dataclass(eq=False, repr=False)
class CalibratedModel(WrapperModel):
    """Corrects one model's quantiles. Its levels, bounds and seed serve where none are given."""

    model: Any
    _: KW_ONLY
    quantiles: Sequence[float] | None = field(default=None)  # type: ignore[assignment]
    prefit: bool = False
    calibration_size: float | str = "auto"

    groups_twins = False  # The guarantees are stated for the rows as they are given.

    @property
    def accepts_sparse(self) -> bool:  # type: ignore[override]
        return getattr(self._inner(), "accepts_sparse", False)

    def warm_up(self) -> None:
        call_if_present(self._inner(), "check_available")
        call_if_present(self._inner(), "warm_up")

    def _fit_members(self, table: Table, rows: Rows, folds: list[Fold]) -> np.ndarray:
        """Fit `models_`, one for each fold, and return their quantiles of the folds' test rows."""
        self.model_levels_ = self._fixed_levels() if self.prefit else self.levels_
        self.models_ = [
            self.model if self.prefit else self._fit_inner(self.model, table, rows, fold.train)
            for fold in folds
        ]
        tests = zip(self.models_, (take_rows(table, fold.test) for fold in folds), strict=True)
        try:
            return np.concatenate([predict_inner(*test, self.model_levels_) for test in tests])
        except NotFittedError as error:
            error.add_note("With prefit=True, fit the model first, on other rows than these.")
            raise

    def _columns(self, levels: np.ndarray) -> np.ndarray:
        """Where each level is among `model_levels_`, or else the next one out from the median."""
        above = np.searchsorted(self.model_levels_, levels - TOLERANCE)
        below = np.searchsorted(self.model_levels_, levels + TOLERANCE) - 1
        return np.where(levels < 0.5, below, above).clip(0, len(self.model_levels_) - 1)

    def _level_grid(self) -> np.ndarray:
        self._check_model()
        return level_grid(self._levels())

    def _fixed_levels(self) -> np.ndarray:
        """The levels at which an already fitted model can be asked."""
        inner = self._inner()
        own = getattr(inner, "levels_", getattr(inner, "quantiles", None))
        if own is None or getattr(inner, "any_level", False):
            return self.levels_
        return level_grid(check_levels(own))

    def _check_model(self) -> None:
        check_choice("prefit", self.prefit, (True, False))
        if not isinstance(self._inner(), QuantileModel):
            raise InputError(
                f"{type(self._inner()).__name__} needs the methods fit and predict_quantiles. "
                "Put a scikit-learn regressor in a QuantileAdapter or a ResidualAdapter."
            )
        if self.prefit and isinstance(self.model, str):
            raise InputError(f"prefit=True needs a fitted model, not the name {self.model!r}.")
        if self.prefit and self.clip_percentiles is not None:
            raise InputError("clip_percentiles cannot change a model that is prefit. Unset it.")

    def _inner(self) -> Any:
        return innermost(resolve(self.model))

    def _setting(self, name: str) -> Any:
        choices = (getattr(self, name), getattr(self._inner(), name, None))
        return next((one for one in choices if one is not None), getattr(WrapperModel, name))

    def __sklearn_clone__(self) -> Self:
        """A plain clone would lose a prefit model's fit, and refuses one without `get_params`."""
        bare = copy(self)
        bare.model = None
        fresh = WrapperModel.__sklearn_clone__(bare)
        fresh.model = self.model if self.prefit else clone(self.model, safe=False)
        return fresh


def all_held_out(rows: Rows) -> Fold:
    """The fold of a model that was fitted elsewhere."""
    return Fold(np.arange(0), np.arange(len(rows.y)))
