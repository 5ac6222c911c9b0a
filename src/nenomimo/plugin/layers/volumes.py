"""Volumes as layers: upright, in millimetres, and remembering their geometry."""

from typing import Any

import numpy as np

from nenomimo.core.image.labels import whole_numbers
from nenomimo.core.image.upright import Upright
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.io.formats import stem
from nenomimo.plugin.layers.geometry import GRID
from nenomimo.plugin.layers.labels import metadata_of
from nenomimo.plugin.layers.legends import LABEL_FILE, LabelFile, label_arguments

LayerData = tuple[Any, ...]

_MOST_CHANNELS = 4  # a picture with up to this many opens as that many layers


def layers_of(volume: Volume, *, scan: bool = False) -> list[LayerData]:
    """The layer that shows a volume, or one for each channel or layer of segments that it has.

    A `scan` is shown as an image whatever its voxels look like.
    """
    name, grid, legend = stem(volume.name), volume.grid, volume.legend
    if legend.layered and volume.is_labels:
        return _overlapping(volume, name)
    channels = not grid.oriented and volume.frames <= _MOST_CHANNELS
    if volume.frames > 1 and (channels or len(grid.shape) == 2):
        return [_layer(volume.frame(i), f"{name} [{i}]", scan) for i in range(volume.frames)]
    return [_layer(volume, name, scan)]


def _overlapping(volume: Volume, name: str) -> list[LayerData]:
    legend, layers = volume.legend, []
    file = LabelFile(legend, [])
    for number in range(volume.frames):
        names = legend.names(number)
        title = ", ".join([*names.values()][:2]) + ", ..." * (len(names) > 2) or str(number)
        data, arguments = _placed(volume.frame(number), f"{name}: {title}")
        arguments["metadata"][LABEL_FILE] = file, number
        file.layers.append(data.copy())
        layers.append((data, arguments | label_arguments(legend, number, names), "labels"))
    return layers


def _layer(volume: Volume, name: str, scan: bool) -> LayerData:
    data, arguments = _placed(volume, name)
    if scan or not volume.holds_labels:
        return data, arguments | {"rgb": False, "contrast_limits": _window(data)}, "image"
    if data.dtype.kind == "f":  # other programs save them as floats
        data = whole_numbers(data, name)
    arguments["metadata"][LABEL_FILE] = LabelFile(volume.legend, []), 0
    names = volume.legend.names() | (volume.record.names if volume.record else {})
    return data, arguments | label_arguments(volume.legend, 0, names), "labels"


def _placed(volume: Volume, name: str) -> tuple[Array, dict[str, Any]]:
    view, data = Upright.of(volume.grid), volume.data
    framed = volume.frame_axis is not None
    if volume.frame_axis is not None:
        data = np.moveaxis(data, volume.frame_axis, 0)
    if data.dtype.kind == "c":
        data = np.abs(data)
    unit = "mm" if view.grid.calibrated else "pixel"
    return np.array(view.orientation.apply(data), data.dtype.newbyteorder("="), order="C"), {
        "name": name,
        "scale": (1.0,) * framed + view.shown.spacing,
        "translate": (0.0,) * framed + view.translate,
        "units": ("pixel",) * framed + (unit,) * len(view.names),
        "axis_labels": ("frame",) * framed + view.names,
        "metadata": {GRID: volume.grid} | metadata_of(volume.record),
    }


def _window(data: Array) -> tuple[float, float] | None:
    """Contrast limits that a few hot voxels do not set."""
    sample = data.ravel()[:: max(1, data.size // 200_000) | 1].astype(np.float64)
    sample = sample[np.isfinite(sample)]
    if sample.size == 0 or sample.min() == sample.max():
        return None
    return float(sample.min()), float(np.percentile(sample[sample > sample.min()], 99.9))
