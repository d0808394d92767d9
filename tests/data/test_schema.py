import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from qmodels import ExtrapolationWarning, InputError
from qmodels.data.schema import Schema, as_table

TABLE = pd.DataFrame({"size": [1.0, 2.0, 3.0], "kind": ["a", "b", "a"]})


def test_columns_are_matched_by_name():
    schema, values = Schema.learn(TABLE)
    np.testing.assert_array_equal(schema.read(TABLE.assign(extra=0).iloc[:, ::-1], "m"), values)
    with pytest.raises(InputError, match=r"lacks .*\['kind'\]"):
        schema.read(TABLE[["size"]], "m")


@pytest.mark.parametrize("order", ["C", "F"])
def test_an_array_is_copied_whole_with_its_range(order):
    X = np.random.default_rng(0).normal(size=(20_000, 3)).copy(order)
    X[5, 1] = np.nan
    schema, values = Schema.learn(X)
    np.testing.assert_array_equal(values, X)
    np.testing.assert_array_equal([schema.low, schema.high], [np.nanmin(X, 0), np.nanmax(X, 0)])
    assert not np.shares_memory(values, X)


def test_far_rows_give_one_warning_that_names_the_column():
    with pytest.warns(ExtrapolationWarning, match=r"\['size'\]") as caught:
        Schema.learn(TABLE)[0].read(TABLE.assign(size=[0, 50, 99]), "m")
    assert len(caught) == 1


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_an_infinite_value_names_its_column(layout):
    with pytest.raises(InputError, match="Column '1' has an infinite"):
        Schema.learn(layout(np.array([[0, -np.inf], [1, 0]])))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.zeros(3), "Reshape"),
        (np.zeros((3, 0)), "0 feature"),
        (sparse.eye_array(2), "toarray"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "several columns named 'a'"),
    ],
)
def test_what_is_not_a_table_is_refused(X, message):
    with pytest.raises(InputError, match=message):
        as_table(X)


@pytest.mark.parametrize(
    "cells",
    [
        pd.Series(["a", None, "b", "7"]),
        pd.Series(["a", None, "b", np.nan], dtype=object),
        pd.Series(["a", None, 7.0, [1]], dtype=object),
        pd.Series([7, None, 8, 9], dtype="category"),
        pd.Series([1.5, None, 3, 4]),
        pd.Series([True, False, True, True]),
    ],
)
def test_a_row_reads_the_same_alone_as_in_a_long_table(cells):
    table = pd.concat([cells] * 20, ignore_index=True).to_frame("cell")
    schema, values = Schema.learn(table)
    alone = [schema.read(table[row : row + 1], "it") for row in range(4)]
    np.testing.assert_array_equal(np.vstack(alone), values[:4])
    assert not np.shares_memory(values, table["cell"].to_numpy())
