"""The layer on which an outline is shown, and on which the mouse gives prompts."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import napari
import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from nenomimo.core.image.boxes import (
    Box,
    bounding_box,
    box_of,
    holds,
    on_slice,
    overlap,
    sides,
    whole_box,
)
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.roi import Roi
from nenomimo.plugin.common.overlay import Overlay
from nenomimo.plugin.common.source import Source
from nenomimo.plugin.roi.session import Prompts

REGION, BOX, INSIDE, OUTSIDE, LASSO = 1, 2, 3, 4, 5
_COLOURS = {
    None: "transparent",
    REGION: "yellow",
    BOX: "deepskyblue",
    INSIDE: "lime",
    OUTSIDE: "red",
    LASSO: "orange",
}
_TREMOR = 4  # screen pixels that the mouse may move in a click


class Gesture(NamedTuple):
    """A click or a drag."""

    path: Array  # (n, axes): voxel indices, each touching the one before
    across: int | None  # the axis that is not in view
    right_button: bool


class Canvas(Overlay):
    """The outline, the box and the marks, as contours. Drawn slices have their own colour."""

    def __init__(self, viewer: "napari.Viewer", done: Callable[[Gesture], object]) -> None:
        super().__init__(viewer)
        self._done = done
        self._trail: int | None = None  # what a drag draws; None leaves the mouse to napari
        self._shown: tuple[Prompts, Roi | None] = Prompts(), None
        self._dirty: list[Any] = []  # where the layer is not empty: it may be too large to clear

    def place(self, source: Source) -> None:
        """Make a new layer over a scan."""
        colours = DirectLabelColormap(color_dict=_COLOURS)
        layer = self.add(source, name="outline", colormap=colours, opacity=1)
        layer.contour, self._dirty = 1, []
        layer.mouse_drag_callbacks.append(self._drag)
        self.catch_mouse(self._trail)
        self.draw()

    def hand_over(self) -> None:
        """Leave the outline in the viewer as a plain Labels layer."""
        if (roi := self._shown[1]) is not None and (layer := self.release()) is not None:
            layer.mouse_drag_callbacks.remove(self._drag)
            layer.data = roi.mask.astype(np.uint8)
            layer.name, layer.mouse_pan = "outline, not accepted", True

    def catch_mouse(self, trail: int | None) -> None:
        """Take drags for prompts, shown as `trail` while they last, or give them back."""
        self._trail = trail
        if self.layer is not None and self.open:
            if trail is not None:
                layers = self.viewer.layers
                layers.move(layers.index(self.layer), len(layers))
                layers.selection.active, self.layer.visible = self.layer, True
            self.layer.mouse_pan = trail is None
            self.layer.cursor = "standard" if trail is None else "crosshair"

    def show(self, prompts: Prompts, roi: Roi | None) -> None:
        """Show an outline with its prompts."""
        self._shown = prompts, roi
        self.draw()

    def draw(self) -> None:
        """Draw what was last shown."""
        if self.layer is None:
            return
        (prompts, roi), data = self._shown, self.layer.data
        self._clear()
        if roi is not None:
            box, part = roi.cropped
            data[box] = part
            self._dirty.append(box)
            for axis, at in prompts.lassos if data.ndim == 3 else ():
                data[on_slice(box, axis, at)] *= LASSO
        if prompts.box is not None and self.viewer.dims.ndisplay == 2:  # in 3D it hides the rest
            self._draw_walls(prompts.box)
        for points, inside in prompts.marks:
            self._draw_points(points, INSIDE if inside else OUTSIDE)
        self.redraw()

    def _clear(self) -> None:
        assert self.layer is not None
        while self._dirty:
            self.layer.data[self._dirty.pop()] = 0

    def _draw_points(self, points: Array, value: int) -> None:
        assert self.layer is not None
        index = tuple(points[holds(whole_box(self.layer.data.shape), points)].T)
        self.layer.data[index] = value
        self._dirty.append(index)

    def _draw_walls(self, box: Box) -> None:
        assert self.layer is not None
        box = overlap(box, whole_box(self.layer.data.shape))
        for axis in np.flatnonzero(np.greater(sides(box), 1)).tolist() if min(sides(box)) else ():
            for at in (box[axis].start, box[axis].stop - 1):
                wall = self.layer.data[on_slice(box, axis, at)]
                wall[wall == 0] = BOX
                self._dirty.append(on_slice(box, axis, at))

    def look_at(self, mask: Array) -> None:
        """Step to the slices on which a region is largest."""
        assert self.layer is not None
        box, axes = bounding_box(mask), set(range(mask.ndim))
        areas = [mask[box].sum(axis=tuple(axes - {axis})) for axis in range(mask.ndim)]
        point = [side.start + area.argmax() for side, area in zip(box, areas, strict=True)]
        dims = self.viewer.dims
        dims.set_point(range(dims.ndim - mask.ndim, dims.ndim), self.layer.data_to_world(point))

    def _drag(self, layer: Labels, event: Any) -> Iterator[None]:
        if self._trail is None:
            return
        dims, trail, right = self.viewer.dims, self._trail, event.button == 2
        if right and trail != BOX:
            trail = INSIDE if trail == OUTSIDE else OUTSIDE
        hidden = [axis - dims.ndim + layer.ndim for axis in dims.not_displayed]
        across = next((axis for axis in hidden if axis >= 0), None)
        corners, pressed, moved = [_voxel(layer, event)], np.array(event.pos), False
        yield
        while event.type == "mouse_move":
            moved |= bool(np.abs(np.array(event.pos) - pressed).max() > _TREMOR)
            if moved:
                corners.append(_voxel(layer, event))
                self._draw_trail(trail, np.array(corners))
            yield
        if moved:
            corners.append(_voxel(layer, event))
            self.draw()
        self._done(Gesture(_joined(np.array(corners)), across, right))

    def _draw_trail(self, trail: int, corners: Array) -> None:
        if trail == BOX:
            self._clear()
            self._draw_walls(box_of(corners[[0, -1]]))
        else:
            self._draw_points(_joined(corners[-2:]), trail)
        self.redraw()


def _voxel(layer: Labels, event: Any) -> Array:
    return np.rint(layer.world_to_data(event.position)).astype(int)


def _joined(corners: Array) -> Array:
    """Every voxel on the lines between some corners."""
    lines = [np.linspace(a, b, np.abs(b - a).max() + 1)[1:] for a, b in pairwise(corners)]
    return np.rint(np.vstack([corners[:1], *lines])).astype(int)
