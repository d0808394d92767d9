"""Checks of the nine rules that every model keeps.

Thresholds lie between what a plain but sound model reaches and what a faulty one does, several
standard errors from the first. The checks that need "base" ask for what `BaseQuantileModel` adds
to the protocol.
"""

import pickle
import random
import sys

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from qmodels.errors import ExtrapolationWarning, SmallSampleWarning
from qmodels.model.levels import DEFAULT_LEVELS
from qmodels.testing.check import check, counted_warnings, expect, expect_refusal, expect_same
from qmodels.testing.samples import mixed_table, mostly_zero, repeated_measures
from qmodels.testing.subject import ITERATION_LIMITS, Subject, ask, coverage, fit, relative_loss

# A last digit can tip a tree's split, and move quantiles as far as another seed would.
UNITS_SLACK = 0.3
LEAVE_TO_BASE = "Write _fit and _predict, and leave fit and predict_quantiles to the base class."


# Rule 1: quantiles never cross.


@check(remedy="Sort each row's quantiles over all the fitted levels, then select the columns.")
def quantiles_never_cross(subject: Subject) -> None:
    X = subject.new_X[:200]
    predictions = ask(subject.fitted, np.vstack([X, 1e3 * X, -1e12 * X]))
    crossed = (np.diff(predictions) < 0).any(axis=1)
    expect(not crossed.any(), f"Quantiles cross in {crossed.mean():.0%} of rows, near and far.")


# Rule 2: units do not matter.


@check(
    remedy="Centre and scale y in float64 first, as qmodels.TargetScale does, and add no fixed "
    "tolerance or rounding in the units of y."
)
def units_of_the_target_do_not_matter(subject: Subject) -> None:
    for scale, shift in [(1e-9, 0), (1e9, 0), (1, 1e9)]:
        model = subject.fit(subject.X, scale * subject.y + shift)
        restored = (ask(model, subject.new_X) - shift) / scale
        _expect_alike(restored, subject, f"y becomes {scale:g} y + {shift:g}")


@check(
    remedy="Centre and scale each feature in float64, by what fit saw. The default encoder of "
    "BaseQuantileModel does."
)
def units_of_features_do_not_matter(subject: Subject) -> None:
    if "penalty" in subject.traits:
        return
    # A model that gets X as it is may measure distances in it, so its features change as one.
    changes: list[tuple[ArrayLike, float]] = [(1e-9, 0), (1e9, 0)]
    if "base" in subject.traits:
        changes = [([1e-9, 1e9], 0), (1, 1e9)]
    for scale, shift in changes:
        X, new_X = (np.multiply(scale, rows) + shift for rows in (subject.X, subject.new_X))
        predictions = ask(subject.fit(X, subject.y), new_X)
        _expect_alike(predictions, subject, f"X becomes {scale!r} X + {shift:g}")


def _expect_alike(predictions: np.ndarray, subject: Subject, change: str) -> None:
    gap = np.abs(predictions - subject.predictions).mean()
    expect(
        gap < UNITS_SLACK, f"When {change}, quantiles move by {gap:.2g} times the noise on average."
    )


# Rule 3: intervals cover new rows.


@check(
    remedy="Take widths from rows that the model did not fit (qmodels.make_folds), or from more "
    "rows. Training residuals and small leaves are too narrow."
)
def intervals_cover_new_rows(subject: Subject) -> None:
    # Interpolating among 20 neighbours covers 81%, and training residuals about half.
    share = coverage(subject.fitted, subject.new_X, subject.new_y)
    expect(0.78 < share < 0.98, f"The 90% interval covers {share:.0%} of new rows.")


@check(remedy="Fit and predict the levels that are asked for, and no fixed grid or rescaled ones.")
def each_level_has_its_share_of_rows_below(subject: Subject) -> None:
    uneven = (0.2, 0.35, 0.8)
    refitted = ask(fit(subject.fresh(uneven), subject.X, subject.y), subject.new_X, uneven)
    for levels, predictions in [(DEFAULT_LEVELS, subject.predictions), (uneven, refitted)]:
        for level, share in zip(levels, (subject.new_y < predictions.T).mean(axis=1), strict=True):
            expect(abs(share - level) < 0.1, f"{share:.0%} of new rows are below level {level}.")


