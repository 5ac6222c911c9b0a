"""What the Extract ROI dock knows: its inputs, its prompts, and what each action does to them."""

import threading
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from PIL import Image as Picture
from PIL import ImageDraw

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import Box, box_of, holds, sides
from nenomimo.core.image.placement import placed
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.lesions import Lesions
from nenomimo.core.outline.outliner import Outliner
from nenomimo.core.outline.roi import Roi
from nenomimo.core.tissue.segmentation import segment
from nenomimo.plugin.common.source import Part, Source


class Correction(NamedTuple):
    """The part of a label that an outline will replace."""

    label: int
    mask: Array


@dataclass(frozen=True, eq=False)
class Prompts:
    """All that the user has said about one object."""

    box: Box | None = None
    drawn_across: int | None = None  # the axis of the slice on which the box was last drawn
    candidate: int | None = None
    start: Array | None = None
    lassos: dict[tuple[int, int], Array] = field(default_factory=dict)  # by axis and slice
    marks: tuple[tuple[Array, bool], ...] = ()  # strokes in their order, with True for inside
    grow: float = 0.0
    corrects: Correction | None = None
    lesion: tuple[int, int] | None = None  # which of Find all's it started from, and of how many

    @property
    def empty(self) -> bool:
        """Whether there is nothing to outline from."""
        origins = self.box, self.candidate, self.start
        drawn = any(kind for _, kind in self.marks) or any(map(np.any, self.lassos.values()))
        return all(origin is None for origin in origins) and not drawn


