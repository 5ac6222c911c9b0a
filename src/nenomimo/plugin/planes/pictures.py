"""Slices of layers as pictures, with their place in the viewer's world."""

from typing import NamedTuple

import numpy as np
from napari.layers import Image, Labels, Layer

from nenomimo.core.kernels.jit import Array
from nenomimo.plugin.layers.geometry import full_data


class Picture(NamedTuple):
    """One layer's slice."""

    rgba: Array  # uint8 (rows, columns, 4)
    corner: Array  # the world's coordinates of its top left edge
    size: Array


def placement_of(layer: Layer) -> tuple[Array, Array] | None:
    """The first voxel's place and the steps of a 3D layer, if it lies along the viewer's axes."""
    if not isinstance(layer, Image | Labels) or layer.ndim < 3 or getattr(layer, "rgb", False):
        return None
    own, more = layer.affine.affine_matrix[-4:, -4:], np.asarray(layer.rotate)[-3:, -3:]
    steps = own[:3, :3] @ more * layer.scale[-3:]
    if np.any(layer.shear) or np.abs(steps - np.diag(np.diag(steps))).max() > 1e-8:
        return None
    return own[:3, :3] @ layer.translate[-3:] + own[:3, 3], np.diag(steps)


def picture_of(layer: Layer, point: Array, across: int) -> Picture | None:
    """The slice through a point of the world, across one of the last three axes."""
    if (placed := placement_of(layer)) is None:
        return None
    (start, steps), data = placed, full_data(layer)
    at = round((point[across - 3] - start[across]) / steps[across])
    if not 0 <= at < data.shape[across - 3]:
        return None
    frame = np.rint(layer.world_to_data(point)[:-3]) if layer.ndim > 3 else np.zeros(0)
    index = np.clip(frame, 0, np.subtract(data.shape[:-3], 1)).astype(int).tolist()
    values = np.asarray(data[*index, *(slice(None),) * across, at])
    rgba = _labels(layer, values) if isinstance(layer, Labels) else _intensities(layer, values)
    start, steps = np.delete(start, across), np.delete(steps, across)
    ends = np.array([start - steps / 2, start + steps * (np.array(values.shape) - 0.5)])
    rgba = rgba[:: int(np.sign(steps[0])), :: int(np.sign(steps[1]))]
    return Picture(np.ascontiguousarray(rgba), ends.min(axis=0), np.ptp(ends, axis=0))


def _intensities(layer: Image, values: Array) -> Array:
    low, high = layer.contrast_limits
    levels = np.nan_to_num((values - np.float32(low)) * np.float32(255 / (high - low or 1)))
    table = layer.colormap.map(np.linspace(0, 1, 256) ** layer.gamma)
    return _looked_up(table, levels.clip(0, 255).astype(np.uint8))


def _labels(layer: Labels, values: Array) -> Array:
    if layer.contour:
        wide = np.pad(values, 1)
        around = wide[:-2, 1:-1], wide[2:, 1:-1], wide[1:-1, :-2], wide[1:-1, 2:]
        values = values * np.any([side != values for side in around], axis=0)
    labels = np.union1d(values[values != 0], [0])
    table = [np.ravel(layer.colormap.map(label)) for label in labels.tolist()]
    return _looked_up(np.array(table), np.searchsorted(labels, values))


def _looked_up(table: Array, codes: Array) -> Array:
    colours = np.rint(255 * table).astype(np.uint8, order="C").view(np.uint32)[:, 0]
    return colours[codes][..., np.newaxis].copy().view(np.uint8)
