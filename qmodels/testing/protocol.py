"""Checks of what callers take for granted of `fit` and `predict_quantiles`."""

from inspect import signature

import numpy as np
import pandas as pd

from qmodels.model.levels import DEFAULT_LEVELS
from qmodels.model.wrappers import innermost, predict_quantiles
from qmodels.testing.check import check, expect, expect_same
from qmodels.testing.subject import Subject, ask, fit, relative_loss

# Products of matrices of other shapes round otherwise, and perhaps in float32.
BATCH_SLACK = 1e-4


@check(
    remedy="Write fit(X, y) and predict_quantiles(X, quantiles=None), which returns float64 with "
    "a row for each row of X and a column for each level. X may be an array or a DataFrame. Or "
    "subclass BaseQuantileModel, and write _fit(X, rows) and _predict(X, levels)."
)
def fits_and_predicts(subject: Subject) -> None:
    dtype = subject.predictions.dtype
    expect(dtype == np.float64, f"Predictions are {dtype}, not float64.")
    table = pd.DataFrame(subject.X, columns=["a", "b"], index=np.arange(len(subject.X))[::-1])
    ask(fit(subject.fresh([0.5]), table, subject.y), table[:1], [0.5])


@check(remedy="Return a column for each of `quantiles`, in that order, from the whole fitted grid.")
def levels_come_in_the_order_asked(subject: Subject) -> None:
    if not takes_levels(subject):
        return
    expected = subject.predictions[:, [DEFAULT_LEVELS.index(level) for level in (0.9, 0.1)]]
    actual = ask(subject.fitted, subject.new_X, [0.9, 0.1])
    expect_same(actual, expected, "when only [0.9, 0.1] are asked for", BATCH_SLACK)


@check(
    "features",
    remedy="Make predictions depend on X, and keep its rows in step with y. A model that ignores "
    "X by design says so with `uses_features = False`.",
)
def learns_from_features(subject: Subject) -> None:
    ratio = relative_loss(subject.new_y, subject.predictions)
    expect(
        ratio < 0.85,
        f"On y = 2x + noise, the loss is {ratio:.0%} of that of ignoring X. A line reaches 45%.",
    )


@check(remedy="Learn every centre, scale and encoding in fit, and none from the rows to predict.")
def rows_are_predicted_independently(subject: Subject) -> None:
    rows = np.argsort(subject.new_X[:, 0])[:20]
    actual = ask(subject.fitted, subject.new_X[rows])
    expect_same(actual, subject.predictions[rows], "among other rows", BATCH_SLACK)


@check(remedy="Set all fitted state anew in each fit.")
def a_refit_starts_afresh(subject: Subject) -> None:
    model = subject.fit(subject.new_X[:400], 10 - subject.new_y[:400])
    actual = ask(fit(model, subject.X, subject.y), subject.new_X)
    expect_same(actual, subject.predictions, "if the model was fitted on other rows before")


@check(remedy="Copy X and y before changing them.")
def inputs_are_left_unchanged(subject: Subject) -> None:
    model, X, y = subject.fresh(), subject.X.copy(), subject.y.copy()
    model.fit(X, y)
    predict_quantiles(model, X, DEFAULT_LEVELS)
    expect((subject.X == X).all() and (subject.y == y).all(), "The caller's X or y was changed.")


@check(
    "base",
    remedy="Declare parameters as fields of a @dataclass(eq=False, repr=False, kw_only=True), so "
    "that they join those of the base class.",
)
def copies_keep_their_parameters(subject: Subject) -> None:
    lost = {"quantiles", "random_state"} - subject.fresh().get_params().keys()
    expect(not lost, f"The constructor does not take {sorted(lost)}, so copies lose them.")


def takes_levels(subject: Subject) -> bool:
    """Whether levels can be asked for at prediction, and not only set before the fit."""
    return len(signature(innermost(subject.fitted).predict_quantiles).parameters) > 1