class Session:
    """The layers being outlined. Its methods run in a worker, under `lock`."""

    def __init__(self, source: Source, images: list[Part], mask: Part | None, strip: str) -> None:
        self.source, self.images, self.mask, self.strip = source, images, mask, strip
        self.lock = threading.Lock()  # a cancelled job may still be running
        self._outliner: Outliner | None = None
        self._classes: Array | None = None
        self._inside: Volume | None = None
        self._lesions: Lesions | None = None

    def same_as(self, other: Session) -> bool:
        """Whether both work on the same voxels in the same way."""
        ours, theirs = ([*s.images, *filter(None, [s.mask])] for s in (self, other))
        plans = [
            (len(s.images), s.mask is None, s.strip, s.source.grid.spacing) for s in (self, other)
        ]
        return plans[0] == plans[1] and all(map(Part.same_as, ours, theirs))

    def _follow_mask(self) -> None:
        """Forget what was fitted, if the mask has been painted on since."""
        inside = self.mask.volume() if self.mask else None
        if inside and not (self._inside and np.array_equal(inside.data, self._inside.data)):
            self._outliner = self._classes = self._lesions = None
            self._inside = replace(inside, data=inside.data.copy())

    @property
    def outliner(self) -> Outliner:
        """The fitted state."""
        self._follow_mask()
        if self._outliner is None:
            images = [image.volume() for image in self.images]
            self._outliner = Outliner(images, mask=self._inside, strip=self.strip)
        return self._outliner

    @property
    def classes(self) -> Array:
        """The paper's segmentation of the leading contrast."""
        self._follow_mask()
        if self._classes is None:
            image = self.images[0].volume()
            self._classes = segment(
                image, mask=self._inside, model="msnburr", strip=self.strip
            ).labels
        return self._classes

    def placed(self, labels: Part) -> Array:
        """Some labels on the scan's grid."""
        return placed(labels.volume(), self.images[0].volume(), "labels").data

    def outline(self, prompts: Prompts) -> Roi | None:
        """The region for some prompts, if there are any."""
        outliner = self.outliner
        if prompts.empty:
            return None
        return outliner.outline(
            box=prompts.box,
            marks=prompts.marks,
            lassos=[(*place, mask) for place, mask in prompts.lassos.items()],
            candidate=prompts.candidate,
            start=prompts.start,
            grow=prompts.grow,
        )

    def next_candidate(self, prompts: Prompts) -> Prompts:
        """The most striking region, or the one after the present candidate."""
        count = self.outliner.outline().candidates
        following = 0 if prompts.candidate is None else prompts.candidate + 1
        return Prompts(candidate=following % max(count, 1))

    def next_lesion(self, prompts: Prompts) -> Prompts:
        """The first of all bright lesions, or the one after the present one, if there is any."""
        outliner = self.outliner
        found = self._lesions = self._lesions or outliner.lesions()
        if not found.count:
            raise InputError(" ".join(found.notes))
        number = prompts.lesion[0] + 1 if prompts.lesion else 1
        if number > found.count:
            return Prompts(lesion=(0, found.count))
        return Prompts(start=found.labels == number, lesion=(number, found.count))

    def marked(self, prompts: Prompts, points: Array, inside: bool) -> Prompts:
        """With a click or a stroke. What a stroke has outside the mask is dropped."""
        if prompts.empty and not inside:
            raise InputError("There is no outline to correct yet: find one, or click inside it.")
        points = points[self.outliner.usable(points)]
        if len(points) == 0:
            raise InputError("That point is outside the image or its mask.")
        return replace(prompts, marks=(*prompts.marks, (points, inside)))

    def lassoed(self, prompts: Prompts, path: Array, across: int | None, inside: bool) -> Prompts:
        """With a loop that is drawn around the region on one slice, or around a part to cut out."""
        shape = self.source.shape
        place = (2, 0) if across is None else (across, int(path[0, across]))
        axes = [axis for axis in range(len(shape)) if axis != across]
        loop = _filled(path[:, axes], (shape[axes[0]], shape[axes[1]]))
        if np.ptp(path[:, axes], axis=0).min() < 2 or not loop.any():
            raise InputError("The lasso is empty: drag all the way around the region.")
        if not inside and prompts.empty:
            raise InputError("There is no outline to cut from yet: draw around the region first.")
        before = prompts.lassos.get(place, np.zeros_like(loop))
        if not inside and place not in prompts.lassos and (roi := self.outline(prompts)):
            before = roi.mask if across is None else roi.mask.take(place[1], across)
        elsewhere = [  # what was marked on this slice is now drawn
            (points[points[:, across] != place[1]], kind)
            for points, kind in (prompts.marks if across is not None else ())
        ]
        return replace(
            prompts,
            lassos=prompts.lassos | {place: before | loop if inside else before & ~loop},
            marks=tuple(mark for mark in elsewhere if len(mark[0])),
        )

    def boxed(self, prompts: Prompts, corners: Array, across: int | None, depth: float) -> Prompts:
        """With a box between two corners.

        One that is drawn on a slice takes its depth from an earlier box in another view, or else
        from `depth`. If that is 0 it stays flat, and the outliner follows the region in depth.
        """
        drawn = box_of(corners)
        if any(side.stop - side.start < 2 for axis, side in enumerate(drawn) if axis != across):
            raise InputError("The box is empty: drag from one corner to the opposite one.")
        box = [slice(max(side.start, 0), max(side.stop, 0)) for side in drawn]
        if across is not None and corners[0, across] == corners[1, across]:
            at, old = int(corners[0, across]), prompts.box
            if (
                old
                and prompts.drawn_across != across
                and old[across].start <= at < old[across].stop
            ):
                box[across] = old[across]
            elif depth:
                reach = round(depth / 2 / self.source.grid.spacing[across])
                box[across] = slice(max(at - reach, 0), at + reach + 1)
        flat = across is not None and sides(tuple(box))[across] == 1
        around = tuple(slice(0, 1 << 30) if flat and a == across else s for a, s in enumerate(box))
        marks = tuple(mark for mark in prompts.marks if holds(around, mark[0]).any())
        return Prompts(
            tuple(box), across, marks=marks, corrects=prompts.corrects, lesion=prompts.lesion
        )


def describe(prompts: Prompts, roi: Roi | None) -> str:
    """An outline in words."""
    if roi is None:
        return "That was the last lesion." * (prompts.lesion is not None and not prompts.lesion[0])
    size = [roi.summary] if roi.voxels else []
    if prompts.candidate is not None and roi.candidates:
        size.insert(0, f"Candidate {prompts.candidate + 1} of {roi.candidates}.")
    if prompts.lesion and prompts.lesion[0]:
        size = ["Lesion {} of {}.".format(*prompts.lesion), *size, "Find all skips it."]
    return " ".join([*size, *roi.notes])


def _filled(corners: Array, shape: tuple[int, int]) -> Array:
    """The pixels of a polygon (n, 2), with those on its edge."""
    picture = Picture.new("1", shape[::-1])
    ImageDraw.Draw(picture).polygon(
        [(x, y) for y, x in [*corners.tolist(), corners[0].tolist()]], 1, 1
    )
    return np.array(picture)
