import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import qmodels
from qmodels import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def table(examples):
    rows = examples.table()
    return rows.assign(**{"y": rows["size"] * 2 + np.sin(rows.index) + 3, "a b": rows.index + 1.0})


@pytest.mark.parametrize(
    "formula",
    [
        "log(y) ~ size + I(size**2) + kind + gappy",
        "y ~ I(kind + town) + size",
        "y ~ 0 + kind:size + town",
        "y ~ (size + kind + `a b`)**2 + 2:gappy",
        "y ~ poly(size, 3) + cr(`a b`, df=4, constraints='center') + center(gappy)",
        "y ~ bs(size, knots=[2, 3], upper_bound=5000) + standardize(gappy) + Q('a b')",
        "y ~ C(kind, contr.sum) + C(town, Treatment('t3')) + C(day.dt.month)",
        "y ~ C(kind, contr.treatment(base='b'), levels=['é', 'b', 'a']):size",
        "y ~ np.sin(2 * np.pi * size / 7) + {size ** (1 / 3) / 10**3} + np.maximum(size - 2, 0)",
        "y ~ I((size > 2) & (kind == 'b')) + np.where(kind != 'a', -size, 0) + abs(size - 3)",
    ],
)
def test_a_formula_reads_new_rows_as_before(formula, table, path):
    fitted = qmodels.create("linear", formula=formula).fit(table)
    qmodels.save(fitted, path)
    loaded = qmodels.load(path)
    for rows in (table, table[4:5].drop(columns="y")):
        assert_array_equal(loaded.predict_quantiles(rows), fitted.predict_quantiles(rows))


def test_other_python_in_a_formula_is_refused_at_saving(table, path):
    fitted = qmodels.create("linear", formula="y ~ I(size.map(lambda x: x + 1))").fit(table)
    with pytest.raises(InputError, match=r"size\.map.*Compute that term as a column"):
        qmodels.save(fitted, path)


def with_term(file, text):
    """The fixture with another expression in place of a term, in its formula and its state."""
    file.manifest = json.loads(json.dumps(file.manifest).replace("bs(size, df=4)", text))
    return file


@pytest.mark.parametrize(
    "text",
    [
        "open('ran', 'w')",
        "I(size.to_csv('ran'))",
        "np.save('ran', size)",
        "I(size.__class__)",
        "I([open('ran', 'w') for row in size])",
        "bs(size, df=open('ran', 'w'))",
        "C(kind, Treatment(open('ran', 'w')))",
        "C(kind, breakpoint)",
        "scale(size, _state={})",
        "log(*size)",
        "np.log(size, gappy)",
        "I(size + 9**9**9**9)",
        "I(size + abs(9)**abs(999999999))",
        "I(size + I(9)**I(999999999))",
        "I('a' * 9999999999)",
        "poly(size, 999999999)",
    ],
)
def test_a_file_with_code_in_its_formula_is_refused(text, unpack, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    file = with_term(unpack("linear-formula"), text)
    with pytest.raises(InputError):
        qmodels.load(file.write(path))
    file.manifest["objects"][-1]["parameters"]["formula"] = None  # The state is checked too.
    with pytest.raises(InputError):
        qmodels.load(file.write(path))
    assert not (path.parent / "ran").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [("I(open)", "lacks columns"), ("I(kind * 9999999999)", "needs numbers in column 'kind'")],
)
def test_names_are_only_columns_and_text_is_not_multiplied(text, message, unpack, table, path):
    loaded = qmodels.load(with_term(unpack("linear-formula"), text).write(path))
    with pytest.raises(InputError, match=message):
        loaded.predict(table)
