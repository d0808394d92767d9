import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from qmodels import weighted_quantile
from qmodels.data.empirical import point_masses


@settings(deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(st.integers(-5, 5), st.integers(1, 4)), min_size=1, max_size=20),
    st.integers(1, 99),
)
def test_weights_act_like_repeated_rows(pairs, percent):
    values, counts = np.array(pairs).T
    repeated = np.sort(values.repeat(counts))
    expected = repeated[-(-percent * len(repeated) // 100) - 1]
    assert weighted_quantile(values, percent / 100, counts / 10) == expected
    assert weighted_quantile(repeated, [percent / 100, 1])[0] == expected


def test_point_masses_are_common_and_shared_by_several_rows():
    values = np.r_[np.zeros(300), [0.5] * 5, 7, np.arange(694) + 10]
    masses, shares = point_masses(values, np.where(values == 7, 201, 1.0))
    assert (masses.tolist(), shares.tolist()) == ([0], [0.25])
