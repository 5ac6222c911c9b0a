"""Labels layers, with their table of classes and their record."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from napari.layers import Labels, Layer
from napari.utils.colormaps import CyclicLabelColormap

from nenomimo.core.colours import CLASS_COLOURS
from nenomimo.core.errors import InputError
from nenomimo.core.kernels.jit import Array
from nenomimo.core.record import Record

SETTINGS, RECORD = "nenomimo_settings", "nenomimo_record"  # keys in a layer's metadata
LABEL_STYLE = {"colormap": CyclicLabelColormap(colors=CLASS_COLOURS), "opacity": 0.5}


def metadata_of(record: Record | None) -> dict[str, Any]:
    """What a layer keeps of a record. The names live in its features, where users edit them."""
    if record is None:
        return {}
    return {RECORD: record} | ({SETTINGS: asdict(record.settings)} if record.settings else {})


def features_of(table: dict[str, Any], names: dict[int, str]) -> dict[str, Any]:
    """A table of classes as napari shows it in the status bar, which has no room for 16 digits."""
    features = {"index": table["label"], "name": [names.get(n, "") for n in table["label"]]}
    for name, values in table.items():
        if name not in ("label", "name"):
            features[name] = [float(f"{v:.6g}") if isinstance(v, float) else v for v in values]
    return features


def names_of(layer: Layer) -> dict[int, str]:
    """The names that a layer's features give its labels."""
    features = getattr(layer, "features", {})
    if "name" not in features:
        return {}
    numbers = features["index"] if "index" in features else range(len(features))
    pairs = zip(numbers, features["name"], strict=True)
    return {int(number): name for number, name in pairs if isinstance(name, str) and name}


def record_of(layer: Layer) -> Record:
    """What to save with a layer."""
    return replace(layer.metadata.get(RECORD) or Record(), names=names_of(layer))


def rewrite(layer: Labels, labels: Array, start: tuple[int, ...] = ()) -> None:
    """Change some of a layer in one step of undo. `start` is the index of the part's corner."""
    data = layer.data
    writable = getattr(getattr(data, "flags", None), "writeable", True)
    if layer.multiscale or hasattr(data, "dask") or not writable:
        raise InputError(f"'{layer.name}' cannot be edited: choose another layer.")
    start, lengths = start or (0,) * data.ndim, (1, *labels.shape)[-data.ndim :]
    part = tuple(slice(at, at + n) for at, n in zip(start, lengths, strict=True))
    changed = np.asarray(data[part]) != labels.reshape(lengths)
    index, values = np.argwhere(changed) + start, labels.reshape(lengths)[changed]
    layer.visible = True  # napari 0.10 writes to the slice on screen, and a hidden layer has none
    with layer.block_history():
        for label in np.unique(values).tolist():
            layer.data_setitem(tuple(index[values == label].T), label)
