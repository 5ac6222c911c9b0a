"""List every bright lesion in a brain, the small ones too."""

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from nenomimo.core.anatomy.atlas_fit import fit_atlas
from nenomimo.core.image.boxes import widened
from nenomimo.core.image.filters import CoarseGrid, blur_within
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.morphology import depth, grown
from nenomimo.core.image.scan import Scan
from nenomimo.core.kernels.jit import Array
from nenomimo.core.notes import Note

# Intensities are in steps from the brain's median to its 84th percentile, and lengths in mm.
_STRIKING = 2.7
_WHITE = 0.4  # gained for each unit of the atlas's log-odds of white matter, as cortex is brighter
_RIM, _RIM_COST = 10.0, 0.3  # under the surface, where artefacts are; and what each mm of it costs
_DRIFT, _SMOOTH = 15.0, 0.7
_LEAST = 6.0  # mm3
_EDGE = 2.5  # how far a lesion may reach past its striking part
MOST = 250


@dataclass(frozen=True, eq=False)
class Lesions:
    """Bright spots, as candidates to accept or reject."""

    labels: Array = field(repr=False)  # uint8: numbered from 1, the most striking first
    count: int
    grid: Grid = field(repr=False)
    notes: list[Note]


def numbered_lesions(scan: Scan) -> tuple[Array, int]:
    """Up to MOST on the window of a brain, and how many there are in all."""
    brain, spacing = scan.mask, scan.head_spacing
    excess, labels = _excess(scan), np.zeros(brain.shape, np.uint8)
    coarse = CoarseGrid.of(brain.shape, spacing, 2.0)
    deep = coarse.up(depth(coarse.down(brain) > 0.5, coarse.spacing, _RIM + 1)) - 0.5
    score = excess - _RIM_COST * np.maximum(_RIM - deep, 0)
    if atlas := fit_atlas(scan):
        score += _WHITE * atlas.whiteness().clip(-1, 2)
    striking, cube = (score > _STRIKING) & brain, np.ones((3, 3, 3))
    numbers, _ = ndimage.label(striking, cube)
    size = np.prod(np.where(np.greater(brain.shape, 1), spacing, 2.0))
    volumes = np.bincount(numbers[striking], minlength=1) * size
    merits = np.bincount(numbers[striking], score[striking] - _STRIKING, minlength=1)
    boxes, count = ndimage.find_objects(numbers), 0
    order = [number for number in np.argsort(-merits, stable=True) if volumes[number] >= _LEAST]
    for number in order:
        box = widened(boxes[number - 1], 2 * _EDGE, spacing, brain.shape)
        seed, values = numbers[box] == number, excess[box]
        if count == MOST:
            return labels, len(order)
        if not labels[box][seed].all():  # its edge lies half way to what is around it
            around = brain[box] & ~striking[box]
            floor = max(np.median(values[around]), -1.0) if around.any() else 0.0
            near = grown(seed, spacing, _EDGE) & brain[box]
            own = seed | (near & (values > (floor + np.percentile(values[seed], 75)) / 2))
            pieces, _ = ndimage.label(own, cube)
            count += 1
            labels[box][(pieces == pieces[seed][0]) & (labels[box] == 0)] = count
    return labels, count


def _excess(scan: Scan) -> Array:
    brain, spacing, image = scan.mask, scan.head_spacing, scan.channels[0]
    few = np.flatnonzero(brain)[:: 1 + np.count_nonzero(brain) // 100_000]
    centred = np.subtract(
        image, np.median(image.take(few)), dtype=np.result_type(image, np.float32)
    )
    values = blur_within(centred, brain, spacing, _SMOOTH)
    middle, high = np.percentile(values.take(few), (50, 84)).tolist()
    values = (values - middle) / (high - middle or np.ptp(values) / 10 or 1)
    coarse = CoarseGrid.of(brain.shape, spacing, 4.0)
    means, shares = coarse.down_within(values, brain & (values > -1.5) & (values < 2))
    return values - coarse.up(blur_within(means, shares > 0.3, coarse.spacing, _DRIFT))
