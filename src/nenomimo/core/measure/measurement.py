"""The size, place and intensities of each label or lesion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nenomimo.core.anatomy.midplane import Plane, mid_plane
from nenomimo.core.image.boxes import bounding_box, corner
from nenomimo.core.image.diameters import AxialPlanes, diameter
from nenomimo.core.image.grid import Grid
from nenomimo.core.image.inputs import describe, grid_of, voxels
from nenomimo.core.image.labels import whole_numbers
from nenomimo.core.image.placement import aligned, matched
from nenomimo.core.image.resampling import comparable, sampled
from nenomimo.core.image.volume import Image, Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.measure.regions import (
    Key,
    Piece,
    Regions,
    checked_regions,
    mask_of,
    pieces_of,
)
from nenomimo.core.notes import Kind, Note

_STATISTICS = ("mean", "sd", "median", "min", "max")
_BOTH_SIDES = 0.25  # of a region's voxels, on its lesser side
_FEW = 20_000  # voxels that say on which side a region lies
_UNCALIBRATED = Note(Kind.UNCALIBRATED, "The voxels have no known size, so lengths are in voxels.")


@dataclass(frozen=True, eq=False)
class Measurements:
    """A table, and where each of its rows lies."""

    table: dict[str, list[Any]]
    notes: list[Note]
    # (rows, 2, 2, 3): the ends of the long and of the short axis, in RAS+ mm; NaN for no voxels
    axes: Array = field(repr=False)


def measure(
    labels: Image,
    images: Image | Sequence[Image] = (),
    lesions: bool = False,
    *,
    regions: Regions | str | None = None,
    spacing: Sequence[float] | None = None,
) -> Measurements:
    """Give the volume, diameters, centre, side and intensities of each label or lesion.

    The long axis is the longest diameter in any of the patient's axial planes, and the short axis
    the longest at a right angle to it in that plane, as in RANO.

    Parameters
    ----------
    labels : ndarray, Volume, Segmentation, Roi or TumourRegions
        2D or 3D labels. Overlapping segments are each measured whole.
    images : ndarray, Volume, or a list of them
        Contrasts to give intensities of. The first also shows where the midline is. It is placed by
        its header, and the others are aligned to it.
    lesions : bool
        Whether each connected part gets a row, from the largest down.
    regions : dict or str, optional
        Labels to take together, in place of each by itself: ``{"core": (1, 4)}``, ``"whole"``, or
        ``"tumour"`` for whole, core and enhancing.
    spacing : sequence of float, optional
        Millimetres along each axis. By default the volume's own.

    Returns
    -------
    Measurements
        With a `table` of columns.
    """
    given: list[Any] = list(images) if isinstance(images, list | tuple) else [images]
    volume = as_labels(labels, given[0] if given else None, spacing)
    grid, notes = volume.grid.in_3d(), [_UNCALIBRATED] * (not volume.grid.calibrated)
    lead: Any = labels if isinstance(labels, np.ndarray) else volume.frame(0)
    contrasts = _contrasts(given, lead, notes)
    plane = _plane(given, volume, contrasts) if grid.oriented and grid.calibrated else None
    if spacing is not None:
        plane = None
    unit, planes = "mm" if grid.calibrated else "voxels", AxialPlanes(grid)
    columns = ["label", "name", *["lesion"] * lesions, "voxels"]
    columns += ["volume_ml"] * (volume.grid.voxel_ml is not None)
    columns += [f"{name}_{unit}" for name in ("long_axis", "short_axis")]
    columns += [f"product_{unit}2", f"diameter_3d_{unit}"]
    columns += [f"centre_{axis}_{unit}" for axis in "xyz"] + ["side"]
    columns += [f"{name}_{each}" for name in contrasts for each in _STATISTICS]

    rows, ends = [], []
    for key, name, whole in rows_of(volume, regions):
        pieces = (whole.lesions() if whole else []) if lesions else [whole]
        for number, piece in enumerate(pieces, 1):
            count = int(np.count_nonzero(piece.mask)) if piece else 0
            row: list[Any] = [key, name, *[number] * lesions, count]
            row += [] if volume.grid.voxel_ml is None else [count * volume.grid.voxel_ml]
            if piece is None:
                rows.append(row + [""] * (len(columns) - len(row)))
                ends.append(np.full((2, 2, 3), np.nan))
                continue
            own = grid.cropped(piece.box)
            axes = planes.axes(piece.mask, own)
            row += [axes.long, axes.short, axes.long * axes.short, diameter(piece.mask, own)]
            row += [*_centre(piece.mask, own), _side(piece.mask, own, plane)]
            for image in contrasts.values():
                row += _statistics(image.reshape(grid.shape)[piece.box][piece.mask])
            rows.append(row)
            ends.append(axes.ends)
    table = {name: [row[x] for row in rows] for x, name in enumerate(columns)}
    for name in {*columns} - {"name", "side"}:
        table[name] = [np.nan if cell == "" else cell for cell in table[name]]
    return Measurements(table, notes, np.reshape(ends, (-1, 2, 2, 3)))


def as_labels(labels: Any, scan: Image | None = None, spacing: Any = None) -> Volume:
    """Labels or a result as a volume of whole numbers. A bare array lies on its scan."""
    if not isinstance(labels, Volume) and hasattr(labels, "grid"):
        data = labels.labels if hasattr(labels, "labels") else labels.mask
        labels = Volume(data, labels.grid, record=getattr(labels, "record", None))
    layered = isinstance(labels, Volume) and labels.legend.layered
    data = labels.data if layered else voxels(labels, "labels")
    data = whole_numbers(data, describe(labels, "labels"))
    if isinstance(labels, Volume):
        data = data if layered else data.reshape(labels.grid.shape)
        return replace(labels, data=data, grid=grid_of(labels, spacing))
    grid = grid_of(labels, spacing)
    if isinstance(scan, Volume) and spacing is None and scan.grid.shape == grid.shape:
        grid = scan.grid
    return Volume(data.reshape(grid.shape), grid)


def rows_of(
    labels: Volume, regions: Regions | str | None
) -> Iterator[tuple[Key, str, Piece | None]]:
    """Each label or region, with its name."""
    frames = [labels.frame(index) for index in range(labels.frames)]
    arrays = [frame.data.reshape(labels.grid.in_3d().shape) for frame in frames]
    if regions:
        for name, members in checked_regions(regions).items():
            yield name, "", Piece.of(np.any([mask_of(data, members) for data in arrays], axis=0))
        return
    for frame, data in zip(frames, arrays, strict=True):
        names = frame.legend.names() | (labels.record.names if labels.record else {})
        if data.any():
            box = bounding_box(data)
            for label, piece in pieces_of(data[box]):
                yield label, names.get(label, ""), piece.shifted(corner(box))


def _contrasts(images: list[Image], labels: Image, notes: list[Note]) -> dict[str, Array]:
    """On the labels' grid, with NaN where they do not reach, under names for the columns."""
    found: dict[str, Array] = {}
    for number, image in enumerate(images, 1):
        name = image.name.strip("'").partition(".")[0] if isinstance(image, Volume) else ""
        name = name if name and name not in found else f"{name or 'image'}{number}"
        if (data := matched(image, labels, "image", "labels")) is None:
            assert isinstance(labels, Volume)
            first: Any = images[0]
            data, more = aligned(image, first)
            source = comparable(first, labels, "image", "labels")
            data = sampled(data, source, labels.grid, nearest=False, fill=np.nan)
            notes += more
        found[name] = np.asarray(data)
    return found


