"""Figures, for the widgets and the reports alike."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure

from nenomimo.core.jit import Array
from nenomimo.core.settings import MAX_CLASSES

# Okabe and Ito's colours, which stay apart for colour-blind readers, then matplotlib's.
_FIRST = ("#0072b2", "#009e73", "#f0e442", "#d55e00", "#cc79a7", "#56b4e9", "#e69f00")
_MORE = [to_hex(colormaps[name](i)) for i in range(20) for name in ("tab20b", "tab20")]
CLASS_COLOURS = to_rgba_array(["none", *_FIRST, *_MORE][: MAX_CLASSES + 1])


def three_views(image: Array, labels: Array, spacing: tuple[float, ...]) -> Figure:
    """Labels over an upright image, cut where the highest label is most plentiful."""
    if image.ndim == 2:
        image, labels, spacing = image[np.newaxis], labels[np.newaxis], (1.0, *spacing)
    cuts = [axis for axis in range(3) if min(np.delete(image.shape, axis)) > 1] or [0]
    figure = Figure(figsize=(3 * len(cuts), 3), facecolor="black")
    top = labels == labels.max()
    for axes, axis in zip(np.atleast_1d(figure.subplots(1, len(cuts))), cuts, strict=True):
        others = tuple(other for other in range(3) if other != axis)
        at = (slice(None),) * axis + (int(top.sum(axis=others).argmax()),)
        grey = np.nan_to_num(image[at].astype(np.float32), posinf=0, neginf=0)
        aspect = spacing[others[0]] / spacing[others[1]]
        axes.imshow(grey, cmap="gray", vmax=np.percentile(grey, 99.8), aspect=aspect)
        axes.imshow(CLASS_COLOURS[labels[at]], alpha=0.4, aspect=aspect, interpolation="nearest")
        axes.set_axis_off()
    figure.subplots_adjust(0, 0, 1, 1, 0.02)
    return figure
