"""Sound models pass however plain they are, and each check catches a model made to break it."""

import pickle
import random
import re
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.sparse import issparse
from scipy.spatial import KDTree
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import qmodels
from qmodels.testing import check_model, checks_for
from qmodels.testing.running import CHECKS
from qmodels.testing.samples import sloped


class Neighbours:
    """The textbook estimator, with the protocol's two methods and nothing else."""

    def __init__(self, k=25):
        self.k = k

    def fit(self, X, y):
        self.tree, self.y = KDTree(X), np.asarray(y)

    def predict_quantiles(self, X, quantiles=None):
        return np.quantile(self.y[self.tree.query(X, self.k)[1]], quantiles, axis=1).T


class FixedLevels(Neighbours):
    quantiles = (0.1, 0.9)

    def predict_quantiles(self, X):
        return super().predict_quantiles(X, self.quantiles)


class OwnMethods(qmodels.BaseQuantileModel):
    """Replaces the base class's public methods, and so gets none of its rules."""

    def fit(self, X, y):
        self.X_, self.y_ = np.asarray(X), np.asarray(y)
        return self

    def predict_quantiles(self, X, quantiles=None):
        neighbours = KDTree(self.X_).query(X, 25)[1]
        return np.quantile(self.y_[neighbours], quantiles or self.quantiles, axis=1).T


@dataclass(eq=False, repr=False, kw_only=True)
class Line(qmodels.BaseQuantileModel):
    """Least squares, plus the quantiles of its residuals."""

    any_level = True

    def _fit(self, X, rows):
        design, root = np.c_[np.ones(len(X)), X], np.sqrt(rows.weights)
        self.coef_ = np.linalg.lstsq(design * root[:, None], rows.y * root)[0]
        self.residuals_, self.weights_ = rows.y - design @ self.coef_, rows.weights

    def _predict(self, X, levels):
        spread = qmodels.weighted_quantile(self.residuals_, levels, self.weights_)
        return (self.coef_[0] + X @ self.coef_[1:])[:, None] + spread


class Nearest(qmodels.BaseQuantileModel):
    """The nearest row's target, plus the quantiles of its errors out of fold."""

    def _fit(self, X, rows):
        self.X_, self.y_ = X, rows.y
        folds = qmodels.make_folds(self.to_split(rows), 5, self._rng())
        errors = [rows.y[b] - rows.y[a][KDTree(X[a]).query(X[b])[1]] for a, b in folds]
        self.errors_ = np.quantile(np.concatenate(errors), self.levels_)

    def _predict(self, X, levels):
        return self.y_[KDTree(self.X_).query(X)[1], None] + self.errors_

    def to_split(self, rows):
        return rows


def variant(base, **members):
    return type("Faulty", (base,), members)()


def changing(method, change, base=Line, **members):
    """A model whose `method` is `change(the sound method, *its arguments)`."""

    def changed(self, *arguments, **keywords):
        return change(getattr(base, method).__get__(self), *arguments, **keywords)

    return variant(base, **{method: changed}, **members)


def answering(change, base=Line):
    return changing("predict_quantiles", lambda sound, *given: change(sound(*given)), base)


def fitting(change, **members):
    return changing("_fit", lambda sound, X, rows: sound(X, change(rows)), **members)


def with_side_effect(effect, **members):
    return fitting(lambda rows: (effect(), rows)[1], **members)


def ignoring_levels(self, X, levels):
    return Line._predict(self, X, self.levels_[np.abs(levels[:, None] - self.levels_).argmin(1)])


def spreading_few_levels_evenly(sound, X, levels):
    return sound(X, levels if len(levels) > 3 else np.linspace(0.05, 0.95, len(levels)))


def keeping_old_rows(self, X, y):
    self.seen = [*getattr(self, "seen", []), (X, y)]
    Neighbours.fit(self, *map(np.concatenate, zip(*self.seen, strict=True)))


def halving_its_input(sound, X, y):
    sound(X, y.copy())
    y /= 2


def quietly(sound, *given):
    with warnings.catch_warnings(action="ignore"):
        return sound(*given)


def warn_for_each_level():
    for level in (0.1, 0.9):
        warnings.warn(f"{level} did not converge.", ConvergenceWarning, stacklevel=1)


def on_sparse_zeros(sound, X, other):
    return sound(np.zeros(X.shape) if issparse(X) else X, other)


def noise(like):
    return np.random.default_rng(0).normal(size=like.shape)


def reseed():
    np.random.seed(0)  # noqa: NPY002


