"""Labels layers that hold results."""

from dataclasses import asdict
from typing import Any

import numpy as np
from napari.utils.colormaps import CyclicLabelColormap

from nenomimo.core.result import Segmentation
from nenomimo.plots import CLASS_COLOURS
from nenomimo.plugin.source import Source

SETTINGS = "nenomimo_settings"  # the key in a layer's metadata
LABEL_STYLE = {"colormap": CyclicLabelColormap(colors=CLASS_COLOURS), "opacity": 0.5}


def labels_arguments(result: Segmentation, source: Source) -> dict[str, Any]:
    """Everything but the data of the layer for a result."""
    table = result.table
    features = {"index": table.pop("label")} | {name: _short(v) for name, v in table.items()}
    return {
        **source.layer_arguments(**{SETTINGS: asdict(result.settings)}),
        **LABEL_STYLE,
        "name": f"{source.name} {result.settings.model}",
        "features": features,
    }


def _short(values: Any) -> Any:
    """Features show in the status bar, which has no room for sixteen digits."""
    return np.array([float(f"{v:.6g}") for v in values]) if values.dtype.kind == "f" else values
