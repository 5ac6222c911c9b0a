"""Check what a user passed as an image, and name it in messages."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.image.grid import Grid, checked_spacing
from nenomimo.core.image.volume import Image, Volume
from nenomimo.core.image.window import spatial_axes
from nenomimo.core.kernels.jit import Array
from nenomimo.core.limits import check_size


def describe(image: Image, role: str) -> str:
    """How a message refers to an input: 'the mask', or 'the mask brain.nii'."""
    return f"the {role} {image.name}" if isinstance(image, Volume) and image.name else f"the {role}"


def describe_both(first: Image, role: str, second: Image, second_role: str) -> str:
    """Two inputs. Files of one name get as much of their paths as tells them apart."""
    if isinstance(first, Volume) and isinstance(second, Volume) and first.name == second.name:
        ours, theirs = (PurePath(each.source).parts for each in (first, second))
        depth = next((n for n in range(1, len(ours) + 1) if ours[-n:] != theirs[-n:]), 0)
        if depth > 1:
            first = replace(first, name="/".join(ours[-depth:]))
            second = replace(second, name="/".join(theirs[-depth:]))
    return f"{describe(first, role)} and {describe(second, second_role)}"


def grid_of(image: Image, spacing: Any = None) -> Grid:
    """A volume's own grid, or that of an array as a stack of pictures, with any other spacing."""
    if isinstance(image, Volume):
        return image.grid if spacing is None else image.grid.with_spacing(spacing)
    shape = np.shape(image)
    axes, steps = spatial_axes(shape), checked_spacing(spacing, len(shape))
    sizes = None if spacing is None else tuple(steps[axis] for axis in axes)
    return Grid.plain(tuple(shape[axis] for axis in axes), sizes)


def voxels(image: Image, role: str = "image") -> Array:
    """The numbers of one 2D or 3D image, in memory."""
    return loaded(checked(image, role))


def loaded(data: Any) -> Array:
    """An array in memory, unless it is too large."""
    check_size(data.shape, 0 if isinstance(data, np.ndarray) else 4)
    return np.asarray(data)


def checked(image: Image, role: str) -> Any:
    """The array of one 2D or 3D image, still lazy if it was."""
    if isinstance(image, Volume) and image.frames > 1:
        raise InputError(
            f"There are {image.frames} channels or time frames in {describe(image, role)}: "
            f"pick one with --channel, or channel= in read(), from 0 to {image.frames - 1}."
        )
    source: Any = image.data if isinstance(image, Volume) else image
    data = source if isinstance(getattr(source, "dtype", None), np.dtype) else np.asarray(source)
    if data.dtype.kind not in "biuf":
        raise InputError(f"Only real numbers can be used, and {describe(image, role)} has others.")
    if 0 in data.shape:
        raise InputError(f"There are no voxels in {describe(image, role)}.")
    if len(data.shape) < 2 or sum(n > 1 for n in data.shape) > 3:
        raise InputError(
            f"One 2D or 3D image is needed, and {describe(image, role)} has {len(data.shape)} "
            "axes: if it is a time series or has channels, pick one, as in data[..., 0]."
        )
    return data
