"""Other libraries' regressors as quantile models."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from qmodels.combine.copies import resolve
from qmodels.combine.holdout import split_folds
from qmodels.combine.inner import check_finite, fit_inner, predict_inner
from qmodels.combine.libraries import LevelSettings, at_level
from qmodels.combine.wrapper import WrapperModel
from qmodels.data.rows import Rows
from qmodels.data.schema import Schema, Table, take_rows
from qmodels.errors import InputError
from qmodels.model.base import BaseQuantileModel
from qmodels.model.correction import error_quantiles
from qmodels.model.levels import DEFAULT_LEVELS
from qmodels.model.parameters import check_choice
from qmodels.model.scaling import TargetScale
from qmodels.model.wrappers import is_pipeline

# A shift for each level is well known from this many rows, so further folds are not fitted.
ENOUGH_HELD_OUT = 2000
SPREAD_MODELS = {"local": "forest", "constant": "constant"}


@dataclass
class _Inputs:
    """The same rows as the user gave them, and as a complete, scaled matrix."""

    table: Table
    matrix: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    def __getitem__(self, rows: np.ndarray | slice) -> _Inputs:
        return _Inputs(take_rows(self.table, rows), self.matrix[rows])


@dataclass(eq=False, repr=False)
class _Adapter(WrapperModel):
    """Fits copies of a regressor, and reads their predictions on the scale of `target_`."""

    estimator: Any
    _: KW_ONLY
    quantiles: Sequence[float] = DEFAULT_LEVELS
    encode: bool | str = "auto"
    cv: int = 5

    _learn_encoding = BaseQuantileModel._learn_encoding

    def _learn(self, inputs: _Inputs, rows: Rows) -> None:
        raise NotImplementedError

    def _fit(self, table: Table, rows: Rows) -> None:
        check_choice("encode", self.encode, ("auto", True, False))
        if isinstance(self.estimator, str) or not hasattr(resolve(self.estimator), "predict"):
            raise InputError(f"estimator={self.estimator!r} needs the methods fit and predict.")
        self.encoded_ = (
            not is_pipeline(self.estimator) if self.encode == "auto" else bool(self.encode)
        )
        if self.clip_percentiles is not None and not self.encoded_:
            raise InputError("clip_percentiles changes only an encoded X. Set encode=True.")
        self.target_ = TargetScale.learn(rows)
        self._learn(_Inputs(table, self._encode(Schema.learn(table)[1])), rows)

    def _read(self, X: Any) -> Any:
        table, values = self._check(X)
        return _Inputs(table, self._encode(values))

    def _fit_regressor(self, regressor: Any, inputs: _Inputs, rows: Rows) -> Any:
        if not self.encoded_:
            return fit_inner(regressor, inputs.table, rows, None, self.seed_)
        scaled = rows._replace(y=self.target_.apply(rows.y))
        try:
            return fit_inner(regressor, inputs.matrix, scaled, None, self.seed_)
        except Exception as error:
            error.add_note("X was encoded and y centred. With encode=False they stay as given.")
            raise

    def _ask(self, regressor: Any, inputs: _Inputs) -> np.ndarray:
        predictions = regressor.predict(inputs.matrix if self.encoded_ else inputs.table)
        predictions = np.asarray(predictions, dtype=np.float64).reshape(len(inputs.matrix))
        check_finite(predictions, type(regressor).__name__)
        return predictions if self.encoded_ else self.target_.apply(predictions)

    def _out_of_fold(
        self, regressors: list[Any], inputs: _Inputs, rows: Rows, enough: float = np.inf
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that were held out, and each regressor's column of predictions for them."""
        folds = split_folds(rows, self.cv, np.random.default_rng(self.seed_))
        heavy = np.flatnonzero(rows.outweighs_a_fold())
        tested, predictions = [], []
        for rest, test in reversed(folds):  # With times, the last fold says most.
            train = np.sort(np.r_[rest, np.intersect1d(heavy, test)])
            training = inputs[train], rows.take(train)
            fitted = (self._fit_regressor(regressor, *training) for regressor in regressors)
            predictions.append(np.column_stack([self._ask(one, inputs[test]) for one in fitted]))
            tested.append(test)
            if sum(map(len, tested)) >= enough:
                break
        return np.concatenate(tested), np.concatenate(predictions)


