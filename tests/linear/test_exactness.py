"""The solver against HiGHS on the same linear program."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog
from sklearn.exceptions import ConvergenceWarning

from qmodels_plugins.linear import LinearQuantiles, interior_point

pytestmark = pytest.mark.filterwarnings(
    "ignore::qmodels.SmallSampleWarning", "error::sklearn.exceptions.ConvergenceWarning"
)


def with_rare_dummies(X, rng):
    dummies = np.zeros((len(X), 3))
    dummies[rng.integers(len(X), size=6), [0, 1, 1, 2, 2, 2]] = 1
    return np.c_[X, dummies]


DESIGNS = {
    "normal": lambda X, rng: X,
    "collinear": lambda X, rng: np.c_[X, X.sum(axis=1), np.full(len(X), 3), np.zeros(len(X))],
    "nearly collinear": lambda X, rng: np.c_[X, X[:, 0] + 1e-5 * rng.normal(size=len(X))],
    "all dummies": lambda X, rng: np.eye(4)[rng.integers(4, size=len(X))],
    "rare dummies": with_rare_dummies,
    "leverage": lambda X, rng: rng.standard_cauchy(X.shape),
    "sorted": lambda X, rng: np.sort(X, axis=0),
    "whole numbers": lambda X, rng: X.round(),
}
TARGETS = {
    "normal": lambda mean, rng: rng.normal(mean),
    "fanning": lambda mean, rng: rng.normal(mean, np.abs(mean)),
    "heavy tails": lambda mean, rng: mean + rng.standard_cauchy(len(mean)),
    "counts": lambda mean, rng: rng.poisson(2 + np.tanh(mean)).astype(float),
    "mostly zeros": lambda mean, rng: rng.lognormal(np.tanh(mean)) * (rng.random(len(mean)) < 0.07),
    "exact": lambda mean, rng: mean,
}


def make(design, target, n_rows, n_columns, seed):
    rng = np.random.default_rng(seed)
    X = DESIGNS[design](rng.normal(size=(n_rows, n_columns)), rng)
    return X, TARGETS[target](X @ rng.normal(size=X.shape[1]), rng)


def lowest_objective(X, y, weights, level, alpha, intercept):
    """By duality: the most that y @ d can be, with each d in [level - 1, level] x its weight."""
    X, cost = sparse.csr_array(X), np.full(X.shape[1], alpha * weights.sum())
    balance = {"A_eq": np.ones((1, len(y))), "b_eq": [0]} if intercept else {}
    result = linprog(
        -y,
        sparse.vstack([X.T, -X.T]),
        np.append(cost, cost),
        bounds=np.outer(weights, [level - 1, level]),
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
        **balance,
    )
    return -result.fun / weights.sum()


def assert_optimal(X, y, levels, weights=None, alpha=0.0, intercept=True, checked=slice(None)):
    model = LinearQuantiles(levels, alpha=alpha, fit_intercept=intercept).fit(X, y, weights)
    weights = np.ones(len(y)) if weights is None else weights
    for level, height, slopes in list(zip(levels, model.intercept_, model.coef_, strict=True))[
        checked
    ]:
        gaps = y - X @ slopes - height
        ours = np.average(gaps * (level - (gaps < 0)), weights=weights) + alpha * abs(slopes).sum()
        lowest = lowest_objective(X, y, weights, level, alpha, intercept)
        assert ours == pytest.approx(lowest, rel=1e-9, abs=1e-11 * np.abs(y).mean() + 1e-13)


@settings(max_examples=250, deadline=None, derandomize=True, database=None)
@given(
    design=st.sampled_from(list(DESIGNS)),
    target=st.sampled_from(list(TARGETS)),
    n_rows=st.sampled_from([1, 2, 5, 30, 200]),
    n_columns=st.sampled_from([1, 3, 12, 40]),
    level=st.sampled_from([0.001, 0.1, 0.37, 0.5, 0.95, 0.999]),
    alpha=st.sampled_from([0, 0, 1e-4, 0.02, 1]),
    intercept=st.booleans(),
    is_weighted=st.booleans(),
    is_sparse=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_objective_is_the_linear_programs(
    design, target, n_rows, n_columns, level, alpha, intercept, is_weighted, is_sparse, seed
):
    X, y = make(design, target, n_rows, n_columns, seed)
    weights = np.random.default_rng(seed).lognormal(0, 2, n_rows) if is_weighted else None
    assert_optimal(sparse.csr_array(X) if is_sparse else X, y, [level], weights, alpha, intercept)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("design", DESIGNS)
def test_tall_problems_stay_exact_through_merged_rows(design, target):
    assert_optimal(*make(design, target, 3500, 3, seed=1), [0.001, 0.5, 0.95])


@pytest.mark.parametrize(("alpha", "intercept"), [(0, False), (0.01, True), (0.2, False)])
def test_tall_problems_with_weights_and_a_penalty(alpha, intercept):
    X, y = make("rare dummies", "fanning", 5000, 5, seed=2)
    weights = np.random.default_rng(0).lognormal(size=len(y))
    assert_optimal(X + 1, y, [0.1, 0.999], weights, alpha, intercept)


def test_levels_started_from_their_neighbours_are_exact():
    levels = np.arange(1, 100) / 100
    assert_optimal(*make("normal", "fanning", 4000, 4, seed=3), levels, checked=slice(2, None, 16))


@pytest.mark.parametrize("alpha", [0, 0.003, 0.1])
def test_many_more_columns_than_rows(alpha):
    assert_optimal(*make("normal", "heavy tails", 60, 500, seed=4), [0.25, 0.5], alpha=alpha)


def test_sparse_table_too_large_to_densify():
    rng = np.random.default_rng(5)
    X = sparse.random_array((3000, 100_000), density=2e-5, random_state=rng, format="csr")
    X = sparse.hstack([X, rng.normal(size=(3000, 2))], format="csr")
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=3000)
    assert_optimal(X, y, [0.5], alpha=1.7e-4)


@pytest.mark.parametrize(("alpha", "intercept"), [(0, True), (0, False), (0.001, True)])
def test_many_dummies_beside_nearly_collinear_numbers(alpha, intercept):
    X, y = make("nearly collinear", "fanning", 1500, 3, seed=9)
    rng = np.random.default_rng(9)
    dummies = [np.eye(count)[rng.integers(count, size=len(y))] for count in (3, 40, 60)]
    assert_optimal(np.hstack([X + 5, *dummies]), y, [0.1, 0.5], None, alpha, intercept)


def test_a_wild_target_moves_nothing():
    X, y = make("normal", "normal", 4000, 3, seed=6)
    planes = []
    for wild in (1e3, 1e15):
        y[:5] = wild
        planes.append(LinearQuantiles([0.1, 0.9]).fit(X, y).coef_)
    np.testing.assert_allclose(*planes, atol=1e-9)


@pytest.mark.parametrize("alpha", [0, 0.01, "cv"])
@pytest.mark.parametrize("intercept", [True, False])
def test_scikit_learns_solver_agrees(alpha, intercept):
    X, y = make("normal", "fanning", 151, 4, seed=7)
    X = X * [1, 10, 0.1, 100] + 2
    weights = np.random.default_rng(0).uniform(size=len(y))
    settings = {"alpha": alpha, "fit_intercept": intercept, "random_state": 0}
    ours, theirs = (
        LinearQuantiles([0.1, 0.8], solver=solver, **settings).fit(X, y, weights)
        for solver in ("interior-point", "highs")
    )
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-7)


def test_an_unconverged_fit_warns_once(monkeypatch):
    monkeypatch.setattr(interior_point.solve, "__defaults__", (interior_point.EXACT, 2))
    with pytest.warns(ConvergenceWarning, match="did not converge") as caught:
        LinearQuantiles().fit(*make("normal", "normal", 200, 2, seed=8))
    assert len(caught) == 1
