"""PNG and JPEG slices, through Pillow."""

from pathlib import Path

import numpy as np
from PIL import Image as Picture

from nenomimo.core.errors import InputError
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.limits import check_size

_TINT = 3  # grey levels by which JPEG may set the colours of a grey picture apart


def read(path: Path) -> Volume:
    """Read a picture. Its resolution is a printer's, and says nothing of the patient."""
    try:
        with Picture.open(path) as picture:
            check_size(picture.size[::-1], 8)
            # A palette of colours marks labels, whose numbers count. One of greys does not.
            greys = (
                picture.mode == "P" and without_colour(np.asarray(picture.convert("RGB"))).ndim == 2
            )
            data = np.array(picture.convert("RGB") if greys or picture.mode == "CMYK" else picture)
    except Picture.DecompressionBombError:
        raise InputError("it is past the size limit for a picture, 178 million pixels.") from None
    data = data.astype(np.uint8) if data.dtype == bool else data
    colours = 3 if data.ndim == 3 else 1
    data = without_colour(data) if data.ndim == 3 else data
    axis = 2 if data.ndim == 3 else None
    return Volume(data, Grid.plain(data.shape[:2]), frame_axis=axis, equal_channels=colours)


def without_colour(pixels: Array) -> Array:
    """Drop the alpha of pixels (..., samples), and their last axis too if they are all grey."""
    colours = pixels[..., : 3 if pixels.shape[-1] >= 3 else 1]
    planes = np.moveaxis(colours, -1, 0)
    tint = np.nan_to_num(np.maximum.reduce([*planes]) - np.minimum.reduce([*planes])).max()
    lossy = pixels.dtype == np.uint8 and colours.max() > 16 * _TINT
    return planes[len(planes) // 2] if tint <= _TINT * lossy else colours
