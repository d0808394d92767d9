"""The plain values that need no code of a model's own, each as a tag and a list of simpler parts.

Tags, and the order of their parts, belong to the format: add new ones, but change none.
"""

import datetime
import re
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy  # Its `interpolate` is slow to import, and loads on first use.
from pandas.api.extensions import ExtensionArray, ExtensionDtype
from scipy import sparse
from sklearn.utils import Bunch

_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}
_NUMPY_TYPES = "bool float32 float64 int8 int16 int32 int64 number uint8 uint16 uint32 uint64"
_TYPES = {kind.__name__: kind for kind in (bool, dict, float, int, list, object, set, str)}
_TYPES |= {f"np.{name}": getattr(np, name) for name in _NUMPY_TYPES.split()}
# Functions of one number, such as a FunctionTransformer holds.
_FUNCTIONS = {
    name: getattr(np, name)
    for name in ("absolute", "exp", "expm1", "log", "log10", "log1p", "log2", "sqrt", "square")
}


class Kind(NamedTuple):
    matches: Callable[[Any], bool]
    split: Callable[[Any], Iterable[Any]]
    join: Callable[..., Any]


def tag_of(value: Any) -> str | None:
    return next((tag for tag, kind in KINDS.items() if kind.matches(value)), None)


def _exactly(*types: type) -> Callable[[Any], bool]:
    """A subclass may hold more than its base's parts, so it does not match."""
    return lambda value: type(value) in types


def _any(*types: Any) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, types)


def _collection(kind: type) -> Kind:
    return Kind(_exactly(kind), list, lambda *items: kind(items))


def _mapping(kind: type, make: Callable[[dict[Any, Any]], Any] | None = None) -> Kind:
    return Kind(
        _exactly(kind),
        lambda mapping: map(list, mapping.items()),
        lambda *pairs: (make or kind)(dict(pairs)),
    )


def _attributes(kind: type, *names: str) -> Kind:
    return Kind(_exactly(kind), lambda value: [getattr(value, name) for name in names], kind)


def _one_of(choices: Mapping[str, Any]) -> Kind:
    def names(value: Any) -> list[str]:
        return [name for name, choice in choices.items() if choice is value]

    return Kind(lambda value: bool(names(value)), names, choices.__getitem__)


def _dtype(code: str) -> np.dtype:
    if not re.fullmatch(r"[<>|]([biufcSU]\d{1,6}|O|[mM]8(\[\w+\])?)", code):
        raise ValueError(f"{code!r} is not a plain dtype")
    return np.dtype(code)


def _objects(shape: list[int], cells: list[Any]) -> np.ndarray:
    return np.fromiter(cells, object, len(cells)).reshape(shape)


def _split_sparse(matrix: Any) -> list[Any]:
    packed = matrix if matrix.format == "csc" else matrix.tocsr()
    layout = matrix.format if matrix.format in ("csc", "coo", "dok", "lil") else "csr"
    arrays = packed.data, packed.indices, packed.indptr
    return [layout, isinstance(matrix, sparse.sparray), list(matrix.shape), *arrays]


def _join_sparse(layout: str, is_array: bool, shape: list[int], *arrays: np.ndarray) -> Any:
    packing = {"csc": "csc"} | dict.fromkeys(("csr", "coo", "dok", "lil"), "csr")
    kind = getattr(sparse, packing[layout] + ("_array" if is_array else "_matrix"))
    _, _, starts = arrays
    matrix = kind(arrays, shape=tuple(shape))
    # SciPy's kernels check no index, and its own check skips a matrix that claims to be empty.
    if (starts[1:] < starts[:-1]).any():
        raise ValueError("the rows of a sparse matrix overlap")
    matrix.check_format(full_check=True)
    return matrix.asformat(layout)


def _bit_generator(state: dict[str, Any], seeds: Any = 0) -> np.random.BitGenerator:
    # NumPy reads its buffers at these positions unchecked.
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("a random generator is beyond its buffer")
    bits = _BIT_GENERATORS[state["bit_generator"]](seeds)
    bits.state = state
    return bits


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    generator = np.random.RandomState(_bit_generator(state))
    generator.set_state(state)
    return generator


