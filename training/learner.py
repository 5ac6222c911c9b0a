"""Gradient steps for one network: Muon for its filters, and AdamW for the rest."""

import copy
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, distributed

from training.network import UNet

_RATE, _ADAM_RATE, _DECAY = 0.012, 0.003, 0.03


class Lesson(Protocol):
    """What one network is to learn."""

    network: UNet

    def loss(self) -> tuple[Tensor, float]:
        """That of a new batch, and a score to report."""


def batch(examples: list[tuple[Any, ...]]) -> list[Tensor]:
    """Each field of some examples as a tensor."""
    return [torch.from_numpy(np.array(each, np.float32)) for each in zip(*examples, strict=True)]


def answered(network: UNet, maps: Tensor) -> tuple[Tensor, Tensor]:
    """Log-odds (batch, z, y, x) and verdicts, for volumes or for slices with a depth of 1."""
    flat = maps.shape[2] == 1
    layout = torch.channels_last if flat else torch.channels_last_3d
    odds, verdict = network((maps[:, :, 0] if flat else maps).contiguous(memory_format=layout))
    return odds.view_as(maps[:, 0]), verdict


class Learner:
    """One network, its running average, and its optimisers."""

    def __init__(self, lesson: Lesson, flat: bool) -> None:
        layout = torch.channels_last if flat else torch.channels_last_3d
        self._lesson, self.network = lesson, lesson.network.to(memory_format=layout)
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self._filters = [p for p in self.network.parameters() if p.ndim > 2]
        self._momenta = [torch.zeros_like(p) for p in self._filters]
        others = [p for p in self.network.parameters() if p.ndim <= 2]
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01)

    def state(self) -> dict[str, Any]:
        """What a checkpoint keeps."""
        parts = {"network": self.network, "average": self.average, "adam": self._adam}
        return {name: part.state_dict() for name, part in parts.items()} | {
            "momenta": self._momenta
        }

    def restore(self, state: dict[str, Any]) -> None:
        """The reverse of `state`."""
        for name, part in (
            ("network", self.network),
            ("average", self.average),
            ("adam", self._adam),
        ):
            part.load_state_dict(state[name])
        self._momenta = state["momenta"]

    def step(self, rate: float) -> float:
        """Learn from one batch, and return its score."""
        loss, score = self._lesson.loss()
        self.network.zero_grad()
        loss.backward()
        self._update(rate)
        return score

    @torch.no_grad()
    def _update(self, rate: float) -> None:
        gradients = [p.grad for p in self.network.parameters() if p.grad is not None]
        total = torch.cat([gradient.flatten() for gradient in gradients])
        if distributed.is_initialized():
            distributed.all_reduce(total)
        total = total.nan_to_num_() / total.norm().clamp(min=2)
        for gradient, part in zip(
            gradients, total.split([g.numel() for g in gradients]), strict=True
        ):
            gradient.copy_(part.view(gradient.shape))
        self._adam.param_groups[0]["lr"] = _ADAM_RATE * rate
        self._adam.step()
        for weights, momentum in zip(self._filters, self._momenta, strict=True):  # Muon
            momentum.lerp_(weights.grad, 0.08)
            direction = _orthogonal(weights.grad.lerp(momentum, 0.92).flatten(1))
            weights.mul_(1 - _RATE * rate * _DECAY).sub_(
                direction.view(weights.shape), alpha=_RATE * rate
            )
        pairs = zip(
            self.average.state_dict().values(), self.network.state_dict().values(), strict=True
        )
        for mean, now in pairs:
            mean.lerp_(now, 0.02) if mean.is_floating_point() else mean.copy_(now)


def _orthogonal(matrix: Tensor) -> Tensor:
    """About the nearest matrix with orthonormal rows, by Newton-Schulz steps on its Gram matrix."""
    matrix = matrix / (matrix.norm() + 1e-9)
    gram = matrix @ matrix.T
    total = identity = torch.eye(len(gram))
    for _ in range(5):
        step = 3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram
        total, gram = step @ total, step @ gram @ step
    return total @ matrix