def _plane(images: list[Image], labels: Volume, contrasts: dict[str, Array]) -> Plane | None:
    """With no scan it is the middle of the grid, unless that was cropped to the labels."""
    grid = labels.grid.in_3d()
    if grid.shape[grid.left_right or 0] == 1:
        return None
    if images:
        first = images[0]
        own = first if isinstance(first, Volume) else Volume(next(iter(contrasts.values())), grid)
        return mid_plane(np.asarray(own.data).reshape(own.grid.in_3d().shape), own.grid.in_3d())
    data = labels.frame(0).data.reshape(grid.shape)
    faces = (np.moveaxis(data, grid.left_right or 0, 0)[end].any() for end in (0, -1))
    return None if all(faces) else Plane.through_middle(grid)


def _centre(mask: Array, grid: Grid) -> list[float]:
    planes, columns = mask.sum(axis=2), mask.sum(axis=(0, 1))
    profiles = planes.sum(axis=1), planes.sum(axis=0), columns
    return grid.places(np.array([x @ np.arange(x.size) / x.sum() for x in profiles])).tolist()


def _side(mask: Array, grid: Grid, plane: Plane | None) -> str:
    if plane is None:
        return ""
    flat = np.flatnonzero(mask)
    some = np.transpose(np.unravel_index(flat[:: 1 + flat.size // _FEW], mask.shape))
    right = (1 + np.sign(plane.rightwards(grid.places(some)).round(3)).mean()) / 2
    return "both" if _BOTH_SIDES <= right <= 1 - _BOTH_SIDES else "right" if right > 0.5 else "left"


def _statistics(values: Array) -> list[float]:
    values = values[np.isfinite(values)].astype(np.float64)
    if not values.size:
        return [np.nan] * len(_STATISTICS)
    spread = values.std(ddof=1) if values.size > 1 else np.nan
    return [*map(float, (values.mean(), spread, np.median(values), values.min(), values.max()))]
