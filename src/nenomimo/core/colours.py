"""The colour of each label, in layers and figures alike."""

from colorsys import hsv_to_rgb

import numpy as np
from numpy.typing import NDArray

from nenomimo.core.settings import MAX_CLASSES

# Okabe and Ito's colours, which stay apart for colour-blind readers, then hues far from each other.
_FIRST = ("0072b2", "009e73", "f0e442", "d55e00", "cc79a7", "56b4e9", "e69f00")
_RGB = [np.divide([*bytes.fromhex(code)], 255) for code in _FIRST]
_RGB += [
    np.array(hsv_to_rgb((0.75 + i * 0.382) % 1, 0.45 + 0.4 * (i % 2), 0.9))
    for i in range(MAX_CLASSES)
]
CLASS_COLOURS = np.array([(0, 0, 0, 0), *((*rgb, 1) for rgb in _RGB[:MAX_CLASSES])])


def colours_of(labels: NDArray[np.integer]) -> NDArray[np.float64]:
    """RGBA for each label. As in napari, high labels take the colours round again."""
    return CLASS_COLOURS[np.where(labels > 0, (labels.astype(int) - 1) % MAX_CLASSES + 1, 0)]


def css_colour(label: int) -> str:
    """A label's colour on a web page."""
    return "#" + bytes(round(255 * part) for part in colours_of(np.array(label))[:3]).hex()
