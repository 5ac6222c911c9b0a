"""Carry what a label file says of its segments into layers, and back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from nenomimo.core.colours import colours_of
from nenomimo.core.image.labels import label_sizes
from nenomimo.core.image.legend import Colour, Legend
from nenomimo.core.image.scheme import Scheme
from nenomimo.core.kernels.jit import Array
from nenomimo.plugin.layers.labels import LABEL_STYLE, features_of, names_of

LABEL_FILE = "nenomimo_label_file"  # in a layer's metadata: its file, and its number in that
_SAME_COLOUR = 1e-3
_SPARE = 256  # labels that have a colour ready for when they are painted


@dataclass(eq=False)
class LabelFile:
    """A file as it was last read or saved. Its layers share this, so that one can save them all."""

    legend: Legend
    layers: list[Array]  # as they are shown; none unless segments overlap


def label_arguments(legend: Legend, layer: int, names: dict[int, str]) -> dict[str, Any]:
    """The names and colours of one layer's segments, as arguments of a Labels layer."""
    arguments = dict(LABEL_STYLE)
    if listed := sorted({*names, *(s.label for s in legend.segments if s.layer == layer)}):
        arguments["features"] = features_of({"label": listed}, names)
    if given := legend.colours(layer):
        labels = np.union1d(np.arange(_SPARE), listed)
        colours: dict[Any, Any] = dict(zip(labels.tolist(), colours_of(labels), strict=True))
        colours |= {
            label: np.clip((*colour[:3], 1), 0, 1) for label, colour in given.items() if label
        }
        arguments["colormap"] = DirectLabelColormap(color_dict=colours | {None: "white"})
    return arguments


def legend_of(layer: Labels, data: Array) -> Legend:
    """Its file's legend, with the names and colours that a layer has now."""
    file, number = layer.metadata.get(LABEL_FILE) or (LabelFile(Legend(), []), 0)
    known, before = file.legend.colours(number), file.legend.names(number)
    names = dict.fromkeys(before, "") | (names_of(layer) if file.legend.segments else {})
    labels = np.array(sorted({*label_sizes(data), *known}), np.int64)
    colours: dict[int, Colour] = {}
    for label, now, usual in zip(
        labels.tolist(), _shown(layer, labels), colours_of(labels), strict=True
    ):
        if (
            now[3]
            and np.abs(now[:3] - np.clip(known.get(label, usual)[:3], 0, 1)).max() > _SAME_COLOUR
        ):
            colours[label] = tuple(round(float(part), 6) for part in now[:3])
    names |= {label: name for label, name in names_of(layer).items() if label in colours}
    return file.legend.updated(number, names, colours)


def _shown(layer: Labels, labels: Array) -> list[Array]:
    """The colours on screen. They are transparent for labels that the layer hides."""
    return [np.ravel(layer.colormap.map(label)) for label in labels.tolist()]


def joined(legends: list[Legend], depths: list[int]) -> Legend:
    """One legend for several files' layers, one file after another."""
    starts = np.cumsum([0, *depths]).tolist()
    segments = (
        replace(segment, layer=start + segment.layer)
        for legend, start in zip(legends, starts, strict=False)
        for segment in legend.segments
    )
    return replace(legends[0], segments=tuple(segments))


def dress(layer: Labels, scheme: Scheme) -> None:
    """Give a layer a scheme's names and colours, which are then saved with it."""
    file, number = layer.metadata.setdefault(LABEL_FILE, (LabelFile(Legend(), []), 0))
    names = names_of(layer) | scheme.names
    legend = file.legend.updated(number, names, scheme.colours)
    if scheme.entries and legend != file.legend:
        file.legend, arguments = legend, label_arguments(legend, number, names)
        layer.colormap, layer.features = arguments["colormap"], arguments["features"]
