"""Find the constant padding around a stripped scan, whatever its value."""

from itertools import product
from typing import Any

import numpy as np

from nenomimo.core.kernels.jit import Array

_EDGE_SHARE = 2 / 3  # above the half that noise clipped at zero would fill


def padding_value(data: Array) -> Any:
    """The value that fills most of the array's edges, or None."""
    data = data.squeeze()
    if data.ndim < 2:
        return None
    inset = tuple(slice(n // 16, n - n // 16) for n in data.shape)  # past a frame or JPEG ringing
    for box in (data, data[inset]):
        lines = [
            np.moveaxis(box, axis, -1)[ends]
            for axis in range(box.ndim)
            for ends in product((0, -1), repeat=box.ndim - 1)
        ]
        edge = np.asarray(np.concatenate(lines))  # a lazy array loads no more than this
        values, counts = np.unique(edge[np.isfinite(edge)], return_counts=True)
        if counts.max(initial=0) >= _EDGE_SHARE * edge.size:
            return values[counts.argmax()]
    return None
