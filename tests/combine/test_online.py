import numpy as np
import pytest

import qmodels
from qmodels import InputError
from qmodels.combine.online import OnlineConformal

LEVELS = np.array([0.05, 0.5, 0.95])


def started(y, **settings):
    model = qmodels.create("constant", quantiles=tuple(LEVELS))
    return OnlineConformal(model, **settings).fit(np.zeros((len(y), 1)), y)


def follow(model, y, batch=10, delay=0):
    """The forecasts for y, when each batch's outcomes arrive `delay` batches late."""
    batches, issued = y.reshape(-1, batch), []
    for step in range(len(batches)):
        issued.append(model.predict_quantiles(np.zeros((batch, 1))))
        if step >= delay:
            model.update(None, batches[step - delay], issued[step - delay])
    return np.concatenate(issued)


@pytest.mark.parametrize("delay", [0, 5])
def test_the_breach_rate_returns_to_the_level_under_drift(delay):
    rng = np.random.default_rng(0)
    model = started(rng.normal(size=400), learning_rate=0.03)
    y = 5 + 2 * np.sin(np.arange(6000) / 500) + np.repeat([3, 0.5, 2], 2000) * rng.normal(size=6000)
    assert (y > model.predict_quantiles([[0]])[0, 2]).mean() > 0.8
    issued = follow(model, y, delay=delay)
    np.testing.assert_allclose((y[:, None] < issued)[500:].mean(axis=0), LEVELS, atol=0.015)
    assert (np.diff(issued) >= 0).all()


def test_the_excess_of_breaches_is_the_offsets_move_in_steps():
    rng = np.random.default_rng(0)
    model, y = started(rng.normal(size=200)), rng.normal(2, 3, 500)
    before = model.offsets_.copy()
    excess = (y[:, None] > follow(model, y)).mean(axis=0) - (1 - LEVELS)
    np.testing.assert_allclose(excess, (model.offsets_ - before) / (0.01 * model.scales_ * 500))


def test_offsets_stay_bounded_when_levels_keep_crossing():
    rng = np.random.default_rng(0)
    levels = np.array([0.45, 0.5, 0.55])
    model = started(rng.normal(size=200), quantiles=levels, learning_rate=1)
    y = rng.normal(size=1500)
    issued = follow(model, y, batch=1)
    assert (np.diff(issued) == 0).mean() > 0.1
    np.testing.assert_allclose((y[:, None] < issued).mean(axis=0), levels, atol=0.005)


def test_late_outcomes_may_come_in_any_order_and_for_some_levels():
    y = np.random.default_rng(0).normal(size=100)
    at_once, one_by_one = started(y), started(y)
    median, issued = at_once.predict([[0]]), at_once.predict_interval(np.zeros((100, 1)))
    at_once.update(np.zeros((100, 1)), 2 * y, quantiles=[0.05, 0.95])
    for row in reversed(range(100)):
        one_by_one.update(None, 2 * y[row], issued[row], [0.05, 0.95])
    np.testing.assert_allclose(one_by_one.offsets_, at_once.offsets_)
    assert at_once.predict([[0]]) == median
    assert np.ptp(at_once.predict_interval([[0]])) > np.ptp(issued[0])


def test_one_large_update_does_not_overshoot():
    rng = np.random.default_rng(0)
    model = started(rng.normal(size=2000))
    model.update(np.zeros((5000, 1)), rng.normal(0.5, size=5000))
    assert 0.15 < model.predict([[0]]) < 0.5


def test_many_zeros_do_not_sink_an_offset():
    rng = np.random.default_rng(0)
    rain = rng.exponential(size=3400) * (rng.random(3400) < 0.3)
    model = started(rain[:400], learning_rate=0.03)
    assert (follow(model, rain[400:])[:, 0] == 0).mean() > 0.8
    assert follow(model, 5 + rng.exponential(size=3000))[-1, 0] > 4


def test_a_negative_outcome_lifts_the_guessed_floor():
    model = started(np.tile([0, 0, 1, 2], 50))
    assert follow(model, np.full(100, -3.0))[-1, 0] < 0


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_do_not_matter(scale):
    y = np.random.default_rng(0).normal(size=400)
    scaled = follow(started(scale * y[:200]), scale * y[200:])
    np.testing.assert_allclose(scaled / scale, follow(started(y[:200]), y[200:]), atol=1e-9)


def test_the_latest_rows_set_the_first_offsets():
    y, order = np.repeat([1.0, 11.0], [75, 25]), np.random.default_rng(0).permutation(100)
    X = np.zeros((100, 1))
    assert started(y).predict(X[:1]) == 11
    assert OnlineConformal("constant").fit(X, y[order], time=order).predict(X[:1]) == 11
    fitted = qmodels.create("linear").fit(X, np.zeros(100))
    assert OnlineConformal(fitted, prefit=True).fit(X, y).predict(X[:1]) == 1


def test_a_bad_update_is_named_and_changes_nothing():
    model = started(np.arange(100.0))
    before = model.offsets_.copy()
    for arguments, message in [
        ((None, [1], [[0, 2]]), "add quantiles"),
        ((None, [1], [[0, np.nan, 2]]), "finite"),
        ((None, [1, 2], [[0, 1, 2]]), "one value for each row"),
        (([[0]], [np.nan]), "missing"),
        (([[0]], [1], None, [0.3]), "not tracked"),
    ]:
        with pytest.raises(InputError, match=message):
            model.update(*arguments)
    np.testing.assert_array_equal(model.offsets_, before)
    with pytest.raises(InputError, match="learning_rate"):
        started(np.arange(100.0), learning_rate=-1)
