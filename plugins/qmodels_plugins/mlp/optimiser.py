"""Adam in the eigenbasis of each weight matrix's gradients: SOAP (Vyas et al., 2024).

It takes several times fewer steps than Adam, and goes on improving where the data have almost no
noise. torch's own optimisers know nothing of a leading dimension of independent members.
"""

import torch
from torch import Tensor

MOMENTUM = 0.9
VARIANCE_MEMORY = 0.98
BASIS_MEMORY = 0.95
STEPS_PER_BASIS = 40
# A longer side of a matrix would cost more to rotate than it gains.
MAX_ROTATED = 200


class Soap:
    """Steps one (members, ...) weight. With `rotate=False`, this is plain Adam."""

    def __init__(self, weight: Tensor, rotate: bool) -> None:
        self.weight, self.n_steps = weight, 0
        self.mean, self.variance = torch.zeros_like(weight), torch.zeros_like(weight)
        self.bases = {
            axis: torch.diag_embed(weight.new_ones(len(weight), weight.shape[axis]))
            for axis in (1, 2)
            if rotate and 0 < weight.shape[axis] <= MAX_ROTATED
        }
        self.covariances = {axis: torch.zeros_like(basis) for axis, basis in self.bases.items()}

    def step(self, gradient: Tensor, rate: float) -> None:
        if self.n_steps % 2 == 0:
            for axis, covariance in self.covariances.items():
                side = gradient if axis == 1 else gradient.mT
                covariance.baddbmm_(side, side.mT, beta=BASIS_MEMORY)
        if self.n_steps in (4, 10) or self.n_steps % STEPS_PER_BASIS == 0:
            self._update_bases()
        self.n_steps += 1
        gradient = self._rotate(gradient)
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.variance.mul_(VARIANCE_MEMORY).addcmul_(gradient, gradient, value=1 - VARIANCE_MEMORY)
        start_up = (1 - VARIANCE_MEMORY**self.n_steps) ** 0.5 / (1 - MOMENTUM**self.n_steps)
        direction = self._rotate(self.mean / self.variance.sqrt().add_(1e-9), back=True)
        self.weight.sub_(direction, alpha=rate * start_up)

    def _rotate(self, matrix: Tensor, back: bool = False) -> Tensor:
        for axis, basis in self.bases.items():
            turn = basis.mT if back else basis
            matrix = torch.bmm(turn.mT, matrix) if axis == 1 else torch.bmm(matrix, turn)
        return matrix

    def _update_bases(self) -> None:
        """One step of power iteration, largest eigenvalues first."""
        mean = self._rotate(self.mean, back=True)
        for axis, basis in self.bases.items():
            image = self.covariances[axis] @ basis
            # Adding a little of the old basis keeps the directions that no gradient has touched.
            image = image / (image.abs().amax((1, 2), keepdim=True) + 1e-30) + 1e-6 * basis
            order = (image * basis).sum(1).argsort(descending=True)
            self.variance = self.variance.take_along_dim(order.unsqueeze(3 - axis), axis)
            self.bases[axis] = torch.linalg.qr(image.take_along_dim(order[:, None], 2)).Q
        self.mean = self._rotate(mean)
