"""The `spline` model."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qmodels import BaseQuantileModel, InputError, Rows, one_thread, read_directions, unknown_name
from qmodels_plugins.checking import check_array
from qmodels_plugins.linear.planes import TargetUnits, compile_solver
from qmodels_plugins.spline.basis import Basis, Curve, Switch

# The share of the target that must be at the lower bound for the curves to allow for it.
FLOORED = 0.05


@dataclass(eq=False, repr=False, kw_only=True)
class SplineQuantiles(BaseQuantileModel):
    """Additive penalised-spline quantile curves, with smoothness chosen from the data.

    Parameters
    ----------
    monotone : columns that every quantile must rise (1) or fall (-1) with, such as {"age": 1}.
    by : the columns whose categories each get their own curves, such as ["sex"]. None gives
        categories only a shift. "auto" takes those with the fewest categories, as many as the
        table has room for.
    """

    monotone: Mapping[Hashable, int] | None = None
    by: Sequence[Hashable] | str | None = "auto"

    def warm_up(self) -> None:
        compile_solver()

    @classmethod
    def helper_classes(cls) -> dict[str, type]:
        return {"Basis": Basis, "Curve": Curve, "Switch": Switch, "TargetUnits": TargetUnits}

    def restore_state(self, state: dict[str, Any]) -> None:
        super().restore_state(state)
        if "support_" in state:
            n_columns = 1 + len(self.basis_.plain) + sum(one.width for one in self.basis_.curves)
            check_array(self.planes_, "planes_", np.float64, len(self.levels_), n_columns)

    def _fit(self, X: np.ndarray, rows: Rows) -> None:
        from qmodels_plugins.spline.curves import fit_curves  # It loads numba.

        assert self.encoder_ is not None
        sources = self.encoder_.sources
        # A feature's first column is its value. A second one flags where that was missing.
        is_value = np.diff(sources, prepend=-1) > 0
        directions = read_directions(self.monotone, self.schema_.columns)[sources] * is_value
        self.target_ = TargetUnits.learn(rows)
        with one_thread():
            self.basis_ = Basis.learn(X, rows.weights, sources, directions, self._by_features(X))
            data = self.target_.data(self.basis_.expand(X), rows)
            terms, constraints = self.basis_.terms, self.basis_.constraints()
            floor = data.y.min() if self._rests_on_floor(rows) else -np.inf
            self.planes_ = fit_curves(
                data, rows, terms, constraints, self.levels_, floor, self._rng()
            )

    def _predict(self, X: np.ndarray, levels: np.ndarray) -> np.ndarray:
        fitted = self.basis_.fitted(X, self.planes_[:, 1:].T)
        return self.target_.to_user_units(fitted + self.planes_[:, 0])

    def _rests_on_floor(self, rows: Rows) -> bool:
        """Whether much of the target is at its lowest value, which is also the lower bound."""
        bounds = self._bounds()
        is_lowest = rows.y == rows.y.min()
        is_common = is_lowest.sum() > 1 and np.average(is_lowest, weights=rows.weights) > FLOORED
        return is_common and rows.y.min() == (0 if bounds is None else bounds[0])

    def _by_features(self, X: np.ndarray) -> np.ndarray | None:
        if isinstance(self.by, str) and self.by == "auto":
            return None
        assert self.encoder_ is not None
        wanted = [] if self.by is None else np.array(self.by, object, ndmin=1).tolist()
        owners = [column.name for column in self.schema_.columns for _ in column.features]
        for name in wanted:
            if name not in owners:
                raise unknown_name("column", name, dict.fromkeys(owners))
            columns = X[:, self.encoder_.sources == owners.index(name)]
            if any(len(np.unique(column)) > 2 for column in columns.T):
                raise InputError(f"by has {name!r}, which is not a category. Convert it to text.")
        return np.array([owners.index(name) for name in wanted])
