"""Outline a region from no prompt, a box, clicks and scribbles, or a mask to start from."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from nenomimo.core.anatomy.stripping import STRIPPED_NOTE, brain_of
from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import Box, bounding_box, corner, holds, widened
from nenomimo.core.image.morphology import grown
from nenomimo.core.image.placement import placed
from nenomimo.core.image.scan import prepare
from nenomimo.core.image.volume import Image
from nenomimo.core.kernels.jit import Array
from nenomimo.core.notes import Kind, Note
from nenomimo.core.outline.candidates import box_around, bright_boxes
from nenomimo.core.outline.corrections import FAR, strokes
from nenomimo.core.outline.looks import Looks, Patch
from nenomimo.core.outline.prompts import checked_box, checked_points, in_mask
from nenomimo.core.outline.region import Region
from nenomimo.core.outline.region_model import fit_region
from nenomimo.core.outline.roi import Roi

_NOTHING = Note(Kind.NOTHING_FOUND, "Nothing stands out from the rest of the brain.")
_EMPTY = Note(Kind.EMPTY_REGION, "The region is empty.")
MAX_GROWTH = 20.0  # mm
_FIRST_REGION, _SATELLITE = 50.0, 22.0  # mm around a click in which its region is looked for
_DEPTH = 0.6  # how far to look each way from a box on one slice, as a share of its longer side


class Outliner:
    """Outlines on one image. It keeps what it has fitted, so that each further prompt is quick.

    Parameters
    ----------
    image : ndarray, Volume, or a list of them
        A 2D or 3D scan. A list is contrasts on one grid, of which the first leads.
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
        self._scan = prepare(image, mask, spacing)
        self._strip, self._masked = strip, mask is not None
        if strip != "auto" and self._brain is not None:
            self._scan = self._scan.restricted(self._brain)
            self._brain = self._scan.mask
        self._looks = Looks(self._scan)
        self._boxed = lru_cache(8)(self._fit_box)
        self._seeded = lru_cache(16)(self._seed)
        self._picked: tuple[Array, Region] | None = None
        self._nothing = Region.of_mask(self._looks, np.zeros((1, 1, 1), bool))

    @cached_property
    def _brain(self) -> Array | None:
        return brain_of(self._scan, self._strip, masked=self._masked)

    @cached_property
    def _boxes(self) -> list[Box]:
        brain = self._scan.mask if self._brain is None else self._brain
        return bright_boxes(self._looks, brain, self._scan.window.grid.left_right)

    def outline(
        self,
        *,
        box: Any = None,
        inside: Any = None,
        outside: Any = None,
        candidate: int | None = None,
        start: Image | None = None,
        grow: float = 0.0,
    ) -> Roi:
        """The region for some prompts. With none it is the one that stands out most.

        Parameters
        ----------
        box : sequence of slice, optional
            Around the region, with one slice for each axis.
        inside : array-like (n, axes), optional
            Voxels that belong to the region. They are always obeyed.
        outside : array-like (n, axes), optional
            Voxels that do not.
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
        ins, outs = (checked_points(points, scan) for points in (inside, outside))
        if {*map(tuple, ins.tolist())} & {*map(tuple, outs.tolist())}:
            raise InputError("One voxel is marked both inside and outside: remove one mark.")
        if sum(given is not None for given in (box, candidate, start)) > 1:
            raise InputError("Give one of box, candidate and start, not several.")
        if not abs(grow) <= MAX_GROWTH:
            raise InputError(f"grow must be from -{MAX_GROWTH:g} to {MAX_GROWTH:g}, not {grow}.")
        finding = box is None and start is None and (candidate is not None or len(ins) == 0)

        region, notes = self._nothing, [*scan.notes]
        if box is not None:
            region = self._boxed(_key(checked_box(box, scan)), False)
        elif start is not None:
            given, more = placed(start, self._lead, "starting mask")
            region, notes = self._pick(given), notes + more
        elif finding and self._boxes:
            if not 0 <= (candidate or 0) < len(self._boxes):
                raise InputError(f"candidate must be from 0 to {len(self._boxes) - 1}.")
            region = self._boxed(_key(self._boxes[candidate or 0]), True)
        drawn = region.odds.box
        for points in strokes(ins):  # a click far from the outline starts a region of its own
            boxed = box is not None and holds(drawn, points).any()
            if not boxed and region.gap(self._looks, points, 1) >= FAR:
                region = self._seeded(region, points.tobytes())
        patch = self._finished(region.corrected(self._looks, ins, outs), ins, outs, grow)

        notes += (
            [STRIPPED_NOTE] if (finding or self._strip == "on") and self._brain is not None else []
        )
        if not patch.values.any():
            notes.insert(0, _NOTHING if finding and not grow else _EMPTY)
        count, window = len(self._boxes) if finding else 0, scan.window.inner(patch.box)
        return Roi(notes, count, scan.grid, patch.values, window)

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

    def deepened(self, box: Box, axis: int) -> Box:
        """Extend a box that was drawn on one slice as far as its region goes.

        Parameters
        ----------
        box : tuple of slice
            One voxel thick.
        axis : int
            The axis across that slice.

        Returns
        -------
        tuple of slice
            The box with a depth.
        """
        window = self._scan.window
        checked_box(box, self._scan)
        steps = self._scan.grid.spacing
        longest = max((s.stop - s.start) * steps[a] for a, s in enumerate(box) if a != axis)
        reach, wide = round(_DEPTH * longest / steps[axis]), list(box)
        wide[axis] = slice(max(box[axis].start - reach, 0), box[axis].stop + reach)
        mask = self.outline(box=tuple(wide)).mask
        if mask.any():
            found, margin = bounding_box(mask)[axis], int(np.ceil(3 / steps[axis]))
            first, last = min(found.start, box[axis].start), max(found.stop, box[axis].stop)
            wide[axis] = slice(max(first - margin, 0), min(last + margin, window.shape[axis]))
        return tuple(wide)

    def _fit_box(self, ends: tuple[tuple[int, int], ...], in_brain: bool) -> Region:
        odds = fit_region(self._looks, tuple(slice(*pair) for pair in ends))
        brain = self._brain if in_brain else None
        return Region.tidied(odds, self._scan.mask if brain is None else brain)

    def _pick(self, start: Array) -> Region:
        given = np.nan_to_num(start) != 0
        mask = self._scan.window.crop(given) & self._scan.mask
        if self._picked is None or not np.array_equal(mask, self._picked[0]):
            self._picked = mask, Region.of_mask(self._looks, mask)
        return self._picked[1]

    def _seed(self, region: Region, stroke: bytes) -> Region:
        """A region together with the one that a stroke lies in."""
        looks, points = self._looks, np.frombuffer(stroke, np.int64).reshape(-1, 3)
        if region is self._nothing:  # a first click on a tumour's dark core means all the tumour
            for box in self._boxes:
                found = self._boxed(_key(box), True) if holds(box, points).any() else region
                if found.gap(looks, points, 1) == 0:
                    return found
        box = box_around(looks, points, _SATELLITE if region.kept.values.any() else _FIRST_REGION)
        return region.joined(self._boxed(_key(box), False).at_points(points))

    def _finished(self, patch: Patch, inside: Array, outside: Array, grow: float) -> Patch:
        """Grown or shrunk, with every mark obeyed."""
        scan = self._scan
        box = widened(patch.box, abs(grow) + 1e-9, scan.spacing, scan.mask.shape)
        mask = grown(patch.on(box, False), scan.spacing, grow) & scan.mask[box]
        mask[*(inside - corner(box)).T] = True
        mask[*(outside[holds(box, outside)] - corner(box)).T] = False
        return Patch(box, mask)


def _key(box: Box) -> tuple[tuple[int, int], ...]:
    return tuple((side.start, side.stop) for side in box)


def extract_roi(
    image: Image | Sequence[Image],
    *,
    box: Sequence[slice] | None = None,
    inside: Any = None,
    outside: Any = None,
    candidate: int | None = None,
    start: Image | None = None,
    grow: float = 0.0,
    mask: Image | None = None,
    spacing: Sequence[float] | None = None,
    strip: str = "auto",
) -> Roi:
    """Outline a tumour, or any region that looks unlike its surroundings.

    With no prompt it finds what is bright in the first contrast, which should be FLAIR.

    Parameters
    ----------
    image : ndarray, Volume, or a list of them
        A 2D or 3D scan. A list is contrasts on one grid, of which the first leads.
    box : sequence of slice, optional
        Around the region, with one slice for each axis.
    inside : array-like (n, axes), optional
        Voxels that belong to the region. They are always obeyed.
    outside : array-like (n, axes), optional
        Voxels that do not.
    candidate : int, optional
        Which of the regions that stand out to take, counted from 0.
    start : ndarray or Volume, optional
        An outline to correct.
    grow : float
        Millimetres by which to move the surface outwards or, if negative, inwards.
    mask : ndarray or Volume, optional
        Only its non-zero voxels are used. A volume on another grid is placed by its header. By
        default, what is not finite and the padding around the scan are left out.
    spacing : sequence of float, optional
        Millimetres along each axis. By default the volume's own.
    strip : {"auto", "on", "off"}
        Whether to remove the skull first. auto does so for Find, on a whole head.

    Returns
    -------
    Roi
        The mask, its size, and any notes.
    """
    outliner = Outliner(image, mask=mask, spacing=spacing, strip=strip)
    return outliner.outline(
        box=box, inside=inside, outside=outside, candidate=candidate, start=start, grow=grow
    )