@dataclass(eq=False, repr=False, kw_only=True)
class QuantileAdapter(_Adapter):
    """A regressor with a quantile parameter, fitted once for each level.

    Parameters
    ----------
    estimator : a scikit-learn-style regressor, or a `Pipeline` that ends in one. It is copied.
    parameter : the name of its level parameter, or a function from a level to its settings. Not
        needed for LightGBM, XGBoost, CatBoost, or scikit-learn's boosting and QuantileRegressor.
    calibrate : shift each level by its errors out of fold.
    cv : the number of folds of that calibration. Each costs a fit for each level, and no more are
        fitted once 2,000 rows have been held out.
    encode : give the estimator a numeric, complete, scaled X and a scaled y. With False it gets
        both as they were given. "auto" encodes for anything but a `Pipeline`.

    Attributes
    ----------
    estimators_ : the fitted regressor for each of `levels_`.
    """

    parameter: str | LevelSettings | None = None
    calibrate: bool = True

    def _learn(self, inputs: _Inputs, rows: Rows) -> None:
        check_choice("calibrate", self.calibrate, (True, False))
        regressors = [at_level(self.estimator, self.parameter, at) for at in self.levels_.tolist()]
        self.shifts_ = np.zeros(len(regressors))
        if self.calibrate:
            tested, held_out = self._out_of_fold(regressors, inputs, rows, ENOUGH_HELD_OUT)
            errors = self.target_.apply(rows.y[tested])[:, None] - np.sort(held_out, axis=1)
            self.shifts_ = error_quantiles(errors, self.levels_, rows.weights[tested])
        self.estimators_ = [self._fit_regressor(one, inputs, rows) for one in regressors]

    def _predict(self, inputs: Any, levels: np.ndarray) -> np.ndarray:
        scaled = np.column_stack([self._ask(one, inputs) for one in self.estimators_])
        return self.target_.restore(np.sort(scaled, axis=1) + self.shifts_)


@dataclass(eq=False, repr=False, kw_only=True)
class ResidualAdapter(_Adapter):
    """Any point regressor, plus the quantiles of its residuals out of fold. It takes any level.

    Parameters
    ----------
    estimator, encode : as in `QuantileAdapter`.
    width : "local" lets the `forest` model predict the residuals from X and the point prediction.
        "constant" gives every row the same ones, which is right only if the noise is the same.
    cv : the number of folds. The estimator is fitted once more, on all the rows.

    Attributes
    ----------
    estimator_ : the fitted regressor.
    """

    width: str = "local"

    any_level = True

    def _learn(self, inputs: _Inputs, rows: Rows) -> None:
        check_choice("width", self.width, SPREAD_MODELS)
        tested, locations = self._out_of_fold([self.estimator], inputs, rows)
        self.estimator_ = self._fit_regressor(self.estimator, inputs, rows)
        if (is_heavy := rows.outweighs_a_fold()[tested]).any():
            # Every fold has fitted these rows, so the final fit is the one to measure them from.
            locations[is_heavy, 0] = self._ask(self.estimator_, inputs[tested[is_heavy]])
        held_out = rows.take(tested)
        residuals = held_out._replace(y=self.target_.apply(held_out.y) - locations[:, 0])
        features = np.c_[inputs.matrix[tested], locations]
        self.spread_ = fit_inner(SPREAD_MODELS[self.width], features, residuals, None, self.seed_)

    def _predict(self, inputs: Any, levels: np.ndarray) -> np.ndarray:
        locations = self._ask(self.estimator_, inputs)[:, None]
        residuals = predict_inner(self.spread_, np.c_[inputs.matrix, locations], levels)
        return self.target_.restore(locations + residuals)
