"""Conformalised quantile regression: a coverage guarantee around any model."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted

from qmodels.combine.calibrated import CalibratedModel, all_held_out
from qmodels.combine.holdout import split_folds, split_once
from qmodels.combine.inner import predict_inner
from qmodels.combine.ranks import Ranking, Votes, excess, fewest_scores, level_coverage
from qmodels.data.columns import CategoryColumn
from qmodels.data.rows import Rows
from qmodels.data.schema import Table
from qmodels.data.splits import Fold
from qmodels.errors import InputError, SmallSampleWarning, unknown_name
from qmodels.model.blocks import in_blocks
from qmodels.model.levels import check_levels, find_levels, level_grid
from qmodels.model.parameters import check_choice

UNSEEN = -1


@dataclass(eq=False, repr=False, kw_only=True)
class Conformal(CalibratedModel):
    """Moves a model's quantiles by a rank of its errors on rows that it did not fit.

    With `method="split"`, an interval holds a new row with probability at least its coverage, if
    that row is exchangeable with the calibration rows. It takes any level, fitted or not.

    Parameters
    ----------
    model : a registered name, or anything with `fit` and `predict_quantiles`, also in a `Pipeline`
        or a search. It sees X as it was given, and is copied unless it is `prefit`.
    method : "split" fits once and calibrates on held-out rows. "cv+" fits `cv` times and uses
        every row for both, with a weaker guarantee.
    symmetric : move both ends of an interval by the same amount. With False each level is
        calibrated alone, so that each tail has a guarantee of its own.
    by : a column of X, by name or position. Each of its categories is calibrated alone.
    prefit : the model is fitted already, and `fit` only calibrates. Give it other rows.
    calibration_size : the share that "split" holds out. "auto" is a quarter, or up to half if the
        levels need more.
    cv : the number of folds of "cv+".
    quantiles, bounds, random_state : by default, the model's.

    Attributes
    ----------
    models_ : the fitted model, or one for each fold.
    """

    method: str = "split"
    symmetric: bool = True
    by: Hashable | None = None
    cv: int = 5

    # Any level can be asked for, but extreme ones are infinite, so distributions keep to `levels_`.
    any_level = False

    def predict_quantiles(self, X: Any, quantiles: Sequence[float] | None = None) -> np.ndarray:
        """The (rows, levels) quantiles. They are infinite where calibration rows are too few."""
        return self._select(X, self._levels(quantiles), self.symmetric)

    def predict_bound(self, X: Any, coverage: float = 0.9, side: str = "upper") -> np.ndarray:
        """For each row, a value that y stays at or below ("upper"), or at or above ("lower")."""
        check_choice("side", side, ("upper", "lower"))
        share = check_levels(coverage, "coverage")
        if share.shape != (1,) or share[0] <= 0.5:
            raise InputError(f"coverage={coverage!r} must be one number above 0.5, such as 0.9.")
        return self._select(X, share if side == "upper" else 1 - share, symmetric=False)[:, 0]

    def export_state(self) -> dict[str, Any]:
        state = super().export_state()
        return {name: state[name] for name in state if name not in ("_votes", "_rankings")}

    def restore_state(self, state: dict[str, Any]) -> None:
        super().restore_state(state)
        self._forget_rankings()
        if "support_" not in state:
            return
        # A trial prediction would miss a fault in a category that it does not ask about.
        n_rows = len(self.held_out_.y)
        codes = [self.members_, self.categories_]
        if not (
            self.held_out_quantiles_.shape == (n_rows, len(self.model_levels_))
            and all(one.shape == (n_rows,) and one.dtype.kind == "i" for one in codes)
            and np.isin(self.members_, range(len(self.models_))).all()
            and Votes.share_out(self.held_out_.take(np.arange(n_rows))).weights.min() > 0
        ):
            raise InputError("the calibration rows do not fit together")

    def _level_grid(self) -> np.ndarray:
        levels = super()._level_grid()
        return level_grid(np.append(levels, 1 - levels))

    def _fit(self, table: Table, rows: Rows) -> None:
        check_choice("method", self.method, ("split", "cv+"))
        check_choice("symmetric", self.symmetric, (True, False))
        if self.prefit and self.method == "cv+":
            raise InputError("method='cv+' fits a model for each fold, so it cannot be prefit.")
        if self.by is not None:
            self.by_column_ = CategoryColumn.learn(self.by, self._by_values(table))
        categories = self._categories(table)
        folds = self._folds(rows, categories)
        self.held_out_quantiles_ = self._fit_members(table, rows, folds)
        tested = np.concatenate([fold.test for fold in folds])
        self.held_out_, self.categories_ = rows.take(tested), categories[tested]
        self.members_ = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        self._forget_rankings()

    def _forget_rankings(self) -> None:
        """Both fill as predictions need them, since ranking costs far more than one row does."""
        self._votes: dict[int, Votes] = {}
        self._rankings: dict[tuple[int, float, bool], Ranking] = {}

    def _folds(self, rows: Rows, categories: np.ndarray) -> list[Fold]:
        if self.prefit:
            return [all_held_out(rows)]
        rng = np.random.default_rng(self.seed_)
        if self.method == "cv+":
            return split_folds(rows, self.cv, rng)
        wanted = fewest_scores(level_coverage(self.levels_[0], self.symmetric))
        return [split_once(rows, self.calibration_size, wanted, rng, categories)]

    def _select(self, X: Any, wanted: np.ndarray, symmetric: bool) -> np.ndarray:
        check_is_fitted(self)
        table = self._read(X)
        if shortfall := self._shortfall(table, wanted, symmetric):
            warnings.warn(shortfall, SmallSampleWarning, stacklevel=3)
        bounds = in_blocks(lambda block: self._calibrate(block, wanted, symmetric), table)
        return self.support_.confine(bounds)

    def _predict(self, table: Table, levels: np.ndarray) -> np.ndarray:
        """The quantiles that a distribution is drawn through, which must be finite."""
        if shortfall := self._shortfall(table, levels, self.symmetric):
            raise InputError(shortfall)
        return self._calibrate(table, levels, self.symmetric)

    def _calibrate(self, table: Table, wanted: np.ndarray, symmetric: bool) -> np.ndarray:
        # Nesting the whole grid first gives a level the same value whatever is asked beside it.
        known = np.r_[self.levels_, self.model_levels_, 1 - self.model_levels_]
        levels = level_grid(np.append(known, wanted[find_levels(wanted, known) < 0]))
        raw = np.array([predict_inner(model, table, self.model_levels_) for model in self.models_])
        categories = self._categories(table)
        quantiles = np.empty((len(categories), len(levels)))
        for category in np.unique(categories):
            own = categories == category
            quantiles[own] = self._bounds_of(category, raw[:, own], levels, symmetric)
        return _nest(quantiles, int(np.searchsorted(levels, 0.5)))[:, find_levels(wanted, levels)]

    def _bounds_of(
        self, category: int, raw: np.ndarray, levels: np.ndarray, symmetric: bool
    ) -> np.ndarray:
        """The (rows, levels) bounds in one category, from the (members, rows, levels) quantiles."""
        has_peers = len(self._votes_in(category).weights) > 0
        bounds = []
        for level, column in zip(levels.tolist(), self._columns(levels), strict=True):
            if level == 0.5 and (symmetric or not has_peers):
                bounds.append(np.median(raw[..., column], axis=0))
            else:
                ranking, sign = self._ranking(category, level, symmetric), _sign(level)
                bounds.append(sign * ranking.upper_bound(sign * raw[..., column]))
        return np.column_stack(bounds)

    def _ranking(self, category: int, level: float, symmetric: bool) -> Ranking:
        if kept := self._rankings.get((category, level, symmetric)):
            return kept
        peers, sign = self.categories_ == category, _sign(level)
        y, columns = sign * self.held_out_.y[peers], self._columns(np.array([level, 1 - level]))
        own, opposite = (sign * self.held_out_quantiles_[peers, column] for column in columns)
        scores = np.maximum(excess(y, own), excess(opposite, y)) if symmetric else excess(y, own)
        coverage = level_coverage(level, symmetric)
        ranking = Ranking.sort(scores, self.members_[peers], self._votes_in(category), coverage)
        if level in self.levels_:  # There is no end to the other levels that may be asked for.
            self._rankings[category, level, symmetric] = ranking
        return ranking

    def _votes_in(self, category: int) -> Votes:
        if category not in self._votes:
            peers = np.flatnonzero(self.categories_ == category)
            self._votes[category] = Votes.share_out(self.held_out_.take(peers))
        return self._votes[category]

    def _categories(self, table: Table) -> np.ndarray:
        if self.by is None:
            return np.zeros(table.shape[0], dtype=np.intp)
        (codes,) = self.by_column_.read(self._by_values(table))
        return np.nan_to_num(codes, nan=UNSEEN).astype(np.intp)

    def _by_values(self, table: Table) -> pd.Series:
        if issparse(table):
            raise InputError("by needs a dense X. Unset it, or pass X.toarray().")
        frame = pd.DataFrame(table)
        if isinstance(self.by, Hashable) and self.by in frame.columns:
            return frame[self.by]
        if isinstance(self.by, int | np.integer) and 0 <= self.by < frame.shape[1]:
            return frame.iloc[:, self.by]
        raise unknown_name("column", self.by, frame.columns)

    def _shortfall(self, table: Table, levels: np.ndarray, symmetric: bool) -> str | None:
        """What to tell the user if any row's bound at these levels is infinite."""
        if np.allclose(levels, 0.5):
            return None
        coverage = max(level_coverage(level, symmetric) for level in levels)
        votes = {code: self._votes_in(code) for code in np.unique(self._categories(table))}
        short = [code for code in votes if not votes[code].suffice(coverage)]
        if not short:
            return None
        counts = ", ".join(
            f"{self._label(code)} {votes[code].n_units:.4g}".strip() for code in short[:10]
        )
        units = "rows" if self.held_out_.groups is None else "groups"
        units += "" if np.ptp(self.held_out_.weights) == 0 else " of equal weight"
        units += "" if self.by is None else f" in each category of {self.by!r}"
        remedy = ", or use method='cv+'" if self.method == "split" and not self.prefit else ""
        return (
            f"Some bounds are infinite: {float(100 * coverage):g}% coverage needs at least "
            f"{fewest_scores(coverage)} calibration {units}, but got {counts}. "
            f"Add rows, or ask for less coverage{remedy}."
        )

    def _label(self, category: int) -> str:
        if self.by is None:
            return ""
        labels = self.by_column_.features[0].categories
        return "an unseen one:" if category == UNSEEN else f"{labels[category]!r}:"

    def _warn_if_unresolved(self, levels: np.ndarray, stacklevel: int = 3) -> None:
        """The warning comes with the infinite bounds, since milder levels may be all one wants."""


def _sign(level: float) -> int:
    """A lower bound is an upper bound on -y."""
    return -1 if level < 0.5 else 1


def _nest(bounds: np.ndarray, median: int) -> np.ndarray:
    """Widen each bound to hold those inside it. Sorting would cost some their guarantee."""
    bounds[:, median:] = np.maximum.accumulate(bounds[:, median:], axis=1)
    bounds[:, median::-1] = np.minimum.accumulate(bounds[:, median::-1], axis=1)
    return bounds
