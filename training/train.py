"""Train the outliner's two networks, and write their weights. Run it again to resume."""

import argparse
import copy
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn import functional

from nenomimo.io.atomic import replacing
from training.annotator import Episode, Scenes
from training.network import Prior
from training.shapes import Draw

_BATCH = 7  # for each worker
_RATE, _ADAM_RATE, _DECAY = 0.012, 0.003, 0.03
_WARM_UP, _COOLING = 60, 0.55  # steps, and the share of the run in which the rate falls
_SAVE_EVERY = 100


class Learner:
    """One network, its optimisers, and the episodes that it is in the middle of."""

    def __init__(self, axes: int, scenes: Scenes, draw: Draw) -> None:
        self._layout = torch.channels_last_3d if axes == 3 else torch.channels_last
        self.network = Prior(axes).to(memory_format=self._layout)
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self._filters = [p for p in self.network.parameters() if p.ndim > 2]
        self._momenta = [torch.zeros_like(p) for p in self._filters]
        others = [p for p in self.network.parameters() if p.ndim <= 2]
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01)
        self._flat, self._scenes, self._draw = axes == 2, scenes, draw
        self._episodes: list[Episode] = []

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
        """Learn from one look in each episode, and return their mean Dice."""
        while len(self._episodes) < _BATCH:
            self._episodes.append(Episode(self._scenes, self._draw, self._flat))
        examples = zip(*(episode.example() for episode in self._episodes), strict=True)
        maps, truth, beyond, real = (torch.from_numpy(np.array(x, np.float32)) for x in examples)
        flat = (maps[:, :, 0] if self._flat else maps).contiguous(memory_format=self._layout)
        odds, quality = self.network(flat)
        loss, dice = _loss(odds.view_as(truth), quality, maps, truth, beyond, real)
        self.network.zero_grad()
        loss.backward()
        self._update(rate)
        answers = zip(self._episodes, odds.view_as(truth).sigmoid().numpy(force=True), strict=True)
        self._episodes = [episode for episode, answer in answers if episode.respond(answer)]
        return dice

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


def _loss(
    odds: Tensor, quality: Tensor, maps: Tensor, truth: Tensor, beyond: Tensor, real: Tensor
) -> tuple[Tensor, float]:
    """Cross-entropy, most of all near marks, soft Dice, and how well the Dice was foreseen."""
    space, probability = (1, 2, 3), odds.sigmoid()
    weights = 1 + maps[:, 9] + maps[:, 10]
    entropy = functional.binary_cross_entropy_with_logits(odds, truth, weights, reduction="none")
    size = truth.sum(space)
    soft = (2 * (probability * truth).sum(space) + 1) / (probability.sum(space) + size + 1)
    scale = 0.7 / (size / truth[0].numel() + 0.08)  # a small region counts as much as a large one
    found = odds.detach() > 0
    dice = real * 2 * (found * truth).sum(space) / (found.sum(space) + size + beyond + 1e-3)
    judged = functional.binary_cross_entropy_with_logits(quality, dice)
    return (real * (scale * entropy.mean(space) + 1 - soft)).mean() + 0.4 * judged, float(
        dice.mean()
    )


def train(
    rank: int, workers: int, meeting: str, steps: int, checkpoint: Path, output: Path
) -> None:
    """One worker's share of the run."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    if workers > 1:
        distributed.init_process_group("gloo", meeting, world_size=workers, rank=rank)
    saved: Any = torch.load(checkpoint, weights_only=True) if checkpoint.exists() else {"step": 0}
    rng = np.random.default_rng([rank, saved["step"]])
    scenes = Scenes(rng)
    learners = {"volume": Learner(3, scenes, Draw(rng)), "slice": Learner(2, scenes, Draw(rng))}
    for name in learners.keys() & saved.keys():
        learners[name].restore(saved[name])

    scores, started = [], time.monotonic()
    for step in range(saved["step"] + 1, steps + 1):
        rate = min(step / _WARM_UP, 1, (1 - step / steps) / _COOLING + 0.02)
        scores.append([learner.step(rate) for learner in learners.values()])
        if rank == 0 and (step % _SAVE_EVERY == 0 or step == steps):
            with replacing(checkpoint) as draft:
                torch.save(
                    {n: each.state() for n, each in learners.items()} | {"step": step}, draft
                )
            write_weights(output, {name: each.average for name, each in learners.items()})
            dice = np.mean(scores[-_SAVE_EVERY:], axis=0).round(3)
            print(f"step {step}, {time.monotonic() - started:.0f} s, Dice {dice}", flush=True)


def write_weights(path: Path, networks: dict[str, Prior]) -> None:
    """As plain arrays of half precision."""
    arrays: dict[str, Any] = {
        f"{name}.{key}": values.astype(np.float16)
        for name, network in networks.items()
        for key, values in network.arrays().items()
    }
    with replacing(path) as draft:
        np.savez(draft, **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the weights, as .npz")
    parser.add_argument("--steps", type=int, default=9800)
    parser.add_argument("--workers", type=int, default=2, help="processes, with one core each")
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.pt"))
    given = parser.parse_args()
    # The workers read these as they start. Without the last two, most time goes to page faults.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(1 << 30), MALLOC_TRIM_THRESHOLD_=str(1 << 31))
    if sys.platform == "linux":  # the workers talk over the loopback alone
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    with tempfile.TemporaryDirectory() as folder:
        meeting = Path(folder, "meeting").as_uri()
        arguments = given.workers, meeting, given.steps, given.checkpoint, given.output
        torch.multiprocessing.spawn(train, arguments, given.workers)


if __name__ == "__main__":
    main()
