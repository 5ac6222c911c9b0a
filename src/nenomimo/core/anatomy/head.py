"""Recognise a whole head, and find the brain in it. Arrays are 3D, and spacing is in mm."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from nenomimo.core.image.filters import CoarseGrid, blur
from nenomimo.core.image.morphology import (
    closed,
    depth,
    fill_holes,
    grown,
    main_parts,
    parts,
    signed_depth,
)
from nenomimo.core.kernels.jit import Array

_AIR = 0.15  # of the range of intensities: anything darker is air or bone
_BRAIN = 0.6  # of the brain's own level: anything darker is fluid or bone
_SCALP = 5.0  # mm under the skin in which there is never brain
_VAULT = 26.0  # mm under the skin in which the skull is looked for
_BRIDGES = (3.0, 4.0, 5.0, 6.5)  # mm: radii tried in turn to cut what joins brain to scalp
_SULCI = 10.0  # mm: the radius of the ball that closes the brain's surface
_FLUID = 0.5  # mm around the cortex
_SLAB = 60.0  # mm: an array thinner than this cuts through the head
_HEAD_WIDTH = (90.0, 280.0)  # mm
_RAYS, _RAYS_WITH_SKULL = 240, 0.5


class _Range(NamedTuple):
    """The intensity of air, and the span from there to the brightest tissue."""

    air: float
    span: float

    @classmethod
    def of(cls, image: Array, mask: Array) -> "_Range":
        sparse = tuple(slice(None, None, max(n // 40, 1)) for n in image.shape)
        values = image[sparse][mask[sparse]].astype(np.float64)
        low, high = np.percentile(values, (1, 98)) if values.size else (0, 0)
        corners = np.ix_(*([n // 16, n // 10, -1 - n // 10, -1 - n // 16] for n in image.shape))
        noise = np.median(np.where(mask[corners], image[corners], low))
        low = noise if low < noise < (3 * low + high) / 4 else low
        return cls(low, high - low or 1.0)

    def scaled(self, values: Array, mask: Array) -> Array:
        """From 0 to about 1, with what is outside the mask as air."""
        return np.clip((np.where(mask, values, self.air) - self.air) / self.span, 0, 1.5)


def is_whole_head(image: Array, mask: Array, spacing: tuple[float, ...]) -> bool:
    """Whether, from most directions, one meets scalp, then a dark skull, and then brain."""
    return _share_with_skull(image, mask, spacing) >= _RAYS_WITH_SKULL


def _share_with_skull(image: Array, mask: Array, spacing: tuple[float, ...]) -> float:
    if sorted(image.shape)[1] < 24:
        return 0.0
    scale = _Range.of(image, mask)
    strides = np.maximum(np.array(image.shape) // 40, 1)
    sparse = tuple(slice(None, None, stride) for stride in strides)
    body = np.argwhere(scale.scaled(image[sparse], mask[sparse]) > _AIR) * strides
    if len(body) == 0:
        return 0.0
    # Profiles (rays, mm) from the centre outwards. A slab has rays in its own plane alone.
    directions = _directions(np.multiply(image.shape, spacing) > _SLAB)
    radii = np.arange(_HEAD_WIDTH[1] / 2)
    at = np.rint(body.mean(axis=0) + radii[:, np.newaxis] * directions[:, np.newaxis] / spacing)
    seen = ((at >= 0) & (at < image.shape)).all(axis=-1)
    index = tuple(np.where(seen, np.moveaxis(at, -1, 0), 0).astype(int))
    profiles = ndimage.gaussian_filter1d(scale.scaled(image[index], seen & mask[index]), 0.8)

    skin = radii.size - 1 - (profiles > _AIR)[:, ::-1].argmax(axis=1)
    under = skin[:, np.newaxis] - radii
    deep = profiles[under > _VAULT]
    if deep.size == 0 or not _HEAD_WIDTH[0] < 2 * np.median(skin) < _HEAD_WIDTH[1] - 10:
        return 0.0
    level = np.median(deep)
    outside = np.maximum.accumulate(profiles[:, ::-1], axis=1)[:, ::-1]
    skull = (under < _VAULT) & (profiles < 0.5 * np.minimum(level, outside) - 0.02)
    found = (skull & (outside > 0.5 * level)).any(axis=1)
    solid = np.mean(deep > 0.5 * level) > 0.7  # a brain is mostly tissue
    return float(solid * found.mean())


def _directions(open_axes: Array) -> Array:
    """Unit vectors spread evenly over a sphere, or over a circle if one axis is closed."""
    turn = np.arange(_RAYS) * np.pi * (3 - np.sqrt(5))
    height = np.linspace(-1, 1, _RAYS) * open_axes.all()
    ring = np.sqrt(1 - height**2)
    vectors = np.column_stack([height, ring * np.cos(turn), ring * np.sin(turn)])
    return np.roll(vectors, open_axes.argmin(), axis=1)


def find_brain(image: Array, mask: Array, spacing: tuple[float, ...]) -> Array:
    """The brain of a whole head: tissue is eroded until it parts from the scalp, and regrown."""
    flat = min(image.shape) == 1
    coarse = CoarseGrid.of(image.shape, spacing, 1.0 if flat else 2.0)
    # Air around the picture, but not above and below a slab, which the head runs through.
    margin = [(4 * (n * s > _SLAB),) * 2 for n, s in zip(image.shape, spacing, strict=True)]
    steps = coarse.spacing
    y = np.pad(blur(coarse.down(_Range.of(image, mask).scaled(image, mask)), steps, 0.8), margin)
    head = main_parts(fill_holes(closed(y > _AIR, steps, 6.0)))
    if not head.any():
        return np.zeros(image.shape, bool)
    under = depth(head, steps, _VAULT)
    level = np.median(y[under >= min(0.8 * under.max(), _VAULT - 1)])
    tissue = (y > _BRAIN * level) & (under > _SCALP)
    thickness, rim = depth(tissue, steps, max(_BRIDGES) + 1), under < _SCALP + 2
    for radius in _BRIDGES:
        # In one slice the hemispheres may lie apart.
        core = _deep_parts(thickness > radius, under, 0.1 if flat else 1.0)
        if not core.any():
            return np.zeros(image.shape, bool)
        brain = tissue & grown(core, steps, radius + 1.5)
        if np.count_nonzero(brain & rim) < 0.002 * np.count_nonzero(brain):
            break
    brain = fill_holes(closed(brain, steps, _SULCI))
    inner = tuple(slice(m, n - m) for (m, _), n in zip(margin, y.shape, strict=True))
    return (coarse.up(signed_depth(brain, steps, 4)[inner]) > -_FLUID) & mask


def _deep_parts(mask: Array, under: Array, share: float) -> Array:
    """The largest parts of a mask, less those that lie wholly in the scalp."""
    numbers, sizes = parts(mask)
    sizes[np.bincount(numbers[under > 0.8 * under.max()], minlength=sizes.size) == 0] = 0
    return (sizes >= max(share * sizes.max(), 1))[numbers]
