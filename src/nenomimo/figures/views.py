"""A picture of labels on their scan."""

import numpy as np
from PIL import Image as Picture

from nenomimo.core.colours import colours_of
from nenomimo.core.image.upright import Upright
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array

_OPACITY = 0.35


def three_views(scan: Volume, labels: Array, side: int = 256) -> Picture.Image:
    """Axial, coronal and sagittal squares, cut where the highest label is most plentiful."""
    view = Upright.of(scan.grid)
    image, labels = (
        view.orientation.apply(a).reshape((1, *view.shown.shape)[-3:]) for a in (scan.data, labels)
    )
    spacing, top = (1.0, *view.shown.spacing)[-3:], labels == labels.max()
    cuts = [axis for axis in range(3) if min(np.delete(image.shape, axis)) > 1] or [0]
    sheet = Picture.new("RGB", (side * len(cuts), side))
    for place, axis in enumerate(cuts):
        others = tuple(other for other in range(3) if other != axis)
        index = (
            np.count_nonzero(top, axis=others).argmax() if labels.any() else image.shape[axis] // 2
        )
        at = (slice(None),) * axis + (int(index),)
        lengths = np.take(np.multiply(image.shape, spacing), others)
        height, width = np.maximum(np.rint(lengths * side / lengths.max()), 1).astype(int).tolist()
        tile = _overlaid(image[at], labels[at]).resize((width, height), Picture.Resampling.BILINEAR)
        sheet.paste(tile, (place * side + (side - width) // 2, (side - height) // 2))
    return sheet


def _overlaid(image: Array, labels: Array) -> Picture.Image:
    grey = np.nan_to_num(image.astype(np.float64), posinf=0, neginf=0)
    low, high = grey.min(), np.percentile(grey, 99.8)
    grey, colour = np.clip((grey - low) / (high - low or 1), 0, 1), colours_of(labels)
    cover = _OPACITY * colour[..., 3:]
    mixed = grey[..., np.newaxis] * (1 - cover) + colour[..., :3] * cover
    return Picture.fromarray(np.rint(255 * mixed).astype(np.uint8))
