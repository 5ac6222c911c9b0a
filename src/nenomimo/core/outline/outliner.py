"""Outline a region from no prompt, a box, lassos, clicks and scribbles, or a mask to start from."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nenomimo.core.anatomy.stripping import Brain, brain_of
from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import (
    Box,
    box_of,
    corner,
    holds,
    on_slice,
    union,
    whole_box,
    widened,
    within,
)
from nenomimo.core.image.labels import marked_in
from nenomimo.core.image.morphology import grown
from nenomimo.core.image.orientation import Orientation
from nenomimo.core.image.placement import placed
from nenomimo.core.image.scan import Scan, prepare
from nenomimo.core.image.volume import Image
from nenomimo.core.kernels.jit import Array
from nenomimo.core.notes import Kind, Note
from nenomimo.core.outline.candidates import find_candidates
from nenomimo.core.outline.contrasts import Contrasts
from nenomimo.core.outline.corrections import Stroke
from nenomimo.core.outline.crop import Patch
from nenomimo.core.outline.cues import Lasso
from nenomimo.core.outline.engine import Engine
from nenomimo.core.outline.first import drawn_box
from nenomimo.core.outline.lesions import MOST, Lesions, numbered_lesions
from nenomimo.core.outline.prompts import (
    checked_box,
    checked_lassos,
    checked_strokes,
    in_mask,
)
from nenomimo.core.outline.region import Region
from nenomimo.core.outline.roi import Roi

_NOTHING = Note(Kind.NOTHING_FOUND, "Nothing stands out from the rest of the brain.")
_EMPTY = Note(Kind.EMPTY_REGION, "The region is empty.")
MAX_GROWTH = 20.0  # mm
_THICK = 1.5  # slices are thick from this multiple of the finest spacing


class Outliner:
    """Outlines on one image. It keeps what it has fitted, so that each further prompt is quick.

    Parameters
    ----------
    image : ndarray, Volume, or a list of them
        A 2D or 3D scan. A list is contrasts of one patient, which are aligned to the first.
    mask : ndarray or Volume, optional
        Only its non-zero voxels are used. A volume on another grid is placed by its header. By
        default, what is not finite and the padding around the scan are left out.
    spacing : sequence of float, optional
        Millimetres along each axis. By default the volume's own.
    strip : {"auto", "on", "off"}
        Whether to remove the skull first. auto does so for Find, on a whole head.
    """

    def __init__(
        self,
        image: Image | Sequence[Image],
        *,
        mask: Image | None = None,
        spacing: Sequence[float] | None = None,
        strip: str = "auto",
    ) -> None:
        self._lead: Any = image[0] if isinstance(image, list | tuple) and image else image
        self._scan = _slices_first(prepare(image, mask, spacing))
        self._strip, self._masked = strip, mask is not None
        if strip != "auto" and self._brain.mask is not None:
            self._scan = _slices_first(self._scan.restricted(self._brain.mask))
            self._brain = self._brain._replace(mask=None)
        self._contrasts = Contrasts.of(self._scan)
        self._engine = Engine(self._contrasts)

    @cached_property
    def _brain(self) -> Brain:
        return brain_of(self._scan, self._strip, masked=self._masked)

    @property
    def _searched(self) -> Array:
        return self._scan.mask if self._brain.mask is None else self._brain.mask

    @cached_property
    def _candidates(self) -> list[Box]:
        scan, image = self._scan, self._contrasts.scaled(whole_box(self._scan.mask.shape))
        return find_candidates(
            image, self._searched, scan.head_spacing, scan.window.grid.left_right
        )

    def outline(
        self,
        *,
        box: Any = None,
        inside: Any = None,
        outside: Any = None,
        marks: Any = None,
        lassos: Any = None,
        candidate: int | None = None,
        start: Image | None = None,
        grow: float = 0.0,
    ) -> Roi:
        """The region for some prompts. With none it is the one that stands out most.

        Parameters
        ----------
        box : sequence of slice, optional
            Around the region. One that is a single slice thick is followed in depth.
        inside : array-like (n, axes), optional
            Voxels that belong to the region. They are always obeyed.
        outside : array-like (n, axes), optional
            Voxels that do not.
        marks : sequence of (points, bool), optional
            Clicks and scribbles in the order in which they were made, with True for inside. Each
            mends the outline that those before it left. They follow `inside` and then `outside`.
        lassos : sequence of (axis, index, 2D mask), optional
            All of the region on some slices. Those slices are kept as they are drawn.
        candidate : int, optional
            Which of the regions that stand out to take, counted from 0.
        start : ndarray or Volume, optional
            An outline to correct.
        grow : float
            Millimetres by which to move the surface outwards or, if negative, inwards.

        Returns
        -------
        Roi
            The mask, its size, and any notes.
        """
        scan = self._scan
        strokes, drawn = checked_strokes(inside, outside, marks, scan), checked_lassos(lassos, scan)
        if sum(given is not None for given in (box, candidate, start)) > 1:
            raise InputError("Give one of box, candidate and start, not several.")
        if not abs(grow) <= MAX_GROWTH:
            raise InputError(f"grow must be from -{MAX_GROWTH:g} to {MAX_GROWTH:g}, not {grow}.")
        prompted = bool(drawn) or any(stroke.sign > 0 for stroke in strokes)
        finding = box is None and start is None and (candidate is not None or not prompted)

        origin: Box | Region | None = None
        notes = [*scan.notes]
        if box is not None:
            origin = checked_box(box, scan)
        elif start is not None:
            given, more = placed(start, self._lead, "starting mask")
            origin, notes = (
                Region.of_mask(scan.window.view(marked_in(given))),
                notes + more,
            )
        elif finding and self._candidates:
            if not 0 <= (candidate or 0) < len(self._candidates):
                raise InputError(f"candidate must be from 0 to {len(self._candidates) - 1}.")
            origin = self._candidates[candidate or 0]
        allowed = self._searched if finding else scan.mask
        mask = self._engine.region(origin, drawn, strokes, settled=finding).mask
        patch = self._finished(mask, allowed, drawn, strokes, grow)

        notes += self._brain.notes if finding or self._strip == "on" else []
        if not patch.values.any():
            notes.insert(0, _NOTHING if finding and not grow else _EMPTY)
        count, window = len(self._candidates) if finding else 0, scan.window.inner(patch.box)
        return Roi(notes, count, scan.grid, patch.values, window)

    def lesions(self) -> Lesions:
        """List everything that is bright in the first contrast, however small.

        Returns
        -------
        Lesions
            Their `labels`, numbered from the most striking, and their `count`.
        """
        scan = self._scan.restricted(self._searched)
        labels, count = numbered_lesions(scan)
        notes = [*[_NOTHING] * (not count), *scan.notes, *self._brain.notes]
        if count > MOST:
            notes.append(Note(Kind.TOO_MANY, f"Only the first {MOST} of {count} are listed."))
        return Lesions(scan.window.paste(labels), min(count, MOST), scan.grid, notes)

    def brain(self) -> Array:
        """Give the voxels that Find searches.

        Returns
        -------
        ndarray of bool
            In the image's shape: the brain of a whole head, or else all but the padding.
        """
        return self._scan.window.paste(self._searched)

    def usable(self, points: Array) -> Array:
        """Say which voxels can be marked.

        Parameters
        ----------
        points : ndarray (n, axes)
            Voxel indices.

        Returns
        -------
        ndarray of bool (n,)
            Whether each lies inside the image and its mask.
        """
        return in_mask(points, self._scan)

    def _finished(
        self,
        patch: Patch,
        allowed: Array,
        lassos: tuple[Lasso, ...],
        strokes: list[Stroke],
        grow: float,
    ) -> Patch:
        """Grown or shrunk, with every drawn slice and every mark obeyed."""
        scan, marked = self._scan, (box_of(stroke.points) for stroke in strokes if stroke.sign > 0)
        box = union([patch.box, *marked, drawn_box(lassos) or patch.box])
        box = widened(box, max(grow, 0) + 1e-9, scan.spacing, scan.mask.shape)
        mask = grown(patch.on(box, False) & allowed[box], scan.spacing, grow)
        mask &= scan.mask[box]
        for adding in (False, True):  # where lassos cross and disagree, what is drawn stays
            for axis, at, drawn in lassos:
                if box[axis].start <= at < box[axis].stop:
                    plane = mask[within(on_slice(box, axis, at), box)]
                    part = drawn[on_slice(box, axis, 0)]
                    plane[...] = part | (plane & adding)
        for points, sign in strokes:
            mask[*(points[holds(box, points)] - corner(box)).T] = sign > 0
        return Patch(box, mask)


def _slices_first(scan: Scan) -> Scan:
    """The network knows thick slices, and single ones, along axis 0 alone."""
    shape, spacing = np.array(scan.mask.shape), np.array(scan.spacing)
    thick = spacing.max() > _THICK * spacing.min()
    first = int(shape.argmin() if shape.min() == 1 or not thick else spacing.argmax())
    order = [first, *(axis for axis in range(3) if axis != first)]
    return scan.reoriented(Orientation.of(order)) if first else scan
