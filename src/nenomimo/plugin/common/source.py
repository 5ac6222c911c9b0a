"""The part of a layer that a run works on, and the way back from its results to layers."""

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Layer

from nenomimo.core.errors import InputError
from nenomimo.core.image.alignment import align
from nenomimo.core.image.boxes import sides
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.resampling import sampled
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.limits import check_size
from nenomimo.io.picture import without_colour
from nenomimo.plugin.layers.geometry import (
    check_same_grid,
    full_data,
    layer_grid,
    own_view,
    placement,
    same_grid,
    spatial_shape,
)


@dataclass(frozen=True)
class Part:
    """Voxels of a layer. They are noted on the GUI thread, and loaded in a worker."""

    name: str
    data: Any
    index: tuple[int | slice, ...]
    rgb: bool
    grid: Grid

    def same_as(self, other: Part) -> bool:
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

    def volume(self) -> Volume:
        """Load them for the core, on their grid, as `read` would give a file in this order."""
        data = self.load()
        return Volume(
            data, self.grid, f"'{self.name}'", 0 if data.ndim > len(self.grid.shape) else None
        )


@dataclass(frozen=True)
class AlignedSlice(Part):
    """One slice of a scan, as another contrast shows it. A slice alone is too little to align."""

    lead: Part
    source: Source

    def volume(self) -> Volume:
        """On the slice's grid."""
        whole = super().volume()
        key = id(self.data), id(self.lead.data), str([self.index, self.lead.index])
        if key not in _moved:  # a preview asks again for every slice
            _moved[key] = align(whole, to=self.lead.volume()).moved(whole.grid)
            for data in (self.data, self.lead.data):
                weakref.finalize(data, _moved.pop, key, None)
        grid = self.source.grid
        return Volume(
            sampled(whole.data, _moved[key], grid, nearest=False, fill=np.nan), grid, whole.name
        )


_moved: dict[tuple[int, int, str], Grid] = {}


@dataclass(frozen=True)
class Source:
    """A snapshot of a layer's geometry, which outlives the layer's renaming or deletion."""

    name: str
    shape: tuple[int, ...]  # of one frame on screen
    region: tuple[slice, ...]  # all of it, or the slice in view
    grid: Grid  # of the region
    file_axes: tuple[int, ...]  # the file's axis behind each on screen
    placement: dict[str, Any]

    @classmethod
    def of(cls, layer: Layer, dims: Any, *, slice_only: bool = False) -> Source:
        """The frame in view of a layer, or the slice in view."""
        shape = spatial_shape(layer)
        region = [slice(0, n) for n in shape]
        if slice_only and len(shape) == 3:
            axis = axis_across(layer, dims)
            at = _position(layer, dims)[-3:][axis]
            if not 0 <= at < shape[axis]:
                raise InputError(f"The slice in view lies outside '{layer.name}'.")
            region[axis] = slice(at, at + 1)
        view, grid = own_view(layer), layer_grid(layer).cropped(tuple(region))
        axes = view.orientation.order if view else tuple(range(len(shape)))
        return cls(layer.name, shape, tuple(region), grid, axes, placement(layer))

    def part(self, layer: Layer, lead: Layer, dims: Any, *, all_frames: bool = False) -> Part:
        """This region of a layer on the same grid as `lead`: at the frame in view, or all."""
        check_same_grid(layer, lead)
        data = full_data(layer)
        position = _position(layer, dims)[:-3]
        frame = [
            slice(0, n) if all_frames else min(max(at, 0), n - 1)
            for at, n in zip(position, data.shape, strict=False)
        ]
        return Part(
            layer.name, data, (*frame, *self.region), getattr(layer, "rgb", False), self.grid
        )

    def labels(self, layer: Layer, lead: Layer, dims: Any, *, all_frames: bool = False) -> Part:
        """`part` for a mask or labels. On another grid they come whole, for the core to place."""
        if not same_grid(layer, lead) and self.grid.oriented:
            own = Source.of(layer, dims)
            if own.grid.oriented and own.grid.orientation_from(layer_grid(lead)) is None:
                return own.part(layer, layer, dims, all_frames=all_frames)
        return self.part(layer, lead, dims, all_frames=all_frames)

    def contrast(self, layer: Layer, lead: Layer, dims: Any, *, all_frames: bool = False) -> Part:
        """`part` for another scan of the patient. On another grid it is aligned when it loads."""
        own, whole = Source.of(layer, dims), Source.of(lead, dims)
        if same_grid(layer, lead) or not (own.grid.calibrated and whole.grid.calibrated):
            return self.part(layer, lead, dims, all_frames=all_frames)
        part = own.part(layer, layer, dims, all_frames=all_frames)
        if self.region == whole.region:
            return part
        return AlignedSlice(
            part.name,
            part.data,
            part.index,
            part.rgb,
            part.grid,
            whole.part(lead, lead, dims),
            self,
        )

    def layer_data(self, array: Array) -> Array:
        """A result of the core as data for a layer, with zeros outside the region."""
        whole = np.zeros(array.shape[: -len(self.shape)] + self.shape, array.dtype)
        index: Any = (..., *self.region)
        whole[index] = array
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