def _cells(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _extension_array(name: str, cells: list[Any]) -> ExtensionArray:
    dtype = pd.api.types.pandas_dtype(name)
    if not isinstance(dtype, ExtensionDtype):
        raise ValueError(f"{name} is not one of pandas' own types")
    return pd.array(cells, dtype=dtype)


def _series(cells: Any, index: pd.Index, name: Any = None) -> pd.Series:
    if cells.shape != index.shape:  # pandas would broadcast a single value.
        raise ValueError("a column and its index differ in length")
    return pd.Series(cells, index, cells.dtype, name)


def _frame(index: pd.Index, names: pd.Index, *columns: Any) -> pd.DataFrame:
    by_position = {position: _series(cells, index) for position, cells in enumerate(columns)}
    return pd.DataFrame(by_position, index).set_axis(names, axis=1)


def _split_moment(moment: Any) -> list[Any]:
    return [pd.Timestamp(moment).to_datetime64(), moment.tzinfo and str(moment.tzinfo)]


def _timestamp(moment: np.datetime64, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(moment, tz="UTC").tz_convert(zone)


KINDS: dict[str, Kind] = {
    "tuple": _collection(tuple),
    "dict": _mapping(dict),
    "float": Kind(_exactly(float), lambda number: [repr(number)], float),
    "scalar": Kind(
        _any(np.number, np.bool, np.character, np.datetime64),
        lambda scalar: [np.asarray(scalar).dtype.str, np.asarray(scalar).tobytes().hex()],
        lambda code, data: np.frombuffer(bytes.fromhex(data), _dtype(code))[0],
    ),
    "set": _collection(set),
    "frozenset": _collection(frozenset),
    "ordered dict": _mapping(OrderedDict),
    "default dict": Kind(
        _exactly(defaultdict), lambda one: [one.default_factory, dict(one)], defaultdict
    ),
    "counter": _mapping(Counter),
    "bunch": _mapping(Bunch, lambda entries: Bunch(**entries)),
    "bytes": Kind(
        _exactly(bytes), lambda data: [np.frombuffer(data, np.uint8)], np.ndarray.tobytes
    ),
    "complex": _attributes(complex, "real", "imag"),
    "decimal": Kind(_exactly(Decimal), lambda number: [str(number)], Decimal),
    "range": _attributes(range, "start", "stop", "step"),
    "slice": _attributes(slice, "start", "stop", "step"),
    "type": _one_of(_TYPES),
    "function": _one_of(_FUNCTIONS),
    "missing": _one_of({"NA": pd.NA, "NaT": pd.NaT}),
    "dtype": Kind(_any(np.dtype), lambda dtype: [dtype.str], _dtype),
    "object array": Kind(
        lambda value: type(value) is np.ndarray and value.dtype == object,
        lambda array: [list(array.shape), list(array.flat)],
        _objects,
    ),
    "masked array": _attributes(np.ma.MaskedArray, "data", "mask"),
    "sparse": Kind(sparse.issparse, _split_sparse, _join_sparse),
    "spline": Kind(
        lambda value: (
            hasattr(value, "tck") and type(value) is scipy.interpolate.BSpline and value.axis == 0
        ),
        lambda spline: [*spline.tck, spline.extrapolate],
        lambda *parts: scipy.interpolate.BSpline(*parts),
    ),
    "seeds": Kind(
        _exactly(np.random.SeedSequence),
        lambda seeds: [seeds.entropy, seeds.spawn_key, seeds.n_children_spawned],
        lambda entropy, key, n: np.random.SeedSequence(
            entropy, spawn_key=key, n_children_spawned=n
        ),
    ),
    "generator": Kind(
        _exactly(np.random.Generator),
        lambda generator: [generator.bit_generator.state, generator.bit_generator.seed_seq or 0],
        lambda state, seeds: np.random.Generator(_bit_generator(state, seeds)),
    ),
    "random state": Kind(
        _exactly(np.random.RandomState), lambda one: [one.get_state(legacy=False)], _random_state
    ),
    "date": _attributes(datetime.date, "year", "month", "day"),
    "timedelta": _attributes(datetime.timedelta, "days", "seconds", "microseconds"),
    "datetime": Kind(
        _exactly(datetime.datetime),
        _split_moment,
        lambda *parts: _timestamp(*parts).to_pydatetime(),
    ),
    "timestamp": Kind(_exactly(pd.Timestamp), _split_moment, _timestamp),
    "time span": _attributes(pd.Timedelta, "asm8"),
    "period": Kind(
        _exactly(pd.Period),
        lambda period: [period.ordinal, period.freqstr],
        lambda ordinal, frequency: pd.Period(ordinal=ordinal, freq=frequency),
    ),
    "interval": _attributes(pd.Interval, "left", "right", "closed"),
    "categorical": _attributes(pd.Categorical, "codes", "categories", "ordered")._replace(
        join=pd.Categorical.from_codes
    ),
    "categorical dtype": _attributes(pd.CategoricalDtype, "categories", "ordered"),
    "pandas dtype": Kind(_any(ExtensionDtype), lambda one: [str(one)], pd.api.types.pandas_dtype),
    "pandas array": Kind(
        _any(ExtensionArray), lambda array: [str(array.dtype), list(array)], _extension_array
    ),
    "range index": Kind(
        _exactly(pd.RangeIndex),
        lambda index: [range(index.start, index.stop, index.step), index.name],
        pd.RangeIndex.from_range,
    ),
    "multi-index": Kind(
        _exactly(pd.MultiIndex),
        lambda index: map(index.get_level_values, range(index.nlevels)),
        lambda *levels: pd.MultiIndex.from_arrays(levels),
    ),
    "date index": Kind(
        _exactly(pd.DatetimeIndex),
        lambda index: [_cells(index), index.name, index.freqstr],
        lambda cells, name, frequency: pd.DatetimeIndex(cells, freq=frequency, name=name),
    ),
    "index": Kind(
        _any(pd.Index),
        lambda index: [_cells(index), index.name],
        lambda cells, name: pd.Index(cells, cells.dtype, name=name, tupleize_cols=False),
    ),
    "series": Kind(_exactly(pd.Series), lambda one: [_cells(one), one.index, one.name], _series),
    "frame": Kind(
        _exactly(pd.DataFrame),
        lambda frame: [frame.index, frame.columns, *(_cells(one) for _, one in frame.items())],
        _frame,
    ),
}
