"""From all of an object's prompts to its region. Each step is kept, so the next one is quick."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial

import numpy as np

from nenomimo.core.image.boxes import Box, bounding_box, holds, sides, union
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.contrasts import Contrasts
from nenomimo.core.outline.corrections import Stroke, corrected, redrawn
from nenomimo.core.outline.cues import Cues, Lasso
from nenomimo.core.outline.first import drawn_box, from_box, from_lassos, section_in
from nenomimo.core.outline.region import Region
from nenomimo.core.work import serial_blas

_KEPT = 6  # regions
# The Dice with a box's own region, below which a first click has chosen another object. It is lower
# for a click outside that region, which is more likely a correction.
_ANOTHER, _QUITE_ANOTHER = 0.95, 0.8
_SPAN = 0.85  # the least share of that region's bounding box that another object must span


class Engine:
    """The same prompts in the same order give the same region, whatever came before."""

    def __init__(self, contrasts: Contrasts) -> None:
        self._contrasts = contrasts
        self._kept: dict[Hashable, Region] = {}

    def region(
        self,
        origin: Box | Region | None,
        lassos: tuple[Lasso, ...],
        strokes: list[Stroke],
        *,
        settled: bool = False,
    ) -> Region:
        """Start from a box, an outline or else the first of the rest, and correct that in turn.

        Unless the object is `settled`, a first click in its box may choose another.
        """
        contrasts, cues = self._contrasts, Cues()
        steps: list[tuple[Hashable, Callable[[Region], Region]]] = []
        if isinstance(origin, Region):
            steps.append((_key(origin.patch.values, origin.patch.box), lambda _: origin))
        elif origin is not None:
            cues = Cues(None if self._flat_axis(origin) is not None else origin)
            steps.append((str(origin), lambda _: self._boxed(origin, Cues().inside)))
            if cues.box is not None:  # a box alone means all that it is drawn around
                steps.append(("filled", Region.filled))
            if (
                not settled
                and strokes
                and strokes[0].sign > 0
                and holds(origin, strokes[0].points).all()
            ):
                first = strokes[0].points
                steps.append((_key(first, "chosen"), partial(self._chosen, origin, first)))
        elif drawn := drawn_box(lassos):
            cues = Cues(lassos=lassos)
            key = tuple(_key(lasso.mask, lasso[:2]) for lasso in lassos)
            steps.append((key, partial(self._drawn, cues, drawn)))
            lassos = ()
        for lasso in lassos:
            cues = replace(cues, lassos=(*cues.lassos, lasso))
            steps.append((_key(lasso.mask, lasso[:2]), partial(redrawn, contrasts, cues, lasso)))
        for stroke in strokes:
            cues = cues.with_marks(stroke.points, stroke.sign)
            steps.append((_key(*stroke), partial(corrected, contrasts, cues, stroke)))
        with serial_blas():
            return self._replayed(steps)

    def _replayed(self, steps: list[tuple[Hashable, Callable[[Region], Region]]]) -> Region:
        keys = [tuple(key for key, _ in steps[: done + 1]) for done in range(len(steps))]
        done = next((n for n in range(len(keys), 0, -1) if keys[n - 1] in self._kept), 0)
        region = self._kept[keys[done - 1]] if done else Region.empty()
        for key, (_, step) in zip(keys[done:], steps[done:], strict=True):
            region = self._kept[key] = step(region)
            if len(self._kept) > _KEPT:  # the start stays, as it is the dearest to make again
                del self._kept[next(old for old in self._kept if old not in keys[:3])]
        return region

    def _flat_axis(self, box: Box) -> int | None:
        """The axis across a box that is drawn on one slice of a volume."""
        thin = [axis for axis, n in enumerate(sides(box)) if n == 1]
        return thin[0] if len(thin) == 1 and min(self._contrasts.shape) > 1 else None

    def _boxed(self, box: Box, inside: Array) -> Region:
        if (axis := self._flat_axis(box)) is None:
            return Region.of(from_box(self._contrasts, Cues(box, inside)), box)
        lassos = (section_in(self._contrasts, box, axis, inside),)
        drawn = drawn_box(lassos)
        return self._drawn(Cues(None, inside, lassos=lassos), drawn) if drawn else Region.empty()

    def _chosen(self, box: Box, points: Array, alone: Region) -> Region:
        """A first click in a box may say which of the things in it is meant."""
        chosen = self._boxed(box, points)
        both = union([chosen.patch.box, alone.patch.box])
        first, second = (each.mask.on(both, False) for each in (alone, chosen))
        sizes = np.count_nonzero(first) + np.count_nonzero(second)
        limit = _ANOTHER if alone.holds(points).all() else _QUITE_ANOTHER
        if _span(second) < _SPAN * _span(first):  # the box says how large it is
            return alone
        return chosen if 2 * np.count_nonzero(first & second) < limit * sizes else alone

    def _drawn(self, cues: Cues, drawn: Box, _: Region | None = None) -> Region:
        return Region.of(from_lassos(self._contrasts, cues, drawn))


def _span(mask: Array) -> float:
    return float(np.prod(sides(bounding_box(mask)))) if mask.any() else 0.0


def _key(values: Array, more: object) -> Hashable:
    return values.shape, hashlib.sha1(values.tobytes(), usedforsecurity=False).digest(), str(more)
