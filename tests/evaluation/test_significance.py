import numpy as np
import pytest
from scipy.signal import lfilter

from qmodels import Rows
from qmodels.evaluation.forecast import Forecast
from qmodels.evaluation.significance import contenders, paired_p_value

N_ROWS = 1000


def p_value(differences, **structure):
    return paired_p_value(differences, Rows.check(len(differences), differences, **structure))


def test_independent_rows_get_the_paired_t_test():
    assert p_value(np.array([1.0, 2, 0, 3, -1, 1])) == pytest.approx(0.143811, abs=1e-6)


def test_copies_of_a_row_in_its_group_add_no_evidence():
    differences = np.array([1.0, 2, 0, 3, -1, 1]).repeat(50)
    assert p_value(differences, groups=np.arange(6).repeat(50)) == pytest.approx(0.143811, abs=1e-6)


def test_no_difference_and_one_cluster_prove_nothing():
    assert p_value(np.zeros(5)) == 1
    assert p_value(np.arange(5.0), groups=np.zeros(5)) == 1


def test_a_persistent_series_fools_the_plain_test_but_not_the_one_that_knows_the_time():
    series = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(300, N_ROWS)))
    plain = np.mean([p_value(differences) < 0.05 for differences in series])
    timed = np.mean([p_value(differences, time=np.arange(N_ROWS)) < 0.05 for differences in series])
    assert plain > 0.5
    assert timed < 0.09


def ranked_forecasts(rng, noise_levels):
    y = rng.normal(size=N_ROWS)
    forecasts = [
        Forecast.check(y, y + rng.normal(0, noise, N_ROWS), [0.5]) for noise in noise_levels
    ]
    forecasts.sort(key=lambda forecast: forecast.losses().mean())
    return {str(rank): forecast for rank, forecast in enumerate(forecasts)}


@pytest.mark.parametrize("n_models", [2, 5])
def test_equally_good_models_rarely_have_a_winner(n_models):
    rng = np.random.default_rng(0)
    wins = [len(contenders(ranked_forecasts(rng, [1] * n_models))) == 1 for _ in range(200)]
    assert np.mean(wins) < 0.08


def test_a_clearly_better_model_stands_alone():
    assert contenders(ranked_forecasts(np.random.default_rng(0), [1, 1.3, 1.3])) == ["0"]
