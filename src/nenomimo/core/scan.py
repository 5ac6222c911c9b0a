"""Turn whatever the user passed into the one form that the algorithms work on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nenomimo.core.errors import InputError
from nenomimo.core.jit import Array
from nenomimo.core.limits import check_memory
from nenomimo.core.padding import fill_holes, padding_value
from nenomimo.core.regions import Box, bounding_box, corner, sides
from nenomimo.core.volume import Image, Volume, aligned, called, checked_spacing, voxels

_FIELD_OF_VIEW = 240.0  # mm, of a usual scan of the head


class Turn(NamedTuple):
    """A permutation of three axes, and then flips of some."""

    order: tuple[int, ...] = (0, 1, 2)
    flips: tuple[int, ...] = ()

    @classmethod
    def canonical(cls, levels: Array) -> "Turn":
        """The turn that the content itself decides, so that the file's orientation does not."""
        planes = levels.sum(axis=2, dtype=np.int64), levels.sum(axis=0, dtype=np.int64)
        sums = planes[0].sum(axis=1), planes[0].sum(axis=0), planes[1].sum(axis=0)
        leans = [int(along @ (2 * np.arange(along.size) - along.size + 1)) for along in sums]
        order = sorted(range(3), key=lambda axis: (levels.shape[axis], abs(leans[axis])))
        return cls(tuple(order), tuple(i for i, axis in enumerate(order) if leans[axis] < 0))

    def apply(self, array: Array) -> Array:
        """A view of the turned array."""
        return np.flip(array.transpose(self.order), self.flips)


@dataclass(frozen=True)
class Window:
    """A box in the user's array, seen as a 3D array with its longest axis last."""

    shape: tuple[int, ...]  # of the user's array
    box: Box
    axes: tuple[int, ...]  # the user's axes, shortest first
    turn: Turn = Turn()  # noqa: RUF009 (a tuple); it applies to `view` and what uses it

    @classmethod
    def around(cls, mask: Array) -> "Window":
        """The smallest window that holds a mask."""
        box = bounding_box(mask)
        return cls(mask.shape, box, tuple(int(a) for a in np.argsort(sides(box), kind="stable")))

    def view(self, array: Array) -> Array:
        """The window's part of an array of the user's shape, without a copy."""
        part = array[self.box].transpose(self.axes)
        return self.turn.apply(part[np.newaxis] if part.ndim == 2 else part[(0,) * (part.ndim - 3)])

    def crop(self, array: Array) -> Array:
        """The window's part of an array, contiguous."""
        return np.ascontiguousarray(self.view(array))

    def paste(self, part: Array) -> Array:
        """An array of the user's shape, with `part` in the window and zero around it."""
        whole = np.zeros(self.shape, part.dtype)
        self.view(whole)[...] = part
        return whole

    def per_axis(self, values: Sequence[float]) -> tuple[float, ...]:
        """Numbers given for the user's axes, for the window's three."""
        return (1.0, *(values[axis] for axis in self.axes))[-3:]

    def points(self, points: Array) -> Array:
        """Indices (n, axes) into the user's array, as indices (n, 3) into the window."""
        return np.pad((points - corner(self.box))[:, self.axes], ((0, 0), (1, 0)))[:, -3:]

    def inner(self, box: Box) -> "Window":
        """The window of a box within this one."""
        outer = list(self.box)
        for axis, side in zip(self.axes[::-1], box[::-1], strict=False):
            outer[axis] = slice(outer[axis].start + side.start, outer[axis].start + side.stop)
        return replace(self, box=tuple(outer))


@dataclass(frozen=True)
class Scan:
    """Co-registered contrasts and their mask, cropped to the mask."""

    channels: list[Array]
    mask: Array
    window: Window
    spacing: tuple[float, ...]  # mm for the window's axes
    voxel_ml: float | None  # None unless the volume of a voxel is known
    names: list[str]  # as messages call the contrasts
    wholes: list[Array]  # the contrasts as they were given
    calibrated: bool  # the spacing was given, and is not a row of ones by default

    @property
    def name(self) -> str:
        """What messages call the leading contrast."""
        return self.names[0]

    @property
    def head_spacing(self) -> tuple[float, ...]:
        """The spacing, scaled to a human head's if it is unknown or of quite another size."""
        sizes = self.window.per_axis(self.window.shape)
        longest = max(np.multiply(sizes, self.spacing)[np.greater(sizes, 1)], default=1.0)
        if self.calibrated and _FIELD_OF_VIEW / 2.5 < longest < _FIELD_OF_VIEW * 2.5:
            return self.spacing
        return tuple(step * _FIELD_OF_VIEW / longest for step in self.spacing)

    def turned(self, turn: Turn) -> "Scan":
        """The same scan, in a window that is turned."""
        *channels, mask = map(turn.apply, (*self.channels, self.mask))
        spacing, window = (
            tuple(self.spacing[a] for a in turn.order),
            replace(self.window, turn=turn),
        )
        return replace(self, channels=channels, mask=mask, spacing=spacing, window=window)

    def restricted(self, mask: Array) -> "Scan":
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
    name = called(lead, "image")
    channels = [voxels(lead), *(aligned(other, lead, "contrast") for other in images[1:])]
    steps, calibrated = spacing_of(lead, spacing, channels[0].ndim)

    each_voxel = 5 + sum(channel.itemsize for channel in channels)
    check_memory(channels[0].size * each_voxel, f"Preparing {name}", "crop or downsample it")
    usable = _finite(channels)
    if usable is not None and not usable.any():
        raise InputError(f"There are no finite values in {name}.")
    padding = None if mask is not None or keep_padding else padding_value(channels[0])
    if mask is not None:
        given = aligned(mask, lead, "mask")
        inside = (given != 0) & (given == given)  # NaN marks the outside in some float masks
    else:
        inside = np.ones(channels[0].shape, bool) if padding is None else channels[0] != padding
    if usable is not None:
        inside &= usable
    if not inside.any():
        if mask is None:
            raise constant_error(name)
        raise InputError(f"There are no usable voxels inside {called(mask, 'mask')}.")

    window = Window.around(inside)
    cropped = [window.crop(channel) for channel in channels]
    inside = window.crop(inside)
    if padding is not None:  # tissue may share the padding's value
        inside = fill_holes(inside)
        if usable is not None:
            inside &= window.view(usable)
    voxel_ml: float | None = float(np.prod(window.per_axis(steps))) / 1000
    if not calibrated or len(steps) < 3:
        voxel_ml = None
    names = [name, *(called(other, "contrast") for other in images[1:])]
    steps = window.per_axis(steps)
    return Scan(cropped, inside, window, steps, voxel_ml, names, channels, calibrated)


def spacing_of(image: Image, spacing: Any, ndim: int) -> tuple[tuple[float, ...], bool]:
    """The spacing that was given, or else the volume's own, and whether there is either."""
    if spacing is None and isinstance(image, Volume):
        return checked_spacing(image.spacing, ndim), image.grid.calibrated
    return checked_spacing(spacing, ndim), spacing is not None


def constant_error(name: str) -> InputError:
    """The error for an image with one intensity."""
    return InputError(f"Every voxel of {name} has the same value, so there is nothing to segment.")


def _finite(channels: list[Array]) -> Array | None:
    """Where every contrast is finite; None when that is everywhere."""
    masks = [np.isfinite(channel) for channel in channels if channel.dtype.kind == "f"]
    partial = [mask for mask in masks if not mask.all()]
    return np.logical_and.reduce(partial) if partial else None
