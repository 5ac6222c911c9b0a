"""A scan as the outliner reads it: a part at a time, with every contrast on one scale."""

from dataclasses import dataclass, field, replace

import numpy as np

from nenomimo.core.image.boxes import Box
from nenomimo.core.image.orientation import Orientation
from nenomimo.core.image.scan import Scan
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.crop import Crop
from nenomimo.core.work import parallel_map

_KEPT = 6  # crops
_SAMPLE = 50_000  # voxels that set the scale of intensities


@dataclass(frozen=True, eq=False)
class Contrasts:
    """3D arrays on one grid."""

    channels: list[Array]
    mask: Array
    spacing: Array  # mm
    ranges: list[tuple[np.float64, np.float64]]  # of each contrast: its low end, and its span
    _latest: dict[str, Array] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, scan: Scan) -> Contrasts:
        """Those of a scan's window. With no spacing, it is taken to be as large as a head."""
        stride = max(round((scan.mask.size / _SAMPLE) ** (1 / 3)), 1)
        sparse = (slice(None, None, stride),) * 3
        sparse = sparse if scan.mask[sparse].sum() > 1000 else (slice(None),) * 3
        ranges = [_range(channel[sparse][scan.mask[sparse]]) for channel in scan.channels]
        spacing = scan.spacing if scan.grid.calibrated else scan.head_spacing
        return cls(scan.channels, scan.mask, np.array(spacing), ranges)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of each array. A slice has a length of 1 along axis 0."""
        return self.mask.shape

    def scaled(self, box: Box, channel: int = 0) -> Array:
        """One contrast, with most of the scan from 0 to 1."""
        (low, span), values = self.ranges[channel], self.channels[channel][box]
        precise = np.float64 if values.itemsize > 4 else np.float32
        scaled = np.subtract(values, precise(low), dtype=precise)
        scaled /= precise(span)
        np.fmin(np.fmax(scaled, -1, out=scaled), 4, out=scaled)  # which also takes NaN for dark
        return scaled.astype(np.float32, copy=False)

    def on(self, crop: Crop) -> Array:
        """Every contrast (C, *cells). The latest crops are kept, as looks repeat."""

        def sampled(channel: int) -> Array:
            return crop.sample(self.scaled(crop.sparse, channel))

        key = str(crop)
        if (found := self._latest.get(key)) is None:
            found = np.array(parallel_map(sampled, range(len(self.channels))))
            self._latest[key] = found
            for old in [*self._latest][:-_KEPT]:
                self._latest.pop(old, None)
        return found

    def one_slice(self, orientation: Orientation, at: int) -> Contrasts:
        """A slice across the axis that an orientation puts first."""
        *channels, mask = (orientation.apply(a)[at : at + 1] for a in (*self.channels, self.mask))
        spacing = np.array(orientation.permuted(self.spacing.tolist()))
        return replace(self, channels=channels, mask=mask, spacing=spacing)


def _range(values: Array) -> tuple[np.float64, np.float64]:
    values = values.astype(np.float64)
    low, high = np.percentile(values, (0.5, 99.5))
    if low == high:
        low, high = values.min(), values.max()
    return low, high - low or np.float64(1)
