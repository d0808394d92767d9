"""The base class, which keeps the rules that hold for every model."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from qmodels.data.encoding import MatrixEncoder, learn_clip_limits
from qmodels.data.rows import Rows
from qmodels.data.schema import Schema, Table, as_table, take_rows
from qmodels.data.sparse import SparseEncoder
from qmodels.data.twins import group_twins
from qmodels.errors import InputError, SmallSampleWarning
from qmodels.model.blocks import in_blocks
from qmodels.model.distribution import extend_point_masses, interpolate_cdf, interpolate_quantiles
from qmodels.model.levels import (
    DEFAULT_LEVELS,
    TOLERANCE,
    check_levels,
    find_levels,
    format_levels,
    interval_levels,
    level_grid,
)
from qmodels.model.loss import mean_pinball
from qmodels.model.parameters import check_number, constructor_arguments
from qmodels.model.target import Bounds, Support

_DENSE_LEVELS = np.r_[0.001, 0.0025, np.arange(1, 200) / 200, 0.9975, 0.999]


@dataclass(eq=False, repr=False)
class BaseQuantileModel(RegressorMixin, BaseEstimator):
    """A scikit-learn estimator of quantiles. Subclasses write `_fit` and `_predict`.

    Parameters
    ----------
    quantiles : the levels to predict, each strictly between 0 and 1.
    bounds : (low, high) to confine predictions to, with None for an open end. By default 0 is a
        floor if the target is never negative and often exactly 0.
    clip_percentiles : clip numeric features at these training percentiles, such as (1, 99).
    random_state : the seed of whatever the model draws at random.
    """

    quantiles: Sequence[float] = DEFAULT_LEVELS
    _: KW_ONLY
    bounds: Bounds | None = None
    clip_percentiles: tuple[float, float] | None = None
    random_state: int | np.random.Generator | np.random.RandomState | None = None

    #: Whether `_predict` takes any levels, or only the fitted `levels_`.
    any_level: ClassVar[bool] = False
    #: Whether `fit` takes a SciPy sparse X, which `_fit` and `_predict` then get as a CSR array.
    accepts_sparse: ClassVar[bool] = False
    #: Whether copies of a row reach `_fit` as a group, where no groups or times were given.
    groups_twins: ClassVar[bool] = True

    def _fit(self, X: np.ndarray, rows: Rows) -> None:
        """Learn from encoded features. Every weight in `rows` is positive."""
        raise NotImplementedError

    def _predict(self, X: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The (rows, levels) quantiles at rising `levels`. They may cross.

        A long table comes in several calls, so a row's answer must not depend on the others.
        """
        raise NotImplementedError

    def _cdf(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """P(Y <= y) for each row. Override it where the distribution is known exactly."""
        return interpolate_cdf(y, *self._outline(X))

    def _held_out_quantiles(self) -> np.ndarray | None:
        """Out-of-sample quantiles of the rows that `_fit` got, at `levels_`, if it made any."""
        return None

    def _make_encoder(self) -> MatrixEncoder | None:
        """The encoder of X. With None, X keeps its NaNs and has codes for categories."""
        return MatrixEncoder()

    @classmethod
    def check_available(cls) -> None:
        """Raise `MissingDependencyError` if the model cannot be fitted on this machine."""

    def warm_up(self) -> None:
        """Import and compile whatever a first fit would, so that a timing leaves it out."""

    def export_state(self) -> dict[str, Any]:
        """What `qmodels.save` stores beside the parameters: by default, all other attributes.

        Override it, with `restore_state`, to turn another library's object into arrays or text.
        """
        parameters = constructor_arguments(self)
        return {name: value for name, value in vars(self).items() if name not in parameters}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Take back what `export_state` gave, in a model that has only its parameters so far.

        The state comes from a file: check whatever compiled code will use as an index.
        """
        self.__dict__.update(state)
        if "support_" in state:
            check_number("n_rows_", self.n_rows_, 1, whole=True)
            if (np.diff(check_levels(self.levels_)) <= 0).any():
                raise InputError("the levels are not in rising order")

    @classmethod
    def helper_classes(cls) -> Mapping[str, type]:
        """The model's own classes that its state may hold, by the names that files give them."""
        return {}

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Learn from a table and a target.

        `groups` labels rows that belong together and `time` orders them. Whatever the model tunes
        or calibrates is then checked on other groups, or on later rows.
        """
        self.check_available()
        levels = self._level_grid()
        table = as_table(X, self.accepts_sparse)
        if y is not None and np.asarray(y).shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        rows = Rows.check(table.shape[0], y, sample_weight, groups, time)
        has_weight = rows.weights > 0
        if not has_weight.all():
            kept = np.flatnonzero(has_weight)
            table, rows = take_rows(table, kept), rows.take(kept)

        # A refit that fails must not leave a model that is half old and half new.
        self.__dict__.pop("support_", None)
        support = Support.learn(rows, self._bounds())
        self.levels_, (self.n_rows_, self.n_features_in_) = levels, table.shape
        self.has_weight_ = has_weight
        self.schema_, values = Schema.learn(table)
        if self.groups_twins and not self.schema_.is_sparse:
            rows = group_twins(values, rows)
        self._learn_encoding(values, rows.weights)
        self._fit(self._prepare(table, values), rows)
        self.support_ = support
        self._warn_if_unresolved(levels)
        return self

    def predict_quantiles(self, X: Any, quantiles: Sequence[float] | None = None) -> np.ndarray:
        """The (rows, levels) quantiles, at the model's own levels or those given, in that order."""
        check_is_fitted(self)
        grid, columns = self._grid_for(quantiles)
        return in_blocks(
            lambda block: self._finish(self._predict(block, grid))[:, columns], self._read(X)
        )

    def predict(self, X: Any) -> np.ndarray:
        """The median of each row."""
        return self.predict_quantiles(X, [0.5])[:, 0]

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """The (rows, 2) bounds of the central interval."""
        return self.predict_quantiles(X, interval_levels(coverage).tolist())

    def predict_cdf(self, X: Any, y: Any) -> np.ndarray:
        """P(Y <= y | X) for each row. `y` is one number, or one for each row."""
        check_is_fitted(self)
        features = self._read(X)
        n_rows = features.shape[0]
        y = Rows.check(n_rows, np.full(n_rows, y) if np.ndim(y) == 0 else y).y
        outside = [y < self.support_.low, y >= self.support_.high]
        return np.select(outside, [0.0, 1.0], in_blocks(self._cdf, features, y))

    def sample(self, X: Any, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """(rows, n_samples) independent draws, seeded by `random_state` or else as the model is."""
        check_is_fitted(self)
        check_number("n_samples", n_samples, 1, whole=True)
        features = self._read(X)
        rng = _generator(random_state if random_state is not None else self._rng().integers(2**63))
        chances = rng.uniform(np.finfo(float).tiny, 1, (features.shape[0], n_samples))
        return in_blocks(self._draw, features, chances)

    def held_out_quantiles(self) -> np.ndarray | None:
        """The training rows' out-of-sample quantiles that `fit` made, if the model makes any.

        A row that was never held out gets NaN.
        """
        check_is_fitted(self)
        quantiles = self._held_out_quantiles()
        return None if quantiles is None else self._by_given_row(quantiles, self._grid_for(None)[1])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Minus the mean pinball loss at the model's levels. Higher is better."""
        predictions = self.predict_quantiles(X)
        rows = Rows.check(len(predictions), y, sample_weight)
        return -mean_pinball(rows.y, predictions, self._levels(), rows.weights)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the training columns. It is absent unless they were all text."""
        names = self.schema_.names
        if not all(isinstance(name, str) for name in names):
            raise AttributeError("The training columns had no names.")
        return np.array(names, dtype=object)

    def _rng(self) -> np.random.Generator:
        """A generator seeded by `random_state`, and never NumPy's global one."""
        return _generator(self._setting("random_state"))

    def _setting(self, name: str) -> Any:
        return getattr(self, name)

    def _bounds(self) -> Bounds | None:
        return self._setting("bounds")

    def _levels(self, quantiles: Sequence[float] | None = None) -> np.ndarray:
        """The levels given, or else the model's."""
        return check_levels(self._setting("quantiles") if quantiles is None else quantiles)

    def _level_grid(self) -> np.ndarray:
        return level_grid(self._levels())

    def _grid_for(self, quantiles: Sequence[float] | None) -> tuple[np.ndarray, np.ndarray]:
        """The levels to predict at, and where the wanted ones are among them.

        Sorting the whole fitted grid gives a level the same value whatever is asked beside it.
        """
        wanted = self._levels(quantiles)
        unfitted = wanted[find_levels(wanted, self.levels_) < 0]
        grid = level_grid(np.append(self.levels_, unfitted))
        if len(unfitted) and not self.any_level:
            raise InputError(
                f"{type(self).__name__} was not fitted at {format_levels(unfitted)}. "
                f"Refit with quantiles={format_levels(grid)}."
            )
        self._warn_if_unresolved(unfitted, stacklevel=4)
        return grid, find_levels(wanted, grid)

    def _outline(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The quantiles that each row's distribution is drawn through, and their levels."""
        levels = _DENSE_LEVELS if self.any_level else self.levels_
        if len(levels) < 2:
            raise InputError(
                f"A distribution needs several levels. Refit with quantiles={DEFAULT_LEVELS}."
            )
        quantiles = self._finish(self._predict(X, levels))
        if self.any_level:
            return quantiles, levels
        return extend_point_masses(quantiles, levels, self.support_.masses)

    def _draw(self, X: np.ndarray, chances: np.ndarray) -> np.ndarray:
        return self.support_.confine(interpolate_quantiles(chances, *self._outline(X)))

    def _by_given_row(self, quantiles: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Finished quantiles of the training rows, with NaN for those that had no weight."""
        by_row = np.full((len(self.has_weight_), len(columns)), np.nan)
        by_row[self.has_weight_] = self._finish(quantiles)[:, columns]
        return by_row

    def _prepare(self, table: Table, values: np.ndarray) -> Any:
        """What `_fit` gets as X."""
        return self._encode(values)

    def _learn_encoding(self, values: np.ndarray, weights: np.ndarray) -> None:
        features = self.schema_.features
        self.clip_limits_ = None
        if self.clip_percentiles is not None:
            if self.schema_.is_sparse:
                raise InputError("clip_percentiles needs a dense X. Unset it, or pass X.toarray().")
            self.clip_limits_ = learn_clip_limits(values, weights, features, self.clip_percentiles)
        self.encoder_ = SparseEncoder() if self.schema_.is_sparse else self._make_encoder()
        if self.encoder_ is not None:
            self.encoder_.fit(self._clip(values), weights, features)

    def _read(self, X: Any) -> np.ndarray:
        table = as_table(X, self.accepts_sparse)
        return self._encode(self.schema_.read(table, type(self).__name__))

    def _clip(self, values: np.ndarray) -> np.ndarray:
        if self.clip_limits_ is None:
            return values
        return np.clip(values, self.clip_limits_[0], self.clip_limits_[1], out=values)

    def _encode(self, values: np.ndarray) -> np.ndarray:
        clipped = self._clip(values)
        return clipped if self.encoder_ is None else self.encoder_.transform(clipped)

    def _finish(self, predictions: np.ndarray) -> np.ndarray:
        return self.support_.confine(np.sort(np.asarray(predictions, dtype=np.float64), axis=1))

    def _warn_if_unresolved(self, levels: np.ndarray, stacklevel: int = 3) -> None:
        tails = np.minimum(levels, 1 - levels)
        unresolved = tails * self.n_rows_ < 1 - TOLERANCE
        if unresolved.any():
            warnings.warn(
                f"{self.n_rows_} rows cannot resolve the levels "
                f"{format_levels(levels[unresolved])}, which need at least "
                f"{np.ceil((1 - TOLERANCE) / tails.min()):.0f}. Add rows, or use milder levels.",
                SmallSampleWarning,
                stacklevel=stacklevel,
            )

    def __sklearn_is_fitted__(self) -> bool:
        if type(self).fit is BaseQuantileModel.fit:
            return hasattr(self, "support_")
        return any(name.endswith("_") for name in vars(self))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.input_tags.sparse = self.accepts_sparse
        tags.regressor_tags.poor_score = True  # `score` is minus a loss, so never above 0.
        return tags


def _generator(seed: Any) -> np.random.Generator:
    return np.random.default_rng(
        seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
    )
