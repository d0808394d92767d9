import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import qmodels
from qmodels.model import blocks

MODELS = {
    "linear": qmodels.create("linear"),
    "auto": qmodels.AutoQuantiles(models=["linear", "constant"]),
    "cv+": qmodels.Conformal("linear", method="cv+", by="shop"),
    "adapter": qmodels.ResidualAdapter(Ridge(), width="constant"),
}


def shops(n_rows):
    rng = np.random.default_rng(n_rows)
    X = pd.DataFrame({"x": rng.random(n_rows), "shop": rng.choice(["a", "b"], n_rows)})
    return X, X["x"] + (X["shop"] == "a") + rng.normal(size=n_rows)


def answers(model, X, y):
    return np.c_[model.predict_quantiles(X), model.predict_cdf(X, y), model.sample(X, 2, 0)]


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_blocks_give_the_answers_of_the_whole_table(model, monkeypatch):
    model.fit(*shops(300))
    whole = answers(model, *shops(50))
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 7)
    np.testing.assert_allclose(answers(model, *shops(50)), whole, atol=1e-12)


def test_a_sparse_table_is_cut_too(monkeypatch):
    X, y = shops(300)
    X = sparse.csr_array(X[["x"]].to_numpy())
    model = qmodels.create("linear").fit(X, y)
    whole = answers(model, X, y)
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 70)
    np.testing.assert_allclose(answers(model, X, y), whole, atol=1e-12)


def test_a_model_sees_one_block_at_a_time_in_the_layout_of_a_short_table():
    seen = []

    class Watched(qmodels.BaseQuantileModel):
        def _fit(self, X, rows):
            pass

        def _predict(self, X, levels):
            seen.append((len(X), X.flags.f_contiguous))
            return np.zeros((len(X), len(levels)))

    Watched().fit(*shops(300)).predict(shops(blocks.BLOCK_ROWS + 5)[0])
    assert seen == [(blocks.BLOCK_ROWS, True), (5, True)]


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_far_rows_in_every_block_give_one_warning(model, monkeypatch):
    model.fit(*shops(300))
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 7)
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict(shops(50)[0].assign(x=99.0))
    assert [one.category for one in caught] == [qmodels.ExtrapolationWarning]
