"""One look of the network at a crop, and what it concludes."""

from dataclasses import dataclass, replace

import numpy as np

from nenomimo.core.image.boxes import Box, bounding_box, corner, holds, sides, whole_box
from nenomimo.core.image.filters import resized
from nenomimo.core.image.morphology import parts
from nenomimo.core.image.unet import guided_odds, network_for
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.contrasts import Contrasts
from nenomimo.core.outline.crop import Crop
from nenomimo.core.outline.cues import Cues
from nenomimo.core.outline.evidence import network_input
from nenomimo.core.work import chunk_slices, parallel_map

_LEAN = 0.35  # log-odds: people take in more of a faint edge than the scenes' truths do
_FINE_CELLS = 270_000  # at most, in a final look


@dataclass(frozen=True, eq=False)
class Estimate:
    """The probability of the region on a crop's cells."""

    crop: Crop
    probability: Array
    quality: float = 0.0  # the Dice that the network expects of it

    def on(self, crop: Crop) -> Array:
        """On the cells of another crop, with 0 beyond this one."""
        return crop.sample_cells(self.probability, self.crop)

    @property
    def box(self) -> Box | None:
        """The voxels around the region, if there is one."""
        mask = self.probability > 0.5
        if not mask.any():
            return None
        cells, start = bounding_box(mask), corner(self.crop.box)
        low = np.floor(start + corner(cells) * self.crop.steps + 1e-6).astype(int)
        high = np.ceil(start + (corner(cells) + sides(cells)) * self.crop.steps - 1e-6).astype(int)
        return tuple(map(slice, low.tolist(), high.tolist()))

    def cut_sides(self, shape: tuple[int, ...]) -> Array:
        """Along which axes the region runs into the crop's side, short of the scan's own."""
        mask, box = self.probability > 0.5, self.crop.box
        return np.array(
            [
                (box[axis].start > 0 and mask.take(0, axis).mean() > 0.01)
                or (box[axis].stop < shape[axis] and mask.take(-1, axis).mean() > 0.01)
                for axis in range(3)
            ]
        )

    def main_parts(self, points: Array, share: float) -> Estimate:
        """Only the parts with some voxels in them, or with a share of the largest one's size."""
        numbers, sizes = parts(self.probability > 0.5)
        kept = sizes >= share * max(sizes.max(), 1)
        cells = np.rint(self.crop.cells_at(points)).astype(int)
        kept[numbers[*cells[holds(whole_box(numbers.shape), cells)].T]] = kept[0] = True
        return self if kept.all() else replace(self, probability=self.probability * kept[numbers])


def look(
    contrasts: Contrasts, crop: Crop, cues: Cues, last: Array | None = None, *, fine: bool = False
) -> Estimate:
    """Run the network on a crop. `last` is the probability so far, on its cells.

    A `fine` look applies the answer to the scan's own voxels, or to finer cells if those are many.
    """
    last = np.zeros(crop.cells, np.float32) if last is None else last
    flat = crop.cells[0] == 1
    maps, mixture = network_input(contrasts.on(crop), cues.on(crop), last)
    weights, quality = network_for("outline/prior.npz", flat)(maps)
    if not fine:
        return Estimate(crop, _guided(weights, maps, crop.cells, slice(None)), quality)
    crop = crop.refined(_FINE_CELLS)
    images, last = contrasts.on(crop), resized(last, crop.cells)

    def slab(planes: slice) -> Array:
        guides = mixture.guides(images[:, planes], last[planes])
        return _guided(weights, guides, crop.cells, planes)

    slabs = chunk_slices(crop.cells[0], -(-crop.cells[0] // 4))
    return Estimate(crop, np.concatenate(parallel_map(slab, slabs)), quality)


def _guided(weights: Array, guides: Array, cells: tuple[int, ...], planes: slice) -> Array:
    return 1 / (1 + np.exp(-np.maximum(guided_odds(weights, guides, cells, planes) + _LEAN, -30)))
