"""The ICBM152 2009a symmetric template, at 2 mm. Its terms are in atlas.LICENSE."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from nenomimo.core.image.grid import Grid
from nenomimo.core.kernels.jit import Array


class Atlas(NamedTuple):
    """Maps from 0 to 1, on a grid in MNI space."""

    t1: Array
    grey: Array
    white: Array
    brain: Array
    grid: Grid


@cache
def atlas() -> Atlas:
    """The shipped one."""
    with files(__package__).joinpath("atlas.npz").open("rb") as file, np.load(file) as arrays:
        t1, grey, white, brain = (arrays[name] / np.float32(255) for name in Atlas._fields[:4])
        return Atlas(t1, grey, white, brain, Grid(t1.shape, arrays["affine"]))
