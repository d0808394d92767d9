"""The expressions that a formula in a model file may hold: arithmetic on columns, and no more.

formulaic hands each expression to `eval`, so whatever is not recognised here is refused. Every
name that is not a listed function must later be a column of the table, and so never a built-in.
"""

import ast
import operator
from typing import Any

import numpy as np
from formulaic.utils.code import sanitize_variable_names

from qmodels import InputError

# The largest degree, number of knots or the like.
MAX_SIZE = 1000
# Python's integers grow without end, so larger constants could take for ever to compute with.
MAX_CONSTANT = 2**62

_UFUNCS = (
    "abs absolute arccos arcsin arcsinh arctan arctan2 arctanh cbrt ceil cos cosh exp exp2 "
    "expm1 floor hypot isnan log log10 log1p log2 maximum minimum mod power reciprocal rint "
    "sign sin sinh sqrt square tan tanh trunc"
)
# Each with the most arguments that it may get: one more would be an array to overwrite.
_FUNCTIONS = dict.fromkeys(("abs", "exp", "exp10", "exp2", "log", "log10", "log2"), 1)
_FUNCTIONS |= {f"np.{name}": getattr(np, name).nin for name in _UFUNCS.split()}
_FUNCTIONS |= {"np.clip": 3, "np.round": 2, "np.where": 3}
# These take a column, and then options that must be literals.
_TRANSFORMS = {"bs", "cc", "center", "cr", "cs", "lag", "poly", "scale", "standardize"}
_CONTRASTS = {"Diff", "Helmert", "Poly", "Sum", "Treatment"}
_CONTRASTS |= {f"contr.{name}" for name in ("SAS", "diff", "helmert", "poly", "sum", "treatment")}
_CONSTANTS = {"np.e": np.e, "np.inf": np.inf, "np.nan": np.nan, "np.pi": np.pi}
_DATE_PARTS = {"day", "dayofweek", "dayofyear", "hour", "minute", "month", "quarter", "year"}
_COMPARISONS = (ast.Eq, ast.Gt, ast.GtE, ast.Lt, ast.LtE, ast.NotEq)
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.BitAnd: max,  # Only the size of a constant matters here.
    ast.BitOr: max,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Mult: operator.mul,
    ast.Pow: operator.pow,
    ast.Sub: operator.sub,
}


class Expression:
    """One checked expression.

    `columns` has the names that it reads, and `numbers` those that it computes with, which must not
    be text: text times a million is a million copies. `width` bounds the columns that it makes.
    """

    def __init__(self, text: str) -> None:
        self.text, self.width = text, 1
        self.columns: set[str] = set()
        self.numbers: set[str] = set()
        self._aliases: dict[str, str] = {}
        code = sanitize_variable_names(text, {}, self._aliases)
        self._check(ast.parse(code, mode="eval").body, is_number=False)

    def _check(self, node: ast.expr, is_number: bool) -> float | None:
        """The value of a constant number, and None for anything else that is allowed."""
        match node:
            case ast.Constant(value=float() as number):
                return number
            case ast.Constant(value=int() as number) if abs(number) <= MAX_CONSTANT:
                return float(number)
            case ast.Name(id=name) if not name.startswith("__"):
                self._read(self._aliases.get(name, name), is_number)
            case ast.Call(ast.Name(id="Q"), [ast.Constant(value=str() as name)], []):
                self._read(name, is_number)
            case ast.Attribute() if ast.unparse(node) in _CONSTANTS:
                return _CONSTANTS[ast.unparse(node)]
            case ast.Attribute(ast.Attribute(dates, "dt"), part) if part in _DATE_PARTS:
                self._check(dates, is_number=False)
            case ast.UnaryOp(sign, operand):
                size = self._check(operand, is_number=True)
                return -size if size is not None and isinstance(sign, ast.USub) else size
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                is_number |= not isinstance(sign, ast.Add)  # Text may be joined.
                sides = [self._check(side, is_number) for side in (left, right)]
                if None not in sides:
                    value = _OPERATORS[type(sign)](*sides)
                    self._require(abs(value) <= MAX_CONSTANT, node)
                    return value
            case ast.Compare(left, [sign], [right]) if isinstance(sign, _COMPARISONS):
                sides = [self._check(one, False) for one in (left, right) if not _is_text(one)]
                self._require(None in sides, node)
            case ast.Call():
                return self._check_call(node, is_number)
            case _:
                self._require(False, node)
        return None

    def _check_call(self, call: ast.Call, is_number: bool) -> float | None:
        name, arguments = ast.unparse(call.func), call.args
        self._require(len(arguments) > 0, call)
        if name == "I" and len(arguments) == 1 and not call.keywords:
            return self._check(arguments[0], is_number)
        if name == "C" or name in _TRANSFORMS:
            is_number |= name not in ("C", "lag")
            self._require(self._check(arguments[0], is_number) is None, call)
            self._check_options(call, arguments[1:])
            return None
        self._require(len(arguments) <= _FUNCTIONS.get(name, 0) and not call.keywords, call)
        is_number |= name != "np.where"
        sizes = [self._check(one, is_number) for one in arguments if is_number or not _is_text(one)]
        # abs(9) is still a Python integer, which a power could blow up.
        self._require(name != "abs" or None in sizes, call)
        return None

    def _check_options(self, call: ast.Call, unnamed: list[ast.expr]) -> None:
        options = [(None, one) for one in unnamed] + [
            (k.arg or "_", k.value) for k in call.keywords
        ]
        for name, option in options:
            self._require(name is None or not name.startswith("_"), call)
            if isinstance(option, ast.Call) and ast.unparse(option.func) in _CONTRASTS:
                self._check_options(option, option.args)
            elif ast.unparse(option) not in _CONTRASTS:
                self._check_literal(option, is_size=name in (None, "df", "degree"))

    def _check_literal(self, option: ast.expr, is_size: bool) -> None:
        try:
            value = ast.literal_eval(option)
        except ValueError:
            self._require(False, option)
        if is_size and isinstance(value, int | float):
            self._require(abs(value) <= MAX_SIZE, option)
            self.width *= max(int(value), 1)

    def _read(self, name: str, is_number: bool) -> None:
        self.columns.add(name)
        self.numbers.update([name] * is_number)

    def _require(self, condition: bool, node: ast.expr) -> None:
        if not condition:
            raise InputError(
                f"The formula has {ast.unparse(node)!r}, which a model file cannot hold: it takes "
                "only arithmetic, comparisons, NumPy's common functions and formulaic's "
                "transforms. Compute that term as a column beforehand."
            )


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)
