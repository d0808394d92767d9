"""`qmodels predict`: from a model file and a table to a table of quantiles, a batch at a time."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qmodels.cli.inputs import read_options
from qmodels.cli.outputs import writing
from qmodels.cli.terminal import say
from qmodels.data.columns import MISSING_LABEL, CategoryColumn, Column, DateColumn, EmptyColumn
from qmodels.data.schema import Schema
from qmodels.errors import ExtrapolationWarning, InputError
from qmodels.model.levels import check_levels, level_name
from qmodels.model.wrappers import predict_quantiles
from qmodels.progress import silenced, track
from qmodels.report.wording import counted
from qmodels.storage import read_model_file
from qmodels.tables.cells import Cells
from qmodels.tables.columns import read_column
from qmodels.tables.reading import Spelling, match_column, read_batches, read_header
from qmodels.tables.writing import has_types, write_batches

OUTSIDE = "outside_range"
# Bounds the memory of a batch's predictions, however many levels are asked for.
MAX_CELLS = 1_000_000


def predict_file(
    predictor: "Predictor", data: Path, out: Path, keep: list[str], given: Mapping[str, Any]
) -> None:
    is_typed = has_types(out)
    options = read_options(given)
    options = replace(options, missing=[*options.missing, *predictor.missing])
    header = read_header(data, options)
    keep = list(dict.fromkeys(match_column(name, header) for name in keep))
    for taken in sorted({*keep} & {*predictor.names}):
        raise InputError(f"The output has a column {taken!r} of its own. Rename or do not keep it.")
    typed = predictor.typed_columns(keep, is_typed)
    spellings = predictor.features | {name: predictor.spellings[name] for name in typed.values()}
    batches = track(read_batches(data, options, spellings, keep), "Predicting")
    with writing(out), warnings.catch_warnings():
        warnings.simplefilter("ignore", ExtrapolationWarning)  # Each such row is marked.
        write_batches(out, predictor.run(batches, typed))
    for line in predictor.summary(out):
        say(line, err=not out.is_file())


@dataclass
class Predictor:
    """A saved model, how its training file was read, and a tally of what it has predicted."""

    model: Any
    levels: np.ndarray
    spellings: dict[str, Spelling]
    target: str | None
    missing: list[str]
    n_rows: int = 0
    n_outside: int = 0
    causes: Counter[str] = field(default_factory=Counter)

    @classmethod
    def load(cls, path: Path, levels: np.ndarray | None) -> Self:
        model, notes = read_model_file(path)
        try:
            if "spellings" in notes:
                spellings = {name: Spelling(**of) for name, of in notes["spellings"].items()}
            else:
                spellings = _spellings_of(model, path)
            if levels is None:
                levels = check_levels(notes.get("quantiles") or model._levels())
            return cls(model, levels, spellings, notes.get("target"), [*notes.get("missing", ())])
        except (AttributeError, TypeError):
            raise InputError(f"{path} does not say how to read a table. Fit it again.") from None

    @property
    def features(self) -> dict[str, Spelling]:
        return {name: of for name, of in self.spellings.items() if name != self.target}

    @property
    def schema(self) -> Schema | None:
        return getattr(self.model, "schema_", None)

    @property
    def names(self) -> list[str]:
        return [*map(level_name, self.levels), *[OUTSIDE] * (self.schema is not None)]

    def typed_columns(self, keep: list[str], is_typed: bool) -> dict[str, str]:
        """The kept columns to write as read, not as spelt, with their names in training.

        In text that is the target alone, so that it has the decimal mark of its quantiles.
        """
        typed = {}
        for name, spelling in self.spellings.items():
            if name == self.target or (is_typed and spelling.kind in ("number", "date")):
                with suppress(InputError):
                    typed[match_column(name, keep)] = name
        return typed

    def run(
        self, batches: Iterable[tuple[pd.DataFrame, pa.Table]], typed: Mapping[str, str]
    ) -> Iterator[pa.Table]:
        step = max(MAX_CELLS // len(self.levels), 1)
        for table, kept in batches:
            for start in range(0, len(table), step):
                rows = table.iloc[start : start + step]
                columns = {name: kept[name].slice(start, step) for name in kept.column_names}
                for name, source in typed.items():
                    if columns[name].type in (pa.string(), pa.large_string()):
                        columns[name] = _typed(rows[source], self.spellings[source])
                yield pa.table(columns | dict(zip(self.names, self._predict(rows), strict=True)))

    def summary(self, out: Path) -> Iterator[str]:
        if self.n_outside:
            causes = ", ".join(f"{name} ({rows:,})" for name, rows in self.causes.most_common(5))
            yield (
                f"Outside the training range, and marked in {OUTSIDE}: "
                f"{counted(self.n_outside, 'row')}, by {causes}."
            )
        yield f"Predicted {counted(self.n_rows, 'row')}: {out.absolute()}"

    def _predict(self, rows: pd.DataFrame) -> list[Any]:
        X = rows[list(self.features)]
        if self.schema is not None:
            # Columns that taught the model nothing were not read.
            names = [column.name for column in self.schema.columns]
            X = X.reindex(columns=map(str, names)).set_axis(names, axis=1)
            for name, labels in self._untidy_labels.items():
                X[name] = X[name].map(labels).fillna(X[name])
        with silenced():
            quantiles = np.asarray(predict_quantiles(self.model, X, self.levels.tolist()), float)
        self.n_rows += len(X)
        if self.schema is None:
            return [*quantiles.T]
        return [*quantiles.T, self._mark(self.schema.outside_range(X))]

    @cached_property
    def _untidy_labels(self) -> dict[Any, pd.Series]:
        """Categories from Python that a file gives otherwise, such as "Lyon " and "N/A"."""
        untidy = {}
        for column in self.schema.columns if self.schema else ():
            if isinstance(column, CategoryColumn):
                cells = Cells.of(str(column.name), pa.chunked_array([column.categories]))
                read = read_column(cells, self.spellings[str(column.name)]).to_pandas()
                is_lost = ~read.fillna(MISSING_LABEL).isin(column.categories)
                if is_lost.any():
                    labels = pd.Series(column.categories, read)[is_lost.to_numpy()]
                    untidy[column.name] = labels[~labels.index.duplicated()]
        return untidy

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


def _typed(column: pd.Series, spelling: Spelling) -> pa.Array:
    """One type for all batches, though one has only whole numbers and another has gaps."""
    if spelling.kind == "date":
        return pa.array(column.dt.as_unit("us"))
    return pa.array(column.astype(np.float64))


def _spellings_of(model: Any, path: Path) -> dict[str, Spelling]:
    """What the columns of a model that was fitted in Python held."""
    schema = getattr(model, "schema_", None)
    if schema is None or not schema.matches_by_name:
        raise InputError(
            f"The model in {path} records no column names. Make it with `qmodels fit`, or fit a "
            "qmodels model on a DataFrame."
        )
    used = (column for column in schema.columns if not isinstance(column, EmptyColumn))
    return {str(column.name): _spelling_of(column) for column in used}


def _spelling_of(column: Column) -> Spelling:
    if isinstance(column, CategoryColumn):
        return Spelling("text", keeps_na="NA" in column.categories)
    return Spelling("date" if isinstance(column, DateColumn) else "number")
