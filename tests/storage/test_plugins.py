import datetime
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal, assert_equal
from scipy import sparse

import qmodels
from qmodels import InputError
from qmodels.registry import Registration, registrations

X = np.arange(60.0)[:, None]
Y = X[:, 0] ** 1.5


class Bare:
    """Only the protocol."""

    def __init__(self, kept):
        self.kept = kept

    def fit(self, X, y):
        self.y = y
        return self

    def predict_quantiles(self, X, quantiles=(0.5,)):
        return np.tile(np.quantile(self.y, quantiles), (len(X), 1))


@dataclass(frozen=True, slots=True)
class Shift:
    size: float


@dataclass(eq=False, repr=False, kw_only=True)
class Foreign(qmodels.BaseQuantileModel):
    """Its Fraction stands for another library's object."""

    denominator: int = 3

    def _fit(self, X, rows):
        self.rows_, self.share_, self.shift_ = rows, Fraction(1, self.denominator), Shift(2.0)

    def _predict(self, X, levels):
        return X * float(self.share_) + np.quantile(self.rows_.y, levels) + self.shift_.size


class Exporting(Foreign):
    @classmethod
    def helper_classes(cls):
        return {"shift": Shift}

    def export_state(self):
        return super().export_state() | {"share_": str(self.share_)}

    def restore_state(self, state):
        super().restore_state(state | {"share_": Fraction(state["share_"])})


def kept(value, path):
    qmodels.save(Bare(value), path)
    return qmodels.load(path, trusted=[Bare]).kept


def test_a_plugin_loads_by_its_registered_name_or_names_its_distribution(path, monkeypatch):
    fitted = Exporting(denominator=7).fit(X, Y)
    with monkeypatch.context() as patch:
        patch.setitem(registrations(), "mine", Registration(Exporting, "my-plugin"))
        qmodels.save(fitted, path)
        loaded = qmodels.load(path)
    assert_array_equal(loaded.predict_quantiles(X), fitted.predict_quantiles(X))
    assert loaded.get_params() == fitted.get_params()
    with pytest.raises(InputError, match="model 'mine', of the plugin 'my-plugin'"):
        qmodels.load(path)
    monkeypatch.setitem(registrations(), "mine", Registration(Foreign, "another-plugin"))
    with pytest.raises(InputError, match="'my-plugin'"):
        qmodels.load(path)


def test_a_missing_library_is_not_taken_for_damage(path, monkeypatch):
    qmodels.save(Exporting().fit(X, Y), path)
    monkeypatch.setattr(Exporting, "restore_state", lambda *_: import_module("absent_library"))
    with pytest.raises(InputError, match=r"package that is missing.*absent_library"):
        qmodels.load(path, trusted=[Exporting])


def test_a_class_from_a_script_must_be_trusted_also_in_a_wrapper(path):
    fitted = qmodels.Conformal(Bare(1), quantiles=[0.2, 0.8]).fit(X, Y)
    qmodels.save(fitted, path)
    with pytest.raises(InputError, match=r"'Bare'.*trusted="):
        qmodels.load(path)
    with pytest.raises(InputError, match="It takes classes"):
        qmodels.load(path, trusted=["Bare"])
    loaded = qmodels.load(path, trusted=[Bare])
    assert_array_equal(loaded.predict_quantiles(X), fitted.predict_quantiles(X))


def test_the_pair_serves_a_model_with_no_base_class(path):
    class Paired(Bare):
        def export_state(self):
            return {"y": str(self.y)}

        def restore_state(self, state):
            self.y = Fraction(state["y"])

    qmodels.save(Paired("parameter").fit(X, Fraction(1, 3)), path)
    assert vars(qmodels.load(path, trusted=[Paired])) == {"kept": "parameter", "y": Fraction(1, 3)}


def test_a_subclass_may_replace_fit_and_cache_a_property(path):
    class Own(qmodels.BaseQuantileModel):
        fit, predict_quantiles = Bare.fit, Bare.predict_quantiles
        largest = cached_property(lambda self: self.y.max())

    fitted = Own().fit(X, Y)
    assert fitted.largest == Y[-1]
    qmodels.save(fitted, path)
    assert qmodels.load(path, trusted=[Own]).predict_quantiles(X)[0, 0] == np.median(Y)


