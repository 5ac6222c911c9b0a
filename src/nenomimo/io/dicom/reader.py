"""From the planes of a series to a volume."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from nenomimo.core.errors import InputError, SeriesKey
from nenomimo.core.image.grid import Grid, checked_spacing
from nenomimo.core.image.volume import Volume
from nenomimo.core.kernels.jit import Array
from nenomimo.core.limits import check_size
from nenomimo.io.dicom.headers import files_in
from nenomimo.io.dicom.planes import Plane
from nenomimo.io.dicom.series import Series, choose, series_among
from nenomimo.io.forms import is_square, with_itk_affine
from nenomimo.io.picture import without_colour

_SAME_PLACE = 0.01  # mm
_UNEVEN = 0.1  # of the step between slices: positions are stored as rounded text


def read(path: Path, series: SeriesKey | None = None, *, below: bool = True) -> Volume:
    """Read one series from a file, or from a folder and, unless told not to, those below it."""
    files = files_in(path, below=below) if path.is_dir() else [path]
    return volume_of(choose(series_among(files), series))


def volume_of(series: Series) -> Volume:
    """A series as (columns, rows, slices), with echoes or times as frames after them.

    That is the order in which NIfTI and NRRD hold it. Without a position it is read as a picture.
    """
    if series.problem:
        raise InputError(series.problem)
    planes = sorted(series.planes, key=lambda plane: plane.time)
    first = planes[0]
    check_size((len(planes), *first.shape), 4)
    if first.pixel_spacing:
        checked_spacing(first.pixel_spacing, 2)
    if first.orientation is None or first.position is None or not first.pixel_spacing:
        return _as_picture(planes)
    slices = _by_place(planes)
    data = _pixels([plane for frames in slices for plane in frames])
    data = np.moveaxis(data.reshape(len(slices), -1, *data.shape[1:]), (3, 2, 0), (0, 1, 2))
    affine = np.eye(4)
    affine[:3, :2] = first.orientation.T * first.pixel_spacing[::-1]
    affine[:3, 2], affine[:3, 3] = _step(slices), slices[0][0].position
    affine[:2] *= -1  # from LPS
    deep = len(slices) > 1 or first.thickness  # a slice with no thickness has no volume
    grid = Grid(data.shape[: 3 if deep else 2], affine)
    if not is_square(affine):  # ITK stacks tilted slices straight, as far apart as they were
        straight = affine.copy()
        straight[:3, 2] = first.normal * (-1, -1, 1) * np.linalg.norm(affine[:3, 2])
        grid = with_itk_affine(grid, straight)
    return Volume.framed(data, grid)


def _by_place(planes: list[Plane]) -> list[list[Plane]]:
    """For each position along the normal, the planes that lie there."""
    if any(plane.position is None for plane in planes):
        raise InputError("some of its slices have no position.")
    heights = np.array([plane.position for plane in planes]) @ planes[0].normal
    order = np.argsort(heights, kind="stable")
    slices = []
    for group in np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME_PLACE) + 1):
        here = [planes[i] for i in sorted(group)]  # a file that was copied counts once
        unique = {(p.header.text("SOPInstanceUID"), p.frame, p.time): p for p in here}
        slices.append([*unique.values()])
    if len({len(frames) for frames in slices}) > 1:
        raise InputError("slices are missing or repeated: not every position has as many images.")
    return slices


def _step(slices: list[list[Plane]]) -> Array:
    """From one slice to the next, as their positions say. The thickness often differs."""
    if len(slices) == 1:
        return slices[0][0].normal * abs(slices[0][0].thickness or 1)
    positions = np.array([frames[0].position for frames in slices])
    even = np.linspace(positions[0], positions[-1], len(slices))
    if np.abs(positions - even).max() > _UNEVEN * np.linalg.norm(even[1] - even[0]):
        gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        raise InputError(
            f"slices are missing, or unevenly spaced: the gaps run from {gaps.min():.3g} to "
            f"{gaps.max():.3g} mm, the widest after slice {gaps.argmax() + 1}."
        )
    return even[1] - even[0]


def _as_picture(planes: list[Plane]) -> Volume:
    data, spacing = _pixels(planes), planes[0].pixel_spacing or None
    if len(planes) == 1:
        return Volume.framed(data[0], Grid.plain(data.shape[1:3], spacing))
    thickness = planes[0].thickness
    return Volume.framed(
        data,
        Grid.plain(data.shape[:3], (abs(thickness), *spacing) if spacing and thickness else None),
    )


def _pixels(planes: list[Plane]) -> Array:
    """The planes (n, rows, columns), rescaled, with colours last if they have any."""
    places = defaultdict(list)
    for place, plane in enumerate(planes):
        places[plane.header.path].append(place)
    images: list[Array] = [np.empty(0)] * len(planes)
    for path, in_file in places.items():
        frames = _decoded(path)
        for place in in_file:
            plane = planes[place]
            (row, column), (rows, columns) = plane.corner, plane.shape
            image = frames[plane.frame, row : row + rows, column : column + columns]
            images[place] = _rescaled(image, plane)
    data = np.array(images)
    return without_colour(data) if data.ndim == 4 else data


def _decoded(path: Path) -> Array:
    dataset = pydicom.dcmread(path, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = (
            ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        )
    try:
        if dataset.file_meta.TransferSyntaxUID.is_compressed:
            from nenomimo.io.dicom.codecs import plugin_for

            plugin = plugin_for(dataset.file_meta.TransferSyntaxUID)
            dataset.pixel_array_options(decoding_plugin=plugin)
        pixels = dataset.pixel_array
    except (AttributeError, ValueError, RuntimeError):
        known = dataset.file_meta.TransferSyntaxUID in pydicom.uid.UncompressedTransferSyntaxes
        cause = "" if known else ", or are compressed in a way that is not supported"
        raise InputError(f"the pixels of one file are cut short or damaged{cause}.") from None
    if dataset.PhotometricInterpretation == "MONOCHROME1":  # the lowest value is white
        signed = pixels.dtype.kind != "u"
        pixels = (-1 if signed else (1 << dataset.BitsStored) - 1) - pixels
    colours = (dataset.SamplesPerPixel,) if dataset.SamplesPerPixel > 1 else ()
    return pixels.reshape(-1, dataset.Rows, dataset.Columns, *colours)


def _rescaled(image: Array, plane: Plane) -> Array:
    slope = float(plane.get("RescaleSlope", "PixelValueTransformationSequence") or 1)
    intercept = float(plane.get("RescaleIntercept", "PixelValueTransformationSequence") or 0)
    return image if (slope, intercept) == (1, 0) else (image * slope + intercept).astype(np.float32)
