"""The outliner's networks learn from one look in each of a few episodes at a time."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from nenomimo.core.outline.evidence import GUIDES, INPUTS
from training.learner import Lesson, answered, batch
from training.network import UNet
from training.outlines.annotator import Episode
from training.outlines.scenes import Scene, draw_scene
from training.shapes import Draw, Stock

STEPS = 9800
_BATCH = 7  # for each worker
_VOLUMES = ((32, 1, 1), (48, 2, 2), (96, 2, 0))
_SLICES = ((32, 1, 1), (48, 1, 1), (64, 1, 1), (96, 2, 0))


def lessons(rng: np.random.Generator) -> list[Lesson]:
    """For volumes, and for slices."""
    scenes = Stock(draw_scene, rng, size=120, uses=45)
    return [_Outlining(scenes, Draw(rng), flat) for flat in (False, True)]


class _Outlining:
    """The verdict is the Dice that the network expects of its own outline."""

    def __init__(self, scenes: Stock[Scene], draw: Draw, flat: bool) -> None:
        self.network = UNet(3 - flat, _SLICES if flat else _VOLUMES, INPUTS, GUIDES)
        self._scenes, self._draw, self._flat = scenes, draw, flat
        self._episodes: list[Episode] = []

    def loss(self) -> tuple[Tensor, float]:
        while len(self._episodes) < _BATCH:
            self._episodes.append(Episode(self._scenes, self._draw, self._flat))
        maps, truth, beyond, real = batch([episode.example() for episode in self._episodes])
        odds, quality = answered(self.network, maps)
        answers = zip(self._episodes, odds.sigmoid().numpy(force=True), strict=True)
        self._episodes = [episode for episode, answer in answers if episode.respond(answer)]
        return _loss(odds, quality, maps, truth, beyond, real)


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
