"""`qmodels predict`: from a model file and a table to a table of quantiles, a batch at a time."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qmodels.cli.inputs import read_options
from qmodels.cli.outputs import writing
from qmodels.cli.terminal import say
from qmodels.cli.training_columns import TrainingColumns
from qmodels.errors import ExtrapolationWarning, InputError
from qmodels.model.base import BaseQuantileModel
from qmodels.model.levels import DEFAULT_LEVELS, check_levels, level_name
from qmodels.model.wrappers import predict_quantiles
from qmodels.progress import silenced, track
from qmodels.report.wording import counted
from qmodels.storage import read_model_file
from qmodels.tables.reading import ReadOptions, match_column, read_batches, read_header
from qmodels.tables.writing import has_types, write_batches

OUTSIDE = "outside_range"
# A model with only the protocol's two methods does not know what levels it was fitted for.
LEVELS_NOTE = "qmodels fit levels"
# Bounds the memory of a batch's predictions, however many levels are asked for.
MAX_CELLS = 1_000_000
# As a float, it would lose its leading zeros or its last digits.
_CODE = r"^\s*(0\d|-?\d{16})"


@dataclass
class Predictor:
    """A saved model, and a tally of what it has predicted."""

    model: Any
    levels: np.ndarray
    training: TrainingColumns
    n_rows: int = 0
    n_outside: int = 0
    causes: Counter[str] = field(default_factory=Counter)

    @classmethod
    def load(cls, path: Path, levels: np.ndarray | None) -> Self:
        model, notes = read_model_file(path)
        if levels is None:
            levels = check_levels(notes[LEVELS_NOTE]) if LEVELS_NOTE in notes else own_levels(model)
        return cls(model, levels, TrainingColumns.of(model, notes))

    @property
    def names(self) -> list[str]:
        return [*map(level_name, self.levels), *[OUTSIDE] * (self.training.schema is not None)]

    def predict(self, rows: pd.DataFrame) -> dict[str, Any]:
        X, schema = self.training.arrange(rows), self.training.schema
        with silenced():
            quantiles = np.asarray(predict_quantiles(self.model, X, self.levels.tolist()), float)
        self.n_rows += len(X)
        marks = [] if schema is None else [self._mark(schema.outside_range(X))]
        return dict(zip(self.names, [*quantiles.T, *marks], strict=True))

    def summary(self, out: Path) -> Iterator[str]:
        if self.n_outside:
            causes = ", ".join(f"{name} ({rows:,})" for name, rows in self.causes.most_common(5))
            yield (
                f"Outside the training range, and marked in {OUTSIDE}: "
                f"{counted(self.n_outside, 'row')}, by {causes}."
            )
        yield f"Predicted {counted(self.n_rows, 'row')}: {out.absolute()}"

    def _mark(self, is_outside: pd.DataFrame) -> pa.Array:
        """For each row, the names of the columns in which it is outside, or nothing."""
        rows, columns = np.nonzero(is_outside.to_numpy())
        names = pa.array(map(str, is_outside.columns), pa.string())
        counts = np.bincount(rows, minlength=len(is_outside))
        self.n_outside += int(np.count_nonzero(counts))
        self.causes += Counter(is_outside.sum().rename(str).to_dict())
        starts = pa.array(np.r_[0, counts.cumsum()], pa.int32())
        lists = pa.ListArray.from_arrays(starts, names.take(columns), mask=pa.array(counts == 0))
        return pc.binary_join(lists, "; ")


def own_levels(model: Any) -> np.ndarray:
    """A wrapper's may be those of the model inside it."""
    if isinstance(model, BaseQuantileModel):
        return model._levels()
    return check_levels(getattr(model, "quantiles", DEFAULT_LEVELS))


def predict_file(
    predictor: Predictor, data: Path, out: Path, keep: list[str], given: Mapping[str, Any]
) -> None:
    training, options = predictor.training, read_options(given)
    options = replace(options, missing=[*options.missing, *training.missing])
    header = read_header(data, options)
    keep = list(dict.fromkeys(match_column(name, header) for name in keep))
    for taken in sorted({*keep} & {*predictor.names}):
        raise InputError(f"The output has a column {taken!r} of its own. Rename or do not keep it.")
    typed = _typed_columns(training, keep, data, options, has_types(out))
    spellings = training.features | {name: training.spellings[name] for name in typed.values()}
    batches = track(read_batches(data, options, spellings, keep), "Predicting")
    with writing(out), warnings.catch_warnings():
        if OUTSIDE in predictor.names:
            warnings.simplefilter("ignore", ExtrapolationWarning)
        write_batches(out, _outputs(predictor, batches, typed))
    for line in predictor.summary(out):
        say(line, err=not out.is_file())


def _typed_columns(
    training: TrainingColumns, keep: list[str], data: Path, options: ReadOptions, is_typed: bool
) -> dict[str, str]:
    """The kept columns to write as read, not as spelt, with their names in training.

    In text that is the target alone, so that it has the decimal mark of its quantiles.
    """
    typed = {}
    for name, spelling in training.spellings.items():
        if name == training.target or (is_typed and spelling.kind in ("number", "date")):
            with suppress(InputError):
                typed[match_column(name, keep)] = name
    numbers = [own for own, name in typed.items() if training.spellings[name].kind == "number"]
    for _, kept in read_batches(data, options, {}, numbers) if is_typed and numbers else ():
        for own in filter(lambda own: kept[own].type == pa.string(), numbers):
            if pc.any(pc.match_substring_regex(kept[own], _CODE)).as_py():
                typed.pop(own, None)
    return typed


def _outputs(
    predictor: Predictor, batches: Iterable[tuple[pd.DataFrame, pa.Table]], typed: Mapping[str, str]
) -> Iterator[pa.Table]:
    step = max(MAX_CELLS // len(predictor.levels), 1)
    for table, kept in batches:
        columns = dict(zip(kept.column_names, kept.columns, strict=True))
        for own, name in typed.items():
            if kept[own].type == pa.string():
                columns[own] = _of_one_type(table[name])
        for start in range(0, len(table), step):
            rows = slice(start, start + step)
            copied = {name: cells[rows] for name, cells in columns.items()}
            yield pa.table(copied | predictor.predict(table.iloc[rows]))


def _of_one_type(column: pd.Series) -> pa.Array:
    """The same for all batches, though one has only whole numbers and another has gaps."""
    return pa.array(column.dt.as_unit("us") if column.dtype.kind == "M" else column.astype(float))
