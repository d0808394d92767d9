"""Model formulas, through formulaic."""

from math import prod
from typing import Any, NamedTuple, Self

import pandas as pd
from formulaic import ModelSpec, SimpleFormula, model_matrix
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Factor, Term, Token

from qmodels import InputError
from qmodels_plugins.checking import require
from qmodels_plugins.linear.expressions import MAX_SIZE, Expression

# What a formula in a file may come to. Each factor of a term can double the work of encoding it.
MAX_FACTORS, MAX_COLUMNS = 10, 100_000


class Terms(NamedTuple):
    """The right side of a formula, with what its transforms and categories learnt."""

    spec: ModelSpec
    #: In terms from a file, the names that must be columns, and those that must not be text.
    columns: frozenset[str] = frozenset()
    numbers: frozenset[str] = frozenset()

    @classmethod
    def learn(cls, formula: str, table: Any, y: Any) -> tuple[Self, pd.DataFrame, Any]:
        """The terms, their columns, and the target: the formula's left side if it has one."""
        matrices = _evaluate(formula, table)
        if not isinstance(matrices, pd.DataFrame):
            if y is not None:
                raise InputError(
                    f"The formula {formula!r} names a target and y is given too. "
                    "Call fit(table), or leave out the formula's left side."
                )
            if matrices.lhs.shape[1] != 1 or not isinstance(matrices.rhs, pd.DataFrame):
                raise InputError(f"The formula {formula!r} must be one numeric target ~ terms.")
            y, matrices = matrices.lhs.iloc[:, 0], matrices.rhs
        return cls(matrices.model_spec), _without_intercept(matrices), y

    @property
    def has_intercept(self) -> bool:
        return "Intercept" in self.spec.column_names

    def read(self, table: Any) -> pd.DataFrame:
        if isinstance(table, pd.DataFrame):
            if absent := sorted(self.columns - set(table.columns)):
                raise InputError(f"X lacks columns that the formula uses: {absent[:10]}. Add them.")
            table = table.copy(deep=False)
            for name in self.numbers:
                table[name] = _without_text(table[name])
        return _without_intercept(_evaluate(self.spec, table))

    def export(self) -> dict[str, Any]:
        """Plain values, from which formulaic works out the rest of its specification."""
        return {
            "terms": [
                [(factor.expr, factor.eval_method.value) for factor in term.factors]
                for term in self.spec.formula
            ],
            "transforms": self.spec.transform_state,
            "factors": {
                text: (kind.value, state.get("categories"))
                for text, (kind, state) in self.spec.encoder_state.items()
            },
        }

    @classmethod
    def restore(
        cls, terms: list[list[tuple[str, str]]], transforms: dict[str, Any], factors: dict[str, Any]
    ) -> Self:
        """The inverse of `export`, which refuses any expression that could run code."""
        formula = [Term(Factor(text, eval_method=how) for text, how in term) for term in terms]
        expressions = {
            factor.expr: Expression(factor.expr)
            for term in formula
            for factor in term.factors
            if factor.eval_method is Factor.EvalMethod.PYTHON
        }
        widths = {text: expression.width for text, expression in expressions.items()}
        encoders = {}
        for text, (kind, categories) in factors.items():
            encoders[text] = Factor.Kind(kind), {"categories": categories} if categories else {}
            widths[text] = len(categories) if categories else widths.get(text, 1)
        n_columns = sum(prod(widths.get(text, 1) for text, _ in term) for term in terms)
        n_knots = max((len(state.get("knots", ())) for state in transforms.values()), default=0)
        require(
            n_columns <= MAX_COLUMNS
            and max(map(len, terms)) <= MAX_FACTORS
            and n_knots <= MAX_SIZE,
            "the formula has too many columns, factors or knots",
        )
        spec = ModelSpec(
            SimpleFormula(formula, _ordering="none"),
            output="pandas",
            transform_state=transforms,
            encoder_state=encoders,
        )
        columns = {text for term in terms for text, how in term if how == "lookup"}
        return cls(
            spec,
            frozenset(columns.union(*(one.columns for one in expressions.values()))),
            frozenset().union(*(one.numbers for one in expressions.values())),
        )


def check_formula(formula: str) -> None:
    """Refuse a formula from a file if a refit would run code from it."""
    require(isinstance(formula, str), "the formula is not text")
    for token in tokenize(formula):
        if token.kind is Token.Kind.PYTHON:
            Expression(token.token)


def _without_text(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biufmM":
        return column
    try:
        return column.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The formula needs numbers in column {column.name!r}: {error}") from None


def _evaluate(formula: str | ModelSpec, table: Any) -> Any:
    if not isinstance(table, pd.DataFrame):
        raise InputError("A formula refers to columns by name, so X must be a DataFrame.")
    # Left missing, a category would pass for the reference level.
    text = table.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz", "timedelta"])
    gaps = {
        name: text[name].astype(object).fillna("missing") for name in text if text[name].hasnans
    }
    try:
        return model_matrix(formula, table.assign(**gaps), context={}, na_action="ignore")
    except FormulaicError as error:
        raise InputError(f"The formula cannot be applied to X: {error}") from None


def _without_intercept(matrix: pd.DataFrame) -> pd.DataFrame:
    columns = matrix.drop(columns="Intercept", errors="ignore")
    if columns.shape[1] == 0:
        raise InputError('The formula has no terms. For the intercept alone, use model "constant".')
    return columns
