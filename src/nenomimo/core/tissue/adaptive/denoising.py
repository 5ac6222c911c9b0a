"""Measure the noise, and remove it without blurring edges. Images are flat grids (C, voxels)."""

from itertools import product

import numpy as np

from nenomimo.core.image.morphology import finest
from nenomimo.core.kernels.jit import Array, voxel_kernel
from nenomimo.core.kernels.lanes import LANES, aligned_zeros, full, load, prefetch, store, where
from nenomimo.core.kernels.neighbours import Neighbourhood, Rows

OUTSIDE = 1e6  # the value outside the mask, which is so unlike any other that it gets no weight
_NEIGHBOURS = 27  # a cube of 3 voxels, or about a square of 5

# For each pass, its width in voxels, and the difference, in deviations of the noise, from which
# a neighbour counts for nothing. The first pass only decides whom the second averages.
_PASSES = ((0.85, 20.0), (2.0, 1.4))


def noise_levels(values: Array, rows: Rows, spacing: tuple[float, ...], sample: Array) -> Array:
    """The noise's deviation in each contrast, around some positions on the grid.

    A second difference along each finely sampled axis in turn leaves next to no anatomy, least
    of all where the image is flat. It skips a voxel, since interpolation makes neighbours alike.
    """
    step = finest(spacing, rows.shape)
    fine = [n > 4 and h < 1.5 * step for n, h in zip(rows.shape, spacing, strict=True)]
    moves = np.array([*product(*((-1, 0, 1) if used else (0,) for used in fine))])
    around = values[:, sample[:, np.newaxis] + rows.offsets(2 * moves)]
    around = around[:, (around[0] < OUTSIDE).all(axis=1)]
    if around.size == 0 or not any(fine):
        return np.zeros(len(values))
    # Slopes and bends are orthogonal to the difference, so choosing by them does not bias it.
    along = moves[:, fine].T
    stencils = np.vstack([np.prod(3 * along**2 - 2, axis=0), along, 3 * along**2 - 2])
    stencils = (stencils / np.linalg.norm(stencils, axis=1, keepdims=True)).astype(np.float32)
    terms = np.einsum("cnm,sm->scn", around, stencils)
    roughness = (terms[1 : None if len(along) > 1 else 2] ** 2).sum(axis=(0, 1))
    return (
        np.median(np.abs(terms[0][:, roughness <= np.quantile(roughness, 0.25)]), axis=1) / 0.6745
    )


def denoised(values: Array, rows: Rows, spacing: tuple[float, ...], noise: Array) -> Array:
    """A joint bilateral filter whose strength follows the noise: a clean scan stays as it is."""
    moves = rows.moves()
    squares = ((moves * spacing / finest(spacing, rows.shape)) ** 2).sum(axis=1)
    near = squares <= np.sort(squares)[:_NEIGHBOURS].max() * 1.001
    guide = values
    for width, cut in _PASSES:
        weights = np.exp(-squares / (2 * width**2)).astype(np.float32)
        used = near & (weights > 0.02)
        around = Neighbourhood(rows.offsets(moves[used]), weights[used], 2 * rows.width)
        rates = 1 / (cut * np.maximum(noise, 1e-5) * len(values) ** 0.25)
        guide = _filtered(values, guide, rows, around, rates.astype(np.float32))
    return guide


def _filtered(
    values: Array, guide: Array, rows: Rows, around: Neighbourhood, rates: Array
) -> Array:
    out = rows.zeros(np.float32, len(values))
    out.fill(OUTSIDE)
    shape = (around.offsets.size, LANES)
    rows.sweep(lambda part: _average(part, values, guide, around, rates, aligned_zeros(shape), out))
    return out


@voxel_kernel
def _average(
    rows: Array,
    values: Array,
    guide: Array,
    around: Neighbourhood,
    rates: Array,
    weights: Array,
    out: Array,
) -> None:
    """The mean of the neighbours' values, weighted by how alike they are in the guide."""
    offsets = around.offsets
    for r in range(rows.shape[0]):
        for at in range(rows[r, 0], rows[r, 1], LANES):
            total = full(0)
            for m in range(offsets.size):
                prefetch(guide, at + offsets[m] + around.ahead)
                alike = full(1)
                for c in range(guide.shape[0]):
                    gap = (load(guide, (c, at + offsets[m])) - load(guide, (c, at))) * rates[c]
                    alike -= gap * gap
                alike = max(alike, 0)
                alike *= alike
                weight = alike * alike * around.weights[m]  # a bell that reaches 0
                store(weights, (m, 0), weight)
                total += weight
            for c in range(values.shape[0]):
                mean, own = full(0), load(values, (c, at))
                for m in range(offsets.size):
                    mean += load(weights, (m, 0)) * load(values, (c, at + offsets[m]))
                store(out, (c, at), where(own < OUTSIDE, mean / total, OUTSIDE))
