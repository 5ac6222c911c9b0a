"""napari's reader, and the actions that open what it does not claim."""

from collections.abc import Callable
from pathlib import Path

import napari
from napari.utils.notifications import show_error

from nenomimo.core.errors import InputError, SeriesKey, SeveralSeries
from nenomimo.io.files import read
from nenomimo.io.formats import DICOM, READ_SUFFIXES, format_of
from nenomimo.plugin.layers.cases import PATH
from nenomimo.plugin.layers.volumes import LayerData, layers_of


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
    layers: list[LayerData] = []
    if (viewer := napari.current_viewer()) is not None:
        from nenomimo.plugin.desk.window import fittings_of  # Qt, which a script may not have

        fittings_of(viewer)
    for path in [given] if isinstance(given, str) else given:
        try:
            layers += _layers_in(Path(path), layers)
        except InputError as error:
            if not _in_event_loop():
                raise
            # Raised, it would be hidden behind a choice of readers. napari shows tags as markup.
            show_error(str(error).replace("<", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}"))
    return layers or [(None,)]


def _layers_in(path: Path, opened: list[LayerData]) -> list[LayerData]:
    if path.exists() and format_of(path) is DICOM:
        from nenomimo.plugin.layers.dicom_files import (
            folder_layers,  # pydicom is slow to load
            slice_layers,  # pydicom is slow to load
        )

        if path.is_dir():
            return folder_layers(path, _ask_for_series)
        return slice_layers(path, opened, by_hand=_in_event_loop())
    layers = layers_of(read(path))
    for _, arguments, _ in layers:
        arguments["metadata"][PATH] = str(path)
    return layers


def _ask_for_series(several: SeveralSeries) -> SeriesKey | None:
    if not _in_event_loop():
        raise several
    from qtpy.QtWidgets import QInputDialog

    keys = several.described
    text, chosen = QInputDialog.getItem(None, "Open DICOM", "Series:", [*keys], 0, False)
    return keys[text] if chosen else None


def _in_event_loop() -> bool:
    """Whether a person at the window, and not a script, is opening the file."""
    if napari.current_viewer() is None:
        return False
    from qtpy.QtCore import QThread

    return QThread.currentThread().loopLevel() > 0
