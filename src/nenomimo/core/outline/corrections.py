"""Mend an outline where a click, a scribble or a lasso says that it is wrong, and nowhere else."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nenomimo.core.image.boxes import (
    Box,
    box_of,
    corner,
    corners,
    holds,
    on_slice,
    sides,
    union,
    whole_box,
)
from nenomimo.core.image.morphology import grown
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.contrasts import Contrasts
from nenomimo.core.outline.crop import LOOSE, MARGIN, Crop
from nenomimo.core.outline.cues import Cues, Lasso
from nenomimo.core.outline.estimate import Estimate, look
from nenomimo.core.outline.first import dot, from_click
from nenomimo.core.outline.region import Region

_APART = 0.35  # of a piece's size: an inside mark this far beyond its box starts another
_CLEAR = 0.1  # the least change of probability that carries a correction further
_CLOSEST = 0.5  # the side of a close look, as a share of that of the first
_REACH = 0.3  # of a piece's size: further from a mark, only bulky errors are mended
_NEIGHBOURS = np.argwhere(np.ones((3, 3, 3))) - 1


class Stroke(NamedTuple):
    """A click or a scribble."""

    points: Array  # (n, 3)
    sign: int  # 1 inside, -1 outside


def corrected(contrasts: Contrasts, cues: Cues, stroke: Stroke, region: Region) -> Region:
    """A region after one more stroke. `cues` holds that stroke, and all before it."""
    wrong = stroke.points[region.holds(stroke.points) != (stroke.sign > 0)]
    if len(wrong) == 0:
        return region
    boxed = cues.box is not None and holds(cues.box, wrong).any()
    piece = cues.box if boxed else _nearest(region, wrong, contrasts.spacing)
    if piece is None:
        alone = from_click(contrasts, Cues(inside=stroke.points))
        return region.changed(alone, stroke.sign, None)
    cues = cues if boxed and holds(piece, wrong).all() else replace(cues, box=None)
    whole = Crop.around(
        union([piece, box_of(wrong)]), contrasts.shape, MARGIN if cues.box else LOOSE
    )
    reach = _REACH * np.multiply(sides(piece), contrasts.spacing).max() / contrasts.spacing

    # One look at the whole piece says how far the error goes, and a closer one draws its edge.
    last = region.on(whole)
    found = look(contrasts, whole, cues, last)
    gained = _gained(found, last, stroke.sign)
    bulky = grown(grown(gained, (1, 1, 1), -1), (1, 1, 1), 1.8)
    change = _joined(found, gained & (bulky | _within(whole, wrong, reach)), wrong, stroke.sign)
    close = _closer(whole, union([box_of(wrong), change.box or box_of(wrong)]), contrasts.shape)
    last, moved = region.on(close), change.on(close)
    last = np.maximum(last, moved) if stroke.sign > 0 else np.minimum(last, 1 - moved)
    found = look(contrasts, close, cues, last, fine=True)
    allowed = _within(found.crop, wrong, reach) | (change.on(found.crop) > 0.02)
    gained = _gained(found, region.on(found.crop), stroke.sign) & allowed
    piece = _nearest(region, wrong, contrasts.spacing)
    region = region.changed(_joined(found, gained, wrong, stroke.sign), stroke.sign, piece)

    if len(left := wrong[region.holds(wrong) != (stroke.sign > 0)]):  # the user knows better
        radius = 1.5 * float(np.min(np.maximum(close.steps, 1)[1:] * contrasts.spacing[1:]))
        piece = _nearest(region, wrong, contrasts.spacing)
        region = region.changed(dot(contrasts, left, radius), stroke.sign, piece)
    return region


def _closer(whole: Crop, box: Box, shape: tuple[int, ...]) -> Crop:
    """A crop around a box within another, unless it would be hardly smaller."""
    outer = np.array(sides(whole.box))
    least = np.minimum(_CLOSEST * outer, 2 * np.array(whole.cells))  # two voxels a cell will do
    lengths = np.maximum(np.multiply(sides(box), LOOSE), least)
    if lengths.prod() > 0.7 * outer.prod():
        return whole
    return Crop.at(corners(box).mean(axis=0), np.minimum(lengths, outer), shape)


def redrawn(contrasts: Contrasts, cues: Cues, lasso: Lasso, region: Region) -> Region:
    """A region after one of its slices has been drawn. `cues` holds that lasso too."""
    plane = on_slice(whole_box(contrasts.shape), lasso.axis, lasso.at)
    before = region.mask.on(plane, False)
    errors = {1: lasso.mask & ~before, -1: before & ~lasso.mask}
    points = {
        sign: np.argwhere(error) + corner(plane) for sign, error in errors.items() if error.any()
    }
    if not points:
        return region
    marked = np.vstack([*points.values()])
    piece = _nearest(region, marked, contrasts.spacing) or box_of(marked)
    crop = Crop.around(union([piece, box_of(marked)]), contrasts.shape, LOOSE)
    found = look(contrasts, crop, replace(cues, box=None), region.on(crop), fine=True)
    last = region.on(found.crop)
    for sign, wrong in points.items():
        region = region.changed(
            _joined(found, _gained(found, last, sign), wrong, sign), sign, piece
        )
    return region


def _nearest(region: Region, points: Array, spacing: Array) -> Box | None:
    """The piece that some marks are meant for, if any is near enough."""

    def gap(piece: Box) -> float:
        beyond = np.abs(points - np.clip(points, *corners(piece))) * spacing
        size = np.multiply(sides(piece), spacing)[np.greater(sides(piece), 1)].max(initial=1)
        return float(np.linalg.norm(beyond, axis=1).min() / size)

    nearest = min(region.pieces, key=gap, default=None)
    return nearest if nearest and gap(nearest) <= _APART else None


def _gained(found: Estimate, last: Array, sign: int) -> Array:
    """The cells that have moved clearly to a mark's side."""
    return (sign * (found.probability - 0.5) > 0) & (sign * (found.probability - last) > _CLEAR)


def _within(crop: Crop, points: Array, reach: Array) -> Array:
    """The cells within some voxels, along each axis, of the box of some points."""
    low, high = corners(box_of(points))
    at = [crop.centres(axis) for axis in range(3)]
    gaps = ((at[a] - at[a].clip(low[a], high[a])) / reach[a] for a in range(3))
    return np.asarray(sum(np.ix_(*(np.square(gap, dtype=np.float32) for gap in gaps))) <= 1)


def _joined(found: Estimate, gained: Array, marks: Array, sign: int) -> Estimate:
    """The probability of being on the marks' side, around the gains that touch them, else 0.

    The network redraws all that it sees, and the rest of that is no answer to these marks.
    """
    numbers, _ = ndimage.label(gained)
    cells = np.rint(found.crop.cells_at(marks)).astype(int)
    cells = (cells[:, np.newaxis] + _NEIGHBOURS).reshape(-1, 3)
    touched = np.setdiff1d(numbers[*cells[holds(whole_box(gained.shape), cells)].T], 0)
    taken = grown(np.isin(numbers, touched), (1, 1, 1), 1.8)
    own = found.probability if sign > 0 else 1 - found.probability
    return replace(found, probability=own * taken)
