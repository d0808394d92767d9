import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from qmodels import compare
from qmodels.evaluation import backtest_breaches

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.uniform(size=300)})
Y = RNG.normal(size=300)
TWICE = RNG.permutation(600) // 2


class Nearest:
    def fit(self, X, y):
        self.x, self.y = X["x"].to_numpy(), y
        return self

    def predict_quantiles(self, X):
        return self.y[np.abs(X[["x"]].to_numpy() - self.x).argmin(axis=1), None]


def test_copies_of_a_row_do_not_reward_a_model_that_memorises_noise():
    result = compare(X.iloc[TWICE], Y[TWICE], [Nearest()], quantiles=[0.5])
    assert result.winner == "constant"
    assert not any(np.isin(TWICE[test], TWICE[train]).any() for train, test in result.plan.folds)
    assert len(np.unique(result.forecast("Nearest").rows.groups)) == 300


def test_folds_of_ones_own_that_part_copies_are_kept_with_a_warning():
    with pytest.warns(UserWarning, match="exact copies"):
        result = compare(X.iloc[TWICE], Y[TWICE], [Nearest()], quantiles=[0.5], cv=KFold())
    assert result.winner == "Nearest"


def test_the_baseline_is_not_said_to_extrapolate():
    wild = X.assign(x=np.r_[1000, X["x"][1:]])
    with pytest.warns(UserWarning, match="^linear: Some rows lie far outside"):
        result = compare(wild, Y, ["linear"], quantiles=[0.5])
    assert list(result.warnings) == ["linear"]


def test_breaches_has_each_models_tests_level_by_level():
    result = compare(X, Y + 9 * X["x"], ["linear"], quantiles=[0.05, 0.5, 0.9])
    table = result.breaches([0.9, 0.05])
    assert table.index.tolist() == [(at, of) for at in (0.05, 0.9) for of in ("linear", "constant")]
    alone = backtest_breaches(result.forecast("linear"), [0.9]).iloc[0]
    assert table.loc[0.9, "linear"].to_dict() == alone.drop("level").to_dict()
