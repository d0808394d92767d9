"""The pinball loss and the sorting head as torch modules, for any network."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from qmodels import InputError


class PinballLoss(nn.Module):
    """The pinball loss, summed over levels and averaged over rows. Lower is better.

    Predictions are (..., levels), and targets and weights (...): nothing is broadcast. Weights
    multiply the rows' losses, so give them a mean of 1.
    """

    levels: Tensor

    def __init__(self, quantiles: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("levels", torch.as_tensor(quantiles, dtype=torch.float64))
        if self.levels.ndim != 1 or not ((self.levels > 0) & (self.levels < 1)).all():
            raise InputError(f"quantiles={quantiles!r} must be a list of levels between 0 and 1.")

    def forward(self, predictions: Tensor, y: Tensor, weights: Tensor | None = None) -> Tensor:
        if predictions.shape != (*y.shape, len(self.levels)):
            raise InputError(
                f"Predictions of shape {tuple(predictions.shape)} do not match targets of shape "
                f"{tuple(y.shape)} at {len(self.levels)} levels. Pass (rows, levels) and (rows,)."
            )
        if weights is not None and weights.shape != y.shape:
            raise InputError(f"Weights of shape {tuple(weights.shape)} must be shaped as y.")
        gaps = y[..., None] - predictions
        losses = (gaps * (self.levels.to(gaps) - (gaps < 0).to(gaps))).sum(-1)
        return (losses if weights is None else losses * weights).mean()


class SortedHead(nn.Linear):
    """A linear layer with an output for each level, sorted so that rising levels never cross."""

    def __init__(self, in_features: int, n_levels: int) -> None:
        super().__init__(in_features, n_levels)

    def forward(self, input: Tensor) -> Tensor:
        return sort_levels(super().forward(input))


def sort_levels(outputs: Tensor) -> Tensor:
    """Sort the last dimension."""
    # Sorting costs a fifth of a training step, and outputs are mostly in order already.
    return outputs if (outputs.diff() >= 0).all() else outputs.sort().values
