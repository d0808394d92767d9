import numpy as np
import pandas as pd
import pytest
from scipy import stats

from qmodels.evaluation import permutation_importance


class Truth:
    """The first column sets the centre, the second the spread, and the third nothing."""

    def predict_quantiles(self, X, quantiles):
        X = pd.DataFrame(X)
        centre, spread = (X.iloc[:, [position]].to_numpy(float) for position in (0, 1))
        return centre + spread * stats.norm.ppf(quantiles)


@pytest.mark.parametrize("is_frame", [True, False])
def test_the_median_and_the_width_each_find_their_own_feature(is_frame):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=4000), rng.choice([1, 3], 4000), rng.normal(size=4000)])
    y = rng.normal(X[:, 0], X[:, 1])
    if is_frame:
        X = pd.DataFrame(X, index=np.arange(4000) // 2).astype({2: str}).astype({2: "category"})
    before = X.copy()
    table = permutation_importance(Truth(), X, y).sort_index()
    # A shuffled centre adds a variance of 2. A shuffled spread is off by 2 in half of the rows.
    rise = (3**0.5 + 11**0.5) / (1 + 3) - 1
    assert table["median"].tolist() == pytest.approx([rise, 0, 0], abs=0.03)
    assert table["width"].tolist() == pytest.approx([0, 0.5, 0], abs=0.02)
    assert np.array_equal(X, before)
