"""What the brain finder sees: a cube of a scan, on few cells, in terms that suit any contrast."""

from dataclasses import dataclass

import numpy as np

from nenomimo.core.image.filters import along, tents
from nenomimo.core.kernels.jit import Array

INPUTS, GUIDES = 4, 2  # maps that `network_input` gives, and the first few, which edges follow
CELLS, FLAT_CELLS = (64, 64, 64), (1, 128, 128)
FILL = 0.8  # the share of a close look's side that the brain's length takes


@dataclass(frozen=True)
class Cube:
    """A cube, or a square for a slice, in mm from a 3D array's first voxel along its axes."""

    centre: Array
    side: float
    cells: tuple[int, ...]

    @property
    def step(self) -> float:
        """The side of a cell."""
        return self.side / self.cells[-1]

    def centres(self, axis: int) -> Array:
        """Where the cells lie."""
        count = self.cells[axis]
        return self.centre[axis] + (np.arange(count) - (count - 1) / 2) * self.step

    def sparse(self, spacing: tuple[float, ...]) -> tuple[slice, ...]:
        """The voxels that `sample` needs: about two across each cell."""
        strides = np.maximum(self.step / 2 / np.array(spacing) + 0.65, 1).astype(int)
        return tuple(slice(None, None, stride) for stride in strides.tolist())

    def sample(self, values: Array, spacing: tuple[float, ...]) -> Array:
        """From the values at `sparse` to the cells, with 0 beyond the scan."""
        matrices = []
        for axis, (count, every) in enumerate(zip(values.shape, self.sparse(spacing), strict=True)):
            gap, at = every.step * spacing[axis], self.centres(axis)
            places = np.arange(count) * gap
            beyond = np.abs(at - at.clip(-gap / 2, places[-1] + gap / 2)) / self.step
            seen = np.maximum(1 - 2 * beyond, 0, dtype=np.float32)[:, np.newaxis]
            matrices.append(tents(at, places, max(0.8 * self.step, gap)) * seen)
        return along(values, matrices)

    def spread(self, values: Array, shape: tuple[int, ...], spacing: tuple[float, ...]) -> Array:
        """From the cells to all voxels of the scan."""
        places = (np.arange(count) * gap for count, gap in zip(shape, spacing, strict=True))
        return along(values, [tents(at, self.centres(a), self.step) for a, at in enumerate(places)])


def network_input(image: Array, mask: Array, spacing: tuple[float, ...], cube: Cube) -> Array:
    """Maps (INPUTS, *cells): two scales of intensity, roughness, and how much of a cell is seen."""
    sparse = cube.sparse(spacing)
    inside, values = mask[sparse], image[sparse]
    few = values[inside][:: 1 + np.count_nonzero(inside) // 20_000].astype(np.float64)
    low, high = np.percentile(few, (1, 99)) if few.size else (0, 1)
    scaled = np.subtract(values, low, dtype=np.result_type(values.dtype, np.float32))
    scaled = np.fmin(np.fmax(scaled / float(high - low or 1), 0), 1.5) * inside
    seen = cube.sample(inside, spacing)
    mean, square = (cube.sample(x, spacing) / np.maximum(seen, 1e-3) for x in (scaled, scaled**2))

    middle = tuple(slice(5 * n // 16, n - 5 * n // 16) for n in cube.cells)
    typical = mean[middle][seen[middle] > 0.5]
    first, level, third = np.percentile(typical, (25, 50, 75)) if typical.size else (0, 0, 1)
    spread = np.float32(third - first + 0.02)
    roughness = np.sqrt(np.maximum(square - mean**2, 0)) / spread
    maps = [3 * mean - 1, np.arcsinh((mean - np.float32(level)) / spread), np.log(roughness + 0.2)]
    return np.array([*(each * np.minimum(2 * seen, 1) for each in maps), 2 * seen - 1], np.float32)
