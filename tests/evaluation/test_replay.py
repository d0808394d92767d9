import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from qmodels import Backtest, InputError, OnlineConformal, benchmark, compare

DAYS = np.random.default_rng(0).permutation(120) // 2
X = pd.DataFrame({"day": DAYS})


class Latest:
    """Predicts the latest day whose outcome it was told, where the outcome is the day."""

    def fit(self, X, y):
        self.latest, self.told = y.max(), set()
        return self

    def predict_quantiles(self, X):
        return np.full((len(X), 1), self.latest)

    def update(self, X, y, issued):
        assert X["day"].tolist() == y.tolist()
        assert (issued[:, 0] < y).all()
        assert self.told.isdisjoint(X.index)
        self.told.update(X.index)
        self.latest = y.max()


def latest_known(model, backtest, **options):
    result = compare(X, DAYS, {"m": model}, quantiles=[0.5], time=DAYS, cv=backtest, **options)
    return result.predictions["m", 0.5].to_numpy()


@settings(max_examples=20)
@given(gap=st.integers(0, 9), every=st.integers(1, 40))
def test_a_model_knows_every_outcome_older_than_the_gap_and_no_other(gap, every):
    known = latest_known(Latest(), Backtest(1, gap=gap, update_every=every))
    tested = DAYS >= 30
    issued_on = 30 + (DAYS[tested] - 30) // every * every
    # The days in the gap before the test period were never forecast, so they are never judged.
    expected = np.where(issued_on - gap > 30, issued_on - gap - 1, 29 - gap)
    assert known[tested].tolist() == expected.tolist()


def test_without_update_every_nothing_is_learnt_within_a_period():
    assert set(latest_known(Latest(), Backtest(1))[DAYS >= 30]) == {29}


@pytest.mark.filterwarnings("ignore:.*takes no sample_weight")
def test_rows_without_weight_are_never_handed_over():
    known = latest_known(Latest(), Backtest(1, update_every=1), sample_weight=1.0 * (DAYS != 40))
    assert set(known[DAYS == 41]) == {39}


@pytest.fixture(scope="module")
def drifting():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=1200)})
    y = X["x"] + rng.normal(size=1200) * np.linspace(1, 4, 1200)
    return {"X": X, "y": y, "time": pd.date_range("2020-01-01", periods=1200, freq="h")}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: make_pipeline(FunctionTransformer(), model),
        lambda model: GridSearchCV(model, {}, cv=2),
    ],
)
def test_online_calibration_in_a_backtest_equals_a_loop_by_hand(drifting, wrap):
    X, y, _ = drifting.values()
    online = OnlineConformal("linear", quantiles=[0.9], random_state=0)
    backtest = Backtest(1, update_every="1D")
    result = compare(**drifting, models={"m": wrap(online)}, quantiles=[0.9], cv=backtest)
    online.fit(X[:600], y[:600])
    by_hand = []
    for day in (slice(start, start + 24) for start in range(600, 1200, 24)):
        by_hand.append(online.predict_quantiles(X[day]))
        online.update(X[day], y[day], by_hand[-1])
    np.testing.assert_allclose(result.forecast("m").predictions, np.vstack(by_hand))


def test_a_cached_backtest_is_not_reused_for_another_schedule(drifting, tmp_path):
    def loss(every):
        options = {"quantiles": [0.9], "cv": Backtest(1, update_every=every), "cache": tmp_path}
        return benchmark({"d": drifting}, {"m": OnlineConformal("linear")}, **options).losses["m"]

    assert loss(24).item() != loss(None).item()


@pytest.mark.parametrize("every", [0, "soon", "1D"])
def test_a_bad_span_is_refused_by_name(every):
    with pytest.raises(InputError, match="update_every"):
        latest_known(Latest(), Backtest(update_every=every))
