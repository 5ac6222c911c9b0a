"""A first outline: from a box, a box on one slice, lassos, or a click."""

import numpy as np

from nenomimo.core.image.boxes import (
    Box,
    bounding_box,
    box_of,
    corner,
    holds,
    on_slice,
    sides,
    union,
    widened,
)
from nenomimo.core.image.morphology import fill_holes, grown
from nenomimo.core.image.orientation import Orientation
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.contrasts import Contrasts
from nenomimo.core.outline.crop import LOOSE, MARGIN, Crop
from nenomimo.core.outline.cues import Cues, Lasso
from nenomimo.core.outline.estimate import Estimate, look
from nenomimo.core.work import alone, parallel_map

_SCALES = (18.0, 45.0, 110.0, 270.0)  # mm: the crops in which a click's region is sought
_WIDER = 2.0  # the margin along an axis on which an outline ran out of its crop
_MAIN_SHARE = 0.25  # of the largest part's size: smaller parts are dropped, unless they are marked
_GAP = 0.22  # of a box's side: half of the widest break in a rim
_FEWEST = 9  # voxels across the smallest of those
# A click's region needs this expected Dice, and so much more for each factor of e in its voxels.
_CONVINCING, _DEMAND = 0.3, 0.027
# Among those that have it, each such factor costs this much, up to this many voxels.
_CAUTION, _LARGE = 0.016, 3000


def from_box(contrasts: Contrasts, cues: Cues) -> Estimate:
    """What a box is drawn around."""
    assert cues.box is not None
    crop = Crop.around(cues.box, contrasts.shape)
    last = look(contrasts, crop, cues, look(contrasts, crop, cues).probability).probability
    return look(contrasts, crop, cues, last, fine=True).main_parts(cues.inside, _MAIN_SHARE)


def section_in(contrasts: Contrasts, box: Box, axis: int, inside: Array) -> Lasso:
    """The region in a box that is one slice thick."""
    turn, at = Orientation.of([axis, *(a for a in range(3) if a != axis)]), box[axis].start
    flat, flat_box = contrasts.one_slice(turn, at), (slice(0, 1), *turn.permuted(box)[1:])
    points = inside[holds(box, inside)][:, turn.order] * (0, 1, 1)
    found = from_box(flat, Cues(flat_box, points))
    mask = np.zeros(flat.shape, bool)
    mask[flat_box] = found.crop.spread(found.probability).on(flat_box, 0) > 0.5
    if not len(points):
        mask[flat_box] = _with_middle(mask[flat_box])
    return Lasso(axis, at, turn.inverse.apply(mask))


def _with_middle(section: Array) -> Array:
    """A box alone means all that it is drawn around, though its rim be brighter, or broken."""
    middle = tuple(n // 2 for n in section.shape)
    if section[middle]:
        return section
    steps, room = (1, *(1 / n for n in section.shape[1:])), (0, *middle[1:])
    wide = grown(np.pad(section, np.transpose([room, room])), steps, _GAP)
    inner = tuple(slice(pad, pad + n) for pad, n in zip(room, section.shape, strict=True))
    filled = grown(fill_holes(wide), steps, -_GAP)[inner] | section
    return filled if filled[middle] else section


def drawn_box(lassos: tuple[Lasso, ...]) -> Box | None:
    """The box around all that is drawn."""
    boxes = [on_slice(bounding_box(mask), axis, at) for axis, at, mask in lassos if mask.any()]
    return union(boxes) if boxes else None


def from_lassos(contrasts: Contrasts, cues: Cues, drawn: Box) -> Estimate:
    """A region from some of its slices. At first it is taken to be about as deep as it is wide."""
    axis, lengths = cues.lassos[0].axis, np.array(sides(drawn), float)
    widest = np.delete(lengths * contrasts.spacing, axis).max() / contrasts.spacing[axis]
    lengths[axis] = max(1.3 * lengths[axis], widest / np.sqrt(len(cues.lassos)))
    crop = Crop.around(drawn, contrasts.shape, lengths / sides(drawn) * MARGIN * 1.12)
    found = look(contrasts, crop, cues)
    for fine in (False, True):
        found = _followed(contrasts, cues, found, drawn, fine)
    return found.main_parts(cues.inside, _MAIN_SHARE / 2)


def from_click(contrasts: Contrasts, cues: Cues) -> Estimate:
    """The region that a click or a stroke lies in, at whichever scale that is most convincing.

    If none is, the answer is a dot.
    """
    marked = box_of(cues.inside)
    centre, least = (
        corner(marked) + (np.array(sides(marked)) - 1) / 2,
        np.multiply(sides(marked), 1.5),
    )
    spacing, shape = contrasts.spacing, contrasts.shape
    lengths = (
        np.maximum(max(side, _FEWEST * spacing[1:].min()) / spacing, least) for side in _SCALES
    )
    crops = {str(crop.box): crop for crop in (Crop.at(centre, each, shape) for each in lengths)}

    def attempt(crop: Crop) -> tuple[float, Estimate]:
        with alone():
            first = look(contrasts, crop, cues)
            found = _followed(contrasts, cues, first, marked, False).main_parts(cues.inside, np.inf)
        return _merit(found, first.quality), found

    merit, best = max(parallel_map(attempt, crops.values()), key=lambda pair: pair[0])
    if merit == -np.inf:
        return dot(contrasts, cues.inside, max(1.5, spacing[1:].min()))
    for fine in (False, True):
        best = _followed(contrasts, cues, best, marked, fine)
    return best.main_parts(cues.inside, np.inf)


def _merit(found: Estimate, at_first: float) -> float:
    """Too little takes one more click to mend and a flood takes many, so size must be earned."""
    voxels = np.count_nonzero(found.probability > 0.5) * found.crop.steps.prod()
    if not voxels or found.quality < _CONVINCING + _DEMAND * np.log(voxels):
        return -np.inf
    return (at_first + found.quality) / 2 - _CAUTION * float(np.log(min(voxels, _LARGE)))


def dot(contrasts: Contrasts, points: Array, radius: float) -> Estimate:
    """What lies within some mm of some voxels."""
    box = widened(box_of(points), radius, contrasts.spacing.tolist(), contrasts.shape)
    marks = np.zeros(sides(box), bool)
    marks[*(points - corner(box)).T] = True
    return Estimate(
        Crop(box, sides(box)), grown(marks, contrasts.spacing.tolist(), radius).astype(np.float32)
    )


def _followed(
    contrasts: Contrasts, cues: Cues, last: Estimate, marked: Box, fine: bool
) -> Estimate:
    """Another look, at a crop that fits the last outline."""
    last = last.main_parts(cues.inside, _MAIN_SHARE if cues.lassos else np.inf)
    margin = np.where(last.cut_sides(contrasts.shape), _WIDER, LOOSE)
    crop = Crop.around(union([marked, last.box or marked]), contrasts.shape, margin)
    return look(contrasts, crop, cues, last.on(crop), fine=fine)
