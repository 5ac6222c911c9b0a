"""Files into napari: upright, in millimetres, and remembering their geometry."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.utils.notifications import show_error

from nenomimo.core.errors import InputError, SeveralSeries
from nenomimo.core.jit import Array
from nenomimo.core.upright import Upright
from nenomimo.core.volume import Volume
from nenomimo.io.files import read
from nenomimo.io.formats import DICOM, READ_SUFFIXES, format_of, stem
from nenomimo.plugin.geometry import GRID, PATH
from nenomimo.plugin.labels import LABEL_STYLE, features_of, metadata_of

LayerData = tuple[Any, ...]

_MOST_CHANNELS = 4  # a picture with up to this many opens as that many layers
_HIGHEST_LABEL = 32  # whole numbers from 0 to at most this are no scan


def get_reader(path: str | list[str]) -> Callable[[str | list[str]], list[LayerData]]:
    """napari's hook. The manifest's patterns decide which files come here."""
    return _read_layers


def open_scan() -> None:
    """Ask for files and open them. This reaches TIFFs and pictures, which we do not claim."""
    from qtpy.QtWidgets import QFileDialog

    patterns = " ".join(f"*{suffix}" for suffix in READ_SUFFIXES)
    _add(QFileDialog.getOpenFileNames(None, "Open scan", "", f"Scans ({patterns});;All (*)")[0])


def open_folder() -> None:
    """Ask for a DICOM folder and open it. Claiming folders would put a prompt on all of them."""
    from qtpy.QtWidgets import QFileDialog

    _add([path] if (path := QFileDialog.getExistingDirectory(None, "Open DICOM folder")) else [])


def _add(paths: list[str]) -> None:
    for data in _read_layers(paths):
        if data[0] is not None:
            napari.current_viewer().add_layer(napari.layers.Layer.create(*data))


def _read_layers(given: str | list[str]) -> list[LayerData]:
    paths = [Path(path) for path in ([given] if isinstance(given, str) else given)]
    if len(paths) > 1 and all(format_of(path) is DICOM for path in paths):
        paths = sorted({path.parent for path in paths})  # several slices stand for their series
    try:
        layers = [layer for path in paths for layer in _layers_in(path)]
    except InputError as error:
        if not _in_event_loop():
            raise
        # Raised here, it would be hidden behind a choice of readers. napari shows tags as markup.
        show_error(str(error).replace("<", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}"))
        layers = []
    return layers or [(None,)]


def _layers_in(path: Path) -> list[LayerData]:
    try:
        volume = read(path)
    except SeveralSeries as error:
        if not _in_event_loop():
            raise
        from qtpy.QtWidgets import QInputDialog

        numbers = {f"{number}: {text}": number for number, text in error.choices.items()}
        text, chosen = QInputDialog.getItem(None, "Open DICOM", "Series:", [*numbers], 0, False)
        if not chosen:
            return []
        volume = replace(
            read(path, series=numbers[text]), name=f"{path.name} series {numbers[text]}"
        )
    layers = layers_of(volume)
    for _, arguments, _ in layers:
        arguments["metadata"][PATH] = str(path)
    return layers


def _in_event_loop() -> bool:
    """Whether a person at the window, and not a script, is opening the file."""
    if napari.current_viewer() is None:
        return False
    from qtpy.QtCore import QThread

    return QThread.currentThread().loopLevel() > 0


def layers_of(volume: Volume) -> list[LayerData]:
    """The layer that shows a volume, or one for each channel of a picture."""
    name, grid = stem(volume.name), volume.grid
    channels = not grid.oriented and volume.frames <= _MOST_CHANNELS
    if volume.frames > 1 and (channels or len(grid.shape) == 2):
        return [_layer(volume.frame(i), f"{name} [{i}]") for i in range(volume.frames)]
    return [_layer(volume, name)]


def _layer(volume: Volume, name: str) -> LayerData:
    view, data = Upright.of(volume.grid), volume.data
    framed = volume.frame_axis is not None
    if volume.frame_axis is not None:
        data = np.moveaxis(data, volume.frame_axis, 0)
    if data.dtype.kind == "c":
        data = np.abs(data)
    data = np.array(view.show(data), data.dtype.newbyteorder("="), order="C")
    if data.dtype.kind == "f" and _looks_like_labels(data):  # other programs save them as floats
        data = data.astype(np.uint8)
    arguments = {
        "name": name,
        "scale": (1.0,) * framed + view.scale,
        "translate": (0.0,) * framed + view.translate,
        "units": ("pixel",) * framed
        + ("mm" if view.grid.calibrated else "pixel",) * len(view.order),
        "axis_labels": ("frame",) * framed + view.names,
        "metadata": {GRID: volume.grid} | metadata_of(volume.record),
    }
    if volume.is_labels or _looks_like_labels(data):
        if names := volume.record and volume.record.names:
            arguments["features"] = features_of({"label": sorted(names)}, names)
        return data, arguments | LABEL_STYLE, "labels"
    return data, arguments | {"rgb": False, "contrast_limits": _window(data)}, "image"


def _looks_like_labels(data: Array) -> bool:
    small = 0 < data.max() <= _HIGHEST_LABEL and data.min() == 0
    return bool(small and (data.dtype.kind != "f" or np.array_equal(data, np.rint(data))))


def _window(data: Array) -> tuple[float, float] | None:
    """Contrast limits that a few hot voxels do not set."""
    sample = data.ravel()[:: max(1, data.size // 200_000) | 1].astype(np.float64)
    sample = sample[np.isfinite(sample)]
    if sample.size == 0 or sample.min() == sample.max():
        return None
    return float(sample.min()), float(np.percentile(sample[sample > sample.min()], 99.9))
