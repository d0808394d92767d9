import numpy as np
import pandas as pd
import pytest

from qmodels import InputError
from qmodels_plugins.linear import LinearQuantiles


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x, kind = rng.uniform(1, 3, 301), rng.choice(["a", "b"], 301)
    return pd.DataFrame({"x": x, "kind": kind, "y": rng.lognormal(x**2 + (kind == "b"), 0.1)})


def test_a_formula_fits_the_columns_that_it_spells(table):
    model = LinearQuantiles(formula="log(y) ~ x + I(x**2) + kind").fit(table)
    columns = np.c_[table.x, table.x**2, table.kind == "b"]
    by_hand = LinearQuantiles().fit(columns, np.log(table.y))
    assert model.coef_names_ == ["x", "I(x ** 2)", "kind[T.b]"]
    np.testing.assert_allclose(model.coef_, by_hand.coef_, atol=1e-9)
    np.testing.assert_allclose(model.predict(table[["kind", "x"]]), by_hand.predict(columns))


def test_new_rows_reuse_what_transforms_learnt(table):
    model = LinearQuantiles(formula="~ scale(x) * kind").fit(table, table.y)
    np.testing.assert_allclose(model.predict(table[:1]), model.predict(table)[:1])


def test_a_formula_can_drop_the_intercept(table):
    model = LinearQuantiles([0.5], formula="y ~ 0 + kind").fit(table)
    assert model.intercept_ == 0
    assert list(model.summary().loc[0.5].index) == ["kind[a]", "kind[b]"]


def test_missing_values_keep_their_rows(table):
    table.loc[:30, "x"], table.loc[20:60, "kind"] = np.nan, None
    model = LinearQuantiles(formula="y ~ x + kind").fit(table)
    assert model.coef_names_ == ["x", "x is missing", "kind[T.b]", "kind[T.missing]"]
    assert np.isfinite(model.predict(table)).sum() == len(table)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ wage", "wage"),
        ("y ~ 1", "no terms"),
        ("y ~ (x", "formula"),
        ("kind ~ x", "one numeric"),
        ("~ x", "y is None"),
    ],
)
def test_a_bad_formula_is_explained(table, formula, message):
    with pytest.raises(InputError, match=message):
        LinearQuantiles(formula=formula).fit(table)


def test_two_targets_and_unnamed_columns_are_refused(table):
    with pytest.raises(InputError, match="y is given too"):
        LinearQuantiles(formula="y ~ x").fit(table, table.y)
    with pytest.raises(InputError, match="DataFrame"):
        LinearQuantiles(formula="y ~ x").fit(table.to_numpy())