@check("groups", remedy="Keep each group whole in inner splits, as qmodels.make_folds does.")
def groups_govern_inner_splits(subject: Subject) -> None:
    X, y, groups = repeated_measures(1200, 3)
    _expect_no_leak(subject.fit(X[:900], y[:900], groups=groups[:900]), X[900:], y[900:], "groups")


@check("time", remedy="Tune and calibrate on later rows only, as qmodels.make_folds does.")
def time_governs_inner_splits(subject: Subject) -> None:
    X, y, _ = repeated_measures(1200, 3)
    _expect_no_leak(subject.fit(X[:900], y[:900], time=np.arange(900)), X[900:], y[900:], "time")


def _expect_no_leak(model: object, X: np.ndarray, y: np.ndarray, role: str) -> None:
    # Rows that come in threes cost nearest neighbours some coverage too, with no split to blame.
    share = coverage(model, X, y)
    expect(
        share > 0.68,
        f"With {role}= and rows that come in alike threes, the 90% interval covers {share:.0%}.",
    )


# Rule 4: a DataFrame works as it is.


@check(
    "base",
    remedy="Keep the default encoder. If _make_encoder returns None, handle NaN in X: it stands "
    "for gaps and for unseen categories.",
)
def a_dataframe_works_as_it_is(subject: Subject) -> None:
    (table, y), (new, new_y) = mixed_table(600), mixed_table(500, seed=1)
    model = subject.fit(table, y)
    predictions = ask(model, new)
    ratio = relative_loss(new_y, predictions)
    expect(
        ratio < 0.9 or "features" not in subject.traits,
        f"On a table with text and gaps, the loss is {ratio:.0%} of that of ignoring it.",
    )
    reordered = new[new.columns[::-1]].assign(extra="ignored")
    expect_same(ask(model, reordered), predictions, "when the columns are in another order")
    ask(model, new.assign(town="Lima", grade="z", flag=None))


# Rule 5: weights act like repeated rows.


@check("weights", remedy="Use the weights in every loss and quantile: qmodels.weighted_quantile.")
def weights_act_like_repeated_rows(subject: Subject) -> None:
    y = np.random.default_rng(0).random(len(subject.X))
    model = subject.fit(subject.X, y, sample_weight=np.where(y > 0.5, 4.0, 1.0))
    # Without the weights, the quartiles would be 0.25, 0.5 and 0.75.
    expected = np.array([0.53125, 0.6875, 0.84375])
    quartiles = ask(model, subject.new_X)[:, 2:5].mean(axis=0)
    expect(
        abs((quartiles - expected).mean()) < 0.1,
        f"The weighted quartiles are {expected.round(2)}, but it gives {quartiles.round(2)}.",
    )


@check(
    "weights",
    remedy="Drop rows of zero weight before anything else, and treat no weights as weights of 1.",
)
def unit_weights_and_weightless_rows_change_nothing(subject: Subject) -> None:
    X, y = np.vstack([subject.X, subject.new_X[:100]]), np.append(subject.y, np.full(100, 1e6))
    model = subject.fit(X, y, sample_weight=(y < 1e6).astype(float))
    change = "with weights of 1, and further rows of weight 0"
    expect_same(ask(model, subject.new_X), subject.predictions, change)


# Rule 6: ties are exact.


@check(
    remedy="Do not jitter or smooth y, nor divide by a spread of 0. qmodels.TargetScale brings a "
    "smooth model's answers back to tied values."
)
def ties_are_exact(subject: Subject) -> None:
    constant = ask(subject.fit(subject.X, np.full(len(subject.X), 5.0)), subject.X)
    expect_same(constant, np.array(5.0), "from a target that is always 5")
    X, y = mostly_zero(800)
    predictions = ask(subject.fit(X, y), X)
    near_misses = np.mean((predictions != 0) & (np.abs(predictions) < 1e-4))
    expect(near_misses < 0.05, f"{near_misses:.0%} of quantiles are nearly 0, but not exactly.")
    expect(
        predictions.min() >= 0 or "base" not in subject.traits,
        f"A target that is often 0 and never negative gets the quantile {predictions.min():.2g}.",
    )


