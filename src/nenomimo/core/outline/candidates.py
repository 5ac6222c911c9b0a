"""Propose boxes around what stands out from the normal brain."""

import numpy as np

from nenomimo.core.image.boxes import Box, bounding_box, widened
from nenomimo.core.image.filters import CoarseGrid, blur, blur_within
from nenomimo.core.image.morphology import grown, parts
from nenomimo.core.kernels.jit import Array

# Intensities are in robust deviations from the brain's median, and lengths in mm.
_BRIGHT = 1.75
_LOPSIDED = 1.0  # above the same place in the other hemisphere
_GLARING = 4.0  # this bright, it need not be lopsided: a tumour may straddle the midline
_LEAST_RADIUS = 3.0  # anything thinner is a vessel, cortex or the lining of a ventricle
_TREND = 35.0  # the width of the uneven gain that is taken out
_MARGIN = 5.0
_STRIKING = (2000.0, 80.0)  # brightness past _BRIGHT, summed over a volume and over a slice
_MOST = 8


def find_candidates(
    image: Array, brain: Array, spacing: tuple[float, ...], left_right: int | None
) -> list[Box]:
    """Where an image is brighter than the brain and than its own mirror image.

    The most striking comes first.
    """
    coarse = CoarseGrid.of(brain.shape, spacing, 1.0 if min(brain.shape) == 1 else 2.0)
    steps = coarse.spacing
    y, share = coarse.down_within(image, brain)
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

    found, free = [], inside.copy()
    for number in np.argsort(-scores)[: min(_MOST, sizes.size - 1)]:
        seed = numbers == number
        if free[seed].mean() > 0.5 and scores[number] > _STRIKING[min(brain.shape) == 1] / 4:
            # About half way between the seed and the bright side of normal tissue.
            cut = max(0.6 * (np.percentile(excess[seed], 60) - 1.2), 1.0)
            region = _joined(_opened(free & (excess > cut), steps, _LEAST_RADIUS), seed)
            free &= ~region
            box = coarse.fine_box(bounding_box(region))
            found.append(widened(box, _MARGIN, spacing, brain.shape))
    return found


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
