"""Divide a tumour into its parts. Arrays are 3D, on a box around it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nenomimo.core.image.boxes import Box, bounding_box, widened
from nenomimo.core.image.filters import blur, blur_within
from nenomimo.core.image.morphology import fill_holes, grown, main_parts, parts
from nenomimo.core.kernels.jit import Array

NECROSIS, OEDEMA, ENHANCING = 1, 2, 3

# Intensities are those of `Reference`, and lengths are in mm.
_LEAST = 0.15  # nothing darker enhances
_BETWEEN = 0.42  # the cut lies this far from the tumour's unenhanced class to its enhanced one
_RIDGE = 0.35  # above the tumour around it
_DENSE = 0.18  # the share of its surroundings that enhances, around a mass and not a vessel
_CLEARLY = 0.55  # the level of that mass. White matter that is caught in an outline has less
_STRONG, _SMALL = 1.3, 0.15  # a fainter mass with a smaller share is not all of the core
_RIM = 3.0  # under the brain's surface, where veins and meninges enhance
_OPEN = 3  # of the six directions from a voxel of the core, at most, miss its rim
_WALLED = 0.75  # of a cyst's surroundings are tumour


@dataclass(frozen=True, eq=False)
class Division:
    """The evidence on one tumour."""

    whole: Array
    brain: Array
    spacing: tuple[float, ...]
    enhancement: Array
    flair: Array
    t2: Array | None
    outline: Callable[[Box], Array]  # what a box is drawn around, by the outliner's prior

    def labels(self, core: Box | Array | None, *, fixed: bool) -> Array:
        """With any core that the user gives. A `fixed` whole neither grows nor shrinks."""
        cysts = self._cysts()
        if isinstance(core, np.ndarray):
            found = core
        else:
            found = self._boxed_core(core) if core else self._core() | cysts
        whole = self.whole if fixed else fill_holes(self.whole | found | cysts) & self.brain
        # A thin rim, or a faint one, may be no brighter than white matter, and yet stand out.
        ridges = self._smooth - blur_within(self._smooth, whole, self.spacing, 5.0) > _RIDGE
        enhancing = (self._bright | ridges) & self._mass.any()
        inner = np.where(enhancing, np.uint8(ENHANCING), np.uint8(NECROSIS))
        return np.where(found, inner, np.uint8(OEDEMA)) * whole

    def _grown(self, mask: Array, radius: float) -> Array:
        return grown(mask, self.spacing, radius)

    @cached_property
    def _smooth(self) -> Array:
        return blur(self.enhancement, self.spacing, 0.5)

    @cached_property
    def _deep(self) -> Array:
        return self._grown(self.brain, -_RIM)

    @cached_property
    def _classes(self) -> tuple[float, float]:
        """The cut between the tumour's two classes, and the level of the enhanced one."""
        values, cut, high = self._smooth[self.whole & self._deep], 0.5, 0.0
        low = float(np.median(values[values < cut])) if (values < cut).any() else 0.0
        for _ in range(8):
            if (values > cut).any():
                high = float(np.median(values[values > cut]))
                cut = max(low + _BETWEEN * (high - low), _LEAST)
        return cut, high

    @cached_property
    def _bright(self) -> Array:
        return (self._smooth > self._classes[0]) & self.brain

    @cached_property
    def _mass(self) -> Array:
        """What surely enhances."""
        cut, high = self._classes
        sure = (self._smooth > max((cut + high) / 2, _CLEARLY)) & self.whole & self._deep
        density = blur(sure, self.spacing, 3.0)
        if density.max() < _DENSE * 0.6:
            return np.zeros_like(sure)
        return main_parts(density > min(_DENSE, 0.6 * density.max()), 0.15) & sure

    @property
    def _strong(self) -> bool:
        return bool(self._mass.any()) and self._classes[1] >= _STRONG

    def _core(self) -> Array:
        core = self._mass
        if core.any():
            box = widened(bounding_box(core), 4.0, self.spacing, core.shape)
            core = self._within_rim(self._grown(core, 5.0), self.outline(box))
        if not self._strong and np.count_nonzero(core) < _SMALL * np.count_nonzero(self.whole):
            core = core | self._unenhanced()
        return core

    def _boxed_core(self, box: Box) -> Array:
        outlined, inside = self.outline(box), np.zeros_like(self.whole)
        inside[box] = True
        return inside & self._within_rim(self._grown(outlined, 3.0), outlined, walled=self._strong)

    def _within_rim(self, near: Array, outlined: Array, *, walled: bool = True) -> Array:
        """The enhancing rim, what it encloses, and what the prior adds where it is broken."""
        rim = self._bright & near & self._grown(self.whole | outlined, 4.0)
        open_sides = _open_sides(rim)
        votes = np.float32(rim | (open_sides <= 1)) + outlined * (
            (open_sides <= _OPEN) | (not walled)
        )
        return (blur(votes, self.spacing, 1.5) >= 0.8) & self.brain

    def _unenhanced(self) -> Array:
        """The half of the tumour that is darkest on T1 and brightest on T2, as one mass."""
        maps = [-self.enhancement, *([] if self.t2 is None else [self.t2])]
        scaled = (x.clip(0, 9) / max(float(np.median(x[self.whole])), 0.5) for x in maps)
        wetness = blur(sum(scaled, np.zeros_like(maps[0])), self.spacing, 2.0)
        half = self.whole & (wetness > np.median(wetness[self.whole]))
        mass = main_parts(self._grown(self._grown(half, -3.0), 3.5) & self.whole)
        if not mass.any():
            return mass
        box = widened(bounding_box(mass), 2.0, self.spacing, mass.shape)
        return self.outline(box) & self._grown(self.whole, 2.0)

    def _cysts(self) -> Array:
        """Fluid that is dark on FLAIR, with its wall. A ventricle has no such wall all round."""
        dark = (blur(self.flair, self.spacing, 1.0) < -1.5) & (self._smooth < -1) & self.brain
        numbers, _ = parts(self._grown(self._grown(dark, -3.0), 3.5) & dark)
        cysts, wall = np.zeros_like(dark), self.whole | (self._bright & self._mass.any())
        for number in np.setdiff1d(numbers[self._grown(self.whole, 4.0)], 0):
            fluid = numbers == number
            around = self._grown(fluid, 5.0) & self.brain
            walls = self._grown(wall & around, 2.0)[around & ~self._grown(fluid, 1.0)]
            if walls.size and walls.mean() > _WALLED:
                cysts |= fill_holes(self._grown(fluid, 1.5) | (around & self._bright))
        return cysts & self.brain


def _open_sides(rim: Array) -> Array:
    """From each voxel, the number of directions along the axes that meet no rim."""
    count = np.zeros(rim.shape, np.uint8)
    for axis in np.flatnonzero(np.greater(rim.shape, 1)).tolist():
        count += ~np.maximum.accumulate(rim, axis)
        count += ~np.flip(np.maximum.accumulate(np.flip(rim, axis), axis), axis)
    return count
