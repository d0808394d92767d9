import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from qmodels import Conformal, InputError, create
from qmodels.evaluation import Forecast, centile_table, timeline

X = pd.DataFrame({"age": np.arange(200.0) // 2, "sex": ["boy", "girl"] * 100})
Y = 2 * X["age"] + 10 * (X["sex"] == "girl")


@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline, Conformal])
def test_a_centile_table_holds_the_quantiles_of_each_combination(wrap):
    model = wrap(create("linear", quantiles=[0.25, 0.5, 0.75])).fit(X, Y)
    table = centile_table(model, {"sex": ["girl", "boy"], "age": range(10, 30, 10)})
    assert table.columns.tolist() == [0.25, 0.5, 0.75]
    expected = {("girl", 10): 30, ("girl", 20): 50, ("boy", 10): 20, ("boy", 20): 40}
    assert table[0.5].to_dict() == pytest.approx(expected)


def test_a_feature_with_one_value_does_not_label_the_rows():
    table = centile_table(create("linear").fit(X, Y), {"sex": "girl", "age": [5]}, [0.9, 0.1])
    assert (table.index.name, table.columns.tolist()) == ("age", [0.9, 0.1])
    assert table.loc[5, 0.1] == pytest.approx(20)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"sex": "boy", "age": 5}, "a list of values"),
        ({"sex": "boy", "age": []}, "a list of values"),
        ({"age": [5]}, "lacks columns.*sex"),
    ],
)
def test_a_grid_that_cannot_make_a_table_is_refused(grid, message):
    with pytest.raises(InputError, match=message):
        centile_table(create("linear").fit(X, Y), grid)


def test_a_timeline_is_in_time_order_and_can_be_cut_by_date():
    dates = ["2024-02-01", "2024-01-31", "2024-01-02"]
    forecast = Forecast.check([1, 2, 3], [[5, 4], [7, 6], [9, 8]], [0.9, 0.1], time=dates)
    january = timeline(forecast).loc["2024-01"]
    assert january.to_dict("list") == {0.1: [8, 6], 0.9: [9, 7], "observed": [3, 2]}
    with pytest.raises(InputError, match="time="):
        timeline(Forecast.check([1], [1], [0.5]))
