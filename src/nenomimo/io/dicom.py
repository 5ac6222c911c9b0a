"""DICOM folders and files, through pydicom. Nothing but geometry and pixels is kept."""

import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import pydicom
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from nenomimo.core.errors import InputError
from nenomimo.core.jit import Array
from nenomimo.core.limits import check_size
from nenomimo.core.volume import Grid, Volume, checked_spacing
from nenomimo.io.dicom_series import Plane, find_series
from nenomimo.io.picture import without_colour

_SAME_PLACE = 0.01  # mm
_UNEVEN = 0.1  # of the step between slices: positions are stored as rounded text
_IN_TIME = ("EchoNumbers", "TemporalPositionIdentifier", "AcquisitionNumber", "InstanceNumber")

# pydicom quotes odd values in its warnings, and those may be the patient's name.
warnings.filterwarnings("ignore", module="pydicom")


def read(path: Path, series: int | None = None) -> Volume:
    """Read one series as (columns, rows, slices), with echoes or times as frames after them.

    That is the order in which NIfTI and NRRD hold it. Without a position it is read as a picture.
    """
    planes = sorted(find_series(path, series), key=_time)
    first = planes[0]
    check_size((len(planes), *first.shape), 4)
    if first.pixel_spacing:
        checked_spacing(first.pixel_spacing, 2)
    if first.orientation is None or _position(first) is None or not first.pixel_spacing:
        return _as_picture(planes)
    slices = _by_place(planes)
    data = _pixels([plane for frames in slices for plane in frames])
    data = np.moveaxis(data.reshape(len(slices), -1, *data.shape[1:]), (3, 2, 0), (0, 1, 2))
    affine = np.eye(4)
    affine[:3, :2] = first.orientation.T * first.pixel_spacing[::-1]
    affine[:3, 2], affine[:3, 3] = _step(slices), _position(slices[0][0])
    affine[:2] *= -1  # from LPS
    deep = len(slices) > 1 or _thickness(first)  # a slice with no thickness has no volume
    return Volume.framed(data, Grid(data.shape[: 3 if deep else 2], affine))


def _time(plane: Plane) -> list[float]:
    return [float(np.ravel(plane.get(name, default=0))[0]) for name in _IN_TIME]


def _normal(plane: Plane) -> Array:
    return np.cross(*plane.orientation)


def _thickness(plane: Plane) -> float | None:
    sizes = (
        plane.get(n, "PixelMeasuresSequence") for n in ("SpacingBetweenSlices", "SliceThickness")
    )
    return next((float(size) for size in sizes if size), None)


def _position(plane: Plane) -> Array | None:
    given = plane.get("ImagePositionPatient", "PlanePositionSequence")
    if given is None or not plane.index or "PerFrameFunctionalGroupsSequence" in plane.header:
        return None if given is None else np.array(given, float)
    # An older multi-frame file gives the first frame's position alone.
    offsets = plane.get("GridFrameOffsetVector")
    if offsets:
        return np.array(given, float) + (offsets[plane.index] - offsets[0]) * _normal(plane)
    step = 0 if plane.get("FrameTime") else _thickness(plane) or 0
    return np.array(given, float) + plane.index * step * _normal(plane)


def _by_place(planes: list[Plane]) -> list[list[Plane]]:
    """For each position along the normal, the planes that lie there."""
    normal = _normal(planes[0])
    heights = np.array([normal @ np.asarray(_position(plane)) for plane in planes])
    order = np.argsort(heights, kind="stable")
    slices = []
    for group in np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME_PLACE) + 1):
        here = [planes[i] for i in sorted(group)]  # a file that was copied counts once
        slices.append([*{(p.get("SOPInstanceUID"), p.index, *_time(p)): p for p in here}.values()])
    if len({len(frames) for frames in slices}) > 1:
        raise InputError("slices are missing or repeated: not every position has as many images.")
    return slices


def _step(slices: list[list[Plane]]) -> Array:
    """From one slice to the next, as their positions say. The thickness often differs."""
    if len(slices) == 1:
        return _normal(slices[0][0]) * abs(_thickness(slices[0][0]) or 1)
    positions = np.array([_position(frames[0]) for frames in slices])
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
    thickness = _thickness(planes[0])
    return Volume.framed(
        data,
        Grid.plain(data.shape[:3], (abs(thickness), *spacing) if spacing and thickness else None),
    )


def _pixels(planes: list[Plane]) -> Array:
    """The planes (n, rows, columns), rescaled, with colours last if they have any."""
    places = defaultdict(list)
    for place, plane in enumerate(planes):
        places[plane.path].append(place)
    images: list[Array] = [np.empty(0)] * len(planes)
    for path, in_file in places.items():
        frames = _decoded(path)
        for place in in_file:
            images[place] = _rescaled(frames[planes[place].index], planes[place])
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
        pixels = dataset.pixel_array
    except (AttributeError, ValueError, RuntimeError) as error:
        syntax = dataset.file_meta.TransferSyntaxUID
        cause = f", or {syntax.name} is not supported" if syntax.is_compressed else ""
        raise InputError(f"the pixels of {path.name} are cut short or damaged{cause}.") from error
    colours = (dataset.SamplesPerPixel,) if dataset.SamplesPerPixel > 1 else ()
    return pixels.reshape(-1, dataset.Rows, dataset.Columns, *colours)


def _rescaled(image: Array, plane: Plane) -> Array:
    slope = float(plane.get("RescaleSlope", "PixelValueTransformationSequence", 1))
    intercept = float(plane.get("RescaleIntercept", "PixelValueTransformationSequence", 0))
    return image if (slope, intercept) == (1, 0) else (image * slope + intercept).astype(np.float32)
