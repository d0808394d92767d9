"""The network's weights and its forward pass, for NumPy and torch alike.

Every weight has a leading dimension for the members, so one batched product serves them all.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from qmodels import one_thread
from qmodels_plugins.mlp.inputs import InputEncoder, Inputs

Weights = dict[str, Any]

CATEGORY_WIDTH = 6
WAVES_PER_FEATURE = 4
# Wide tables get fewer waves for each feature, to keep the first layer small.
MAX_WAVES = 160
# The layers of this many rows stay in the cache.
BLOCK_ROWS = 256


class Operations(NamedTuple):
    """The functions that NumPy and torch spell differently."""

    affine: Callable[..., Any]  # (bias, x, matrix)
    silu: Callable[..., Any]
    cos: Callable[..., Any]
    exp: Callable[..., Any]
    join: Callable[..., Any]  # (arrays, axis)
    sort: Callable[..., Any]


def _affine(bias: np.ndarray, x: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    product = x @ matrix
    product += bias
    return product


def _silu(x: np.ndarray) -> np.ndarray:
    """x / (1 + exp(-x)), by way of tanh, which is vectorised and cannot overflow."""
    half = x / 2
    silu = np.tanh(half)
    silu += 1
    silu *= half
    return silu


def _cos(angles: np.ndarray) -> np.ndarray:
    """Only this is in float32. In a product of matrices, its rounding would vary with the batch."""
    return np.cos(angles.astype(np.float32))


NUMPY = Operations(_affine, _silu, _cos, np.exp, np.concatenate, np.sort)


def initial_weights(
    encoder: InputEncoder,
    hidden: Sequence[int],
    levels: np.ndarray,
    n_members: int,
    embeddings: bool,
    rng: np.random.Generator,
) -> Weights:
    n_columns, n_continuous = len(encoder.order), encoder.n_continuous
    weights = {"importance": np.ones((n_members, 1, n_columns))}
    if embeddings and n_continuous:
        n_waves = np.clip(MAX_WAVES // n_continuous, 1, WAVES_PER_FEATURE)
        shape = (n_members, 1, n_waves, n_continuous)
        weights["frequency"] = rng.normal(scale=3, size=shape)
        weights["phase"] = rng.uniform(-np.pi, np.pi, shape)
        # Faint at first, so that waves grow only where the data ask for them.
        weights["amplitude"] = np.full(shape, 0.1)
        n_columns += n_waves * n_continuous
    if encoder.slots:
        weights["table"] = np.zeros((n_members, encoder.n_slots, CATEGORY_WIDTH))
        n_columns += len(encoder.slots) * CATEGORY_WIDTH
    for layer, (n_in, n_out) in enumerate(pairwise([n_columns, *hidden, len(levels) + 2])):
        scale = (0.1 if layer == len(hidden) else 1) / np.sqrt(max(n_in, 1))
        weights[f"matrix{layer}"] = rng.normal(scale=scale, size=(n_members, n_in, n_out))
        weights[f"bias{layer}"] = np.zeros((n_members, 1, n_out))
    # The offsets start as the quantiles of a normal distribution with unit mean deviation.
    weights[f"bias{len(hidden)}"][..., 2:] = 1.25 * ndtri(levels) / 0.3
    return weights


def forward(weights: Weights, inputs: Inputs, use: Operations) -> Any:
    """The sorted (members, rows, levels) quantiles of (members or 1, rows, ...) inputs."""
    hidden = _embed(weights, inputs, use)
    for layer in range(sum(name.startswith("matrix") for name in weights)):
        hidden = use.silu(hidden) if layer else hidden
        hidden = use.affine(weights[f"bias{layer}"], hidden, weights[f"matrix{layer}"])
    # Each level has its own output, but a shared centre and log width let all rows teach both.
    center, log_width, offsets = hidden[..., :1], hidden[..., 1:2], hidden[..., 2:]
    return center + 0.3 * use.exp(log_width.clip(max=8)) * use.sort(offsets)


@one_thread()
def predict_members(weights: Weights, inputs: Inputs) -> np.ndarray:
    """Every member's quantiles for the same rows."""
    weights = {name: weight.astype(float) for name, weight in weights.items()}
    starts = range(0, max(len(inputs.numbers), 1), BLOCK_ROWS)
    blocks = (inputs.take(np.s_[None, start : start + BLOCK_ROWS]) for start in starts)
    return np.concatenate([forward(weights, block, NUMPY) for block in blocks], axis=1)


def _embed(weights: Weights, inputs: Inputs, use: Operations) -> Any:
    parts = [inputs.numbers * weights["importance"]]
    if "frequency" in weights:
        # Learnt waves let a smooth network draw sharp features (Gorishniy et al., 2022).
        continuous = parts[0][:, :, None, : weights["frequency"].shape[-1]]
        angles = continuous * weights["frequency"] + weights["phase"]
        parts.append(_flatten(use.cos(angles) * weights["amplitude"]))
    if "table" in weights:
        members = np.arange(len(weights["table"]))[:, None, None]
        parts.append(_flatten(weights["table"][members, inputs.slots]))
    return use.join(parts, 2)


def _flatten(embedded: Any) -> Any:
    return embedded.reshape(*embedded.shape[:2], embedded.shape[2] * embedded.shape[3])