def test_a_failed_save_names_the_attribute_and_keeps_the_old_file(path):
    class Forgetful(Exporting):
        def restore_state(self, state):
            raise KeyError("boosters_")

    path.write_text("old")
    with pytest.raises(InputError, match=r"Foreign\.share_ .* Fraction.* export_state and restore"):
        qmodels.save(Foreign().fit(X, Y), path)
    with pytest.raises(InputError, match=r"would not load again.*boosters_"):
        qmodels.save(Forgetful().fit(X, Y), path)
    assert [one.read_text() for one in path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize("value", [lambda: 0, print, np, Bare, object(), iter([]), Shift(1.0)])
def test_code_and_unknown_objects_are_refused(value, path):
    with pytest.raises(InputError, match=r"Bare\.kept cannot be saved"):
        qmodels.save(Bare({"deep": [value]}), path)


def test_cycles_are_refused(path):
    model = Bare([])
    model.kept.append(model)
    with pytest.raises(InputError, match="refers back"):
        qmodels.save(model, path)
    model.kept[0] = model.kept
    with pytest.raises(InputError, match="holds itself"):
        qmodels.save(model, path)


atoms = st.none() | st.booleans() | st.integers() | st.text(st.characters()) | st.binary()
keys = atoms | st.tuples(atoms, atoms) | st.frozensets(atoms)
any_dtype = arrays.scalar_dtypes() | arrays.unicode_string_dtypes()
any_array = arrays.arrays(any_dtype, arrays.array_shapes(min_dims=0, min_side=0, max_side=3))
nested = st.recursive(
    keys | st.floats() | st.sets(atoms) | any_array | any_dtype.flatmap(arrays.from_dtype),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(keys, inner),
    max_leaves=8,
)


@settings(max_examples=50, suppress_health_check=list(HealthCheck))
@given(nested)
def test_plain_state_comes_back_equal(path, value):
    restored = kept(value, path)
    assert type(restored) is type(value)
    assert_equal(restored, value)


@pytest.mark.parametrize(
    "value",
    [
        Counter("aab"),
        defaultdict(list, a=[1]),
        OrderedDict(b=1, a=2),
        Decimal("1.10"),
        range(2, 9, 3),
        1 - 2j,
        np.array([["a", (1, 2)], [None, [3]]], object),
        np.ma.masked_invalid([1.0, np.nan]),
        datetime.date(2024, 2, 29),
        datetime.datetime(1500, 1, 2, 3, 4, 5, 6),
        datetime.timedelta(1, 2, 3),
        pd.Timestamp("2024-10-27 02:30+02:00"),
        pd.Timedelta("3h"),
        pd.Period("2024Q1"),
        pd.date_range("2024", periods=2, freq="MS"),
        qmodels.Feature("x", ("a",)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_other_values_look_the_same(value, path):
    assert repr(kept(value, path)) == repr(value)


def test_pandas_objects_keep_their_types(path):
    frame = pd.DataFrame(
        {
            "text": ["a", None],
            "objects": pd.Series(["a", "b"], dtype=object),
            "whole": pd.array([1, None], "Int32"),
            "ranked": pd.Categorical(["z", None], ["z", "a"], ordered=True),
            "bins": pd.cut([1, 2], 2),
            "moment": pd.to_datetime(["2024-01-01", None]).tz_localize("Asia/Tokyo"),
            "span": pd.to_timedelta([1, 2], "h"),
            0: [0.5, np.nan],
        }
    )
    repeated = frame.set_axis([5, 5])[["text", "text", "whole"]]
    for one in (frame, frame.set_index(["text", "ranked"]), frame[:0], frame[[]], repeated):
        pd.testing.assert_frame_equal(kept(one, path), one)
    pd.testing.assert_series_equal(kept(frame.dtypes, path), frame.dtypes)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok"])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
def test_sparse_matrices_keep_their_layout(kind, layout, path):
    matrix = kind(np.eye(3, 4, 1)).asformat(layout)
    restored = kept(matrix, path)
    assert type(restored) is type(matrix)
    assert_array_equal(restored.toarray(), matrix.toarray())


@pytest.mark.parametrize("kind", [np.random.Generator, np.random.RandomState])
@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937, np.random.Philox])
def test_generators_go_on_with_their_streams(kind, bits, path):
    generator = kind(bits(1))
    generator.normal(size=3)
    assert_array_equal(kept(generator, path).normal(size=5), generator.normal(size=5))


def test_arrays_stay_shared_writable_and_in_their_order(path):
    array = np.asfortranarray(np.eye(3, 2))
    first, second = kept([array, array], path)
    assert first is second
    assert first.flags.writeable
    assert first.flags.f_contiguous
