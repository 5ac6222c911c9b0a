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
from nenomimo.io.dicom.stacking import by_place, grid_of
from nenomimo.io.picture import without_colour


def read(path: Path, series: SeriesKey | None = None, *, below: bool = True) -> Volume:
    """Read one series from a file, or from a folder and, unless told not to, those below it."""
    files = files_in(path, below=below) if path.is_dir() else [path]
    return volume_of(choose(series_among(files), series))


def volume_of(series: Series) -> Volume:
    """A series as (columns, rows, slices), with echoes or times as frames after them.

    That is the order in which NIfTI and NRRD hold it. Without a position it is read as a picture.
    """
    if series.is_segmentation:
        from nenomimo.io.dicom.seg import read_seg  # highdicom is slow to load

        return read_seg(series.headers[0])
    if series.problem:
        raise InputError(series.problem)
    planes = sorted(series.planes, key=lambda plane: plane.time)
    first = planes[0]
    check_size((len(planes), *first.shape), 4)
    if first.pixel_spacing:
        checked_spacing(first.pixel_spacing, 2)
    if not series.is_placed:
        return _as_picture(planes)
    grid = grid_of(slices := by_place(planes))
    data = _pixels([plane for frames in slices for plane in frames])
    data = np.moveaxis(data.reshape(len(slices), -1, *data.shape[1:]), (3, 2, 0), (0, 1, 2))
    return Volume.framed(data, grid)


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
    except AttributeError, ValueError, RuntimeError:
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
