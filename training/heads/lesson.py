"""The brain finder's networks learn from single looks at random heads and bodies."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from nenomimo.core.anatomy.cube import GUIDES, INPUTS
from training.heads.anatomy import Scene, draw_scene
from training.heads.imaging import example
from training.learner import Lesson, answered, batch
from training.network import UNet
from training.shapes import Draw, Stock

STEPS = 2200
_BATCH = 4  # for each worker
_VOLUMES = ((16, 1, 1), (32, 1, 1), (48, 2, 1), (64, 2, 0))
_SLICES = ((16, 1, 1), (32, 1, 1), (48, 1, 1), (64, 1, 1), (64, 2, 0))


def lessons(rng: np.random.Generator) -> list[Lesson]:
    """For volumes, and for slices."""
    scenes = Stock(draw_scene, rng, size=90, uses=50)
    return [_Stripping(scenes, Draw(rng), flat) for flat in (False, True)]


class _Stripping:
    """The verdict is whether there is a brain with something around it to leave out."""

    def __init__(self, scenes: Stock[Scene], draw: Draw, flat: bool) -> None:
        self.network = UNet(3 - flat, _SLICES if flat else _VOLUMES, INPUTS, GUIDES)
        self._scenes, self._draw, self._flat = scenes, draw, flat

    def loss(self) -> tuple[Tensor, float]:
        count = _BATCH * (1 + self._flat)
        examples = (example(self._scenes.any(), self._draw, self._flat) for _ in range(count))
        maps, truth, surrounded = batch([*examples])
        odds, verdict = answered(self.network, maps)
        space, seen = (1, 2, 3), (maps[:, -1] + 1) / 2
        entropy = functional.binary_cross_entropy_with_logits(odds, truth, seen, reduction="none")
        entropy = entropy.sum(space) / (seen.sum(space) + 0.02 * seen[0].numel())
        found, slack = odds.sigmoid() * seen, 0.002 * seen[0].numel()
        dice = (2 * (found * truth).sum(space) + slack) / (
            (found + truth * seen).sum(space) + slack
        )
        judged = functional.binary_cross_entropy_with_logits(verdict, surrounded)
        return (3 * entropy + 1 - dice).mean() + 0.5 * judged, float(dice.detach().mean())
