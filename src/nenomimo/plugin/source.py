"""The part of a layer that a run works on, and the way back from its results to layers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from napari.layers import Layer

from nenomimo.core.errors import InputError
from nenomimo.core.jit import Array
from nenomimo.core.limits import check_size
from nenomimo.core.regions import sides
from nenomimo.core.upright import Upright
from nenomimo.core.volume import Grid, Volume
from nenomimo.io.picture import without_colour
from nenomimo.plugin.geometry import (
    check_same_grid,
    full_data,
    own_view,
    placement,
    shown_grid,
    spatial_shape,
)


@dataclass(frozen=True)
class Part:
    """Voxels of a layer. They are noted on the GUI thread, and loaded in a worker."""

    name: str
    data: Any
    index: tuple[int | slice, ...]
    rgb: bool

    def same_as(self, other: "Part") -> bool:
        """Whether both are the same voxels of one array."""
        return self.data is other.data and self.index == other.index

    def load(self) -> Array:
        """The voxels, in the order on screen."""
        shape = sides(tuple(side for side in self.index if isinstance(side, slice)))
        check_size(shape, 0 if isinstance(self.data, np.ndarray) else 4)
        data = np.asarray(self.data[self.index])
        if self.rgb and (data := without_colour(data)).ndim > len(shape):
            raise InputError(
                f"'{self.name}' is in colour: right-click it, choose Split RGB, and pick one."
            )
        return data


@dataclass(frozen=True)
class Source:
    """A snapshot of a layer's geometry, which outlives the layer's renaming or deletion.

    The core gets arrays in their file's order, so that the widget and the command line agree.
    """

    name: str
    shape: tuple[int, ...]  # of one frame on screen
    region: tuple[slice, ...]  # all of it, or the slice in view
    view: Upright
    grid: Grid  # of the region, in the file's order, with the spacing on screen
    placement: dict[str, Any]

    @classmethod
    def of(cls, layer: Layer, dims: Any, *, slice_only: bool = False) -> "Source":
        """The frame in view of a layer, or the slice in view."""
        shape, shown = spatial_shape(layer), shown_grid(layer)
        region = [slice(0, n) for n in shape]
        if slice_only and len(shape) == 3:
            axis = axis_across(layer, dims)
            at = _position(layer, dims)[-3:][axis]
            if not 0 <= at < shape[axis]:
                raise InputError(f"The slice in view lies outside '{layer.name}'.")
            region[axis] = slice(at, at + 1)
        view = own_view(layer) or Upright.of(shown)
        back = np.argsort(view.order)
        sizes = tuple(region[axis].stop - region[axis].start for axis in back)
        grid = Grid.plain(sizes, tuple(shown.spacing[axis] for axis in back))
        grid = replace(grid, calibrated=shown.calibrated)
        return cls(layer.name, shape, tuple(region), view, grid, placement(layer))

    def part(self, layer: Layer, lead: Layer, dims: Any, *, all_frames: bool = False) -> Part:
        """This region of a layer on the same grid as `lead`: at the frame in view, or all."""
        check_same_grid(layer, lead)
        data = full_data(layer)
        position = _position(layer, dims)[:-3]
        frame = [
            slice(0, n) if all_frames else min(max(at, 0), n - 1)
            for at, n in zip(position, data.shape, strict=False)
        ]
        return Part(layer.name, data, (*frame, *self.region), getattr(layer, "rgb", False))

    def volume(self, part: Part) -> Volume:
        """Load a part for the core."""
        data = self.view.restore(part.load())
        return Volume(data, self.grid, f"'{part.name}'", 0 if data.ndim > len(self.shape) else None)

    def as_shown(self, part: Part) -> Volume:
        """Load a part in the order on screen, for work that takes points from the mouse."""
        data = part.load()
        grid = Grid.plain(data.shape, tuple(self.grid.spacing[axis] for axis in self.view.order))
        return Volume(data, replace(grid, calibrated=self.grid.calibrated), f"'{part.name}'")

    def layer_data(self, array: Array) -> Array:
        """A result of the core as data for a layer, with zeros outside the region."""
        shown = self.view.show(array)
        whole = np.zeros(shown.shape[: -len(self.shape)] + self.shape, array.dtype)
        index: Any = (..., *self.region)
        whole[index] = shown
        return whole

    def layer_arguments(self, **metadata: Any) -> dict[str, Any]:
        """The arguments that lay a new layer exactly over the source."""
        return self.placement | {"metadata": self.placement["metadata"] | metadata}


def axis_across(layer: Layer, dims: Any) -> int:
    """The spatial axis of a 3D layer that is not in view."""
    hidden = [axis for axis in range(3) if dims.ndim - 3 + axis not in dims.displayed]
    if layer.ndim < 3:
        raise InputError(f"'{layer.name}' is a single slice, and not a stack of them.")
    if len(hidden) != 1:
        raise InputError("No single slice is in view: switch the viewer to 2D.")
    return hidden[0]


def _position(layer: Layer, dims: Any) -> list[int]:
    return [round(float(at)) for at in layer.world_to_data(dims.point)]
