import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mean_pinball_loss
from threadpoolctl import threadpool_limits

import qmodels
from qmodels_plugins.mlp.inputs import Inputs
from qmodels_plugins.mlp.modules import PinballLoss, SortedHead
from qmodels_plugins.mlp.network import forward, predict_members
from qmodels_plugins.mlp.optimiser import Soap
from qmodels_plugins.mlp.training import TORCH

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def mlp(**parameters):
    return qmodels.create("mlp", random_state=0, **parameters)


def shops(n_rows=1500):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(40, size=n_rows), rng.random(n_rows)
    y = 2 * rng.normal(size=40)[shop] + np.sin(6 * x) + rng.normal(size=n_rows) / 4
    return pd.DataFrame({"shop": shop.astype(str), "x": x}), y


def test_the_loss_is_scikit_learns_summed_over_levels():
    rng = np.random.default_rng(0)
    predictions, y, weights = rng.normal(size=(50, 2)), rng.normal(size=50), rng.random(50)
    expected = sum(
        mean_pinball_loss(y, column, alpha=level, sample_weight=weights)
        for level, column in zip([0.1, 0.7], predictions.T, strict=True)
    )
    loss = PinballLoss([0.1, 0.7])(*map(torch.tensor, (predictions, y, weights / weights.mean())))
    assert loss.item() == pytest.approx(expected)


@pytest.mark.parametrize("shapes", [[(4, 2), (4, 1)], [(4, 1), (4,)], [(4, 2), (4,), (4, 1)]])
def test_the_loss_refuses_to_broadcast(shapes):
    with pytest.raises(ValueError, match="shape"):
        PinballLoss([0.1, 0.9])(*map(torch.zeros, shapes))


def test_the_head_sorts_and_passes_gradients():
    head, x = SortedHead(3, 5), torch.linspace(-9, 9, 60).cos().reshape(20, 3)
    torch.testing.assert_close(head(x), (x @ head.weight.T + head.bias).sort().values)
    head(x).sum().backward()
    assert (head.bias.grad == 20).all()


def test_the_optimiser_without_rotation_is_adam():
    ours, theirs = torch.ones(2, 3, 4), torch.ones(2, 3, 4)
    soap, adam = Soap(ours, rotate=False), torch.optim.Adam([theirs], 0.1, (0.9, 0.98))
    for gradient in torch.arange(240.0).cos().reshape(10, 2, 3, 4):
        theirs.grad = gradient
        adam.step()
        soap.step(gradient, 0.1)
    torch.testing.assert_close(ours, theirs)


def test_numpy_and_torch_run_the_same_network():
    table, y = shops()
    model = mlp(max_epochs=2).fit(table, y)
    inputs = model.inputs_.transform(model._read(table))
    weights = {name: torch.tensor(weight).double() for name, weight in model.weights_.items()}
    in_torch = forward(weights, Inputs(*(torch.tensor(part)[None] for part in inputs)), TORCH)
    np.testing.assert_allclose(predict_members(model.weights_, inputs), in_torch, atol=1e-6)


def test_a_row_is_predicted_alike_in_any_batch():
    table, y = shops()
    model = mlp(max_epochs=2).fit(table, y)
    together = model.predict_quantiles(table)
    for rows in (np.s_[7:8], np.s_[3:200], np.s_[::-1]):
        np.testing.assert_allclose(model.predict_quantiles(table[rows]), together[rows], 0, 1e-12)


@pytest.mark.parametrize("plain", [False, True])
def test_categories_and_curves_are_learnt(plain):
    table, y = shops(3000)
    parameters = (
        {"hidden_layer_sizes": (64, 64), "n_members": 1, "embeddings": False} if plain else {}
    )
    model = mlp(**parameters).fit(table[:2400], y[:2400])
    # The noise alone gives 0.2.
    assert np.abs(model.predict(table[2400:]) - y[2400:]).mean() < 0.24
    assert ("table" in model.weights_) != plain


def test_the_budget_follows_the_noise():
    rng = np.random.default_rng(0)
    X = rng.random((400, 2))
    y = np.sin(5 * X[:, 0]) * X[:, 1]
    exact, noisy = mlp().fit(X[:300], y[:300]), mlp().fit(X[:300], rng.normal(size=300))
    assert np.abs(exact.predict(X[300:]) - y[300:]).mean() < 0.004
    assert noisy.history_.index[-1] < exact.history_.index[-1] / 5


def test_the_history_is_kept_and_plotted():
    model = mlp(max_epochs=10, batch_size=50).fit(*shops())
    assert model.history_.index[-1] <= 10
    assert model.history_["held out"].iloc[-1] < model.history_["held out"].iloc[0]
    lines = model.plot_history(Figure().subplots()).get_lines()
    assert [line.get_label() for line in lines] == ["training", "held out", "kept"]


def test_too_few_epochs_give_a_warning():
    with pytest.warns(ConvergenceWarning, match="max_epochs"):
        mlp(max_epochs=3).fit(*shops())


def test_divergence_is_an_error_with_a_remedy():
    with pytest.raises(ValueError, match="Lower learning_rate"):
        mlp(learning_rate=1e4).fit(*shops())


@pytest.mark.parametrize(
    "parameters",
    [{"hidden_layer_sizes": (8, 0)}, {"n_members": 0}, {"batch_size": 0.5}, {"device": "gpu"}],
    ids=str,
)
def test_a_bad_parameter_is_named(parameters):
    with pytest.raises(qmodels.InputError, match=next(iter(parameters))):
        mlp(**parameters).fit(*shops(50))


def test_torch_is_left_as_it_was_found_and_changes_nothing():
    table, y = shops(300)
    expected, n_threads = mlp(max_epochs=2).fit(table, y).predict(table), torch.get_num_threads()
    state = torch.get_rng_state()
    torch.set_num_threads(3)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            np.testing.assert_array_equal(mlp(max_epochs=2).fit(table, y).predict(table), expected)
        assert (torch.get_num_threads(), torch.get_default_dtype()) == (3, torch.float64)
        assert torch.equal(torch.get_rng_state(), state)
    finally:
        torch.set_num_threads(n_threads)
        torch.set_default_dtype(torch.float32)


def test_a_fitted_model_predicts_without_torch():
    table, y = shops(300)
    model = mlp(max_epochs=2).fit(table, y)
    script = """
import pickle, sys
model, table, expected = pickle.load(sys.stdin.buffer)
assert (model.predict(table) == expected).all()
assert "torch" not in sys.modules
"""
    given = pickle.dumps((model, table, model.predict(table)))
    subprocess.run([sys.executable, "-c", script], input=given, check=True)


def test_without_torch_the_remedy_is_given(monkeypatch):
    monkeypatch.setattr("qmodels_plugins.mlp.model.find_spec", lambda name: None)
    with pytest.raises(qmodels.MissingDependencyError, match="pip install torch"):
        mlp().fit(*shops(50))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_trains_as_the_cpu_does():
    table, y = shops()
    on_gpu, on_cpu = (mlp(device=name).fit(table, y).score(table, y) for name in ("cuda", "cpu"))
    assert on_gpu == pytest.approx(on_cpu, rel=0.1)


def test_blas_threads_change_no_digit():
    table, y = shops(300)
    model = mlp(max_epochs=2).fit(table, y)
    with threadpool_limits(1):
        expected = model.predict_quantiles(table)
    with threadpool_limits(2):
        np.testing.assert_array_equal(model.predict_quantiles(table), expected)