# Each row: the check, words of its finding, and the model.
FAULTS = [
    ("fits_and_predicts", "float32", answering(np.float32)),
    ("fits_and_predicts", "not a list", answering(list)),
    ("fits_and_predicts", r"here \(1, 1\)", answering(np.squeeze)),
    ("fits_and_predicts", "NaN", answering(lambda q: np.where(q > 5, np.nan, q))),
    ("fits_and_predicts", "needs the methods", StandardScaler()),
    ("levels_come_in_the_order_asked", "differ", answering(np.sort)),
    ("learns_from_features", "ignoring X", changing("_fit", lambda f, X, rows: f(0 * X, rows))),
    (
        "rows_are_predicted_independently",
        "other rows",
        changing("_predict", lambda sound, X, levels: sound(X - X.mean(axis=0), levels)),
    ),
    ("a_refit_starts_afresh", "before", variant(Neighbours, fit=keeping_old_rows)),
    ("inputs_are_left_unchanged", "changed", changing("fit", halving_its_input, Neighbours)),
    ("copies_keep_their_parameters", "quantiles", variant(Line, __init__=lambda self: None)),
    ("quantiles_never_cross", "cross", answering(lambda q: q * (1 + np.arange(q.shape[1]) / 1e3))),
    ("units_of_the_target_do_not_matter", "1e-09 y", answering(lambda q: q.round(6))),
    (
        "units_of_the_target_do_not_matter",
        r"\+ 1e\+09",
        fitting(lambda rows: rows._replace(y=rows.y.astype(np.float32))),
    ),
    ("units_of_features_do_not_matter", "X becomes", variant(Line, _make_encoder=lambda _: None)),
    (
        "units_of_features_do_not_matter",
        "1e-09 X",
        changing("fit", lambda sound, X, y: sound(X.round(6), y), Neighbours),
    ),
    ("intervals_cover_new_rows", r"covers [45]\d%", Neighbours(k=3)),
    ("intervals_cover_new_rows", "covers 100%", answering(lambda q: 3 * q - 2 * q[:, [3]])),
    ("each_level_has_its_share_of_rows_below", "below level", answering(lambda q: q + 0.5)),
    (
        "each_level_has_its_share_of_rows_below",
        "below level 0.2",
        changing("predict_quantiles", spreading_few_levels_evenly, Neighbours),
    ),
    (
        "groups_govern_inner_splits",
        "groups=",
        variant(Nearest, to_split=lambda _, rows: rows._replace(groups=None)),
    ),
    (
        "time_governs_inner_splits",
        "time=",
        variant(Nearest, to_split=lambda _, rows: rows._replace(time=None)),
    ),
    (
        "a_dataframe_works_as_it_is",
        "NaN",
        variant(
            Line,
            _predict=lambda _, X, levels: X[:, :1] + levels,
            _make_encoder=lambda _: None,
            _fit=lambda *_: None,
        ),
    ),
    (
        "a_dataframe_works_as_it_is",
        "ignoring it",
        changing("_fit", lambda sound, X, rows: sound(X * (X.shape[1] < 5), rows)),
    ),
    (
        "weights_act_like_repeated_rows",
        "weighted quartiles",
        fitting(lambda rows: rows._replace(weights=np.ones(len(rows.y)))),
    ),
    (
        "unit_weights_and_weightless_rows_change_nothing",
        "weight 0",
        variant(Neighbours, fit=lambda self, X, y, sample_weight=None: Neighbours.fit(self, X, y)),
    ),
    ("ties_are_exact", "always 5", fitting(lambda r: r._replace(y=r.y + noise(r.y) / 1e6))),
    ("ties_are_exact", "nearly 0", answering(lambda q: q + 1e-6 * q.std(), Neighbours)),
    ("ties_are_exact", "never negative", variant(Line, _bounds=lambda _: (None, None))),
    ("bounds_confine_predictions", "bounds=", variant(Line, _finish=lambda _, q: np.sort(q))),
    ("a_seed_repeats_on_any_threads", "same seed", variant(Nearest, _rng=lambda _: np.random)),
    (
        "a_seed_repeats_on_any_threads",
        "same seed",
        variant(Nearest, n_jobs=1, _rng=lambda self: np.random.default_rng(self.n_jobs)),
    ),
    ("global_random_state_is_untouched", "of numpy", with_side_effect(reseed)),
    ("global_random_state_is_untouched", "of random", with_side_effect(random.random)),
    (
        "levels_are_matched_or_refused_by_name",
        "no error for the level 0",
        changing("_levels", lambda f, q=None: f(q if q is None else np.clip(q, 0.01, 0.99))),
    ),
    (
        "levels_are_matched_or_refused_by_name",
        "not in list",
        changing(
            "predict_quantiles",
            lambda f, X, levels: f(X)[:, [list(f.__self__.quantiles).index(q) for q in levels]],
        ),
    ),
    (
        "bad_input_is_named",
        "no error for a missing target",
        changing("fit", lambda sound, X, y: sound(X, np.nan_to_num(y))),
    ),
    (
        "bad_input_is_named",
        "does not name girth",
        changing("fit", lambda sound, X, y: sound(np.asarray(X), y)),
    ),
    ("each_doubt_gives_one_warning", "0 of Extrapolation", changing("_read", quietly)),
    (
        "each_doubt_gives_one_warning",
        "2 of SmallSample",
        changing("fit", lambda sound, X, y: sound(X, y) and sound(X, y)),
    ),
    (
        "an_unfinished_fit_warns_at_most_once",
        "gave 2",
        with_side_effect(warn_for_each_level, max_iter=100),
    ),
    ("an_unfitted_level_is_served_or_refused", "0.37", variant(Line, _predict=ignoring_levels)),
    ("an_unfitted_level_is_served_or_refused", "beside", variant(Nearest, any_level=True)),
    ("the_cdf_inverts_the_quantiles", "gives", changing("_cdf", lambda f, *given: 1 - f(*given))),
    ("sparse_features_work", "Error", variant(Line, accepts_sparse=True)),
    (
        "sparse_features_work",
        "times that",
        changing("_fit", on_sparse_zeros, accepts_sparse=True),
    ),
    ("monotone_holds_against_the_data", "falls", variant(Line, monotone=None)),
    (
        "held_out_quantiles_are_out_of_sample",
        "Their loss",
        variant(Nearest, _held_out_quantiles=lambda self: self._predict(self.X_, self.levels_)),
    ),
    (
        "saves_and_loads",
        "KDTree",
        changing("_fit", lambda f, X, rows: (f(X, rows), setattr(f.__self__, "tree_", KDTree(X)))),
    ),
    (
        "saves_and_loads",
        "after loading",
        changing("export_state", lambda f: f() | {"coef_": np.float32(f()["coef_"])}),
    ),
]