@check("base", remedy=LEAVE_TO_BASE)
def bounds_confine_predictions(subject: Subject) -> None:
    predictions = ask(fit(subject.fresh(bounds=(-0.5, 0.25)), subject.X, subject.y), subject.new_X)
    low, high = predictions.min(), predictions.max()
    expect(low >= -0.5 and high <= 0.25, f"bounds=(-0.5, 0.25) gives {low:.2f} to {high:.2f}.")


# Rule 7: a seed repeats, and global random state is left alone.


@check(
    remedy="Take a random_state, and draw only from a generator made from it (self._rng() in "
    "BaseQuantileModel). Seed each task before threads share them out."
)
def a_seed_repeats_on_any_threads(subject: Subject) -> None:
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            model = fit(subject.fresh(n_jobs=n_threads), subject.X, subject.y)
            predictions = ask(model, subject.new_X)
        expect_same(predictions, subject.predictions, "between fits with the same seed")


@check(
    remedy="Use np.random.default_rng(random_state) in place of np.random.seed and its kin, and "
    "pass a seed to each library that you call."
)
def global_random_state_is_untouched(subject: Subject) -> None:
    ask(subject.fitted, subject.X)  # Whatever the model imports is loaded by now.
    # One draw each, or a model that reseeds would leave the states as its last fit did.
    np.random.random(), random.random()  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.rand(1)
    before = _global_states()
    ask(subject.fit(subject.X, subject.y), subject.X)
    touched = [name for name, state in _global_states().items() if state != before.get(name, state)]
    expect(not touched, f"The global random state of {' and '.join(touched)} was changed.")


def _global_states() -> dict[str, bytes]:
    states = {"numpy": np.random.get_state(), "random": random.getstate()}  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state().numpy()
    return {name: pickle.dumps(state) for name, state in states.items()}


# Rule 8: levels are matched with a tolerance, and impossible ones are refused.


@check("base", remedy=LEAVE_TO_BASE)
def levels_are_matched_or_refused_by_name(subject: Subject) -> None:
    rounded = ask(subject.fitted, subject.new_X, [1 - 0.9, float(np.float32(0.9))])
    expect_same(rounded, ask(subject.fitted, subject.new_X, [0.1, 0.9]), "for rounded levels")
    for level in (0, 1, 95, np.nan):
        with expect_refusal(f"the level {level:g} in fit", naming=f"{level:g}"):
            fit(subject.fresh([0.5, level]), subject.X, subject.y)
        with expect_refusal(f"the level {level:g} at prediction", naming=f"{level:g}"):
            subject.fitted.predict_quantiles(subject.X, [level])


# Rule 9: bad input is named, and each doubt gives one warning.


@check("base", remedy=LEAVE_TO_BASE)
def bad_input_is_named(subject: Subject) -> None:
    table = pd.DataFrame(subject.X, columns=["height", "girth"])
    with expect_refusal("a missing target", naming="NaN"):
        subject.fit(table, np.append(subject.y[1:], np.nan))
    with expect_refusal("an infinite feature", naming="girth"):
        subject.fit(table.assign(girth=np.inf), subject.y)
    model = subject.fit(table, subject.y)
    with expect_refusal("an absent column", naming="girth"):
        model.predict_quantiles(table[["height"]])


@check("base", remedy="The base class gives these warnings. Neither silence nor repeat them.")
def each_doubt_gives_one_warning(subject: Subject) -> None:
    with counted_warnings() as counts:
        model = fit(subject.fresh([0.001, 0.5]), subject.X[:400], subject.y[:400])
        model.predict_quantiles(subject.X + 100)
    for doubt, category in [
        ("The level 0.001 on 400 rows", SmallSampleWarning),
        ("Predicting far outside the training range", ExtrapolationWarning),
    ]:
        expect(counts[category] == 1, f"{doubt} gave {counts[category]} of {category.__name__}.")


@check("iterations", remedy="Gather the levels or folds that did not converge, and warn once.")
def an_unfinished_fit_warns_at_most_once(subject: Subject) -> None:
    with counted_warnings() as counts:
        fit(subject.fresh(**dict.fromkeys(ITERATION_LIMITS, 1)), subject.X, subject.y)
    n_warnings = counts[ConvergenceWarning]
    expect(n_warnings <= 1, f"A fit of one iteration gave {n_warnings} of ConvergenceWarning.")
