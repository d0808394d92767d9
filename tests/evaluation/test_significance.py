import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import permutation_test, ttest_rel
from statsmodels.stats.multitest import multipletests

from qmodels import InputError, Rows
from qmodels.evaluation import Forecast, loss_differences
from qmodels.evaluation.scoring.significance import estimate_mean, holm

N_ROWS = 1000


def p_value(differences, **structure):
    rows = Rows.check(len(differences), differences, **structure)
    return estimate_mean(differences, rows).p_value()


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


def test_the_statistic_is_diebold_and_marianos_with_harveys_correction():
    differences = np.array([1.0, 2, 0, 3, -1, 1])
    estimate = estimate_mean(differences, Rows.check(6, differences))
    assert estimate.mean / estimate.error == pytest.approx(1.732051, abs=1e-6)


def test_rows_without_weight_are_no_evidence():
    differences = np.array([1.0, 2, 0, 3, -1, 1, 50, 50])
    found = p_value(differences, sample_weight=[1] * 6 + [0, 0])
    assert found == pytest.approx(0.143811, abs=1e-6)


def test_holm_agrees_with_statsmodels():
    for p_values in np.random.default_rng(0).uniform(size=(4, 30)) ** 6:
        assert holm(p_values).tolist() == multipletests(p_values, method="holm")[0].tolist()


def differences_of(errors, folds=None, **structure):
    """The loss differences of medians that are off by `errors`, a row for each model."""
    y = np.zeros(errors.shape[1])
    forecasts = {n: Forecast.check(y, off, [0.5], **structure) for n, off in enumerate(errors)}
    return loss_differences(forecasts, folds)


def has_winner(differences):
    return (differences["low"].iloc[1:] > 0).all()


def test_two_models_get_the_interval_of_the_paired_t_test():
    errors = np.random.default_rng(0).normal(size=(2, 50)) * [[1], [2]]
    expected = ttest_rel(*np.abs(errors[::-1]) / 2)
    found = differences_of(errors).loc[1, ["low", "high", "p_value"]]
    assert found.tolist() == pytest.approx([*expected.confidence_interval(), expected.pvalue])


def independent(rng, n_models):
    return rng.normal(size=(n_models, N_ROWS)), {}


def grouped(rng, n_models):
    errors = rng.normal(size=(n_models, 20)).repeat(50, axis=1)
    return errors + rng.normal(0, 0.3, errors.shape), {"groups": np.arange(N_ROWS) // 50}


def persistent(rng, n_models):
    errors = lfilter([1], [1, -0.9], rng.normal(size=(n_models, N_ROWS)))
    return errors, {"time": np.arange(N_ROWS)}


def lucky_fits(rng, n_models):
    luck = rng.lognormal(0, 0.2, (n_models, 5)).repeat(200, axis=1)
    return luck * rng.normal(size=luck.shape), {"folds": np.arange(N_ROWS) // 200}


@pytest.mark.parametrize("draw", [independent, grouped, persistent, lucky_fits])
@pytest.mark.parametrize("n_models", [2, 5])
def test_equally_good_models_rarely_have_a_winner(draw, n_models):
    rng = np.random.default_rng(0)
    draws = (draw(rng, n_models) for _ in range(300))
    wins = [has_winner(differences_of(errors, **structure)) for errors, structure in draws]
    # 5%, and two standard errors of a simulation this long.
    assert np.mean(wins) < 0.075


def test_a_long_series_gets_the_sign_flip_test_of_its_blocks():
    errors = np.random.default_rng(1).uniform(1, 2, (2, 16)) + np.array([[0], [0.15]])
    expected = permutation_test(
        [errors[1] - errors[0]], np.mean, permutation_type="samples", n_resamples=np.inf
    )
    found = differences_of(errors.repeat(256, axis=1), time=np.arange(16**3))
    assert found["p_value"].iloc[1] == pytest.approx(expected.pvalue, rel=0.1)


def test_a_crisis_does_not_rescue_a_model_that_is_worse_throughout():
    errors = np.random.default_rng(0).normal(size=(2, 8000)) * [[1], [1.2]]
    errors[1, :400] *= 30
    assert has_winner(differences_of(errors, time=np.arange(8000)))
    errors[:, :400] = errors[::-1, :400]
    assert not has_winner(differences_of(errors, time=np.arange(8000)))


def test_equally_good_models_rarely_have_a_winner_in_a_long_series_with_crises():
    rng, wins = np.random.default_rng(0), []
    for _ in range(300):
        volatility = np.exp(lfilter([0.15], [1, -0.995], rng.normal(size=4000)))
        errors = volatility * lfilter([1], [1, -0.9], rng.normal(size=(2, 4000)))
        differences = differences_of(errors, time=np.arange(4000))
        assert has_winner(differences) == (differences["p_value"].iloc[1] < 0.05)
        wins.append(has_winner(differences))
    assert np.mean(wins) < 0.075


def test_the_intervals_of_many_models_hold_all_at_once():
    rng = np.random.default_rng(0)
    tables = [differences_of(rng.normal(size=(8, 200))) for _ in range(200)]
    assert np.mean([(table["low"] > 0).any() for table in tables]) < 0.075


def test_a_clearly_better_model_stands_alone():
    errors = np.random.default_rng(0).normal(size=(3, N_ROWS)) * [[1.3], [1], [1.3]]
    differences = differences_of(errors)
    assert differences.index[0] == 1
    assert has_winner(differences)


def test_rounding_is_not_a_difference():
    errors = np.random.default_rng(0).normal(size=N_ROWS) * np.array([[1], [1 + 1e-10]])
    assert not has_winner(differences_of(errors))


def test_forecasts_of_other_rows_cannot_be_paired():
    forecasts = {name: Forecast.check([0, y], [0, 0], [0.5]) for name, y in [("a", 1), ("b", 2)]}
    with pytest.raises(InputError, match="'b' has other rows"):
        loss_differences(forecasts)
