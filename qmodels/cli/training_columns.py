"""What a model file knows of its training table, so that new rows are read in the same way."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from qmodels.data.columns import MISSING_LABEL, CategoryColumn, Column, DateColumn, EmptyColumn
from qmodels.data.schema import Schema
from qmodels.errors import InputError
from qmodels.tables.cells import Cells, spell
from qmodels.tables.columns import read_column
from qmodels.tables.reading import Spelling

NOTE = "qmodels fit"


@dataclass
class TrainingColumns:
    """`spellings` has the features and the target. `schema` is of the features, or None."""

    spellings: dict[str, Spelling]
    target: str | None
    missing: list[str]
    schema: Schema | None = None

    @classmethod
    def of(cls, model: Any, notes: dict[str, Any]) -> Self:
        # Behind a formula, the schema is that of its terms.
        schema = None if getattr(model, "formula", None) else getattr(model, "schema_", None)
        if NOTE not in notes:
            return cls(_spellings_in(schema), None, [], schema)
        try:
            note = notes[NOTE]
            spellings = {name: Spelling(**of) for name, of in note["spellings"].items()}
            return cls(spellings, note["target"], [*note["missing"]], schema)
        except AttributeError, KeyError, TypeError:
            raise InputError("The model file's notes are damaged. Fit the model again.") from None

    def as_notes(self) -> dict[str, Any]:
        spellings = {name: asdict(spelling) for name, spelling in self.spellings.items()}
        return {NOTE: {"spellings": spellings, "target": self.target, "missing": self.missing}}

    @property
    def features(self) -> dict[str, Spelling]:
        return {name: of for name, of in self.spellings.items() if name != self.target}

    def arrange(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Rows as they were read from a file, under the model's own names and labels."""
        if self.schema is None:
            return rows[list(self.features)]
        names = [column.name for column in self.schema.columns]
        # Columns that taught the model nothing were not read.
        X = rows[list(self.features)].reindex(columns=map(str, names)).set_axis(names, axis=1)
        for name, labels in self._other_spellings.items():
            X[name] = X[name].map(labels).fillna(X[name])
        return X

    @cached_property
    def _other_spellings(self) -> dict[Any, pd.Series]:
        columns = self.schema.columns if self.schema else []
        found = {
            column.name: _labels_by_spelling(column, self.spellings[str(column.name)])
            for column in columns
            if isinstance(column, CategoryColumn)
        }
        return {name: labels for name, labels in found.items() if len(labels)}


def _labels_by_spelling(column: CategoryColumn, spelling: Spelling) -> pd.Series:
    """Each category under what else a file may give for it, where that can mean no other.

    The reader trims "Lyon " and takes "N/A" for missing. Excel writes 007 as 7, and pandas as 7.0.
    """
    labels = pd.Series(column.categories)
    read = read_column(Cells.of(str(column.name), pa.chunked_array([labels.tolist()])), spelling)
    numbers = pd.to_numeric(labels[labels.str.fullmatch(r"[0-9]{1,15}")]).astype(float)
    forms = [read.to_pandas(), numbers.map(spell), numbers.map(str)]
    pairs = pd.concat(pd.DataFrame({"form": of, "label": labels[of.index]}) for of in forms)
    pairs = pairs[~pairs["form"].fillna(MISSING_LABEL).isin(column.categories)].drop_duplicates()
    return pairs.drop_duplicates("form", keep=False).set_index("form")["label"]


def _spellings_in(schema: Schema | None) -> dict[str, Spelling]:
    """What the columns of a model that was fitted in Python held."""
    if schema is None or not schema.matches_by_name:
        raise InputError(
            "The model does not record the names and kinds of its columns. Make it with "
            "`qmodels fit`, or fit it on a DataFrame, with no formula or Pipeline in front."
        )
    used = (column for column in schema.columns if not isinstance(column, EmptyColumn))
    return {str(column.name): _spelling_of(column) for column in used}


def _spelling_of(column: Column) -> Spelling:
    if isinstance(column, CategoryColumn):
        return Spelling("text", keeps_na="NA" in column.categories)
    return Spelling("date" if isinstance(column, DateColumn) else "number")
