"""Layers into files, on the grid of their scan."""

from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Labels, Layer

from nenomimo.core.errors import InputError
from nenomimo.io.files import write
from nenomimo.plugin.geometry import full_data, path_of, view_for_saving
from nenomimo.plugin.labels import record_of


def write_labels(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    """napari's hook for a Labels layer."""
    return _hook(path, Layer.create(data, meta, "labels"))


def write_image(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    """napari's hook for an Image layer."""
    return _hook(path, Layer.create(data, meta, "image"))


def write_layer(path: Path, layer: Layer) -> None:
    """Write labels, with their record, or an image."""
    labels, viewer = isinstance(layer, Labels), napari.current_viewer()
    if getattr(layer, "rgb", False):
        raise InputError(f"'{layer.name}' is in colour: save it with napari's own writer.")
    scans = [path_of(x) for x in (viewer.layers if viewer else ()) if isinstance(x, Image)]
    if labels and path.resolve() in scans:
        raise InputError(f"{path.name} is an open scan: save the labels under another name.")
    view, data = view_for_saving(layer), np.asarray(full_data(layer))
    data = view.restore(data.reshape(data.shape[:-3] + view.shape))
    write(path, data, like=view.grid, labels=labels, record=record_of(layer) if labels else None)


def _hook(path: str, layer: Layer) -> list[str]:
    try:
        write_layer(Path(path), layer)
    except InputError as error:
        raise OSError(str(error)) from None  # napari would hide the words of a ValueError
    return [path]
