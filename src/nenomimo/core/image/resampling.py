"""From one grid to another, by the headers alone."""

from dataclasses import replace
from itertools import product

import numpy as np
from scipy import ndimage

from nenomimo.core.errors import InputError
from nenomimo.core.image.boxes import Box, corner, holds, overlap, sides, whole_box
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.inputs import describe_both, voxels
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.limits import check_size
from nenomimo.core.work import chunk_slices, parallel_map

_PLANES = 16  # in one thread's task


def resample(volume: Volume, *, like: Volume | Grid, labels: bool | None = None) -> Volume:
    """Put a volume on another grid of the same space, by the headers alone.

    Parameters
    ----------
    volume : Volume
        A scan or labels, from `read`. Frames are resampled one by one.
    like : Volume or Grid
        The grid to put it on.
    labels : bool, optional
        Whether to take the nearest voxel, and not interpolate linearly. By default that is done
        if the volume holds labels.

    Returns
    -------
    Volume
        On the grid of `like`, with zeros where `volume` does not reach. Labels keep their type
        and names. An interpolated scan is float32, unless it was float64.
    """
    if not (isinstance(volume, Volume) and isinstance(like, Volume | Grid)):
        raise InputError("Resampling needs volumes from read(), as arrays have no header.")
    target = like if isinstance(like, Volume) else Volume(np.empty(0), like)
    grid, frames = target.grid, [voxels(volume.frame(i)) for i in range(volume.frames)]
    check_size((len(frames),) * (len(frames) > 1) + grid.shape, 8)
    labels = volume.holds_labels if labels is None else labels
    if grid.orientation_from(volume.grid):
        made = [np.array(grid.take(frame, volume.grid)) for frame in frames]
    else:
        source = comparable(volume, target, "volume", "target")
        made = [sampled(frame, source, grid, nearest=labels) for frame in frames]
    data, axis = (made[0], None) if len(made) == 1 else (np.stack(made, -1), len(grid.shape))
    return replace(volume, data=data, grid=grid, frame_axis=axis, is_labels=labels)


def on_grid_around(labels: Volume, grid: Grid) -> Volume | None:
    """Labels on a scan's grid, if each of their voxels is one of its own. Nothing is lost."""
    own, whole = labels.grid.in_3d(), grid.in_3d()
    if not (own.oriented and whole.oriented and labels.data.any()):
        return resample(labels, like=grid, labels=True) if whole.orientation_from(own) else None
    mapping = whole.mapping_from(own)[:3]
    ends = np.array([*product(*((0, n - 1) for n in own.shape), [1])]) @ mapping.T
    steps = np.abs(mapping[:, :3][:, np.greater(own.shape, 1)])
    fitting = (
        np.abs(ends - ends.round()).max() < 0.1
        and np.abs(steps - steps.round()).max(initial=0) < 0.02
    )
    in_plane = np.count_nonzero(steps.round().sum(axis=0) != 1) <= 1  # slices may be left out
    if not (fitting and in_plane and holds(whole_box(whole.shape), ends.round()).all()):
        return None
    frames = np.zeros((labels.frames, *whole.shape), labels.data.dtype)
    for index, frame in enumerate(frames):
        data = labels.frame(index).data.reshape(own.shape)
        frame[*whole.indices_of(np.argwhere(data), own).T] = data[data != 0]
    placed = Volume.framed(np.moveaxis(frames, 0, -1), grid)
    return replace(labels, data=placed.data, grid=grid, frame_axis=placed.frame_axis)


def comparable(other: Volume, lead: Volume, role: str, lead_role: str) -> Grid:
    """The grid of `other` in the space of `lead`, if both have a place and they overlap."""
    names = describe_both(other, role, lead, lead_role)
    if not all(each.grid.oriented and each.grid.calibrated for each in (other, lead)):
        raise InputError(
            f"T{names[1:]} lie on different grids, and one has no position "
            "in the scanner: they must be on the same grid."
        )
    source = other.grid.in_space_of(lead.grid)
    if not (min(sides(_reach(source, lead.grid))) and min(sides(_reach(lead.grid, source)))):
        raise apart_error(names)
    return source


def apart_error(names: str) -> InputError:
    """The error for two images that have nothing in common."""
    return InputError(f"By their headers, {names} do not overlap: are they of the same scan?")


def extent_on(box: Box, source: Grid, target: Grid) -> Box:
    """The box on one 3D grid, and perhaps past its edges, that a box on another covers."""
    ends = np.array([*product(*((side.start - 0.5, side.stop - 0.5) for side in box))])
    mapping = target.mapping_from(source)
    at = (ends @ mapping[:3, :3].T + mapping[:3, 3]).round(3)
    low, high = np.ceil(at.min(axis=0)).astype(int), np.floor(at.max(axis=0)).astype(int)
    return tuple(map(slice, low.tolist(), (high + 1).tolist()))


def _reach(source: Grid, target: Grid) -> Box:
    """The voxels of one grid that another may cover, or lies between."""
    source, target = source.in_3d(), target.in_3d()
    extent = extent_on(whole_box(source.shape), source, target)
    thickened = tuple(slice(s.start - (s.start == s.stop), s.stop) for s in extent)
    return overlap(thickened, whole_box(target.shape))


def sampled(data: Array, source: Grid, target: Grid, *, nearest: bool, fill: float = 0) -> Array:
    """The values at the centres of another grid's voxels, and `fill` outside."""
    kind = data.dtype.newbyteorder("=")
    if kind == np.float16 or not (nearest or kind == np.float64):
        kind = np.dtype(np.float32)
    shape, reach = target.shape, _reach(source, target)
    source, target = source.in_3d(), target.in_3d()
    data, out = (
        data.reshape(source.shape).astype(kind, copy=False),
        np.full(target.shape, fill, kind),
    )
    mapping = source.mapping_from(target)[:3].round(9)

    def sample(planes: slice) -> None:
        box = (slice(reach[0].start + planes.start, reach[0].start + planes.stop), *reach[1:])
        matrix, offset = mapping[:, :3], mapping @ (*corner(box), 1)
        part = ndimage.affine_transform(
            data, matrix, offset, sides(box), order=0 if nearest else 1, mode="nearest"
        )
        indices = np.ix_(*map(np.arange, sides(box)))
        for row, start, length in zip(matrix, offset, source.shape, strict=True):
            at = sum(step * index for step, index in zip(row, indices, strict=True) if step) + start
            np.copyto(part, fill, "unsafe", (at < -0.5) | (at >= length - 0.5))
        out[box] = part

    if min(sides(reach)):
        parallel_map(sample, chunk_slices(sides(reach)[0], _PLANES))
    return out.reshape(shape)
