"""What voxels look like to the outliner: every contrast, lightly smoothed and on one scale."""

from dataclasses import dataclass

import numpy as np

from nenomimo.core.image.boxes import Box, overlap, sides, widened, within
from nenomimo.core.image.filters import blur
from nenomimo.core.image.morphology import finest
from nenomimo.core.image.scan import Scan
from nenomimo.core.kernels.jit import Array

_SMOOTHING = 0.7  # mm
_SAMPLE = 50_000  # voxels that set the scale of intensities


@dataclass(frozen=True)
class Patch:
    """Values on a box of a scan's window."""

    box: Box
    values: Array

    def on(self, box: Box, fill: float) -> Array:
        """The values on another box, with `fill` where there are none."""
        out, shared = np.full(sides(box), fill, self.values.dtype), overlap(box, self.box)
        out[within(shared, box)] = self.values[within(shared, self.box)]
        return out


class Looks:
    """Lengths are in mm."""

    def __init__(self, scan: Scan) -> None:
        self.mask = scan.mask
        self.spacing = scan.head_spacing
        self.voxel = max(finest(self.spacing, self.mask.shape), 1)  # its width, or 1 mm if less
        self._channels = scan.channels
        stride = max(self.mask.size // _SAMPLE, 1) | 1
        chosen = np.flatnonzero(self.mask.ravel()[::stride]) * stride
        chosen = chosen if chosen.size > 1000 else np.flatnonzero(self.mask)
        self._ranges = [_range(channel.ravel()[chosen]) for channel in scan.channels]

    def around(self, box: Box, margin: float) -> Box:
        """A box with a margin."""
        return widened(box, margin, self.spacing, self.mask.shape)

    def raw(self, box: Box, channel: int = 0) -> Array:
        """One contrast, with most of the scan from 0 to 1, and 0 outside the mask."""
        low, span = self._ranges[channel]
        values = self._channels[channel][box]
        precise = np.float64 if values.itemsize > 4 else np.float32
        scaled = (values - precise(low)) / precise(span)
        return np.where(self.mask[box], np.clip(scaled, -1, 3), 0).astype(np.float32, copy=False)

    def on(self, box: Box) -> Array:
        """The smoothed contrasts (C, *box)."""
        wide = self.around(box, 3 * _SMOOTHING)
        smooth = [blur(self.raw(wide, c), self.spacing, _SMOOTHING) for c in range(self.count)]
        out = np.array([each[within(box, wide)] for each in smooth])
        if not self.mask[wide].all():
            out /= np.maximum(blur(self.mask[wide], self.spacing, _SMOOTHING), 1e-6)[
                within(box, wide)
            ]
        return out

    @property
    def count(self) -> int:
        """The number of contrasts."""
        return len(self._channels)


def _range(values: Array) -> tuple[np.float64, np.float64]:
    values = values.astype(np.float64)
    low, high = np.percentile(values, (0.5, 99.5))
    if low == high:
        low, high = values.min(), values.max()
    return low, high - low or np.float64(1)
