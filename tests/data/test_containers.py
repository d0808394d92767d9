"""The same rows give the same answer, whichever library holds them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import qmodels

N_ROWS = 600


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "size": np.where(rng.uniform(size=N_ROWS) < 0.1, np.nan, rng.normal(size=N_ROWS)),
            "rooms": rng.choice([1, 2, 3, np.nan], N_ROWS),
            "town": rng.choice(np.array(["Lyon", "北京", "007", None]), N_ROWS),
            "lift": rng.uniform(size=N_ROWS) < 0.5,
            "sold": pd.date_range("2020-01-01", periods=N_ROWS, freq="5D"),
        }
    )
    signal = table["size"].fillna(2) + (table["town"] == "007")
    return table.assign(y=signal + rng.normal(size=N_ROWS))


def with_dates_and_categories(table):
    return pl.from_pandas(table).cast({"sold": pl.Date, "town": pl.Categorical, "rooms": pl.Int8})


CONTAINERS = {
    "polars": pl.from_pandas,
    "polars dates and categories": with_dates_and_categories,
    "arrow": pa.Table.from_pandas,
    "arrow batch": pa.RecordBatch.from_pandas,
    "nullable": lambda table: table.convert_dtypes(),
    "arrow dtypes": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "arrow dates": lambda table: with_dates_and_categories(table).to_pandas(
        use_pyarrow_extension_array=True
    ),
    "columns": lambda table: table.to_dict("list"),
    "records": lambda table: table.to_dict("records"),
    "rows": lambda table: table.to_numpy().tolist(),
}


@pytest.mark.parametrize("model", [qmodels.create("linear"), qmodels.Conformal("linear")])
@pytest.mark.parametrize("container", CONTAINERS)
def test_a_table_of_any_library_is_read_like_pandas(frame, container, model):
    X, y = frame.drop(columns="y"), frame["y"]
    other = CONTAINERS[container](X)
    expected = model.set_params(random_state=0).fit(X, y).predict_quantiles(X)
    np.testing.assert_allclose(model.predict_quantiles(other), expected)
    np.testing.assert_allclose(model.fit(other, y).predict_quantiles(other), expected)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_targets_groups_and_times_may_be_columns_of_any_library(frame, convert):
    frame = frame.assign(street=np.arange(N_ROWS) // 4)

    def losses(table):
        X, roles = convert(frame[["size"]]), {"groups": table["street"], "time": table["sold"]}
        return qmodels.compare(X, table["y"], ["linear"], **roles).leaderboard["pinball"]

    pd.testing.assert_series_equal(losses(convert(frame)), losses(frame))


@pytest.mark.parametrize(
    ("X", "remedy"),
    [(pl.LazyFrame({"x": [1, 2]}), "collect"), ({"a": [1, 2], "b": [1]}, "one length")],
)
def test_what_is_not_yet_a_table_is_refused(X, remedy):
    with pytest.raises(qmodels.InputError, match=remedy):
        qmodels.create("constant").fit(X, [1, 2])


@pytest.mark.parametrize("name", ["linear", "forest"])
def test_identifiers_and_free_text_change_nothing(frame, name):
    X, y = frame[["size", "town"]], frame["y"]
    notes = X.assign(ref=[f"A{row}" for row in range(N_ROWS)], note=[f"sold {v}" for v in y])
    blank = X.assign(ref=np.nan, note=np.nan)
    plain, noted = (qmodels.create(name, random_state=0).fit(of, y) for of in (blank, notes))
    np.testing.assert_array_equal(noted.predict_quantiles(notes), plain.predict_quantiles(blank))
