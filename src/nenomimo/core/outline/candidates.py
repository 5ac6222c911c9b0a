"""Propose boxes: around what stands out from the normal brain, or around a click."""

import numpy as np

from nenomimo.core.image.boxes import Box, bounding_box, box_of, corner, sides, whole_box
from nenomimo.core.image.filters import CoarseGrid, blur, blur_within
from nenomimo.core.image.morphology import grown, parts
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.looks import Looks

# Intensities are in robust deviations from the brain's median, and lengths in mm.
_BRIGHT = 1.75
_LOPSIDED = 1.0  # above the same place in the other hemisphere
_GLARING = 4.0  # this bright, it need not be lopsided: a tumour may straddle the midline
_LEAST_RADIUS = 3.0  # anything thinner is a vessel, cortex or the lining of a ventricle
_TREND = 35.0  # the width of the uneven gain that is taken out
_MARGIN = 5.0
_STRIKING = (2000.0, 80.0)  # brightness past _BRIGHT, summed over a volume and over a slice
_MOST = 8


def _coarse(shape: tuple[int, ...], looks: Looks) -> CoarseGrid:
    return CoarseGrid.of(shape, looks.spacing, 1.0 if min(shape) == 1 else 2.0)


def bright_boxes(looks: Looks, brain: Array, left_right: int | None) -> list[Box]:
    """Where the leading contrast is brighter than the brain and than its own mirror image.

    The most striking comes first.
    """
    coarse = _coarse(brain.shape, looks)
    steps = coarse.spacing
    y, share = coarse.down_within(looks.raw(whole_box(brain.shape)), brain)
    inside = share > 0.5
    if not inside.any():
        return []
    excess = _excess(blur_within(y, inside, steps, 1.2), inside, steps)
    lopsided = excess - blur(_mirrored(np.maximum(excess, 0), inside, left_right), steps, 3.0)
    seeds = _opened(
        (excess > _BRIGHT) & (lopsided > _LOPSIDED) | (excess > _GLARING), steps, _LEAST_RADIUS
    )
    numbers, sizes = parts(seeds)
    scores = np.bincount(numbers[seeds], excess[seeds] - _BRIGHT, sizes.size)
    scores = scores * np.prod(np.compress(np.greater(brain.shape, 1), steps))
    if scores.max() < _STRIKING[min(brain.shape) == 1]:
        return []

    boxes, free = [], inside.copy()
    for number in np.argsort(-scores)[: min(_MOST, sizes.size - 1)]:
        seed = numbers == number
        if free[seed].mean() > 0.5 and scores[number] > _STRIKING[min(brain.shape) == 1] / 4:
            # About half way between the seed and the bright side of normal tissue.
            cut = max(0.6 * (np.percentile(excess[seed], 60) - 1.2), 1.0)
            region = _joined(_opened(free & (excess > cut), steps, _LEAST_RADIUS), seed)
            free &= ~region
            boxes.append(looks.around(coarse.fine_box(bounding_box(region)), _MARGIN))
    return boxes


def box_around(looks: Looks, points: Array, reach: float) -> Box:
    """The box of the region that looks more like some points than like their surroundings."""
    wide = looks.around(box_of(points), reach)
    coarse = _coarse(sides(wide), looks)
    valid, seed = coarse.down(looks.mask[wide]) > 0.5, np.zeros(coarse.shape, bool)
    seed[*((points - corner(wide)) * coarse.shape // coarse.fine).T] = True
    valid |= seed
    nearer = np.zeros(coarse.shape, np.float32)
    for channel in range(looks.count):
        y, _ = coarse.down_within(looks.raw(wide, channel), looks.mask[wide])
        y = blur_within(y, valid, coarse.spacing, 1.2)
        own = np.median(y[seed])
        # The surroundings are what differs from the points, even if the region fills the view.
        gaps = np.abs(y[valid] - own)
        other = np.median(y[valid][gaps >= np.median(gaps)])
        nearer += (y - other) ** 2 - (y - own) ** 2
    region = _joined(_opened(valid & (nearer > 0), coarse.spacing, 2.0), seed)
    inner = coarse.fine_box(bounding_box(region))
    box = tuple(
        slice(a.start + b.start, a.stop + b.start) for a, b in zip(inner, wide, strict=True)
    )
    return looks.around(box, _MARGIN)


def _joined(mask: Array, seed: Array) -> Array:
    """A seed, and the parts of a mask that touch it."""
    numbers, _ = parts(mask | seed)
    return np.isin(numbers, np.unique(numbers[seed]))


def _opened(mask: Array, spacing: tuple[float, ...], radius: float) -> Array:
    return grown(grown(mask, spacing, -radius), spacing, radius + 0.5) & mask


def _excess(y: Array, inside: Array, spacing: tuple[float, ...]) -> Array:
    """Deviations from normal tissue, whose level may drift slowly across the brain."""
    excess = _standardised(y, inside)
    normal = inside & ~grown(_opened(excess > 2, spacing, _LEAST_RADIUS), spacing, 8.0)
    for _ in range(2):
        normal &= np.abs(excess) < 2
        excess = _standardised(excess - blur_within(excess, normal, spacing, _TREND), inside)
    return excess


def _standardised(y: Array, inside: Array) -> Array:
    values = y[inside]
    centre = np.median(values)
    spread = max(1.4826 * np.median(np.abs(values - centre)), 1e-3)
    return np.where(inside, (y - centre) / spread, 0)


def _mirrored(values: Array, inside: Array, left_right: int | None) -> Array:
    """The other hemisphere's values. With no header to say, the most symmetric axis is taken."""

    def reflect(array: Array, axis: int) -> Array:
        centre = np.nonzero(inside)[axis].mean()
        return np.roll(np.flip(array, axis), round(2 * centre) - inside.shape[axis] + 1, axis)

    if left_right is not None:  # a sagittal slice has no other hemisphere
        return reflect(values, left_right) * (inside.shape[left_right] > 1)
    axes = np.flatnonzero(np.greater(inside.shape, 1)).tolist() or [0]
    return reflect(values, max(axes, key=lambda a: np.count_nonzero(inside & reflect(inside, a))))
