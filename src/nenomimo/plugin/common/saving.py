"""Ask where to save."""

import re
from pathlib import Path

from napari.layers import Image, Labels
from qtpy.QtWidgets import QFileDialog, QWidget

from nenomimo.core.errors import InputError
from nenomimo.io.formats import IDENTIFIES
from nenomimo.plugin.common.dock import Dock
from nenomimo.plugin.layers.geometry import path_of
from nenomimo.plugin.writer import write_layer

_LABEL_SUFFIXES = ("nii.gz", "nii", "seg.nrrd", "nrrd", "tif", "dcm")


def ask_path(parent: QWidget, title: str, *suffixes: str, start: str = "") -> Path | None:
    """Where to save. The dialog adds the suffix before it asks about replacing a file."""
    dialog = QFileDialog(parent, title, start, ";;".join(f"*.{suffix}" for suffix in suffixes))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffixes[0])
    dialog.filterSelected.connect(lambda pattern: dialog.setDefaultSuffix(pattern[2:]))
    return Path(dialog.selectedFiles()[0]) if dialog.exec() else None


def save_labels(dock: Dock, layer: Labels | None) -> None:
    """Save a layer, by default beside its scan. napari's own dialog starts on a plain TIFF.

    With none, it is the case's selected Labels layer, or one with unsaved work, or the topmost.
    """
    with dock.explaining():
        desk, active = dock.desk, dock.viewer.layers.selection.active
        own = desk.layers(Labels, dock.case)
        own.sort(key=lambda x: (x is not active, not desk.ledger.is_unsaved(x)))
        if (layer := next(iter(own), None) if layer is None else layer) is None:
            raise InputError("There are no labels to save yet.")
        if desk.save(layer):
            dock.runner.say(f"Saved '{layer.name}'.")
            return
        scans = filter(None, map(path_of, desk.layers(Image, desk.case_of(layer))))
        name = re.sub(r"[^\w-]+", "_", layer.name) + ".nii.gz"
        start = str(Path(next(scans, "")).parent / name)
        if path := ask_path(dock, f"Save {layer.name}", *_LABEL_SUFFIXES, start=start):
            write_layer(path, layer)
            desk.ledger.forget(layer)
            dock.runner.say(f"Wrote {path}" + f"\n{IDENTIFIES}" * (path.suffix.lower() == ".dcm"))
