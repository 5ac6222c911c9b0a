"""Layers into files, on the grid of their scan."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Labels, Layer
from napari.utils.notifications import show_warning

from nenomimo.core.errors import InputError
from nenomimo.core.image.labels import label_sizes
from nenomimo.core.image.legend import Legend
from nenomimo.core.image.upright import Upright
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.record import Record
from nenomimo.io.files import write
from nenomimo.io.formats import DICOM, IDENTIFIES, format_of
from nenomimo.plugin.layers.geometry import (
    check_same_grid,
    full_data,
    path_of,
    view_for_saving,
)
from nenomimo.plugin.layers.labels import names_of, record_of
from nenomimo.plugin.layers.legends import LABEL_FILE, LabelFile, joined, legend_of
from nenomimo.plugin.layers.saved import mark_saved


def write_labels(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    """napari's hook for a Labels layer."""
    with _as_os_error():
        write_layer(Path(path), Layer.create(data, meta, "labels"))
    return [path]


def write_image(path: str, data: Any, meta: dict[str, Any]) -> list[str]:
    """napari's hook for an Image layer."""
    with _as_os_error():
        write_layer(Path(path), Layer.create(data, meta, "image"))
    return [path]


def write_segments(path: str, layers: list[tuple[Any, dict[str, Any], str]]) -> list[str]:
    """napari's hook for several Labels layers, which may overlap."""
    with _as_os_error():
        _write_together(Path(path), [Layer.create(*layer) for layer in layers])
    return [path]


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise OSError(str(error)) from None  # napari would hide the words of a ValueError


def write_layer(path: Path, layer: Layer) -> None:
    """Write an image, or labels with their record. To a NRRD or a SEG go all of their layers."""
    if getattr(layer, "rgb", False):
        raise InputError(f"'{layer.name}' is in colour: save it with napari's own writer.")
    if not isinstance(layer, Labels):
        view = view_for_saving(layer)
        return write(
            path, _restored(np.asarray(full_data(layer)), view), like=view.grid, labels=False
        )
    file, _ = layer.metadata.get(LABEL_FILE) or (None, 0)
    if file and file.layers and path.suffix.lower() in (".nrrd", ".dcm"):
        return _write_together(path, [layer])
    _write_labels(path, labels_volume(layer))
    return mark_saved(layer)


def labels_volume(layer: Labels, data: Array | None = None) -> Volume:
    """A layer's labels, or others in their place, as its scan's file would hold them."""
    data = np.asarray(full_data(layer)) if data is None else data
    number = layer.metadata.get(LABEL_FILE, (None, 0))[1]
    legend = legend_of(layer, data).moved({number: 0})
    return _volume(data, view_for_saving(layer), legend, record_of(layer))


def _write_together(path: Path, layers: list[Labels]) -> None:
    """The other layers of their files go too: as they are in the viewer, or else were on disk."""
    files: list[LabelFile] = []
    for layer in layers:
        check_same_grid(layer, layers[0])
        if layer.ndim > 3:
            raise InputError(f"'{layer.name}' has frames: save it by itself.")
        file, _ = layer.metadata.get(LABEL_FILE) or (None, 0)
        if not (file and file.layers):
            data = np.asarray(full_data(layer))
            files.append(LabelFile(_complete(layer, data), [data]))
        elif file not in files:
            _catch_up(file, [*_open(Labels), *layers])
            files.append(file)
    view = view_for_saving(layers[0])
    frames = [data for file in files for data in file.layers]
    if any(data.shape != frames[0].shape for data in frames):
        raise InputError("The layers of that segmentation no longer have one shape.")
    legend = joined([file.legend for file in files], [len(file.layers) for file in files])
    _write_labels(
        path, _volume(np.array(frames).reshape(-1, *view.shown.shape), view, legend, None)
    )
    for layer in [*layers, *_open(Labels)]:
        if layer in layers or layer.metadata.get(LABEL_FILE, (None, 0))[0] in files:
            mark_saved(layer)


def _catch_up(file: LabelFile, layers: list[Labels]) -> None:
    for layer in layers:
        own, number = layer.metadata.get(LABEL_FILE) or (None, 0)
        if own is file:
            data = file.layers[number] = np.array(full_data(layer))
            file.legend = _complete(layer, data)


def _complete(layer: Labels, data: Array) -> Legend:
    """A layer's legend with a segment for every label, named or not."""
    number = layer.metadata.get(LABEL_FILE, (None, 0))[1]
    names = dict.fromkeys(label_sizes(data), "") | names_of(layer)
    return legend_of(layer, data).updated(number, names, {})


def _volume(data: Array, view: Upright, legend: Legend, record: Record | None) -> Volume:
    data = _restored(data, view)
    axis = 0 if data.ndim > len(view.shown.shape) else None
    return Volume(data, view.grid, frame_axis=axis, is_labels=True, record=record, legend=legend)


def _write_labels(path: Path, labels: Volume) -> None:
    if path.resolve() in map(path_of, _open(Image)):
        raise InputError(f"{path.name} is an open scan: save the labels under another name.")
    write(path, labels, labels=True, record=labels.record)
    if format_of(path) is DICOM:
        show_warning(IDENTIFIES)


def _restored(data: Array, view: Upright) -> Array:
    """In the file's order. Another reader may have left out an axis of length 1."""
    frames = data.shape[:1] if data.size > np.prod(view.shown.shape) else ()
    return view.orientation.inverse.apply(data.reshape(*frames, *view.shown.shape))


def _open(kind: type) -> list[Any]:
    viewer = napari.current_viewer()
    return [layer for layer in (viewer.layers if viewer else ()) if isinstance(layer, kind)]
