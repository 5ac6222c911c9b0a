"""Clicks and scribbles, which shift the log-odds of nearby voxels that look like theirs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from nenomimo.core.image.boxes import Box, box_of, corner, holds, sides
from nenomimo.core.image.filters import along, gaussian_weights
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.looks import Looks, Patch

FAR = 15.0  # mm: no influence is wider, and it ends at _CUT times its width
_CUT = 2.5
_ALIKE = 0.15  # the width of the influence in intensity, as a share of the scan's range
_BLIND = 1 / 3  # the share of the influence that is a plain ball, whatever voxels look like
_MARGIN = 5.0  # the log-odds that a correction gives its own voxels


def strokes(points: Array) -> list[Array]:
    """Points (n, 3) in groups that touch, in the order of each group's first point."""
    if len(points) == 0:
        return []
    pairs = KDTree(points).query_pairs(1, p=np.inf, output_type="ndarray")
    _, group = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(points),) * 2))
    return np.split(points[np.argsort(group, kind="stable")], np.cumsum(np.bincount(group))[:-1])


@dataclass(frozen=True, eq=False)
class Hint:
    """A click or a stroke."""

    looks: Looks
    points: Array
    sign: int  # 1 inside, -1 outside
    gap: float  # to the outline that it corrects: the further, the larger the error around it

    @property
    def reach(self) -> float:
        """The width of its influence."""
        return min(max(8, 2 * self.looks.voxel) + 1.5 * self.gap, max(FAR, 4 * self.looks.voxel))

    @property
    def box(self) -> Box:
        """Beyond this it changes nothing."""
        return self.looks.around(box_of(self.points), _CUT * self.reach)

    @cached_property
    def influence(self) -> Patch:
        """1 at the points, falling with distance and with any difference in looks."""
        box, own = self.box, tuple((self.points - corner(self.box)).T)
        unlike = np.zeros(sides(box), np.float32)
        for values in self.looks.on(box):
            spread = _ALIKE**2 + values[own].var()
            unlike += (values - values[own].mean()) ** 2 / np.float32(2 * spread * self.looks.count)
        edge = np.float32(np.exp(-(_CUT**2) / 2))
        far = np.maximum(self._nearness(self.reach) - edge, 0) / (1 - edge)
        close = self._nearness(0.8 * min(max(self.gap, self.looks.voxel), 0.8 * self.reach))
        return Patch(box, _BLIND * close + (1 - _BLIND) * far * np.exp(-unlike))

    def _nearness(self, width: float) -> Array:
        tight = box_of(self.points)
        marks = np.zeros(sides(tight), np.float32)
        marks[*(self.points - corner(tight)).T] = 1
        matrices = [
            gaussian_weights(
                np.arange(out.start, out.stop) * step, np.arange(of.start, of.stop) * step, width
            )
            for out, of, step in zip(self.box, tight, self.looks.spacing, strict=True)
        ]
        spread = along(marks, matrices)
        return np.minimum(spread / spread[*(self.points - corner(self.box)).T].min(), 1)


def strengths(hints: list[Hint], odds: list[Array]) -> Array:
    """How strongly each hint must act for all to hold, given the log-odds at their points.

    A hint that holds already does nothing.
    """
    found = np.zeros(len(hints))
    if not hints:
        return found
    points, values = np.concatenate([hint.points for hint in hints]), np.concatenate(odds)
    ends = np.cumsum([0, *(len(hint.points) for hint in hints)])
    active = np.zeros(len(hints), bool)
    for _ in range(30):  # projected Gauss-Seidel
        moved = 0.0
        for i, hint in enumerate(hints):
            held = np.quantile(hint.sign * values[ends[i] : ends[i + 1]], 0.1)
            active[i] |= held <= 0
            if active[i] and (change := max(_MARGIN - held, -found[i])):
                reached = holds(hint.box, points)
                at = tuple((points[reached] - corner(hint.box)).T)
                values[reached] += hint.sign * change * hint.influence.values[at]
                found[i] += change
                moved = max(moved, abs(change))
        if moved < 0.02:
            break
    return found
