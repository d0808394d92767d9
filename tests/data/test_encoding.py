import numpy as np
import pytest

from qmodels import Feature, MatrixEncoder
from qmodels.data.encoding import learn_clip_limits

NUMBER, KIND = Feature("x"), Feature("kind", ("a", "b", "c"))


def fit(column, feature, weights=None, **settings):
    weights = np.ones(len(column)) if weights is None else np.array(weights, float)
    return MatrixEncoder(**settings).fit(np.array(column, float)[:, None], weights, [feature])


def test_a_gap_becomes_the_weighted_median_and_a_flag():
    encoder = fit([1, 2, 9, np.nan], NUMBER, weights=[1, 1, 3, 1])
    assert encoder.names == ["x", "x is missing"]
    assert encoder.sources.tolist() == [0, 0]
    assert encoder.transform(np.array([[np.nan], [9], [12]])).tolist() == [[0, 1], [0, 0], [1, 0]]


def test_an_unseen_category_is_the_average_when_its_dummy_overwrites_it():
    encoder = fit([0, 1, 1, 1], Feature("kind", ("a", "b")), drop_first=True)
    assert encoder.transform(np.array([[0], [1], [np.nan]])).tolist() == [[0], [1], [0.75]]


def test_an_unseen_category_is_the_average_of_the_seen():
    encoder = fit([0, 0, 0, 0, 1, 1, 2, 2], KIND, drop_first=True)
    assert encoder.names == ["kind=b", "kind=c"]
    assert encoder.transform(np.array([[0], [2], [np.nan]])).tolist() == [
        [0, 0],
        [0, 1],
        [0.25] * 2,
    ]


def test_of_many_categories_only_the_common_get_columns():
    titles = Feature("job", tuple(map(str, range(200))))
    assert fit([*range(200), *[7] * 40], titles, drop_first=True).names == ["job=7"]


def test_a_rough_scale_still_sees_a_rare_value_and_imputes_exactly():
    column = np.zeros(10_000)
    column[1] = 1e-9
    assert fit(column, NUMBER, rough_scale=True).scale == pytest.approx([1e-13], abs=0)
    column = np.append(np.arange(10_001), np.nan)
    assert fit(column, NUMBER, rough_scale=True).center[0] == 5000


def test_clipping_spares_flags_and_categories():
    values = np.c_[np.arange(1, 101), np.arange(100) == 0, np.arange(100) % 3]
    limits = learn_clip_limits(values, np.ones(100), [NUMBER, NUMBER, KIND], (5, 95))
    assert limits.tolist() == [[5, -np.inf, -np.inf], [95, np.inf, np.inf]]
