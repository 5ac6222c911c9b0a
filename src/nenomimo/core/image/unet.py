"""Run a small U-Net that was trained on synthetic scenes. Arrays are (z, y, x, maps)."""

from functools import cache
from importlib.resources import files

import numpy as np
from scipy.special import expit

from nenomimo.core.image.filters import along, resizing
from nenomimo.core.kernels.jit import Array, voxel_kernel
from nenomimo.core.kernels.lanes import LANES, aligned_zeros, load, store
from nenomimo.core.work import chunk_slices, parallel_map

_SHARED = 2e7  # multiplications, from which a layer is worth sharing among threads


class Network:
    """For volumes or for slices. Layers have the names that they have in training."""

    def __init__(self, arrays: dict[str, Array]) -> None:
        self._layers = {
            name[:-2]: (weights.astype(np.float32), arrays[f"{name[:-2]}.b"].astype(np.float32))
            for name, weights in arrays.items()
            if name.endswith(".w")
        }
        self._levels = 1 + sum(name.startswith("narrow.") for name in self._layers)
        self._filters = {
            name: _packed(weights)
            for name, (weights, _) in self._layers.items()
            if weights.ndim == 5 and weights.shape[1] == 3
        }

    def __call__(self, maps: Array) -> tuple[Array, float]:
        """From maps (inputs, *cells) to a bias and the guides' weights, and a verdict."""
        x, skips = np.moveaxis(maps, 0, -1), []
        for level in range(self._levels):
            x = self._residuals(f"down.{level}.", self._halved(f"down.{level}.0", x))
            skips.append(x)
        summary = x.mean(axis=(0, 1, 2))
        x = x + self._linear("context", summary)
        for level in reversed(range(self._levels - 1)):
            x = np.maximum(self._linear(f"narrow.{level}", x), 0)
            for axis in range(3):
                x = x.repeat(skips[level].shape[axis] // x.shape[axis], axis)
            x = self._residuals(f"up.{level}.", x + skips[level])
        hidden = np.maximum(self._linear("judge.0", np.append(summary, x.mean(axis=(0, 1, 2)))), 0)
        verdict = float(expit(self._linear("judge.2", hidden)[0]))
        return np.moveaxis(self._linear("head", x), -1, 0), verdict

    def _linear(self, name: str, x: Array) -> Array:
        weights, bias = self._layers[name]
        flat = x.reshape(-1, x.shape[-1]) @ weights.reshape(-1, bias.size) + bias
        return flat.reshape(*x.shape[:-1], -1)

    def _halved(self, name: str, x: Array) -> Array:
        deep, (nz, ny, nx, _) = len(self._layers[name][0]), x.shape
        blocks = x.reshape(nz // deep, deep, ny // 2, 2, nx // 2, -1).transpose(0, 2, 4, 1, 3, 5)
        return np.maximum(self._linear(name, blocks.reshape(*blocks.shape[:3], -1)), 0)

    def _residuals(self, prefix: str, x: Array) -> Array:
        for name in sorted(name for name in self._filters if name.startswith(prefix)):
            x = _residual(x, self._filters[name], self._layers[name][1])
        return x


@cache
def network_for(name: str, flat: bool) -> Network:
    """The network for slices, or for volumes, in one of the core's files."""
    prefix = "slice." if flat else "volume."
    with files("nenomimo.core").joinpath(name).open("rb") as file, np.load(file) as arrays:
        own = (key for key in arrays if key.startswith(prefix))
        return Network({key.removeprefix(prefix): arrays[key] for key in own})


def guided_odds(
    weights: Array, guides: Array, cells: tuple[int, ...], planes: slice = slice(None)
) -> Array:
    """The log-odds on some planes of a grid, from a bias and a weight for each guide."""
    first, *others = map(resizing, weights.shape[1:], cells)
    odds, *slopes = (along(each, [first[planes], *others]) for each in weights)
    for slope, guide in zip(slopes, guides, strict=False):
        odds += slope * guide
    return odds


def _packed(weights: Array) -> Array:
    """Filters as (outputs / LANES, z, y, x and inputs, LANES), in the order of their use."""
    blocks = np.moveaxis(
        weights.reshape(*weights.shape[:2], -1, weights.shape[-1] // LANES, LANES), 3, 0
    )
    packed = aligned_zeros(blocks.shape)
    packed[...] = blocks
    return packed


def _residual(x: Array, filters: Array, bias: Array) -> Array:
    """x, plus its rectified convolution."""
    (nz, ny, nx, width), deep = x.shape, filters.shape[1] // 2
    padded = np.zeros((nz + 2 * deep, ny + 2, nx + 2, width), np.float32)
    padded[deep : nz + deep, 1:-1, 1:-1] = x
    rows, out = padded.reshape(*padded.shape[:2], -1), np.empty(x.shape, np.float32)
    size = nz * ny // 2 if nz * ny * nx * filters.size > _SHARED else nz * ny
    parallel_map(
        lambda part: _convolve(rows, filters, bias, part.start, part.stop, out),
        chunk_slices(nz * ny, size),
    )
    return np.add(out, x, out=out)


@voxel_kernel
def _convolve(rows: Array, filters: Array, bias: Array, first: int, last: int, out: Array) -> None:
    """Four neighbouring cells at a time, so that each weight that is loaded is used four times."""
    width = out.shape[3]
    for block in range(filters.shape[0]):
        for row in range(first, last):
            z, y = row // out.shape[1], row % out.shape[1]
            for x in range(0, out.shape[2], 4):
                a = b = c = d = load(bias, block * LANES)
                for dz in range(filters.shape[1]):
                    for dy in range(3):
                        for i in range(3 * width):
                            weights, at = (
                                load(filters, (block, dz, dy, i, 0)),
                                np.uint64(x * width + i),
                            )
                            step = np.uint64(width)
                            a += weights * rows[z + dz, y + dy, at]
                            b += weights * rows[z + dz, y + dy, at + step]
                            c += weights * rows[z + dz, y + dy, at + step + step]
                            d += weights * rows[z + dz, y + dy, at + step + step + step]
                store(out, (z, y, x, block * LANES), max(a, 0))
                store(out, (z, y, x + 1, block * LANES), max(b, 0))
                store(out, (z, y, x + 2, block * LANES), max(c, 0))
                store(out, (z, y, x + 3, block * LANES), max(d, 0))
