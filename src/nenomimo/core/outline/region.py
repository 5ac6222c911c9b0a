"""A region as log-odds, and its outline once corrections are added."""

import numpy as np

from nenomimo.core.image.boxes import bounding_box, box_of, corner, holds, union
from nenomimo.core.image.morphology import fill_holes, main_parts, parts, signed_depth
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.corrections import FAR, Hint, strengths, strokes
from nenomimo.core.outline.looks import Looks, Patch
from nenomimo.core.outline.region_model import CERTAIN

_MAIN_SHARE = 0.3  # of the largest part's size: smaller parts are dropped, unless clicked


class Region:
    """Log-odds before any correction, and the parts of them that count."""

    def __init__(self, odds: Patch, kept: Array) -> None:
        self.odds, self.kept = odds, Patch(odds.box, kept)
        self._hints: dict[tuple[bytes, int], Hint] = {}

    @classmethod
    def tidied(cls, odds: Patch, allowed: Array) -> "Region":
        """The main parts, with their holes filled."""
        values = np.where(allowed[odds.box], odds.values, -CERTAIN)
        kept = fill_holes(main_parts(values > 0, _MAIN_SHARE)) & allowed[odds.box]
        return cls(Patch(odds.box, np.where(kept, np.maximum(values, 0.01), values)), kept)

    @classmethod
    def of_mask(cls, looks: Looks, mask: Array) -> "Region":
        """A given mask, which is least certain at its surface."""
        box = looks.around(bounding_box(mask), 4) if mask.any() else (slice(0, 1),) * 3
        odds = CERTAIN / 4 * signed_depth(mask[box], looks.spacing, 4.0)
        return cls(Patch(box, odds), mask[box])

    def at_points(self, points: Array) -> "Region":
        """Only the parts that hold some points."""
        numbers, _ = parts(self.kept.values)
        at = points[holds(self.kept.box, points)] - corner(self.kept.box)
        return Region(self.odds, np.isin(numbers, numbers[*at.T]) & self.kept.values)

    def joined(self, other: "Region") -> "Region":
        """Both regions."""
        if not self.kept.values.any():
            return other
        box = union([self.odds.box, other.odds.box])
        odds = np.maximum(self.odds.on(box, -CERTAIN), other.odds.on(box, -CERTAIN))
        return Region(Patch(box, odds), self.kept.on(box, False) | other.kept.on(box, False))

    def _odds_at(self, points: Array) -> Array:
        """The log-odds at some points."""
        out, on = np.full(len(points), -CERTAIN), holds(self.odds.box, points)
        out[on] = self.odds.values[*(points[on] - corner(self.odds.box)).T]
        return out

    def gap(self, looks: Looks, points: Array, sign: int) -> float:
        """How far the middle one of some points is from being on the side that they ask for."""
        point = points[len(points) // 2]
        box = looks.around(box_of(point[np.newaxis]), FAR)
        right = self.kept.on(box, False) == (sign > 0)
        offsets = [
            (np.arange(s.start, s.stop) - p) * h
            for s, p, h in zip(box, point, looks.spacing, strict=True)
        ]
        squares = np.asarray(sum(np.ix_(*(offset**2 for offset in offsets))))
        return float(np.sqrt(squares.min(where=right, initial=FAR**2)))

    def corrected(self, looks: Looks, inside: Array, outside: Array) -> Patch:
        """The mask after clicks and strokes. Each one's influence is kept for the next call."""
        hints = {}
        for sign, marks in ((1, inside), (-1, outside)):
            for points in strokes(marks):
                known = self._hints.get(key := (points.tobytes(), sign))
                hints[key] = known or Hint(looks, points, sign, self.gap(looks, points, sign))
        self._hints = hints
        found = strengths([*hints.values()], [self._odds_at(h.points) for h in hints.values()])
        acting = [(hint, force) for hint, force in zip(hints.values(), found, strict=True) if force]

        boxes = [self.odds.box, *(hint.box for hint, _ in acting if hint.sign > 0)]
        box = union([*boxes, box_of(inside)] if len(inside) else boxes)
        odds = self.odds.on(box, -CERTAIN)
        for hint, force in acting:
            odds += np.float32(hint.sign * force) * hint.influence.on(box, 0)
        mask, marked = (odds > 0) & looks.mask[box], tuple((inside - corner(box)).T)
        mask[marked] = True
        numbers, sizes = parts(mask)
        wanted = np.bincount(numbers[self.kept.on(box, False)], minlength=sizes.size) > 0
        wanted[numbers[marked]], wanted[0] = True, False
        return Patch(box, wanted[numbers])
