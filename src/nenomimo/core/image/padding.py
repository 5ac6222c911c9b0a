"""Find the padding around a stripped scan: constant, whatever its value, or nearly so."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from nenomimo.core.kernels.jit import Array

_EDGE_SHARE = 2 / 3  # above the half that noise clipped at zero would fill
# As shares of the range of intensities: next to nothing, a usual ripple, and the highest one.
_TRACE, _RIPPLE, _CREST = 1e-3, 0.02, 0.05
_MANY = 0.03  # of the voxels in the body


def padding_value(data: Array) -> Any:
    """The value that fills most of the array's edges, or None."""
    for edge in _edges(data):
        values, counts = np.unique(edge[np.isfinite(edge)], return_counts=True)
        if counts.max(initial=0) >= _EDGE_SHARE * edge.size:
            return values[counts.argmax()]
    return None


def ripple_level(data: Array) -> float | None:
    """The intensity that padding stays under, if splines or rounding have left ripples in it.

    A scanner's own noise is larger than these traces, and never dips below its padding.
    """
    edge = next(_edges(data), np.zeros(0)).astype(np.float64)
    if not (edge.size and np.isfinite(level := np.median(edge))):
        return None
    few = np.asarray(data[tuple(slice(None, None, 1 + n // 48) for n in data.shape)]) - level
    few = few[np.isfinite(few) & (few != 0)]
    if not few.size or (span := np.percentile(few, 99.5)) <= 0:
        return None
    body, dips = np.count_nonzero(few > _CREST * span), -few[few < 0]
    traces = np.count_nonzero(np.abs(few) < _TRACE * span) * (data.dtype.kind == "f")
    quiet = np.mean(np.abs(edge - level) < _TRACE * span) >= _EDGE_SHARE
    shallow = not dips.size or np.median(dips) < _RIPPLE * span
    rippled = quiet and shallow and max(traces, dips.size) > _MANY * body
    return float(level + _CREST * span) if rippled else None


def _edges(data: Array) -> Iterator[Array]:
    """The array's edges, and then those of a box past any frame or JPEG ringing."""
    data = data.squeeze()
    inset = tuple(slice(n // 16, n - n // 16) for n in data.shape)
    for box in (data, data[inset]) if data.ndim > 1 else ():
        lines = [
            np.moveaxis(box, axis, -1)[ends]
            for axis in range(box.ndim)
            for ends in product((0, -1), repeat=box.ndim - 1)
        ]
        yield np.asarray(np.concatenate(lines))  # a lazy array loads no more than this
