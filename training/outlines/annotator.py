"""A simulated annotator, who prompts, looks at the outline, and corrects it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nenomimo.core.image.boxes import Box, bounding_box, box_of, corner, sides, union, whole_box
from nenomimo.core.image.filters import blur
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.crop import MARGIN, Crop, Patch
from nenomimo.core.outline.cues import Cues, Lasso
from nenomimo.core.outline.evidence import network_input
from training.outlines.imaging import image_scene
from training.outlines.scenes import Scene
from training.shapes import Draw, Stock


class Example(NamedTuple):
    """One look of the network."""

    maps: Array
    truth: Array  # the share of each cell
    beyond: float  # the truth outside the crop, in cells
    real: bool  # there is a region to find


class Episode:
    """The work on one region."""

    def __init__(self, scenes: Stock[Scene], draw: Draw, flat: bool) -> None:
        self._draw, self._real = draw, True
        shares = (0.62, 0.38, 0) if flat else (0.42, 0.34, 0.24)
        kind = draw.rng.choice(("box", "click", "lasso"), p=shares)
        while True:
            scene = scenes.any()
            small = draw.chance(0.35 if kind == "click" else 0.05)
            weights = np.array([t.small if small else t.weight for t in scene.targets], float)
            if weights.any():
                target = scene.targets[draw.rng.choice(len(weights), p=weights / weights.sum())]
                view = draw.even(1.8, 3.6) if kind == "click" or small else draw.even(1.5, 2.1)
                self._case = image_scene(scene, target, draw, view, flat)
                if self._case.truth.sum() > (3 if small else 40):
                    break
        self._shape, self._box = self._case.truth.shape, bounding_box(self._case.truth)
        self._size = max(np.multiply(sides(self._box), self._case.spacing)[flat:])
        self._last = Patch(self._box, np.zeros(sides(self._box), np.float32))
        self._cues, self._looks = Cues(), 0
        self._latest: Array | None = None  # the correction that the last look was for
        self._crop = Crop.around(self._box, self._shape)
        {"box": self._draw_box, "click": self._click, "lasso": self._draw_lassos}[kind]()

    def example(self) -> Example:
        """What the network sees now, and what it should answer."""
        crop, case = self._crop, self._case
        contrasts = np.array([crop.sample(each[crop.sparse]) for each in case.contrasts])
        maps, _ = network_input(contrasts, self._cues.on(crop), crop.sample_patch(self._last, 0))
        beyond = np.count_nonzero(case.truth) - np.count_nonzero(case.truth[crop.box])
        truth = np.clip(2 * crop.sample(case.truth[crop.sparse]) - 0.5, 0, 1)
        return Example(maps, truth, beyond / crop.steps.prod(), self._real)

    def respond(self, probability: Array) -> bool:
        """Take the network's answer, and choose the next look. False once the work is over."""
        draw, self._looks = self._draw, self._looks + 1
        if draw.chance(0.12 + 0.05 * self._looks + 0.3 * (not self._real)):
            return False
        last = self._last.on(whole_box(self._shape), 0)
        last[self._crop.box] = self._crop.spread(probability).values
        self._last, outline = Patch(whole_box(self._shape), last), last > 0.5
        unboxed = self._cues.box is None
        click = None
        if self._real and not draw.chance((0.75 if unboxed else 0.4) if self._looks == 1 else 0.25):
            for _ in range(1 + draw.chance(0.25)):
                click = self._correct(outline)
        # A correction may be looked at twice, the second time from closer.
        again, self._latest = self._latest, click
        boxes = [bounding_box(outline)] if outline.any() else []
        boxes += [box_of(self._cues.inside)] if len(self._cues.inside) else []
        box = union(boxes or [self._box]) if unboxed else self._cues.box
        assert box is not None
        margin = MARGIN * np.exp(
            draw.rng.normal(0.08, 0.1, 3) if unboxed else draw.rng.normal(0, 0.03)
        )
        self._crop = Crop.around(box, self._shape, margin)
        click = again if click is None else click if draw.chance(0.3) else None
        if click is not None:
            lengths = np.multiply(sides(self._crop.box), draw.even(0.4, 0.8))
            self._crop = Crop.at(
                click + draw.rng.normal(0, 0.08, 3) * lengths, lengths, self._shape
            )
        return True

    def _deep_in(self, mask: Array, width: float) -> tuple[Array, float]:
        """A voxel in the bulk of a mask, though not always the deepest, and how bulky that is."""
        box = bounding_box(mask)
        part = np.pad(mask[box], [(int(n > 1),) * 2 for n in mask.shape])
        bulk = blur(part, self._case.spacing, width) * part
        chosen = np.flatnonzero(bulk >= bulk.max() * (1 - self._draw.even(0.001, 0.45, 2.5)))
        at = np.unravel_index(self._draw.rng.choice(chosen), part.shape)
        return corner(box) + at - np.greater(mask.shape, 1), float(bulk.max())

    def _first_click(self) -> Array:
        return self._deep_in(self._case.truth, max(self._size * self._draw.even(0.04, 0.12), 0.7))[
            0
        ]

    def _draw_box(self) -> None:
        draw, lengths = self._draw, np.array(sides(self._box))
        slack = draw.rng.uniform(-0.01, draw.even(0.06, 0.22), (2, 3)) * lengths
        low = np.maximum(np.rint(corner(self._box) - slack[0]), 0).astype(int)
        high = np.minimum(np.rint(corner(self._box) + lengths + slack[1]), self._shape).astype(int)
        box: Box = tuple(map(slice, low.tolist(), high.tolist()))
        self._cues, self._crop = Cues(box), Crop.around(box, self._shape)
        if draw.chance(0.75):
            self._cues = replace(self._cues, inside=self._first_click()[np.newaxis])

    def _click(self) -> None:
        draw, point = self._draw, self._first_click()
        if draw.chance(0.06):  # on nothing in particular
            point = draw.rng.integers(self._shape)
            self._real = bool(self._case.truth[*point])
        side = self._size * draw.scale(0.6, 3.5 if self._size > 14 else 7)
        self._crop = Crop.at(point, max(side, 8) / np.array(self._case.spacing), self._shape)
        self._cues = Cues(inside=self._stroke(point, self._case.truth))

    def _draw_lassos(self) -> None:
        draw, truth, spacing = self._draw, self._case.truth, np.array(self._case.spacing)
        axis = 0 if spacing[0] > 1.5 and draw.chance(0.92) else int(draw.rng.integers(3))
        areas = truth.sum(axis=tuple({0, 1, 2} - {axis}))
        slices = [
            (axis, int((areas * draw.rng.uniform(1 - draw.even(0, 0.6), 1, areas.size)).argmax()))
        ]
        if (count := draw.rng.choice((1, 1, 1, 1, 2, 3, 3, 5))) > 1:
            shares = (np.arange(count) + draw.rng.normal(0.5, 0.12, count).clip(0.05, 0.95)) / count
            places = self._box[axis].start + shares * sides(self._box)[axis]
            slices = [(axis, at) for at in {*places.astype(int).tolist()}]
        if draw.chance(0.06):
            slices.append(((axis + 1) % 3, int(self._first_click()[(axis + 1) % 3])))
        lassos = tuple(Lasso(a, at, truth.take([at], a)) for a, at in slices)
        self._cues = Cues(lassos=lassos)
        drawn = np.zeros_like(truth)
        for a, at, mask in lassos:
            np.moveaxis(drawn, a, 0)[at] = mask.squeeze(a)
        box = bounding_box(drawn) if drawn.any() else self._box
        lengths = np.array(sides(box), float)
        widest = np.delete(lengths * spacing, axis).max() / spacing[axis]
        lengths[axis] = max(1.3 * lengths[axis], widest * draw.scale(0.7, 1.4) / np.sqrt(count))
        self._crop = Crop.around(
            box, self._shape, lengths / sides(box) * MARGIN * draw.even(1, 1.25)
        )

    def _correct(self, outline: Array) -> Array | None:
        """Mark the largest error, and return where."""
        truth, width = self._case.truth, max(self._size * self._draw.even(0.04, 0.1), 0.7)
        errors = {"inside": truth & ~outline, "outside": outline & ~truth}
        found = {name: self._deep_in(error, width) for name, error in errors.items() if error.any()}
        if not found:
            return None
        name = max(found, key=lambda name: found[name][1] * self._draw.even(0.75, 1))
        stroke = self._stroke(found[name][0], truth if name == "inside" else ~truth)
        self._cues = self._cues.with_marks(stroke, 1 if name == "inside" else -1)
        return found[name][0]

    def _stroke(self, point: Array, allowed: Array) -> Array:
        """A click or, at times, a scribble through it on one slice."""
        if not (self._real and self._draw.chance(0.12)):
            return point[np.newaxis]
        turns = self._draw.even(0, 7) + np.cumsum(
            self._draw.rng.normal(0, 0.25, int(self._size * 0.6) + 1)
        )
        path = np.cumsum(np.column_stack([0 * turns, np.cos(turns), np.sin(turns)]), axis=0)
        points = np.clip(
            np.rint(point + path - path[len(path) // 2]), 0, np.subtract(self._shape, 1)
        )
        return (points := points.astype(np.int64))[allowed[*points.T]]
