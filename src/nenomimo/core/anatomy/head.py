"""Find the brain in a head, with a small network that has learnt from synthetic heads.

Arrays are 3D, and spacing is in mm.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from nenomimo.core.anatomy.cube import CELLS, FILL, FLAT_CELLS, Cube, network_input
from nenomimo.core.image.boxes import bounding_box, corners, sides
from nenomimo.core.image.morphology import fill_holes, grown, main_parts
from nenomimo.core.image.orientation import Orientation
from nenomimo.core.image.unet import guided_odds, network_for
from nenomimo.core.kernels.jit import Array
from nenomimo.core.work import serial_blas

_FLAT = 20  # an array that is this many times as long as it is thick is seen as one slice
_CLOSEST = 180.0  # mm: the least side of a close look, though a slab may show little brain
_APART = 0.05  # of the largest part: smaller ones are dropped. In a slice, lobes may lie apart.
_ALONE = 0.82  # of a scan: a brain that fills this much has no skull around it
_CUT_FACE = 0.08  # of a face of the box around a scan: a neck or a slab runs out of view there
# What has padding all round is whole, and few whole heads are mostly brain. From the brain's share
# of it, to the odds against a skull.
_NO_NECK = ((0.42, 0.55), (1.0, 2.5))
_NO_SIGN = 0.02  # no middle slice is this likely to show a head: the volume need not be looked at


@dataclass(frozen=True, eq=False)
class Look:
    """What the network makes of one cube."""

    cube: Cube
    odds: Array
    seen: Array  # the cells that the scan covers
    surrounded: float  # the probability that there is a brain, and something around it

    @classmethod
    def at(cls, image: Array, mask: Array, spacing: tuple[float, ...], cube: Cube) -> Look:
        """Run the network."""
        maps = network_input(image, mask, spacing, cube)
        weights, verdict = network_for("anatomy/brain.npz", cube.cells == FLAT_CELLS)(maps)
        return cls(cube, guided_odds(weights, maps, cube.cells), maps[-1] > -0.5, verdict)

    @cached_property
    def brain(self) -> Array:
        """Its cells, without islands or holes."""
        return fill_holes(main_parts((self.odds > 0) & self.seen, _APART))

    @property
    def clarity(self) -> float:
        """The Dice that the brain's cells would have, if the network's probabilities were right."""
        chances = expit(self.odds) * self.seen
        return float(2 * chances[self.brain].sum() / (chances.sum() + self.brain.sum() + 1e-6))


class Head:
    """A scan that may show one."""

    def __init__(self, image: Array, mask: Array, spacing: tuple[float, ...]) -> None:
        lengths = np.multiply(mask.shape, spacing)
        thin = int(np.argmin(lengths * np.greater(mask.shape, 1)))
        self._flat = bool(mask.shape[thin] < 3 or _FLAT * lengths[thin] < lengths.max())
        self._turn = _first(thin if self._flat else 0)
        self._image, self._mask = self._turn.apply(image), self._turn.apply(mask)
        self._spacing = self._turn.permuted(spacing)

    @cached_property
    def _wide(self) -> Look:
        return _whole_look(self._image, self._mask, self._spacing, self._flat)

    @cached_property
    def close(self) -> Look:
        """A second look, at a cube that fits the brain."""
        wide = self._wide
        if not wide.brain.any():
            return wide
        box = bounding_box(wide.brain)
        middle = corners(box).mean(axis=0)
        centre = wide.cube.centre + (middle - (np.array(wide.cube.cells) - 1) / 2) * wide.cube.step
        side = max(max(sides(box)) * wide.cube.step / FILL, min(wide.cube.side, _CLOSEST))
        with serial_blas():
            return Look.at(
                self._image, self._mask, self._spacing, Cube(centre, side, wide.cube.cells)
            )

    @cached_property
    def surrounded(self) -> float:
        """The probability that there is a brain, with a skull or anything else around it."""
        if sorted(self._mask.shape)[1] < 16:
            return 0.0
        if not self._flat and not any(self._middle_slice(axis) > _NO_SIGN for axis in range(3)):
            return 0.0
        share = self._wide.brain.sum() / max(self._wide.seen.sum(), 1)
        if self._wide.surrounded < _NO_SIGN or not 0 < share < _ALONE:
            return 0.0
        chance = (self._wide.surrounded + self.close.surrounded) / 2
        faces = (self._mask.take(end, axis).mean() for axis in range(3) for end in (0, -1))
        if self._flat or max(faces) > _CUT_FACE:
            return chance
        return chance / (chance + (1 - chance) * float(np.interp(share, *_NO_NECK)))

    def _middle_slice(self, axis: int) -> float:
        turn, middle = _first(axis), self._mask.shape[axis] // 2
        image, mask = (turn.apply(x)[middle : middle + 1] for x in (self._image, self._mask))
        return _whole_look(image, mask, turn.permuted(self._spacing), True).surrounded

    def brain(self) -> Array:
        """Its voxels."""
        look = self.close
        inner, outer = (grown(look.brain, (1, 1, 1), cells) for cells in (-1, 1.8))
        odds = np.where(inner, np.maximum(look.odds, 3), np.where(outer, look.odds, -9))
        inside = look.cube.spread(odds, self._mask.shape, self._spacing) > 0
        return np.ascontiguousarray(self._turn.inverse.apply(inside & self._mask))


def _first(axis: int) -> Orientation:
    return Orientation.of([axis, *(other for other in range(3) if other != axis)])


def _whole_look(image: Array, mask: Array, spacing: tuple[float, ...], flat: bool) -> Look:
    centre = (np.array(mask.shape) - 1) / 2 * spacing
    side = float(np.multiply(mask.shape, spacing)[flat:].max())
    with serial_blas():
        return Look.at(image, mask, spacing, Cube(centre, side, FLAT_CELLS if flat else CELLS))
