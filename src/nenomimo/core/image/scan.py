"""Turn whatever the user passed into the one form that the algorithms work on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import bounding_box
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.inputs import describe, grid_of, voxels
from nenomimo.core.image.labels import marked_in
from nenomimo.core.image.morphology import fill_holes
from nenomimo.core.image.orientation import Orientation
from nenomimo.core.image.padding import padding_value, ripple_level
from nenomimo.core.image.placement import aligned, placed
from nenomimo.core.image.volume import Image
from nenomimo.core.image.window import Window
from nenomimo.core.kernels.jit import Array
from nenomimo.core.limits import check_memory
from nenomimo.core.notes import Note

_FIELD_OF_VIEW = 240.0  # mm, of a usual scan of the head


@dataclass(frozen=True)
class Scan:
    """Contrasts on one grid and their mask, cropped to the mask."""

    channels: list[Array]
    mask: Array
    window: Window
    grid: Grid  # of the user's array
    names: list[str]  # as messages call the contrasts
    wholes: list[Array]  # the contrasts as they were given
    notes: list[Note]  # on how the inputs were placed

    @property
    def name(self) -> str:
        """What messages call the leading contrast."""
        return self.names[0]

    @property
    def spacing(self) -> tuple[float, ...]:
        """Millimetres along the window's axes."""
        return self.window.grid.spacing

    @property
    def head_spacing(self) -> tuple[float, ...]:
        """The spacing, scaled to a human head's if it is unknown or of quite another size."""
        sizes = self.window.orientation.permuted(self.window.whole.shape)
        longest = max(np.multiply(sizes, self.spacing)[np.greater(sizes, 1)], default=1.0)
        if self.grid.calibrated and _FIELD_OF_VIEW / 2.5 < longest < _FIELD_OF_VIEW * 2.5:
            return self.spacing
        return tuple(step * _FIELD_OF_VIEW / longest for step in self.spacing)

    def reoriented(self, orientation: Orientation) -> Scan:
        """The same scan, with its window's axes permuted and flipped."""
        *channels, mask = map(orientation.apply, (*self.channels, self.mask))
        return replace(
            self, channels=channels, mask=mask, window=self.window.reoriented(orientation)
        )

    def restricted(self, mask: Array) -> Scan:
        """The part inside a smaller mask, which is given in this scan's window."""
        box = bounding_box(mask)
        *channels, inside = (np.ascontiguousarray(a[box]) for a in (*self.channels, mask))
        return replace(self, channels=channels, mask=inside, window=self.window.inner(box))


def prepare(
    image: Image | Sequence[Image],
    mask: Image | None = None,
    spacing: Any = None,
    *,
    keep_padding: bool = False,
) -> Scan:
    """Check the inputs, and leave out what is masked, not finite, or padding."""
    images: list[Any] = list(image) if isinstance(image, list | tuple) else [image]
    if not images:
        raise InputError("No image was given.")
    lead = images[0]
    name = describe(lead, "image")
    first, others = voxels(lead), [aligned(other, lead) for other in images[1:]]
    channels = [first, *(other.data for other in others)]
    grid, notes = grid_of(lead, spacing), [note for other in others for note in other.notes]

    each_voxel = 5 + sum(channel.itemsize for channel in channels)
    check_memory(channels[0].size * each_voxel, f"Preparing {name}", "crop or downsample it")
    usable = _finite(channels)
    if usable is not None and not usable.any():
        raise InputError(f"There are no finite values in {name}.")
    padding, padded = None, False
    if mask is not None:
        given, more = placed(mask, lead, "mask")
        inside, notes = marked_in(given), notes + more
    elif not keep_padding and (ripples := ripple_level(first)) is not None:
        inside, padded = first > ripples, True
    elif not keep_padding and (padding := padding_value(first)) is not None:
        inside, padded = first != padding, True
    else:
        inside = np.ones(first.shape, bool)
    if usable is not None:
        inside &= usable
    if not inside.any():
        if mask is None:
            raise constant_error(name)
        raise InputError(f"There are no usable voxels inside {describe(mask, 'mask')}.")

    window = Window.around(inside, grid)
    cropped = [window.crop(channel) for channel in channels]
    inside = window.crop(inside) if padding is None or usable is not None else cropped[0] != padding
    if padded:  # tissue may share the padding's value
        inside = fill_holes(inside)
        if usable is not None:
            inside &= window.view(usable)
    names = [name, *(describe(other, "contrast") for other in images[1:])]
    return Scan(cropped, inside, window, grid, names, channels, notes)


def constant_error(name: str) -> InputError:
    """The error for an image with one intensity."""
    return InputError(f"Every voxel of {name} has the same value, so there is nothing to segment.")


def _finite(channels: list[Array]) -> Array | None:
    """Where every contrast is finite; None when that is everywhere."""
    masks = [np.isfinite(channel) for channel in channels if channel.dtype.kind == "f"]
    partial = [mask for mask in masks if not mask.all()]
    return np.logical_and.reduce(partial) if partial else None
