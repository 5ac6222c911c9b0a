"""The layer on which an outline is shown, and on which the mouse gives prompts."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import napari
import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import DirectLabelColormap

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import (
    Box,
    box_of,
    corner,
    holds,
    on_slice,
    overlap,
    sides,
    whole_box,
)
from nenomimo.core.image.grid import Grid
from nenomimo.core.kernels.jit import Array
from nenomimo.core.outline.editing import brushed
from nenomimo.core.outline.roi import Roi
from nenomimo.plugin.common.overlay import Overlay
from nenomimo.plugin.common.source import Source
from nenomimo.plugin.layers.saved import SAVED
from nenomimo.plugin.roi.session import Prompts

REGION, BOX, INSIDE, OUTSIDE, LASSO, BRUSH = range(1, 7)
_COLOURS = {
    None: "transparent",
    REGION: "yellow",
    BOX: "deepskyblue",
    INSIDE: "lime",
    OUTSIDE: "red",
    LASSO: "orange",
    BRUSH: "white",
}
_TREMOR = 4  # screen pixels that the mouse may move in a click


class Gesture(NamedTuple):
    """A click or a drag."""

    path: Array  # (n, axes): voxel indices, each touching the one before
    across: int | None  # the axis that is not in view
    right_button: bool


class Canvas(Overlay):
    """The outline, the box and the marks, as contours. Drawn slices have their own colour."""

    def __init__(self, viewer: napari.Viewer, done: Callable[[Gesture], object]) -> None:
        super().__init__(viewer)
        self.done = done
        self._trail: int | None = None  # what a drag draws; None leaves the mouse to napari
        self._shown: tuple[Prompts, Roi | None] = Prompts(), None
        self._dirty: list[Any] = []  # where the layer is not empty: it may be too large to clear
        self._grid: Grid | None = None
        self.brush_width: Callable[[], float] = lambda: 0.0

    @property
    def prompts(self) -> Prompts:
        """Those that are shown."""
        return self._shown[0]

    def place(self, source: Source) -> None:
        """Make a new layer over a scan."""
        colours = DirectLabelColormap(color_dict=_COLOURS)
        layer = self.add(source, name="outline", colormap=colours, opacity=1)
        layer.contour, self._dirty, self._grid = 1, [], source.grid
        layer.mouse_drag_callbacks.append(self._drag)
        self.catch_mouse(self._trail)
        self.draw()

    def hand_over(self) -> None:
        """Leave the outline in the viewer as a plain Labels layer."""
        if (roi := self._shown[1]) is not None and (layer := self.release()) is not None:
            layer.mouse_drag_callbacks.remove(self._drag)
            layer.data = roi.mask.astype(np.uint8)
            layer.name, layer.mouse_pan = "outline, not accepted", True
            layer.metadata[SAVED].touched = True

    def catch_mouse(self, trail: int | None) -> None:
        """Take drags for prompts, shown as `trail` while they last, or give them back."""
        self._trail = trail
        if self.layer is not None and self.open:
            if trail is not None:
                layers = self.viewer.layers
                if layers[-1] is not self.layer:
                    layers.move(layers.index(self.layer), len(layers))
                layers.selection.active = self.layer
                if not self.layer.visible:
                    self.layer.visible = True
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
            fine = np.eye(data.ndim, dtype=int)[self.layer.scale < 2.5 * self.layer.scale.min()]
            arms = np.vstack([0 * fine[:1], fine, -fine, 2 * fine, -2 * fine])  # a click is a cross
            self._draw_points(
                points + arms if len(points) == 1 else points, INSIDE if inside else OUTSIDE
            )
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

    def look_at(self, box: Box, part: Array, *, stay: bool) -> None:
        """Move the crosshair to where a region is largest, but perhaps `stay` on slices with it."""
        assert self.layer is not None
        dims = self.viewer.dims
        now = np.rint(self.layer.world_to_data(dims.point)).astype(int)
        point = now.copy()
        for axis, side in enumerate(box):
            areas = part.sum(axis=tuple({*range(part.ndim)} - {axis}))
            cuts = side.start <= now[axis] < side.stop and areas[now[axis] - side.start] > 0
            if not (stay and cuts):
                point[axis] = side.start + areas.argmax()
        if not np.array_equal(point, now):
            dims.set_point(range(dims.ndim - part.ndim, dims.ndim), self.layer.data_to_world(point))

    def start(self, point: Array, pixel: Array, across: int | None, right: bool) -> Trace | None:
        """A press of the mouse in any plane, if a tool is in hand."""
        if self._trail is None or self.layer is None or not self.open:
            return None
        opposite = INSIDE if self._trail == OUTSIDE else OUTSIDE
        trail = opposite if right and self._trail not in (BOX, BRUSH) else self._trail
        return Trace(self, self.layer, trail, across, right, point, pixel)

    def _drag(self, layer: Labels, event: Any) -> Iterator[None]:
        dims = self.viewer.dims
        hidden = [axis - dims.ndim + layer.ndim for axis in dims.not_displayed]
        across = next((axis for axis in hidden if axis >= 0), None)
        if event.button > 2 or not (
            trace := self.start(event.position, event.pos, across, event.button == 2)
        ):
            return
        yield
        while event.type == "mouse_move":
            trace.move(event.position, event.pos)
            yield
        trace.finish(event.position, event.pos)

    def draw_trail(self, trail: int, corners: Array, across: int | None) -> None:
        """Show a drag as far as it has come."""
        if trail == BOX:
            self._clear()
            self._draw_walls(box_of(corners[[0, -1]]))
        elif trail == BRUSH and self._grid:
            with suppress(InputError):
                box, mask = brushed(_joined(corners[-2:]), across, self.brush_width(), self._grid)
                self._draw_points(np.argwhere(mask) + corner(box), trail)
        else:
            self._draw_points(_joined(corners[-2:]), trail)
        self.redraw()


class Trace:
    """One click or drag."""

    def __init__(
        self,
        canvas: Canvas,
        layer: Labels,
        trail: int,
        across: int | None,
        right: bool,
        point: Any,
        pixel: Any,
    ) -> None:
        self._canvas, self._layer, self._trail, self._across, self._right = (
            canvas,
            layer,
            trail,
            across,
            right,
        )
        self._corners, self._pressed = [self._voxel(point)], np.array(pixel)

    def move(self, point: Any, pixel: Any) -> None:
        """To a point of the world, which is at some pixel."""
        if len(self._corners) > 1 or np.abs(np.array(pixel) - self._pressed).max() > _TREMOR:
            self._corners.append(self._voxel(point))
            if self._canvas.layer is self._layer:
                self._canvas.draw_trail(self._trail, np.array(self._corners), self._across)

    def finish(self, point: Any, _: Any) -> None:
        """It counts for nothing if the case has changed meanwhile."""
        if self._canvas.layer is self._layer:
            if len(self._corners) > 1:
                self._corners.append(self._voxel(point))
                self._canvas.draw()
            self._canvas.done(Gesture(_joined(np.array(self._corners)), self._across, self._right))

    def _voxel(self, point: Any) -> Array:
        return np.rint(self._layer.world_to_data(point)).astype(int)


def _joined(corners: Array) -> Array:
    """Every voxel on the lines between some corners."""
    lines = [np.linspace(a, b, np.abs(b - a).max() + 1)[1:] for a, b in pairwise(corners)]
    return np.rint(np.vstack([corners[:1], *lines])).astype(int)
