"""Intensities as they stand to the same patient's normal white matter."""

import numpy as np

from nenomimo.core.anatomy.atlas_fit import fit_atlas
from nenomimo.core.image.boxes import Box
from nenomimo.core.image.filters import CoarseGrid, blur, blur_within
from nenomimo.core.image.scan import Scan
from nenomimo.core.kernels.jit import Array

_CELL, _DRIFT = 4.0, 22.0  # mm: of the cells, and over which white matter's level may change
_SURELY_WHITE = 1.5  # log-odds in the atlas
_FEW = 100_000  # voxels that set the unit


class Reference:
    """A scan's normal tissue. Its first contrast is a T1, after contrast or not."""

    def __init__(self, scan: Scan, tumour: Array) -> None:
        self._coarse = coarse = CoarseGrid.of(scan.mask.shape, scan.head_spacing, _CELL)
        away = coarse.up(blur(coarse.down(tumour), coarse.spacing, _CELL)) < 0.1
        self._normal = normal = scan.mask & away if (scan.mask & away).any() else scan.mask
        self._few = np.flatnonzero(normal)[:: 1 + np.count_nonzero(normal) // _FEW]
        if atlas := fit_atlas(scan):
            self._white = normal & (atlas.whiteness() > _SURELY_WHITE)
        if not (atlas and self._white.any()):
            low, high = np.percentile(scan.channels[0].take(self._few), (45, 90))
            self._white = normal & (low <= scan.channels[0]) & (scan.channels[0] <= high)

    def relative(self, image: Array, box: Box) -> Array:
        """On a box: 0 for white matter, in units of the middle 40% of the normal brain's values."""
        coarse, level = self._coarse, float(np.median(image.take(self._few)))
        means, shares = coarse.down_within(np.subtract(image, level, dtype=np.float32), self._white)
        used = shares >= min(0.5, shares.max() / 2)
        errors = np.abs(means - np.median(means[used]))
        used &= errors <= 5 * np.median(errors[used])
        # Far from any white matter, its level is the usual one.
        weight, usual = blur(used, coarse.spacing, _DRIFT), np.median(means[used])
        local = blur_within(means - usual, used, coarse.spacing, _DRIFT) * weight / (weight + 1e-3)
        rest = image - coarse.up(level + usual + local)
        low, high = np.percentile(rest.take(self._few), (30, 70))
        return np.nan_to_num(rest[box] / np.float32(high - low or 1)).clip(-50, 50)