@pytest.mark.parametrize(("name", "finding", "model"), FAULTS, ids=[row[0] for row in FAULTS])
def test_a_fault_is_caught_and_explained(name, finding, model):
    (check,) = (check for check in checks_for(model) if str(check) == name)
    with pytest.raises(AssertionError) as caught:
        check()
    assert re.match(rf"{name} .*{finding}.* To fix: \w", " ".join(str(caught.value).split()))


def test_every_check_has_a_model_that_breaks_it():
    assert {name for name, *_ in FAULTS} == {check.name for check in CHECKS}


@pytest.mark.parametrize(
    "model",
    [
        Neighbours,
        Neighbours(k=100),
        FixedLevels(),
        OwnMethods(),
        Line(bounds=(0, 1), quantiles=[0.3], random_state=np.random.default_rng(3)),
        make_pipeline(StandardScaler(), Line()),
        qmodels.Conformal(Neighbours(k=10)),
        qmodels.Conformal(Line(bounds=(0, 1)).fit(*sloped(50)), prefit=True),
        qmodels.Conformal("constant"),
        qmodels.create("linear", alpha=0.01),
        "constant",
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_plain_sound_model_passes_and_is_left_unchanged(model):
    before = pickle.dumps(model)
    check_model(model)
    assert pickle.dumps(model) == before


def test_splits_that_respect_groups_and_time_pass():
    checks = [check for check in checks_for(Nearest()) if "inner_splits" in str(check)]
    assert [check.attempt() for check in checks] == [None, None]


def test_ignoring_features_must_be_declared():
    baseline = type(qmodels.create("constant"))
    with pytest.raises(AssertionError, match="learns_from_features"):
        check_model(variant(baseline, uses_features=True))
    check_model(variant(baseline))


def test_one_error_lists_every_failure():
    model = changing(
        "predict_quantiles",
        lambda sound, *given: np.sort(sound(*given)),
        Neighbours,
        __init__=lambda self: Neighbours.__init__(self, k=3),
    )
    with pytest.raises(AssertionError, match=r"Faulty fails 3 of \d+ checks") as caught:
        check_model(model)
    report = str(caught.value).splitlines()
    assert {"levels_come_in_the_order_asked", "intervals_cover_new_rows"} <= set(report)
    assert max(map(len, report)) <= 80


def test_a_crash_is_told_once_and_keeps_its_traceback():
    with pytest.raises(AssertionError, match="This also stops") as caught:
        check_model(with_side_effect(lambda: 1 / 0))
    assert str(caught.value).count("ZeroDivisionError") == 1
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
