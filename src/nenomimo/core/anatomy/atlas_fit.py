"""Where a scan lies in the atlas, if it shows a human brain, and what follows from that."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from nenomimo.core.anatomy.atlas import atlas
from nenomimo.core.anatomy.registration import (
    Cells,
    Mismatch,
    applied,
    fit_affine,
    fit_deformation,
)
from nenomimo.core.image.filters import along, tents
from nenomimo.core.image.interpolation import interpolate
from nenomimo.core.image.morphology import depth, fill_holes, grown, parts
from nenomimo.core.image.scan import Scan
from nenomimo.core.kernels.jit import Array
from nenomimo.core.work import serial_blas

_THINNEST = 24.0  # mm of a slab
_VOLUMES = (150.0, 2700.0)  # mL of a mask that may be a brain, or a slab of one
_WHOLE = 1000.0  # mL: a brain this large has lost little at a single cut
_CUT = 2000.0  # mm2: a mask that ends in a flat face this large is part of something larger
_STRETCH, _DISTORTION = (0.85, 1.7), 1.4  # from a brain to the atlas; and its most over its least
_OVERLAP = 0.94  # Dice of the masks, after the affine
_EXPLAINED = 0.14  # of the variance in a slab, whose outline says too little
_LESION = 5.0  # mL
_SURPRISE = 0.05  # the chance of a tissue where the atlas has none of it
_DEEP = 20.0  # mm under the brain's surface: fluid this deep is in a ventricle


class Expected(NamedTuple):
    """What the atlas expects of some voxels."""

    tissues: Array  # (3, n): the shares of TISSUES
    deep: Array  # (n,)


@dataclass(frozen=True, eq=False)
class AtlasFit:
    """The way from a scan's window to MNI space."""

    scan: Scan
    spacing: tuple[float, ...]
    cells: Cells
    matrix: Array  # (3, 4), from mm along the window's axes
    moves: Array  # (3, *cells), which follow that
    mismatch: Mismatch

    def mni(self, voxels: Array) -> Array:
        """Where some voxels (3, n) lie in MNI space (3, n), but for the sign of x."""
        places = (voxels * np.reshape(self.spacing, (3, 1))).astype(np.float32)
        cells = (places - self.cells.first[:, np.newaxis]) / np.reshape(self.cells.spacing, (3, 1))
        return applied(self.matrix, places) + interpolate(np.moveaxis(self.moves, 0, -1), cells)[0]

    def expected(self, voxels: Array) -> Expected:
        """At some voxels (3, n)."""
        grey, white, under = _looked_up(self.mni(voxels))
        return Expected(np.array([np.maximum(1 - grey - white, 0), grey, white]), under > _DEEP)

    @cached_property
    def rightwards(self) -> int:
        """1 if the atlas's x runs to the patient's right, or -1. 0 if the header does not say."""
        grid = self.scan.window.grid
        way = self.matrix[0, :3] @ np.linalg.inv(grid.steps / grid.spacing)
        return int(np.sign(way[0])) if grid.oriented and way[0] ** 2 > way @ way / 2 else 0

    def across(self) -> Array:
        """The atlas's x at each voxel of the window: the signed distance from the mid-plane."""
        return self._at_voxels(self._cells_in_mni[0])

    def whiteness(self) -> Array:
        """At each voxel of the window, the log-odds of white matter against grey."""
        grey, white, _ = _looked_up(self._cells_in_mni.reshape(3, -1))
        odds = np.log((white + _SURPRISE) / (grey + _SURPRISE) * grey.sum() / white.sum())
        return self._at_voxels(odds.reshape(self.cells.share.shape))

    @cached_property
    def _cells_in_mni(self) -> Array:
        places = np.indices(self.moves.shape[1:]).reshape(3, -1).T * self.cells.spacing
        return (
            applied(self.matrix, (places + self.cells.first).T).reshape(self.moves.shape)
            + self.moves
        )

    def _at_voxels(self, values: Array) -> Array:
        cells, shape = self.cells, self.scan.mask.shape
        places = (np.arange(shape[a]) * self.spacing[a] - cells.first[a] for a in range(3))
        centres = (np.arange(n) * step for n, step in zip(values.shape, cells.spacing, strict=True))
        return along(values, [*map(tents, places, centres, cells.spacing)])

    @cached_property
    def lesion_ml(self) -> float:
        """The largest bulky mass that is neither the expected tissue nor a wide ventricle."""
        cells, mismatch, odd = self.cells, self.mismatch, np.zeros(self.cells.share.shape, bool)
        inner = grown(cells.share > 0.9, cells.spacing, -4.0)[cells.near]
        if not inner.any():
            return 0.0
        errors, values = mismatch.residuals, cells.values[cells.near]
        spread = 1.4826 * np.median(np.abs(errors[inner] - np.median(errors[inner])))
        spread = max(spread, 0.4 * abs(mismatch.levels[2] - mismatch.levels[1]))  # grey for white
        fluid = np.abs(values - mismatch.levels[0]) < 0.5 * np.abs(mismatch.levels[1:]).min()
        odd[cells.near] = mismatch.fluid > 0.3
        fluid &= grown(odd, cells.spacing, 7.0)[cells.near]
        odd[cells.near] = inner & (np.abs(errors) > 2.5 * spread) & ~fluid
        steps = np.minimum(cells.spacing, 3.4).tolist()  # one thick slice alone shows no bulk
        bulky = grown(grown(odd, steps, -3.5), steps, 5.5) & odd
        return float(parts(bulky)[1].max() * np.prod(cells.spacing) / 1000)

    @property
    def healthy(self) -> bool:
        """Whether three tissues account for all of any size."""
        return self.lesion_ml < _LESION


def _looked_up(mni: Array) -> Array:
    """Grey and white matter, and the depth under the brain's surface (3, n)."""
    grid = atlas().grid
    return interpolate(_expectations(), (mni - grid.affine[:3, 3:]) / grid.spacing[0])[0]


@cache
def _expectations() -> Array:
    maps = atlas()
    under = depth(fill_holes(maps.brain > 0.5), maps.grid.spacing, _DEEP + 4)
    return np.stack([maps.grey, maps.white, under], axis=-1)


def fit_atlas(scan: Scan) -> AtlasFit | None:
    """Fit it to the mask of a scan. None for what is no human brain, or too little of one."""
    mask, sized = scan.mask, scan.grid.calibrated
    spacing = scan.spacing if sized else scan.head_spacing
    volume = np.count_nonzero(mask) * np.prod(spacing) / 1000
    if min(mask.shape) < 5 or np.multiply(mask.shape, spacing).min() < _THINNEST:
        return None
    areas = [[mask.take(end, a).sum() / spacing[a] for end in (0, -1)] for a in range(3)]
    cut = np.array(areas) * np.prod(spacing) > _CUT
    if cut.sum() > 3 or not _VOLUMES[0] < volume < _VOLUMES[1] * (1 if sized else 2):
        return None
    with serial_blas():
        if (cells := Cells.of(scan.channels[0], mask, spacing, cut)) is None:
            return None
        matrix = fit_affine(cells)
        mismatch = Mismatch(cells.smoothed(0), applied(matrix, cells.places))
        most, _, least = np.linalg.svd(matrix[:, :3])[1]
        plausible = most < _DISTORTION * least and mismatch.overlap > _OVERLAP
        plausible &= not sized or (_STRETCH[0] < least and most < _STRETCH[1])
        slab = cut.sum() > (volume > _WHOLE)
        if not plausible or (slab and mismatch.explained < _EXPLAINED):
            return None
        return AtlasFit(scan, spacing, cells, matrix, *fit_deformation(cells, matrix))
