"""Layers into files, on the grid of their scan."""

from typing import Any

import numpy as np
from napari.layers import Layer

from nenomimo.core.errors import InputError
from nenomimo.io.files import write
from nenomimo.plugin.geometry import full_data, view_for_saving
from nenomimo.plugin.labels import record_of


def write_labels(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    """napari's hook for a Labels layer."""
    return _write(path, Layer.create(data, meta, "labels"), labels=True)


def write_image(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    """napari's hook for an Image layer."""
    return _write(path, Layer.create(data, meta, "image"), labels=False)


def _write(path: str, layer: Layer, *, labels: bool) -> list[str]:
    try:
        if getattr(layer, "rgb", False):
            raise InputError(f"'{layer.name}' is in colour: save it with napari's own writer.")
        view = view_for_saving(layer)
        data = np.asarray(full_data(layer))
        data = view.restore(data.reshape(data.shape[:-3] + view.shape))
        write(
            path, data, like=view.grid, labels=labels, record=record_of(layer) if labels else None
        )
    except InputError as error:
        raise OSError(str(error)) from None  # napari would hide the words of a ValueError
    return [path]
