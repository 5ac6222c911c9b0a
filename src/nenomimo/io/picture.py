"""PNG and JPEG slices, through imageio."""

from pathlib import Path

import imageio.v3 as iio
import numpy as np

from nenomimo.core.jit import Array
from nenomimo.core.volume import Grid, Volume


def read(path: Path) -> Volume:
    """Read a picture. Its resolution is a printer's, and says nothing of the patient."""
    data = iio.imread(path, index=0, plugin="pillow")
    colours = 3 if data.ndim == 3 else 1
    data = without_colour(data) if data.ndim == 3 else data
    axis = 2 if data.ndim == 3 else None
    return Volume(data, Grid.plain(data.shape[:2]), frame_axis=axis, equal_channels=colours)


def without_colour(pixels: Array) -> Array:
    """Drop the alpha of pixels (..., samples), and their last axis too if they are all grey."""
    colours = pixels[..., : 3 if pixels.shape[-1] >= 3 else 1]
    grey = all(np.array_equal(colours[..., 0], other) for other in np.moveaxis(colours, -1, 0)[1:])
    return colours[..., 0] if grey else colours
